/* When the update of a table's row is rejected, its group keeps what the row had added before: the
 * stand-in for the rejected value, which may be nothing. The row's next update then asks to
 * subtract a value that was never added, and the group must subtract the stand-in instead.
 * Rows with equal values cannot be told apart here, and need not be: whichever leaves first takes
 * the stand-in with it, and the value that was added then stands for the other.
 *
 *   hash of the group's key and the rejected value    -> how many stand-ins it has
 *   that hash, index                                  -> 1 and the stand-in, or 0 for nothing
 *
 * The first of the step's `saved` counts them all, so a step without any looks nothing up. */
#ifndef WEIR_OPERATORS_STAND_INS_H
#define WEIR_OPERATORS_STAND_INS_H
#include "base/buf.h"
#include "state/kv.h"

/* Takes one stand-in for `*value` out of `kv`, if there is one, and replaces `*value` with its
 * copy in `room`. */
weir_status weir_stand_in_take(weir_kv *kv, int64_t *total, weir_bytes group, weir_bytes *value,
                               weir_buf *room);
weir_status weir_stand_in_add(weir_kv *kv, int64_t *total, weir_bytes group, weir_bytes rejected,
                              weir_bytes stand_in);
#endif
