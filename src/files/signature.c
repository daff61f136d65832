/* Recognises byte-order marks and binary formats from a file's first bytes, before any decoding.
 * sniff.h declares these functions. */
#include "files/sniff.h"

static bool starts_with_bytes(weir_bytes start, const char *mark, size_t size) {
    return start.size >= size && memcmp(start.data, mark, size) == 0;
}

const char *weir_sniff_byte_order_mark(weir_bytes start) {
    if (starts_with_bytes(start, "\xff\xfe\0\0", 4)) return "UTF-32LE";
    if (starts_with_bytes(start, "\0\0\xfe\xff", 4)) return "UTF-32BE";
    if (weir_starts_with(start, "\xff\xfe")) return "UTF-16LE";
    if (weir_starts_with(start, "\xfe\xff")) return "UTF-16BE";
    return weir_starts_with(start, "\xef\xbb\xbf") ? "UTF-8" : NULL;
}

const char *weir_sniff_binary(weir_bytes start) {
    static const struct {
        const char *mark, *what;
    } known[] = {{"PK\x03\x04", "a zip archive or an Excel workbook"},
                 {"\xd0\xcf\x11\xe0", "an Excel workbook"},
                 {"PAR1\x15", "a Parquet file"},
                 {"Obj\x01", "an Avro file"},
                 {"\x28\xb5\x2f\xfd", "compressed with zstd"},
                 {"\xfd\x37zXZ", "compressed with xz"},
                 {"\x04\x22\x4d\x18", "compressed with lz4"},
                 {"BZh91AY", "compressed with bzip2"},
                 {"SQLite format 3", "a SQLite database"},
                 {"%PDF-", "a PDF document"}};
    for (size_t i = 0; i < WEIR_COUNT(known); i++) {
        if (weir_starts_with(start, known[i].mark)) return known[i].what;
    }
    return NULL;
}

bool weir_sniff_zero_byte(weir_bytes start) {
    for (size_t i = 0; i < start.size && i < 256; i++) {
        if (start.data[i] == '\n' || start.data[i] == '\r') break;
        if (start.data[i] == 0) return true;
    }
    return false;
}
