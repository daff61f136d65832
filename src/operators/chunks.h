/* Keeps a value of any size in a part of state. A changelog limits the size of an entry, so the
 * value fills as many entries as it needs. Their keys are `key` followed by a number, and each
 * function leaves `key` as it found it. */
#ifndef WEIR_OPERATORS_CHUNKS_H
#define WEIR_OPERATORS_CHUNKS_H
#include "base/buf.h"
#include "state/kv.h"

enum { WEIR_CHUNK_NUMBER_SIZE = 4 };

weir_status weir_chunks_put(weir_kv *kv, weir_buf *key, weir_bytes value);
/* Copies the value to `out`. WEIR_CORRUPT if there is none. */
weir_status weir_chunks_get(weir_kv *kv, weir_buf *key, weir_buf *out);
weir_status weir_chunks_delete(weir_kv *kv, weir_buf *key);
#endif
