/* Helpers for weir_bytes, which points at bytes that something else owns: comparing and copying
 * them, and writing and reading the integers in stored formats. Null (`data == NULL`) differs from
 * empty, as it does in Kafka. Fixed-width integers are stored big-endian, so that keys which start
 * with a number that is not negative sort by it. */
#ifndef WEIR_BASE_BYTES_H
#define WEIR_BASE_BYTES_H
#include <stdbool.h>
#include <string.h>
#include <weir/base.h>

#define WEIR_NULL ((weir_bytes){NULL, 0})
#define WEIR_EMPTY ((weir_bytes){(const uint8_t *)"", 0})
#define WEIR_COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define WEIR_RARE(condition) __builtin_expect(!!(condition), 0)
#define WEIR_PRINTF(format_at) __attribute__((format(printf, format_at, (format_at) + 1)))

/* Returns from the caller unless `call` gives WEIR_OK. */
#define WEIR_TRY(call)                                                                             \
    do {                                                                                           \
        weir_status tried_ = (call);                                                               \
        if (WEIR_RARE(tried_ != WEIR_OK)) return tried_;                                           \
    } while (0)

static inline weir_bytes weir_bytes_of(const void *data, size_t size) {
    return (weir_bytes){data, size};
}

static inline weir_bytes weir_bytes_text(const char *text) {
    return weir_bytes_of(text, text ? strlen(text) : 0);
}

static inline weir_bytes weir_bytes_between(const uint8_t *start, const uint8_t *end) {
    return (weir_bytes){start, (size_t)(end - start)};
}

static inline weir_bytes weir_bytes_after(weir_bytes bytes, size_t skipped) {
    return (weir_bytes){bytes.data + skipped, bytes.size - skipped};
}

/* Like memcpy and memcmp. Most keys and rows are short, and for those this function and the next
 * are faster than a call to libc. */
static inline void weir_copy_bytes(uint8_t *restrict to, const uint8_t *restrict from,
                                   size_t size) {
    if (size > 32) {
        memcpy(to, from, size);
    } else if (size >= 16) {
        memcpy(to, from, 16);
        memcpy(to + size - 16, from + size - 16, 16);
    } else if (size >= 8) {
        memcpy(to, from, 8);
        memcpy(to + size - 8, from + size - 8, 8);
    } else if (size >= 4) {
        memcpy(to, from, 4);
        memcpy(to + size - 4, from + size - 4, 4);
    } else if (size) {
        to[0] = from[0];
        to[size / 2] = from[size / 2];
        to[size - 1] = from[size - 1];
    }
}

static inline bool weir_same_bytes(const uint8_t *a, const uint8_t *b, size_t size) {
    if (size > 16 || size < 4) return memcmp(a, b, size) == 0;
    if (size >= 8) return memcmp(a, b, 8) == 0 && memcmp(a + size - 8, b + size - 8, 8) == 0;
    return memcmp(a, b, 4) == 0 && memcmp(a + size - 4, b + size - 4, 4) == 0;
}

/* Null equals only null. */
static inline bool weir_bytes_equal(weir_bytes a, weir_bytes b) {
    if (!a.data || !b.data) return a.data == b.data;
    return a.size == b.size && memcmp(a.data, b.data, a.size) == 0;
}

/* By unsigned bytes; a prefix sorts first. */
static inline int weir_bytes_compare(weir_bytes a, weir_bytes b) {
    size_t shared = a.size < b.size ? a.size : b.size;
    int order = shared ? memcmp(a.data, b.data, shared) : 0;
    return order ? order : (a.size > b.size) - (a.size < b.size);
}

static inline bool weir_bytes_starts_with(weir_bytes bytes, weir_bytes prefix) {
    return bytes.size >= prefix.size &&
           (prefix.size == 0 || memcmp(bytes.data, prefix.data, prefix.size) == 0);
}

#if __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__
#define WEIR_BIG_ENDIAN(bits, number) __builtin_bswap##bits(number)
#else
#define WEIR_BIG_ENDIAN(bits, number) (number)
#endif

