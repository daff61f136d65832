/* Detects what kind of file an input is from its name and its first bytes: its encoding, its
 * layout, its delimiter, and where its header is. These functions do no I/O and keep no state. */
#ifndef WEIR_FILES_SNIFF_H
#define WEIR_FILES_SNIFF_H
#include "files/csv.h"
#include "format/json.h"

/* ---- Before decoding ---- */

/* iconv's name for the encoding that a byte-order mark declares; NULL if there is none. */
const char *weir_sniff_byte_order_mark(weir_bytes start);
/* What a file that is no text seems to be, such as "a Parquet file"; else NULL. */
const char *weir_sniff_binary(weir_bytes start);
/* Whether the first line has a zero byte, as no header and no JSON in UTF-8 has. */
bool weir_sniff_zero_byte(weir_bytes start);

/* ---- After decoding ---- */

typedef enum weir_file_kind {
    WEIR_FILE_ANY,
    WEIR_FILE_CSV,
    WEIR_FILE_LINES,   /* a JSON value on each line */
    WEIR_FILE_DUMP,    /* never detected; the user says that it holds Kafka records */
    WEIR_FILE_CONSOLE, /* a Kafka record on each line, as the console consumer prints it */
    WEIR_FILE_ARRAY,   /* one JSON array */
    WEIR_FILE_OBJECTS, /* JSON objects one after another, each over several lines */
} weir_file_kind;

typedef struct weir_file_sample {
    const char *name;
    weir_bytes text;          /* a line feed lies just past it */
    bool ended;               /* the text is the whole file */
    bool full;                /* no more will be offered, so decide */
    const weir_type *columns; /* what the file should hold, as a STRUCT; or NULL */
    weir_file_kind kind;      /* if the user said so; LINES stands for any JSON rows */
    uint8_t delimiter;        /* likewise, or 0 */
} weir_file_sample;

typedef struct weir_file_layout {
    weir_file_kind kind; /* ANY: it takes more text to tell */
    uint8_t delimiter;
    size_t skip; /* bytes before the header or the first value */
} weir_file_layout;

/* `csv` and `scratch` are working memory. */
weir_file_layout weir_sniff(const weir_file_sample *sample, weir_csv *csv, weir_scratch *scratch);

/* Whether a file's first JSON object is a Kafka record, as kcat or rpk prints one, and not a row
 * whose columns have the same names. */
bool weir_sniff_dump(const weir_file_sample *sample, const weir_json *row);

/* Whether a file's name ends in `extension`, such as ".csv", in any case and before any ".gz". */
bool weir_has_extension(const char *name, const char *extension);
#endif
