/* Binary numbers wide enough to hold any sum of doubles, or of their squares, without rounding. A
 * total kept in one does not depend on the order of its terms, and subtracting a term undoes it. */
#ifndef WEIR_SQL_FUNCTIONS_EXACT_H
#define WEIR_SQL_FUNCTIONS_EXACT_H
#include "format/decimal.h"

/* A sum of 2^63 squares of doubles lies within 36 limbs of the point, on either side. There is room
 * for the product of two such numbers, and for carries. */
enum { WEIR_EXACT_REACH = 36, WEIR_EXACT_LIMBS = 4 * WEIR_EXACT_REACH + 4 };

/* Its magnitude is the sum of limbs[i] * 2^(64 * (low + i)). The first and last limbs are not zero,
 * so the usual total takes two or three, and equal numbers are stored alike. */
typedef struct weir_exact {
    int low, count;
    bool is_negative;
    uint64_t limbs[WEIR_EXACT_LIMBS];
} weir_exact;

void weir_exact_of_integer(weir_exact *out, weir_decimal number);
/* `number` is finite. */
void weir_exact_of_double(weir_exact *out, double number);

/* Adds `term` times `sign`, which is 1 or -1. */
void weir_exact_add(weir_exact *sum, const weir_exact *term, int sign);
/* `out` is neither factor. */
void weir_exact_multiply(weir_exact *out, const weir_exact *a, const weir_exact *b);
/* Keeps at least 128 bits of the quotient, and sets the last if more followed, so that rounding it
 * gives what rounding the true quotient would. */
void weir_exact_divide(weir_exact *number, uint64_t divisor);

/* The nearest doubles to the number and to its square root; an infinity past their range. */
double weir_exact_round(const weir_exact *number);
double weir_exact_root(const weir_exact *number);

/* As stored: `low` and the count, which has the number's sign, in a byte each; then the limbs. */
static inline size_t weir_exact_size(const weir_exact *number) {
    return 2 + sizeof(uint64_t) * (size_t)number->count;
}
uint8_t *weir_exact_store(const weir_exact *number, uint8_t *at);
/* Takes one off `*rest`. False if it is damaged. */
bool weir_exact_load(weir_exact *out, weir_bytes *rest);
#endif
