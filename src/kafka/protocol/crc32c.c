#include "kafka/protocol/crc32c.h"

#include <pthread.h>

#define POLYNOMIAL 0x82f63b78U /* with its bits reversed */

/* tables[n][b] is the checksum of the byte b followed by n zero bytes. */
static uint32_t tables[8][256];

static void fill_tables(void) {
    for (uint32_t byte = 0; byte < 256; byte++) {
        uint32_t crc = byte;
        for (int bit = 0; bit < 8; bit++) crc = crc >> 1 ^ (crc & 1 ? POLYNOMIAL : 0);
        tables[0][byte] = crc;
    }
    for (size_t n = 1; n < 8; n++)
        for (size_t byte = 0; byte < 256; byte++)
            tables[n][byte] = tables[n - 1][byte] >> 8 ^ tables[0][tables[n - 1][byte] & 0xff];
}

uint32_t weir_crc32c_portable(weir_bytes bytes) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, fill_tables);
    uint32_t crc = UINT32_MAX;
    size_t at = 0;
    for (; at + 8 <= bytes.size; at += 8) {
        const uint8_t *b = bytes.data + at;
        crc = tables[7][(crc ^ b[0]) & 0xff] ^ tables[6][(crc >> 8 ^ b[1]) & 0xff] ^
              tables[5][(crc >> 16 ^ b[2]) & 0xff] ^ tables[4][crc >> 24 ^ b[3]] ^ tables[3][b[4]] ^
              tables[2][b[5]] ^ tables[1][b[6]] ^ tables[0][b[7]];
    }
    for (; at < bytes.size; at++) crc = crc >> 8 ^ tables[0][(crc ^ bytes.data[at]) & 0xff];
    return ~crc;
}

#ifdef __x86_64__
__attribute__((target("sse4.2"))) static uint32_t by_instruction(weir_bytes bytes) {
    uint64_t crc = UINT32_MAX;
    size_t at = 0;
    for (uint64_t word; at + sizeof word <= bytes.size; at += sizeof word) {
        memcpy(&word, bytes.data + at, sizeof word);
        crc = __builtin_ia32_crc32di(crc, word);
    }
    for (; at < bytes.size; at++) crc = __builtin_ia32_crc32qi((uint32_t)crc, bytes.data[at]);
    return ~(uint32_t)crc;
}
#endif

uint32_t weir_crc32c(weir_bytes bytes) {
#ifdef __x86_64__
    if (__builtin_cpu_supports("sse4.2")) return by_instruction(bytes);
#endif
    return weir_crc32c_portable(bytes);
}
