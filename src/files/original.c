#include "files/original.h"

#include "base/buf.h"
#include "sql/rows.h"

/* The header's value is the line, the file's name, a zero byte, and the text. */
weir_status weir_original_attach(const weir_original *original, weir_buf *room, weir_buf *out,
                                 weir_bytes *headers) {
    weir_buf_clear(room);
    weir_buf_append(room, &original->line, sizeof original->line);
    weir_buf_append(room, original->file.data, original->file.size);
    weir_buf_append(room, "", 1);
    weir_status status = weir_buf_append(room, original->text.data, original->text.size);
    if (status != WEIR_OK) return status;
    weir_bytes name = weir_bytes_text(WEIR_ORIGINAL_HEADER);
    weir_buf_clear(out);
    weir_headers_append(out, &name, &(weir_bytes){weir_buf_data(room), weir_buf_size(room)});
    status = weir_buf_append(out, headers->data, headers->size);
    *headers = weir_buf_bytes(out);
    return status;
}

bool weir_original_find(weir_bytes headers, weir_original *out) {
    weir_bytes value = weir_take_original_header(&headers);
    if (value.size <= sizeof out->line) return false;
    memcpy(&out->line, value.data, sizeof out->line);
    value = weir_bytes_after(value, sizeof out->line);
    const uint8_t *end = memchr(value.data, 0, value.size);
    if (!end) return false;
    out->file = weir_bytes_of(value.data, (size_t)(end - value.data));
    out->text = weir_bytes_after(value, out->file.size + 1);
    return true;
}
