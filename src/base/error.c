#include "base/error.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct weir_error {
    weir_status status;
    const char *message;
    const char *step;
};

/* Stands in when there is no memory for the error itself. Never written to or freed. */
static weir_error no_memory = {WEIR_NO_MEMORY, "out of memory", NULL};

const char *weir_status_name(weir_status status) {
    switch (status) {
    case WEIR_OK: return "ok";
    case WEIR_SKIP: return "skipped";
    case WEIR_INVALID: return "invalid argument";
    case WEIR_NO_MEMORY: return "out of memory";
    case WEIR_FAILED: return "a callback failed";
    case WEIR_IO: return "input or output failed";
    case WEIR_BROKER: return "broker error";
    case WEIR_NOT_FOUND: return "not found";
    case WEIR_INCOMPATIBLE: return "incompatible state";
    case WEIR_CORRUPT: return "damaged data";
    case WEIR_TOO_LARGE: return "too large";
    case WEIR_UNAVAILABLE: return "unavailable for now";
    case WEIR_TOO_MANY_REJECTS: return "too many rejects";
    default: return "unknown status";
    }
}

weir_status weir_error_status(const weir_error *error) {
    return error ? error->status : WEIR_OK;
}

const char *weir_error_message(const weir_error *error) {
    return error ? error->message : "";
}

const char *weir_error_step(const weir_error *error) {
    return error ? error->step : NULL;
}

int32_t weir_error_retriable(const weir_error *error) {
    return error && error->status == WEIR_UNAVAILABLE;
}

void weir_error_free(weir_error *error) {
    if (error != &no_memory) free(error);
}

weir_status weir_error_set(weir_error **error, weir_status status, const char *step,
                           const char *message) {
    if (!error || *error) return status;
    if (!message) message = weir_status_name(status);
    size_t message_size = strlen(message) + 1;
    size_t step_size = step ? strlen(step) + 1 : 0;
    weir_error *made = malloc(sizeof *made + message_size + step_size);
    *error = made ? made : &no_memory;
    if (!made) return status;
    char *text = (char *)(made + 1);
    made->status = status;
    made->message = memcpy(text, message, message_size);
    made->step = step ? memcpy(text + message_size, step, step_size) : NULL;
    return status;
}

weir_status weir_fail_with(weir_error **error, weir_status status, const char *step,
                           const char *format, va_list arguments) {
    if (!error || *error) return status;
    char message[2048];
    int used = step ? snprintf(message, sizeof message, "step '%.200s': ", step) : 0;
    (void)vsnprintf(message + used, sizeof message - (size_t)used, format, arguments);
    return weir_error_set(error, status, step, message);
}

weir_status weir_fail(weir_error **error, weir_status status, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    weir_fail_with(error, status, NULL, format, arguments);
    va_end(arguments);
    return status;
}

weir_status weir_fail_at(weir_error **error, weir_status status, const char *step,
                         const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    weir_fail_with(error, status, step, format, arguments);
    va_end(arguments);
    return status;
}

weir_status weir_fail_memory(weir_error **error) {
    if (error && !*error) *error = &no_memory;
    return WEIR_NO_MEMORY;
}

weir_status weir_error_copy(weir_error **error, const weir_error *cause) {
    return cause ? weir_error_set(error, cause->status, cause->step, cause->message) : WEIR_OK;
}
