/* Lets C call std::to_chars and std::from_chars for doubles. They are exact, ignore the locale, and
 * are several times faster than printf and strtod. */
#ifndef WEIR_FORMAT_CHARCONV_H
#define WEIR_FORMAT_CHARCONV_H
#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The shortest digits that read back as a finite `number`, such as 1.5e+10. Returns their size. */
size_t weir_charconv_print(char *out, size_t room, double number);

enum { WEIR_CHARCONV_OK, WEIR_CHARCONV_INVALID, WEIR_CHARCONV_OUT_OF_RANGE };
int weir_charconv_parse(const char *text, size_t size, double *out);

#ifdef __cplusplus
}
#endif
#endif
