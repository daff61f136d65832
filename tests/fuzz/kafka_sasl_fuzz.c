/* Whatever a broker says in a SCRAM login, it is not believed without the password. The input is
 * its challenge, a line break, and its proof. */
#include "kafka/protocol/sasl.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    const uint8_t *cut = size ? memchr(data, '\n', size) : NULL;
    if (!cut) return 0;
    const weir_credentials credentials = {size % 2 ? "SCRAM-SHA-256" : "SCRAM-SHA-512", "u", "key"};
    weir_sasl sasl = {0};
    if (weir_sasl_start(&sasl, &credentials, "nonce") != WEIR_OK) __builtin_trap();
    if (weir_sasl_continue(&sasl, weir_bytes_between(data, cut)) == WEIR_OK &&
        (sasl.message.size == 0 ||
         weir_sasl_continue(&sasl, weir_bytes_between(cut + 1, data + size)) != WEIR_CORRUPT))
        __builtin_trap();
    weir_sasl_release(&sasl);
    return 0;
}
