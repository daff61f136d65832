#include "base/buf.h"

#include <assert.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

enum { FIRST_CAPACITY = 128, MESSAGE_SIZE = 512 };

weir_buf *weir_buf_new(void) {
    return calloc(1, sizeof(weir_buf));
}

void weir_buf_release(weir_buf *buf) {
    weir_heap_free(buf->heap, buf->own, buf->capacity);
    free(buf->message);
    *buf = weir_buf_on(buf->heap);
}

void weir_buf_free(weir_buf *buf) {
    if (!buf) return;
    weir_buf_release(buf);
    free(buf);
}

void weir_buf_clear(weir_buf *buf) {
    weir_buf_reset(buf);
}

weir_status weir_buf_status(const weir_buf *buf) {
    return buf->status;
}

const char *weir_buf_message(const weir_buf *buf) {
    if (buf->status == WEIR_NO_MEMORY) return weir_status_name(buf->status);
    return (buf->status != WEIR_OK || buf->warned) && buf->message ? buf->message : "";
}

const uint8_t *weir_buf_data(const weir_buf *buf) {
    return weir_buf_bytes(buf).data;
}

size_t weir_buf_size(const weir_buf *buf) {
    return buf->size;
}

static uint8_t *refuse(weir_buf *buf) {
    buf->status = WEIR_NO_MEMORY;
    buf->room = 0;
    return NULL;
}

/* Grows the buffer, and copies borrowed content into it. */
static uint8_t *make_room(weir_buf *buf, size_t size) {
    assert(buf->data == buf->own || !buf->room);  /* B1 */
    assert(buf->status == WEIR_OK || !buf->room); /* B2 */
    if (buf->status != WEIR_OK) return NULL;
    if (size > SIZE_MAX / 4 - buf->size) return refuse(buf);
    size_t needed = buf->size + size + 1;
    bool borrowed = buf->data != buf->own;
    if (needed > buf->capacity) {
        size_t capacity = buf->capacity ? buf->capacity * 2 : FIRST_CAPACITY;
        if (capacity < needed) capacity = needed;
        /* Not realloc: the borrowed content may be a part of the old memory. */
        uint8_t *grown = weir_heap_alloc(buf->heap, capacity);
        if (!grown) return refuse(buf);
        if (buf->size) memcpy(grown, buf->data, buf->size);
        weir_heap_free(buf->heap, buf->own, buf->capacity);
        buf->own = grown;
        buf->capacity = capacity;
    } else if (borrowed && buf->size) {
        memmove(buf->own, buf->data, buf->size);
    }
    buf->data = buf->own;
    buf->room = buf->capacity;
    buf->is_null = false;
    return buf->own + buf->size;
}

uint8_t *weir_buf_extend(weir_buf *buf, size_t size) {
    uint8_t *at = weir_buf_has_room(buf, size) ? buf->own + buf->size : make_room(buf, size);
    if (at) buf->size += size;
    return at;
}

weir_status weir_buf_append(weir_buf *buf, const void *data, size_t size) {
    if (!data && size) return weir_buf_fail(buf, "weir_buf_append got a size but no data");
    /* An aggregator may append a part of its own aggregate, which growing would move. */
    uintptr_t inside = (uintptr_t)data - (uintptr_t)buf->data;
    bool is_own = inside < buf->size;
    uint8_t *at = weir_buf_extend(buf, size);
    if (at && size) memmove(at, is_own ? buf->own + inside : data, size);
    return buf->status;
}

uint8_t *weir_buf_resize(weir_buf *buf, size_t size) {
    if (size < buf->size && buf->status == WEIR_OK) buf->size = size;
    return weir_buf_extend(buf, size - buf->size) ? buf->own : NULL;
}

weir_status weir_buf_borrow(weir_buf *buf, const weir_bytes *bytes) {
    if (buf->status != WEIR_OK) return buf->status;
    buf->data = bytes->data;
    buf->size = bytes->data ? bytes->size : 0;
    buf->room = 0;
    buf->is_null = !bytes->data;
    return WEIR_OK;
}

