/* Presents a file or a pipe, which may be gzipped, as a buffer of UTF-8 text that the caller
 * consumes from the front and extends at the back. If a byte-order mark or the user names another
 * encoding, iconv converts it. An encoding is never guessed.
 *   I1. `*end` is a line feed, so a scan for a line's end needs no bounds check.
 *   I2. Only weir_input_more moves the text. */
#ifndef WEIR_FILES_INPUT_H
#define WEIR_FILES_INPUT_H
#include "files/wording.h"

enum { WEIR_ROW_LIMIT = 16 << 20 }; /* bytes in one row of a file */

/* The cause to give for bytes that are not text. */
#define WEIR_NOT_TEXT                                                                              \
    "these bytes are no character; if the file is not damaged, name its encoding with "            \
    "--encoding, "                                                                                 \
    "such as --encoding windows-1252"

typedef struct weir_input {
    const char *name;
    uint8_t *at; /* the first byte that the caller has not consumed; the caller moves it */
    uint8_t *end;
    bool ended;      /* nothing follows `end` */
    bool valid;      /* everything so far was valid UTF-8 */
    int64_t fetched; /* bytes taken from the descriptor */
    struct weir_decoder *decoder;
} weir_input;

typedef struct weir_input_options {
    const char *name;
    const char *encoding; /* as iconv names it; NULL for UTF-8. A byte-order mark outranks it */
    int descriptor;       /* borrowed. A regular file is read from its start, at no shared offset */
    bool live;            /* read from wherever the descriptor stands, and never wait for it */
} weir_input_options;

weir_status weir_input_open(weir_input *input, const weir_input_options *options,
                            weir_error **error);
/* Accepts a zeroed input, and one that failed to open. */
void weir_input_close(weir_input *input);

/* Adds text after `end`, or sets `ended`. WEIR_UNAVAILABLE if a live input has none for now. */
weir_status weir_input_more(weir_input *input, weir_error **error);

static inline weir_bytes weir_input_text(const weir_input *input) {
    return weir_bytes_between(input->at, input->end);
}
#endif
