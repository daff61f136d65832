#include "sql/diagnostics.h"

#include "format/distance.h"
#include "format/value.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { QUOTED_BEFORE = 100, QUOTED_AFTER = 60 };

static bool continues_character(char byte) {
    return ((uint8_t)byte & 0xC0) == 0x80;
}

static size_t count_characters(const char *from, const char *to) {
    size_t count = 0;
    for (; from < to; from++) count += !continues_character(*from);
    return count;
}

/* Control characters would move the caret, or command the terminal. */
static void put_text(FILE *out, const char *from, const char *to) {
    for (; from < to; from++) (void)fputc((uint8_t)*from < ' ' || *from == 0x7F ? ' ' : *from, out);
}

typedef struct place {
    size_t line;
    const char *line_start, *at, *line_end;
} place;

static place locate(weir_span span) {
    const char *text = span.script->text;
    place found = {1, text, text + span.start, text + span.start};
    for (const char *c = text; c < found.at; c++) {
        if (*c != '\n') continue;
        found.line++;
        found.line_start = c + 1;
    }
    const char *end = text + span.script->size;
    while (found.line_end < end && *found.line_end != '\n' && *found.line_end != '\r')
        found.line_end++;
    return found;
}

static void put_excerpt(FILE *out, place where, size_t marked_size) {
    const char *from = where.line_start;
    const char *to = where.line_end;
    if (where.at - from > QUOTED_BEFORE) from = where.at - QUOTED_AFTER;
    if (to - from > QUOTED_BEFORE + QUOTED_AFTER) to = from + QUOTED_BEFORE + QUOTED_AFTER;
    while (from < where.at && continues_character(*from)) from++;
    while (to < where.line_end && continues_character(*to)) to++;
    const char *lead = from > where.line_start ? "..." : "";

    (void)fprintf(out, "\n%5zu | %s", where.line, lead);
    put_text(out, from, to);
    (void)fprintf(out, "%s\n      | %*s^", to < where.line_end ? "..." : "",
                  (int)(strlen(lead) + count_characters(from, where.at)), "");
    const char *marked_end = marked_size < (size_t)(to - where.at) ? where.at + marked_size : to;
    for (size_t i = count_characters(where.at, marked_end); i > 1; i--) (void)fputc('~', out);
}

static char *compose(weir_span at, const char *severity, const char *format, va_list arguments) {
    char message[1024];
    (void)vsnprintf(message, sizeof message, format, arguments);
    char *text = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&text, &size);
    if (!out) return NULL;
    place where = {0};
    if (at.script) {
        where = locate(at);
        (void)fprintf(out, "%s:%zu:%zu: %s: ", at.script->name, where.line,
                      count_characters(where.line_start, where.at) + 1, severity);
    }
    put_text(out, message, message + strlen(message));
    if (at.script) put_excerpt(out, where, at.end - at.start);
    bool failed = ferror(out);
    if (fclose(out) == 0 && !failed) return text;
    free(text);
    return NULL;
}

void weir_diag_release(weir_diag *diag) {
    for (size_t i = 0; i < diag->warning_count; i++) free(diag->warnings[i]);
    free(diag->warnings);
    free(diag->error);
    *diag = (weir_diag){0};
}

void *weir_diag_error(weir_diag *diag, weir_span at, const char *format, ...) {
    if (diag->status != WEIR_OK) return NULL;
    va_list arguments;
    va_start(arguments, format);
    diag->error = compose(at, "error", format, arguments);
    va_end(arguments);
    diag->status = diag->error ? WEIR_INVALID : WEIR_NO_MEMORY;
    return NULL;
}

void *weir_diag_help(weir_diag *diag, const char *format, ...) {
    if (!diag->error) return NULL;
    va_list arguments;
    va_start(arguments, format);
    char *help = compose((weir_span){0}, "", format, arguments);
    va_end(arguments);
    char *both = NULL;
    if (help && asprintf(&both, "%s\nhelp: %s", diag->error, help) >= 0) {
        free(diag->error);
        diag->error = both;
    }
    free(help);
    return NULL;
}

void *weir_diag_no_memory(weir_diag *diag) {
    if (diag->status == WEIR_OK) diag->status = WEIR_NO_MEMORY;
    return NULL;
}

void weir_diag_warn(weir_diag *diag, weir_span at, const char *format, ...) {
    enum { MOST_WARNINGS = 100 };
    if (diag->warning_count == MOST_WARNINGS) return;
    if (!diag->warnings) diag->warnings = calloc(MOST_WARNINGS, sizeof(char *));
    va_list arguments;
    va_start(arguments, format);
    char *warning = diag->warnings ? compose(at, "warning", format, arguments) : NULL;
    va_end(arguments);
    /* An expression may be compiled more than once. */
    for (size_t i = 0; warning && i < diag->warning_count; i++) {
        if (strcmp(diag->warnings[i], warning) != 0) continue;
        free(warning);
        return;
    }
    if (warning)
        diag->warnings[diag->warning_count++] = warning;
    else
        weir_diag_no_memory(diag);
}

void weir_nearest_offer(weir_nearest *nearest, const char *name) {
    size_t wanted_size = strlen(nearest->wanted);
    size_t size = strlen(name);
    size_t distance = weir_edit_distance(weir_bytes_text(nearest->wanted), weir_bytes_text(name));
    if (distance == SIZE_MAX) return;
    bool is_part = size >= 3 && wanted_size >= 3 &&
                   (strcasestr(name, nearest->wanted) || strcasestr(nearest->wanted, name));
    if (!is_part && (distance > (wanted_size + 2) / 3 || distance >= wanted_size)) return;
    if (nearest->best && distance >= nearest->distance) return;
    nearest->best = name;
    nearest->distance = distance;
}

void *weir_diag_suggest(weir_diag *diag, const weir_nearest *nearest) {
    if (!nearest->best) return NULL;
    if (nearest->distance > 0) return weir_diag_help(diag, "did you mean %s?", nearest->best);
    return weir_diag_help(diag,
                          "did you mean `%s`? A name in quotes keeps its case, and any other is "
                          "read as upper case",
                          nearest->best);
}
