/* The checksum of a record batch: CRC-32C, with Castagnoli's polynomial. */
#ifndef WEIR_KAFKA_PROTOCOL_CRC32C_H
#define WEIR_KAFKA_PROTOCOL_CRC32C_H
#include "base/bytes.h"

/* Uses the processor's instruction if it has one. */
uint32_t weir_crc32c(weir_bytes bytes);
/* The same from tables, for other processors. */
uint32_t weir_crc32c_portable(weir_bytes bytes);
#endif
