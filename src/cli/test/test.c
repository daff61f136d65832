#include "cli/test/test.h"

#include "cli/commands.h"
#include "cli/log.h"
#include "cli/script.h"

#include <stdio.h>

typedef struct test_args {
    const char *only;
    bool list;
    weir_args defines;
} test_args;

static const weir_flag test_flags[] = {
    {"--only", "TEXT", WEIR_FLAG_TEXT, offsetof(test_args, only),
     "run only the cases whose id contains this"},
    {"--list", NULL, WEIR_FLAG_SWITCH, offsetof(test_args, list),
     "show passing cases too, each refused script with its error"},
    {0}};

typedef struct score {
    size_t passed, failed;
} score;

/* A case that sets one of these fields is also counted apart. */
static const char *const marks[] = {"legacy_join", "lost_windows"};

typedef struct session {
    test_args args;
    weir_scratch scratch;
    weir_buf text, report, rejects;
    score all, marked[WEIR_COUNT(marks)];
} session;

/* Indents every line. A case's text cannot command the terminal. */
static void print_lines(weir_bytes text, const char *indent) {
    for (size_t i = 0; i < text.size; i++) {
        uint8_t byte = text.data[i];
        if (i == 0 || text.data[i - 1] == '\n') (void)fputs(indent, stdout);
        putchar((byte < ' ' && byte != '\n') || byte == 0x7f ? ' ' : byte);
    }
}

static void count(session *s, const weir_json *json, bool passed) {
    ++*(passed ? &s->all.passed : &s->all.failed);
    for (size_t i = 0; i < WEIR_COUNT(marks); i++) {
        const weir_json *mark = weir_json_get(json, marks[i]);
        if (mark && mark->kind == WEIR_JSON_TRUE)
            ++*(passed ? &s->marked[i].passed : &s->marked[i].failed);
    }
}

static void run_line(session *s, const char *path, size_t number, weir_bytes line) {
    weir_scratch_reset(&s->scratch);
    weir_buf_clear(&s->report);
    weir_buf_clear(&s->rejects);
    size_t failed_at = 0;
    weir_test_case test = {.json = weir_json_parse(&s->scratch, line, &failed_at),
                           .path = path,
                           .defines = &s->args.defines,
                           .scratch = &s->scratch,
                           .report = &s->report,
                           .rejects = &s->rejects};
    const weir_json *id = weir_json_get(test.json, "id");
    weir_bytes name = id ? id->text : weir_bytes_text("a case with no id");
    const char *only = s->args.only;
    if (test.json && only && !memmem(name.data, name.size, only, strlen(only))) return;

    bool passed = test.json
                      ? weir_test_run(&test)
                      : weir_test_fail(&test, "column %zu: %s; each line holds one whole case",
                                       failed_at + 1, s->scratch.message);
    count(s, test.json, passed);
    if (passed && !s->args.list) return;
    (void)fputs(passed ? "pass " : "FAIL ", stdout);
    print_lines(name, "");
    printf(" (%s:%zu)\n", path, number);
    print_lines(weir_buf_bytes(&s->report), "    ");
    if (!passed) print_lines(weir_buf_bytes(&s->rejects), "    ");
}

static weir_status run_file(session *s, const char *path, weir_error **error) {
    weir_buf_clear(&s->text);
    WEIR_TRY(weir_read_text_file(path, &s->text, error));
    weir_bytes rest = weir_buf_bytes(&s->text);
    for (size_t number = 1; rest.size; number++) {
        const uint8_t *end = memchr(rest.data, '\n', rest.size);
        weir_bytes line = end ? weir_bytes_between(rest.data, end) : rest;
        rest = weir_bytes_after(rest, line.size + (end != NULL));
        if (line.size && line.data[line.size - 1] == '\r') line.size--;
        if (weir_strip(line).size) run_line(s, path, number, line);
    }
    return WEIR_OK;
}

static int run_files(session *s, const weir_args *paths) {
    weir_error *error = NULL;
    for (size_t i = 0; i < paths->count; i++)
        if (run_file(s, paths->items[i], &error) != WEIR_OK)
            return weir_give_up(error, WEIR_EXIT_USAGE);
    if (!s->all.passed && !s->all.failed)
        return weir_usage_error("test", s->args.only ? "no case's id contains the text of --only."
                                                     : "there is no case to run.");
    for (size_t i = 0; i < WEIR_COUNT(marks); i++)
        if (s->marked[i].passed || s->marked[i].failed)
            printf("%s: %zu of %zu pass\n", marks[i], s->marked[i].passed,
                   s->marked[i].passed + s->marked[i].failed);
    printf("%zu passed, %zu failed\n", s->all.passed, s->all.failed);
    return s->all.failed ? WEIR_EXIT_FAILED : WEIR_EXIT_DONE;
}

int weir_command_test(int argc, char **argv) {
    session s = {0};
    weir_flag_group groups[] = {{"Options", test_flags, &s.args, NULL},
                                {"The script", weir_script_flags, &s.args.defines, NULL},
                                {0}};
    weir_usage usage = {
        .synopsis = "weir test CASES.jsonl... [OPTION]...",
        .about =
            "Runs each case's SQL on its input records, with no broker, and compares what comes "
            "out.\nEach line is a case:\n"
            "  {\"id\": \"...\", \"sql\": \"pipeline.sql\", \"inputs\": [...], \"outputs\": "
            "[...]}\n"
            "and each record is {\"topic\": \"...\", \"key\": ..., \"value\": ..., \"timestamp\": "
            "0}.",
        .operand = "CASES.jsonl",
        .many_operands = true,
        .groups = groups};
    int exit_status = WEIR_EXIT_DONE;
    if (weir_flags_parse(&usage, argc, argv, &exit_status))
        exit_status = run_files(&s, &usage.operands);
    weir_buf_release(&s.text);
    weir_buf_release(&s.report);
    weir_buf_release(&s.rejects);
    weir_pool_release(&s.scratch.pool);
    weir_flags_free(&usage);
    return exit_status;
}
