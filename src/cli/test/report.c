/* Collects the lines that say why a case failed. */
#include "cli/test/test.h"

#include <stdarg.h>
#include <stdio.h>

bool weir_test_fail(weir_test_case *test, const char *format, ...) {
    char line[2048];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    weir_buf_add_format(test->report, "%s\n", line);
    return false;
}
