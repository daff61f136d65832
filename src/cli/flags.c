#include "cli/flags.h"

#include "cli/commands.h"
#include "cli/log.h"
#include "files/guess.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

typedef struct unit {
    const char *name;
    double factor;
} unit;

static const unit size_units[] = {{"", 1},       {"B", 1},        {"K", 0x1p10},   {"KiB", 0x1p10},
                                  {"KB", 1e3},   {"M", 0x1p20},   {"MiB", 0x1p20}, {"MB", 1e6},
                                  {"G", 0x1p30}, {"GiB", 0x1p30}, {"GB", 1e9},     {"TiB", 0x1p40},
                                  {NULL, 0}};
static const unit time_units[] = {{"ms", 1},    {"s", 1e3},   {"m", 6e4}, {"min", 6e4},
                                  {"h", 3.6e6}, {"d", 864e5}, {NULL, 0}};
static const unit no_units[] = {{"", 1}, {NULL, 0}};

static const weir_flag log_flags[] = {
    {"--log-level", "error|warning|info|debug", WEIR_FLAG_CHOICE,
     offsetof(weir_log_settings, level), "how much to say on standard error (default: info)"},
    {"--log-format", "text|json", WEIR_FLAG_CHOICE, offsetof(weir_log_settings, format),
     "json writes one object a line (default: text)"},
    {0}};

typedef struct parser {
    weir_usage *usage;
    weir_flag_group logging;
    int argc;
    char **argv;
    int at;
} parser;

int weir_usage_error(const char *command, const char *format, ...) {
    char message[1024];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    weir_say(WEIR_LOG_ERROR, "usage", "%s\nSee 'weir %s%s--help'.", message, command,
             *command ? " " : "");
    return WEIR_EXIT_USAGE;
}

/* The command's groups, then the logging flags, then NULL. */
static weir_flag_group *group_at(parser *p, size_t index) {
    size_t count = 0;
    while (p->usage->groups && p->usage->groups[count].flags) count++;
    if (index < count) return &p->usage->groups[index];
    return index == count ? &p->logging : NULL;
}

static void print_help(parser *p) {
    enum { HELP_COLUMN = 28 };
    printf("Usage: %s\n\n%s\n", p->usage->synopsis, p->usage->about);
    const weir_flag_group *group = NULL;
    for (size_t i = 0; (group = group_at(p, i)) != NULL; i++) {
        printf("\n%s:\n", group->title);
        for (const weir_flag *flag = group->flags; flag->name; flag++) {
            int width = printf("  %s %s", flag->name, flag->value ? flag->value : "");
            bool wraps = width >= HELP_COLUMN - 1;
            printf("%s%*s%s\n", wraps ? "\n" : "", HELP_COLUMN - (wraps ? 0 : width), "",
                   flag->help);
        }
    }
}

static bool read_amount(const char *text, const unit *units, int64_t *out) {
    size_t digits = strspn(text, units == no_units ? "0123456789" : "0123456789.");
    char *end = NULL;
    double amount = strtod(text, &end);
    if (digits == 0 || end != text + digits) return false;
    while (units->name && !weir_is_word(weir_strip(weir_bytes_text(end)), units->name)) units++;
    amount *= units->factor;
    if (amount < 1 || amount > 0x1p62) return false;
    *out = (int64_t)amount;
    return true;
}

int weir_choice_index(const char *choices, const char *word) {
    for (int index = 0; *choices; index++) {
        size_t size = strcspn(choices, "|");
        if (weir_is_word(weir_bytes_of(choices, size), word)) return index;
        choices += size + (choices[size] == '|');
    }
    return -1;
}

static bool read_choice(const char *text, const char *choices, int *out) {
    int index = weir_choice_index(choices, text);
    if (index >= 0) *out = index;
    return index >= 0;
}

static bool add_argument(parser *p, weir_args *list, const char *text) {
    if (!list->items) list->items = (const char **)calloc((size_t)p->argc, sizeof *list->items);
    if (list->items) list->items[list->count++] = text;
    return list->items != NULL;
}

