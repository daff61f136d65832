/* The part of sniff.h that looks at bytes before they are decoded. */
#include "files/sniff.h"

#include "format/convert.h"

static bool starts_with_bytes(weir_bytes start, const char *mark, size_t size) {
    return start.size >= size && memcmp(start.data, mark, size) == 0;
}

/* Whether, in most of the first units of `width` bytes, only the byte at `low` is not zero. */
static bool is_mostly_narrow(weir_bytes start, size_t width, size_t low) {
    size_t units = (start.size < 128 ? start.size : 128) / width;
    size_t narrow = 0;
    for (size_t unit = 0; unit < units; unit++) {
        size_t fitting = 0;
        for (size_t i = 0; i < width; i++)
            fitting += (start.data[unit * width + i] != 0) == (i == low);
        narrow += fitting == width;
    }
    return units >= 2 && narrow * 2 > units;
}

const char *weir_sniff_wide_encoding(weir_bytes start) {
    if (starts_with_bytes(start, "\xff\xfe\0\0", 4)) return "UTF-32LE";
    if (starts_with_bytes(start, "\0\0\xfe\xff", 4)) return "UTF-32BE";
    if (weir_starts_with(start, "\xff\xfe")) return "UTF-16LE";
    if (weir_starts_with(start, "\xfe\xff")) return "UTF-16BE";
    /* With no mark, most of a header or of JSON is still ASCII, whose high bytes are zero. */
    if (is_mostly_narrow(start, 4, 0)) return "UTF-32LE";
    if (is_mostly_narrow(start, 4, 3)) return "UTF-32BE";
    if (is_mostly_narrow(start, 2, 0)) return "UTF-16LE";
    return is_mostly_narrow(start, 2, 1) ? "UTF-16BE" : NULL;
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
    for (size_t i = 0; i < WEIR_COUNT_OF(known); i++) {
        if (weir_starts_with(start, known[i].mark)) return known[i].what;
    }
    for (size_t i = 0; i < start.size && i < 256 && start.data[i] != '\n'; i++) {
        if (start.data[i] == '\r') break;
        if (start.data[i] == 0) return "binary data";
    }
    return NULL;
}

bool weir_sniff_kcat(weir_bytes start) {
    size_t size = start.size < 400 ? start.size : 400;
    const char *mark = "\",\"partition\":";
    return weir_starts_with(start, "{\"topic\":\"") && memmem(start.data, size, mark, strlen(mark));
}

static bool is_ascii(weir_bytes text) {
    uint64_t bits = 0;
    size_t at = 0;
    for (uint64_t words[4]; at + sizeof words <= text.size; at += sizeof words) {
        memcpy(words, text.data + at, sizeof words);
        bits |= words[0] | words[1] | words[2] | words[3];
    }
    for (; at < text.size; at++) bits |= text.data[at];
    return (bits & 0x8080808080808080U) == 0;
}

weir_charset weir_sniff_charset(weir_bytes text) {
    if (is_ascii(text)) return WEIR_CHARSET_ASCII;
    size_t valid = 0;
    size_t stray = 0;
    size_t in_runs = 0; /* western languages hardly ever put four accented letters in a row */
    size_t run = 0;
    for (size_t at = 0; at < text.size;) {
        bool is_high = text.data[at] >= 0x80;
        size_t length = is_high ? weir_utf8_length(text.data + at, text.data + text.size) : 1;
        valid += length > 1;
        stray += length == 0;
        if (length == 0) length = 1;
        run = is_high ? run + length : 0;
        if (run >= 4) in_runs += run - length < 4 ? run : length;
        at += length;
    }
    if (valid >= stray) return WEIR_CHARSET_UTF8;
    return in_runs * 2 > stray + 2 * valid ? WEIR_CHARSET_OTHER : WEIR_CHARSET_WESTERN;
}
