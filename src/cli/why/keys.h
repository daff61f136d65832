/* Compares keys loosely, so that `weir why` can point out a key that differs from the wanted one
 * only in letter case, spaces, type or format. */
#ifndef WEIR_CLI_WHY_KEYS_H
#define WEIR_CLI_WHY_KEYS_H
#include "files/wording.h"

bool weir_same_key(weir_bytes a, weir_bytes b);

/* How two different keys differ, if only in letter case, spaces, type or format. NULL if they
 * are equal, or differ in more than that. */
const char *weir_near_miss(weir_bytes a, weir_bytes b);

/* A key for a message: quoted text, a number if it is a binary integer, or else hex. */
weir_words weir_key_words(weir_bytes key);
/* Whether the key is a whole word of some text. */
bool weir_mentions_key(weir_bytes text, weir_bytes key);
#endif
