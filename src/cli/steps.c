#include "cli/steps.h"

#include "format/convert.h"

#include <stdarg.h>
#include <stdio.h>

size_t weir_step_index(const weir_builder *builder, const weir_step_info *step) {
    size_t index = 0;
    while (weir_builder_step(builder, index) != step) index++;
    return index;
}

bool *weir_steps_upstream(const weir_builder *builder, size_t index, weir_pool *pool) {
    bool *marks = WEIR_POOL_NEW(pool, bool, weir_builder_step_count(builder));
    if (!marks) return NULL;
    marks[index] = true;
    for (size_t i = index + 1; i-- > 0;) {
        const weir_step_info *step = weir_builder_step(builder, i);
        for (size_t parent = 0; marks[i] && parent < step->parent_count; parent++)
            marks[step->parents[parent]] = true;
    }
    return marks;
}

void weir_print_plain(const char *before, const char *text) {
    (void)fputs(before, stdout);
    for (; *text; text++) putchar((unsigned char)*text < ' ' || *text == 0x7f ? ' ' : *text);
}

void weir_print_line(const char *format, ...) {
    char line[2048];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    weir_print_plain("", line);
    putchar('\n');
}

weir_words weir_duration_words(int64_t ms) {
    static const struct {
        double ms;
        const char *name;
    } units[] = {{31557600000, "years"}, {86400000, "days"}, {3600000, "h"},
                 {60000, "min"},         {1000, "s"},        {1, "ms"}};
    size_t unit = 0;
    while (unit + 1 < WEIR_COUNT(units) &&
           (double)ms < (units[unit].ms > 1000 ? 2 : 1) * units[unit].ms)
        unit++;
    weir_words words;
    (void)snprintf(words.text, sizeof words.text, "%.4g %s", (double)ms / units[unit].ms,
                   units[unit].name);
    return words;
}

weir_words weir_time_words(int64_t timestamp_ms) {
    weir_words words = {""};
    words.text[weir_print_timestamp(words.text, timestamp_ms)] = 'Z';
    return words;
}
