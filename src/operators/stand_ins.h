/* Keeps a table's aggregate right after an update of one of its rows was rejected.
 *
 * Say that a row goes from 5 to 7 to 9, and that the callback fails on 7. The group's sum then
 * still includes 5. The next update asks to subtract 7, which was never added. So the step notes
 * that 5 stands in for 7, and subtracts 5 instead. If the rejected row was new to the group, its
 * stand-in is nothing.
 *
 * Rows with equal values cannot be told apart here, and need not be. If another row has 7 as well,
 * whichever leaves first subtracts the 5, and the other subtracts the 7 that was really added.
 *
 *   hash of the group's key and the rejected value    -> how many stand-ins it has
 *   that hash, index                                  -> 1 and the stand-in, or 0 for nothing
 *
 * `*total` is a saved number that counts them all, so that a step without any looks nothing up. */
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
