/* Stores a value of any size. An entry of state must fit one changelog message, so the value is cut
 * into chunks that each fill an entry. Their keys are `key` followed by a number. Each function
 * uses the spare room of `key` for that, and leaves its content unchanged. */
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
