#include "script.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char *current_prefix = "";
static int64_t current_event;

line line_split(char *text) {
    line result = {0};
    char *rest = NULL;
    for (char *word = strtok_r(text, " \n", &rest); word; word = strtok_r(NULL, " \n", &rest)) {
        if (result.count == MAX_WORDS) abort();
        result.words[result.count++] = word;
    }
    return result;
}

weir_bytes word_bytes(char *word) {
    if (strcmp(word, "~") == 0) return (weir_bytes){NULL, 0};
    uint8_t *bytes = (uint8_t *)word;
    size_t size = 0;
    if (strcmp(word, "%") == 0) return (weir_bytes){bytes, 0};
    for (const char *at = word; *at; at++) {
        uint8_t byte = (uint8_t)*at;
        if (byte == '%') {
            byte = (uint8_t)strtol((char[]){at[1], at[2], 0}, NULL, 16);
            at += 2;
        }
        bytes[size++] = byte;
    }
    return (weir_bytes){bytes, size};
}

static const char *find_option(const step *step, const char *option) {
    size_t length = strlen(option);
    for (size_t i = 3; i < step->line.count; i++) {
        const char *word = step->line.words[i];
        if (strncmp(word, option, length) == 0 && word[length] == '=') return word + length + 1;
    }
    return NULL;
}

bool step_has(const step *step, const char *option) {
    return find_option(step, option) != NULL;
}

int64_t step_get(const step *step, const char *option) {
    const char *number = find_option(step, option);
    return number ? strtoll(number, NULL, 10) : 0;
}

int64_t step_duration(const step *step, const char *option) {
    int64_t duration = step_get(step, option);
    return duration == 0 && step_has(step, option) ? WEIR_ZERO_MS : duration;
}

static void print_word(weir_bytes bytes) {
    putchar(' ');
    if (bytes.size == 0) putchar(bytes.data ? '%' : '~');
    for (size_t i = 0; i < bytes.size; i++) {
        uint8_t byte = bytes.data[i];
        printf(byte > ' ' && byte < '~' && byte != '%' ? "%c" : "%%%02x", byte);
    }
}

void answer(const char *topic, const char *suffix, const weir_record *record) {
    printf("%s%" PRId64 " %s%s", current_prefix, current_event, topic, suffix);
    print_word(record->key);
    print_word(record->value);
    printf(" %" PRId64, record->timestamp_ms);
    weir_bytes headers = record->headers;
    weir_bytes name;
    weir_bytes value;
    while (weir_headers_next(&headers, &name, &value)) {
        print_word(name);
        print_word(value);
    }
    putchar('\n');
}

void answer_event(const char *prefix, int64_t event) {
    current_prefix = prefix;
    current_event = event;
}

weir_bytes text_bytes(const char *text) {
    return (weir_bytes){(const uint8_t *)text, text ? strlen(text) : 0};
}

weir_bytes buf_bytes(const weir_buf *buf) {
    return (weir_bytes){weir_buf_data(buf), weir_buf_size(buf)};
}
