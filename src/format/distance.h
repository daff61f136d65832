/* Measures how much two names differ, so that an error message can ask "did you mean ...?". */
#ifndef WEIR_FORMAT_DISTANCE_H
#define WEIR_FORMAT_DISTANCE_H
#include <weir/base.h>

/* How many edits turn one into the other, ignoring letter case. Swapping two neighbours is one
 * edit. SIZE_MAX if either is longer than 64 bytes. */
size_t weir_edit_distance(weir_bytes a, weir_bytes b);
/* The same distance if the difference looks like a typing mistake or another ending; else
 * SIZE_MAX. */
size_t weir_slip_distance(weir_bytes a, weir_bytes b);
#endif
