#include "format/scratch.h"

#include <stdarg.h>
#include <stdio.h>

enum { FIRST_TEXT_SIZE = 64 };
/* Work that the budget refuses is at fault itself if it wanted more than this part of it. */
enum { FAIR_PART = 32 };

bool weir_scratch_fail(weir_scratch *scratch, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(scratch->message, sizeof scratch->message, format, arguments);
    va_end(arguments);
    scratch->status = WEIR_FAILED;
    return false;
}

bool weir_scratch_reject(weir_scratch *scratch, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(scratch->message, sizeof scratch->message, format, arguments);
    va_end(arguments);
    scratch->status = WEIR_INVALID;
    return false;
}

bool weir_scratch_stop(weir_scratch *scratch, weir_status status) {
    const weir_account *account = scratch->pool.account;
    if (status == WEIR_NO_MEMORY && account &&
        account->refused > weir_budget_size(account->budget) / FAIR_PART) {
        /* Stopping would only meet the same record again at every start. */
        status = WEIR_TOO_LARGE;
        weir_scratch_fail(scratch,
                          "the work on it needs at least %zu MiB, which the memory budget does not "
                          "have; raise that (--memory)",
                          (account->refused >> 20) + 1);
    } else if (status == WEIR_TOO_LARGE) {
        weir_scratch_fail(scratch, "a value may take %d MiB, and the work on a record %d MiB",
                          WEIR_VALUE_SIZE_LIMIT >> 20, WEIR_SCRATCH_SIZE_LIMIT >> 20);
    } else {
        weir_scratch_fail(scratch, "%s", weir_status_name(status));
    }
    scratch->status = status;
    return false;
}

bool weir_scratch_prefix(weir_scratch *scratch, const char *format, ...) {
    char prefix[sizeof scratch->message];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(prefix, sizeof prefix, format, arguments);
    va_end(arguments);
    size_t added = strlen(prefix);
    size_t size = strlen(scratch->message) + 1;
    if (added + size > sizeof scratch->message) return false; /* the cause matters more */
    memmove(scratch->message + added, scratch->message, size);
    memcpy(scratch->message, prefix, added);
    return false;
}

weir_status weir_scratch_report(const weir_scratch *scratch, weir_buf *out) {
    if (scratch->status == WEIR_NO_MEMORY) return WEIR_NO_MEMORY;
    if (scratch->status == WEIR_TOO_LARGE)
        return weir_buf_reject(out, WEIR_REASON_TOO_LARGE, scratch->message);
    return weir_buf_fail(out, scratch->message);
}

void *weir_scratch_grow(weir_scratch *scratch, size_t size) {
    if (size > WEIR_SCRATCH_SIZE_LIMIT || scratch->pool.held + size > WEIR_SCRATCH_SIZE_LIMIT) {
        weir_scratch_stop(scratch, WEIR_TOO_LARGE);
        return NULL;
    }
    void *memory = weir_pool_grow(&scratch->pool, size);
    if (!memory) weir_scratch_stop(scratch, WEIR_NO_MEMORY);
    return memory;
}

uint8_t *weir_text_grow(weir_text *text, size_t size) {
    uint8_t *grown = NULL;
    size_t capacity = text->size * 2 + size + FIRST_TEXT_SIZE;
    if (text->failed) return NULL;
    if (size > WEIR_VALUE_SIZE_LIMIT || text->size + size > WEIR_VALUE_SIZE_LIMIT)
        weir_scratch_stop(text->scratch, WEIR_TOO_LARGE);
    else
        grown = weir_scratch_alloc(text->scratch, capacity);
    if (!grown) {
        text->failed = true;
        text->capacity = text->size;
        return NULL;
    }
    if (text->size) memcpy(grown, text->data, text->size);
    text->data = grown;
    text->capacity = capacity;
    return grown + text->size;
}
