/* Any bytes as a file: gzip, encodings, the sniffer, every way of cutting rows, and type guessing.
 */
#include "files/profile.h"
#include "files/temp.h"

#include <stdlib.h>
#include <sys/mman.h>

/* The first byte picks the file's name. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static const char *const names[] = {"fuzz", "fuzz.csv", "fuzz.tsv", "fuzz.json"};
    if (size == 0) return 0;
    weir_file file = {.path = names[data[0] % WEIR_COUNT(names)],
                      .spooled = memfd_create("fuzz", 0)};
    if (!weir_write_all(file.spooled, weir_bytes_of(data + 1, size - 1))) abort();
    weir_profile profile;
    weir_error *error = NULL;
    weir_status status = weir_profile_file(&file, &profile, &error);
    if ((status == WEIR_OK) != (error == NULL) || profile.bad_rows > profile.rows) abort();
    weir_error_free(error);
    weir_pool_release(&profile.pool);
    weir_file_close(&file);
    return 0;
}