/* Returns what the flag would have taken, or NULL if it took `text`. */
static const char *store(parser *p, const weir_flag *flag, void *field, const char *text) {
    switch (flag->kind) {
    case WEIR_FLAG_SWITCH: *(bool *)field = true; return NULL;
    case WEIR_FLAG_TEXT: *(const char **)field = text; return *text ? NULL : flag->value;
    case WEIR_FLAG_PAIRS:
    case WEIR_FLAG_LIST:
        if (flag->kind == WEIR_FLAG_PAIRS && (*text == '=' || !strchr(text, '=')))
            return flag->value;
        return add_argument(p, field, text) ? NULL : "more memory than there is";
    case WEIR_FLAG_CHOICE: return read_choice(text, flag->value, field) ? NULL : flag->value;
    case WEIR_FLAG_COUNT: return read_amount(text, no_units, field) ? NULL : "a number from 1";
    case WEIR_FLAG_SIZE:
        return read_amount(text, size_units, field) ? NULL : "a size such as 512MiB";
    case WEIR_FLAG_DURATION:
        return read_amount(text, time_units, field) ? NULL : "a duration such as 100ms or 5s";
    }
    return NULL;
}

static int take_value(parser *p, weir_flag_group *group, const weir_flag *flag, const char *text) {
    const char *command = p->argv[0];
    if (!group->given) group->given = flag->name;
    if (!flag->value && text) return weir_usage_error(command, "%s takes no value.", flag->name);
    if (!flag->value) text = "";
    if (!text && p->at + 1 < p->argc && strncmp(p->argv[p->at + 1], "--", 2) != 0)
        text = p->argv[++p->at];
    if (!text) return weir_usage_error(command, "%s needs %s after it.", flag->name, flag->value);
    const char *wanted = store(p, flag, (char *)group->target + flag->offset, text);
    if (!wanted) return WEIR_EXIT_DONE;
    /* A malformed pair may be a secret, so it is not repeated. */
    if (flag->kind == WEIR_FLAG_PAIRS)
        return weir_usage_error(command, "%s takes %s.", flag->name, wanted);
    return weir_usage_error(command, "%s takes %s, not '%s'.", flag->name, wanted, text);
}

static int take_flag(parser *p, const char *argument) {
    bool is_long = argument[1] == '-';
    weir_guess guess = {.wanted = weir_bytes_of(argument, is_long ? strcspn(argument, "=") : 2)};
    const char *rest = argument + guess.wanted.size;
    weir_flag_group *group = NULL;
    for (size_t i = 0; (group = group_at(p, i)) != NULL; i++) {
        for (const weir_flag *flag = group->flags; flag->name; flag++) {
            if (weir_bytes_equal(guess.wanted, weir_bytes_text(flag->name)))
                return take_value(p, group, flag, *rest ? rest + is_long : NULL);
            if (is_long) weir_guess_offer(&guess, weir_bytes_text(flag->name));
        }
    }
    return weir_usage_error(p->argv[0], "there is no option %s.%s", weir_excerpt(guess.wanted).text,
                            weir_guess_hint(&guess).text);
}

static int take_operand(parser *p, const char *argument) {
    weir_usage *usage = p->usage;
    if (!usage->operand || (usage->operands.count > 0 && !usage->many_operands))
        return weir_usage_error(p->argv[0], "'%s' is one argument too many.",
                                weir_excerpt(weir_bytes_of(argument, strcspn(argument, "="))).text);
    return add_argument(p, &usage->operands, argument) ? WEIR_EXIT_DONE : WEIR_EXIT_FAILED;
}

bool weir_flags_parse(weir_usage *usage, int argc, char **argv, int *exit_status) {
    parser p = {usage, {"Logging", log_flags, &weir_logging, NULL}, argc, argv, 1};
    *exit_status = WEIR_EXIT_DONE;
    for (bool flags_ended = false; p.at < argc && *exit_status == WEIR_EXIT_DONE; p.at++) {
        const char *argument = argv[p.at];
        if (flags_ended || argument[0] != '-' || argument[1] == '\0') {
            *exit_status = take_operand(&p, argument);
        } else if (strcmp(argument, "--") == 0) {
            flags_ended = true;
        } else if (strcmp(argument, "--help") == 0 || strcmp(argument, "-h") == 0) {
            print_help(&p);
            return false;
        } else {
            *exit_status = take_flag(&p, argument);
        }
    }
    if (*exit_status == WEIR_EXIT_DONE && usage->operand && usage->operands.count == 0)
        *exit_status = weir_usage_error(argv[0], "weir %s needs %s.", argv[0], usage->operand);
    return *exit_status == WEIR_EXIT_DONE;
}

static void free_list(weir_args *list) {
    free((void *)list->items);
    *list = (weir_args){0};
}

void weir_flags_free(weir_usage *usage) {
    free_list(&usage->operands);
    for (weir_flag_group *group = usage->groups; group && group->flags; group++) {
        for (const weir_flag *flag = group->flags; flag->name; flag++) {
            if (flag->kind == WEIR_FLAG_LIST || flag->kind == WEIR_FLAG_PAIRS)
                free_list((void *)((char *)group->target + flag->offset));
        }
    }
}
