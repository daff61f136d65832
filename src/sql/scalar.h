/* Converts an internal weir_value to the weir_scalar that programs see in the public API. */
#ifndef WEIR_SQL_SCALAR_H
#define WEIR_SQL_SCALAR_H
#include "format/value.h"

/* `kind` is one that weir_scalar holds as it is: neither DECIMAL nor nested. */
static inline weir_scalar weir_scalar_of(int32_t kind, const weir_value *value) {
    if (value->is_null) return (weir_scalar){.is_null = 1};
    if (weir_kind_is_variable(kind)) return (weir_scalar){.bytes = value->bytes};
    return kind == WEIR_TYPE_DOUBLE ? (weir_scalar){.real = value->real}
                                    : (weir_scalar){.integer = value->integer};
}
#endif
