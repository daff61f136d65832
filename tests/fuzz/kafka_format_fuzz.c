#include "decoding.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    const weir_type *types[] = {PLAIN(INT), PLAIN(BIGINT), PLAIN(DOUBLE), PLAIN(STRING),
                                PLAIN(BYTES)};
    weir_pool pool = {0};
    for (size_t i = 0; i < sizeof types / sizeof *types; i++)
        check_decoding("KAFKA", (weir_encoding){.columns = ROW_OF(&pool, COLUMN("K", types[i]))},
                       weir_bytes_of(data, size));
    weir_pool_release(&pool);
    return 0;
}
