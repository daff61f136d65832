/* Makes the weir_error that explains a failed call. A function that can fail returns a weir_status
 * and takes a `weir_error **error`, which it fills with one of the calls below. If `*error` is
 * already set it stays as it is, because the first failure is the cause and later ones usually
 * follow from it. */
#ifndef WEIR_BASE_ERROR_H
#define WEIR_BASE_ERROR_H
#include <stdarg.h>
#include <weir/base.h>

/* All return `status`. `error` and `step` may be NULL. */
weir_status weir_fail(weir_error **error, weir_status status, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
/* Like weir_fail, but the message starts with the name of the step that failed. */
weir_status weir_fail_at(weir_error **error, weir_status status, const char *step,
                         const char *format, ...) __attribute__((format(printf, 4, 5)));
weir_status weir_fail_with(weir_error **error, weir_status status, const char *step,
                           const char *format, va_list arguments)
    __attribute__((format(printf, 4, 0)));
weir_status weir_fail_memory(weir_error **error);

/* Copies `cause` to `*error` and returns its status; WEIR_OK if there is no cause. */
weir_status weir_error_copy(weir_error **error, const weir_error *cause);
#endif
