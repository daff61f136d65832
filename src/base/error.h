/* Making errors. The first error in a slot stays, since later ones are usually its echoes. */
#ifndef WEIR_BASE_ERROR_H
#define WEIR_BASE_ERROR_H
#include <stdarg.h>
#include <weir/base.h>

/* All return `status`. `error` and `step` may be NULL. */
weir_status weir_fail(weir_error **error, weir_status status, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
/* The message starts with the step's name. */
weir_status weir_fail_at(weir_error **error, weir_status status, const char *step,
                         const char *format, ...) __attribute__((format(printf, 4, 5)));
weir_status weir_fail_with(weir_error **error, weir_status status, const char *step,
                           const char *format, va_list arguments)
    __attribute__((format(printf, 4, 0)));
weir_status weir_fail_memory(weir_error **error);

/* Copies `cause` to `*error` and returns its status; WEIR_OK if there is no cause. */
weir_status weir_error_copy(weir_error **error, const weir_error *cause);
#endif
