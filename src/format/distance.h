/* How far apart two names are, for "did you mean". */
#ifndef WEIR_FORMAT_DISTANCE_H
#define WEIR_FORMAT_DISTANCE_H
#include <weir/base.h>

/* The edits between them in any case; a swap of neighbours is one. SIZE_MAX past 64 bytes. */
size_t weir_edit_distance(weir_bytes a, weir_bytes b);
/* The same if they differ by a slip of the hand, or only in how they end; else SIZE_MAX. */
size_t weir_slip_distance(weir_bytes a, weir_bytes b);
#endif