static inline void weir_put_u32(uint8_t *at, uint32_t number) {
    number = WEIR_BIG_ENDIAN(32, number);
    memcpy(at, &number, sizeof number);
}

static inline uint32_t weir_get_u32(const uint8_t *at) {
    uint32_t number;
    memcpy(&number, at, sizeof number);
    return WEIR_BIG_ENDIAN(32, number);
}

static inline void weir_put_i64(uint8_t *at, int64_t number) {
    uint64_t bits = WEIR_BIG_ENDIAN(64, (uint64_t)number);
    memcpy(at, &bits, sizeof bits);
}

static inline int64_t weir_get_i64(const uint8_t *at) {
    uint64_t bits;
    memcpy(&bits, at, sizeof bits);
    return (int64_t)WEIR_BIG_ENDIAN(64, bits);
}

enum { WEIR_VARINT_MAX = 10 };

/* Writes at most WEIR_VARINT_MAX bytes and returns their end. */
static inline uint8_t *weir_put_varint(uint8_t *at, uint64_t number) {
    for (; number >= 0x80; number >>= 7) *at++ = (uint8_t)(number | 0x80);
    *at++ = (uint8_t)number;
    return at;
}

static inline uint64_t weir_zigzag(int64_t number) {
    return ((uint64_t)number << 1) ^ (number < 0 ? UINT64_MAX : 0);
}

static inline int64_t weir_unzigzag(uint64_t number) {
    return (int64_t)((number >> 1) ^ (0 - (number & 1)));
}

/* Parses bytes that may be damaged. A read past the end sets `bad` and returns zero or empty bytes,
 * so a parser can read all of its fields and check `bad` once. */
typedef struct weir_reader {
    const uint8_t *at;
    size_t left;
    bool bad;
} weir_reader;

static inline weir_reader weir_reader_of(weir_bytes bytes) {
    return (weir_reader){bytes.data, bytes.size, false};
}

static inline weir_bytes weir_read_bytes(weir_reader *reader, uint64_t size) {
    if (WEIR_RARE(size > reader->left)) {
        reader->bad = true;
        return WEIR_EMPTY;
    }
    if (size == 0) return WEIR_EMPTY;
    weir_bytes bytes = {reader->at, (size_t)size};
    reader->at += size;
    reader->left -= (size_t)size;
    return bytes;
}

static inline uint8_t weir_read_u8(weir_reader *reader) {
    weir_bytes bytes = weir_read_bytes(reader, 1);
    return bytes.size ? bytes.data[0] : 0;
}

static inline uint32_t weir_read_u32(weir_reader *reader) {
    weir_bytes bytes = weir_read_bytes(reader, 4);
    return bytes.size ? weir_get_u32(bytes.data) : 0;
}

static inline int64_t weir_read_i64(weir_reader *reader) {
    weir_bytes bytes = weir_read_bytes(reader, 8);
    return bytes.size ? weir_get_i64(bytes.data) : 0;
}

static inline uint64_t weir_read_varint(weir_reader *reader) {
    if (!WEIR_RARE(!reader->left || *reader->at >= 0x80)) {
        reader->left--;
        return *reader->at++;
    }
    uint64_t number = 0;
    for (unsigned shift = 0; shift < 64 && reader->left; shift += 7) {
        uint8_t byte = *reader->at++;
        reader->left--;
        number |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80) return number;
    }
    reader->bad = true;
    return 0;
}

/* Writes a "sized" field, which is a varint of the size plus one and then the bytes. A varint of 0
 * stands for null. Returns the end of what it wrote. */
static inline uint8_t *weir_put_sized(uint8_t *at, weir_bytes bytes) {
    at = weir_put_varint(at, bytes.data ? bytes.size + 1 : 0);
    if (!bytes.data) return at;
    weir_copy_bytes(at, bytes.data, bytes.size);
    return at + bytes.size;
}

static inline weir_bytes weir_read_sized(weir_reader *reader) {
    uint64_t size = weir_read_varint(reader);
    return size ? weir_read_bytes(reader, size - 1) : WEIR_NULL;
}
#endif
