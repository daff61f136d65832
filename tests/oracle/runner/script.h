/* The lines of a scenario, and the text of its answer. ../README.md gives the format. */
#ifndef ORACLE_SCRIPT_H
#define ORACLE_SCRIPT_H
#include <stdbool.h>
#include <weir/weir.h>

enum { MAX_WORDS = 24 };

typedef struct line {
    char *words[MAX_WORDS];
    size_t count;
} line;

/* `step NAME OPERATION INPUT... OPTION=NUMBER...`; it is the `user` of the step's callbacks. */
typedef struct step {
    char *text;
    line line;
    const char *name;
    char store[32]; /* of a processor */
    int64_t salt;
    int64_t calls;
} step;

/* Cuts `text` into words, in place. */
line line_split(char *text);
/* Decodes a word in place. */
weir_bytes word_bytes(char *word);

bool step_has(const step *step, const char *option);
/* 0 if the step does not have it. */
int64_t step_get(const step *step, const char *option);
/* The same, but a given 0 is WEIR_ZERO_MS. */
int64_t step_duration(const step *step, const char *option);

/* Prints `record` as an output of the current event, under `topic` and `suffix`. */
void answer(const char *topic, const char *suffix, const weir_record *record);
/* Sets the current event, and what its lines start with. */
void answer_event(const char *prefix, int64_t event);

weir_bytes text_bytes(const char *text);
weir_bytes buf_bytes(const weir_buf *buf);
#endif