weir_status weir_buf_set_null(weir_buf *buf) {
    return weir_buf_borrow(buf, &WEIR_NULL);
}

static void keep_message(weir_buf *buf, const char *message) {
    if (!buf->message) buf->message = malloc(MESSAGE_SIZE);
    if (!buf->message || message == buf->message) return;
    (void)snprintf(buf->message, MESSAGE_SIZE, "%s", message ? message : "");
}

weir_status weir_buf_reject(weir_buf *buf, int32_t reason, const char *message) {
    if (buf->status != WEIR_OK) return buf->status;
    keep_message(buf, message);
    buf->reason = (int16_t)(weir_reason_name(reason) ? reason + 1 : 0);
    buf->room = 0;
    return buf->status = WEIR_FAILED;
}

weir_status weir_buf_fail(weir_buf *buf, const char *message) {
    return weir_buf_reject(buf, -1, message);
}

void weir_buf_warn(weir_buf *buf, const char *message) {
    if (buf->status != WEIR_OK || buf->warned) return;
    keep_message(buf, message);
    buf->warned = true;
}

weir_status weir_buf_add_sized(weir_buf *buf, weir_bytes bytes) {
    uint8_t *at = weir_buf_reserve(buf, WEIR_VARINT_MAX + bytes.size);
    if (at) weir_buf_wrote(buf, weir_put_sized(at, bytes));
    return buf->status;
}

weir_status weir_buf_assign(weir_buf *buf, weir_bytes bytes) {
    weir_buf_reset(buf);
    return bytes.data ? weir_buf_add(buf, bytes) : weir_buf_set_null(buf);
}

weir_status weir_buf_add_format(weir_buf *buf, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    int size = vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);
    char *at = size < 0 ? NULL : (char *)weir_buf_extend(buf, (size_t)size + 1);
    if (!at) return weir_buf_fail(buf, "text is too long");
    va_start(arguments, format);
    (void)vsnprintf(at, (size_t)size + 1, format, arguments);
    va_end(arguments);
    buf->size--;
    return WEIR_OK;
}

const char *weir_buf_c_text(weir_buf *buf) {
    if (weir_buf_append(buf, "", 1) != WEIR_OK) return "";
    return (const char *)weir_buf_resize(buf, buf->size - 1);
}

weir_status weir_buf_add_escaped(weir_buf *buf, weir_bytes bytes) {
    uint8_t *at = weir_buf_reserve(buf, bytes.size * 2 + 2);
    if (!at) return buf->status;
    for (size_t i = 0; i < bytes.size; i++) {
        *at++ = bytes.data[i];
        if (bytes.data[i] == 0) *at++ = 0xff;
    }
    *at++ = 0;
    *at++ = 0;
    weir_buf_wrote(buf, at);
    return WEIR_OK;
}

weir_bytes weir_first_escaped(weir_bytes bytes) {
    for (size_t size = 2; size <= bytes.size; size++)
        if (!bytes.data[size - 2] && !bytes.data[size - 1]) return weir_bytes_of(bytes.data, size);
    return bytes;
}

weir_status weir_read_escaped(weir_reader *reader, weir_buf *scratch, weir_bytes *out) {
    bool unescaped = false;
    for (;;) {
        const uint8_t *zero = reader->left ? memchr(reader->at, 0, reader->left) : NULL;
        if (!zero) return WEIR_CORRUPT;
        weir_bytes run = weir_read_bytes(reader, (size_t)(zero - reader->at) + 1);
        bool ends = weir_read_u8(reader) == 0;
        if (reader->bad) return WEIR_CORRUPT;
        if (ends) run.size--;
        if (ends && !unescaped) {
            *out = run;
            return WEIR_OK;
        }
        if (!unescaped) weir_buf_reset(scratch);
        unescaped = true;
        WEIR_TRY(weir_buf_add(scratch, run));
        *out = weir_buf_bytes(scratch);
        if (ends) return WEIR_OK;
    }
}
