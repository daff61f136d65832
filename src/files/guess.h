/* Finds the name that a user most likely meant, for "Did you mean ...?". Set `wanted`, offer every
 * candidate, and then read `best`. */
#ifndef WEIR_FILES_GUESS_H
#define WEIR_FILES_GUESS_H
#include "files/wording.h"

typedef struct weir_guess {
    weir_bytes wanted;
    weir_bytes best; /* no data if nothing came close */
    size_t distance;
} weir_guess;

void weir_guess_offer(weir_guess *guess, weir_bytes candidate);
/* " Did you mean 'x'?", or "". */
weir_words weir_guess_hint(const weir_guess *guess);
#endif
