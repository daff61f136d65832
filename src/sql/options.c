#include "sql/options.h"

#include <string.h>

weir_status weir_sql_read_options(const void *given, void *out, size_t size, size_t first_size,
                                  weir_error **error) {
    enum { LARGEST = 4096 };
    memset(out, 0, size);
    if (!given) return WEIR_OK;
    size_t given_size = *(const size_t *)given;
    if (given_size < first_size || given_size % sizeof(size_t) || given_size > LARGEST)
        return weir_error_set(error, WEIR_INVALID, NULL,
                              "the options have a wrong struct_size; use WEIR_OPTIONS");
    for (size_t i = size; i < given_size; i++)
        if (((const uint8_t *)given)[i])
            return weir_error_set(
                error, WEIR_INVALID, NULL,
                "an option is set that this libweir-sql does not know; upgrade it");
    memcpy(out, given, given_size < size ? given_size : size);
    return WEIR_OK;
}
