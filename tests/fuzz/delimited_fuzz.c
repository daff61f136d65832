#include "decoding.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    weir_pool pool = {0};
    const weir_type *columns = sample_columns(&pool, false);
    for (const char *delimiter = ",\t"; *delimiter; delimiter++)
        check_decoding("DELIMITED", (weir_encoding){.columns = columns, .delimiter = *delimiter},
                       weir_bytes_of(data, size));
    weir_pool_release(&pool);
    return 0;
}
