/* Each line of the input is a record. A codec that learns templates must read every one as a codec
 * that only scans does. */
#include "unit/format/json_agreement.h"

static void check_lines(weir_encoding encoding, weir_bytes rest) {
    json_readers both = json_readers_open(encoding, NULL, NULL);
    while (rest.size) {
        const uint8_t *end = memchr(rest.data, '\n', rest.size);
        size_t size = end ? (size_t)(end - rest.data) : rest.size;
        if (!json_readers_agree(&both, weir_bytes_of(rest.data, size))) abort();
        rest = weir_bytes_after(rest, size + (end != NULL));
    }
    json_readers_close(&both);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    weir_pool pool = {0};
    weir_encoding encoding = {.columns = sample_columns(&pool, true)};
    check_lines(encoding, weir_bytes_of(data, size));
    encoding.conventions = &(weir_conventions){0};
    encoding.key_columns = ROW_OF(&pool, COLUMN("S", PLAIN(STRING)));
    check_lines(encoding, weir_bytes_of(data, size));
    weir_pool_release(&pool);
    return 0;
}
