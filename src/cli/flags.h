/* Parses the command line. Each command describes its flags in tables, which drive both the parser
 * and --help. A value is given as `--name value`, `--name=value` or `-Xvalue`, and `--` ends the
 * flags. */
#ifndef WEIR_CLI_FLAGS_H
#define WEIR_CLI_FLAGS_H
#include "files/wording.h"

/* Borrowed arguments, in the order given. Unless there are none, NULL follows the last. */
typedef struct weir_args {
    const char **items;
    size_t count;
} weir_args;

typedef enum weir_flag_kind {
    WEIR_FLAG_SWITCH,   /* bool */
    WEIR_FLAG_TEXT,     /* const char * */
    WEIR_FLAG_LIST,     /* weir_args; may be repeated */
    WEIR_FLAG_PAIRS,    /* the same, each of the form NAME=VALUE */
    WEIR_FLAG_CHOICE,   /* int: the index of the word in `value`, which reads "a|b|c" */
    WEIR_FLAG_COUNT,    /* int64_t, from 1 */
    WEIR_FLAG_SIZE,     /* int64_t bytes, from "512MiB" */
    WEIR_FLAG_DURATION, /* int64_t milliseconds, from "100ms" */
} weir_flag_kind;

typedef struct weir_flag {
    const char *name;  /* with its dashes; NULL ends the table */
    const char *value; /* what --help calls its value; NULL for a switch */
    weir_flag_kind kind;
    size_t offset; /* of its field in the group's `target` */
    const char *help;
} weir_flag;

typedef struct weir_flag_group {
    const char *title;
    const weir_flag *flags; /* NULL ends the list of groups */
    void *target;
    const char *given; /* set by the parser to the first of its flags that was used */
} weir_flag_group;

typedef struct weir_usage {
    const char *synopsis; /* the lines after "Usage: " */
    const char *about;
    const char *operand; /* such as "PIPELINE.sql"; NULL if it takes none */
    bool many_operands;
    weir_flag_group *groups; /* or NULL; the logging flags are always added */
    weir_args operands;      /* set by the parser */
} weir_usage;

/* True if the command should go on. Otherwise it has printed the help or the mistake, and set
 * `*exit_status`. Either way, weir_flags_free releases the lists. */
bool weir_flags_parse(weir_usage *usage, int argc, char **argv, int *exit_status);
void weir_flags_free(weir_usage *usage);

/* The index of `word` in "a|b|c", from 0; or -1. */
int weir_choice_index(const char *choices, const char *word);

/* Reports a mistake in the use of `command`, and returns WEIR_EXIT_USAGE. */
int weir_usage_error(const char *command, const char *format, ...) WEIR_PRINTF(2);
#endif
