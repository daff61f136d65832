/* Lists the families of built-in functions, looks a function up by name, and prints
 * docs/functions.md. function.h declares these functions. */
#include "sql/functions/fold.h"

/* A family with no heading continues the one before it. */
static const struct {
    const char *heading;
    const weir_function *rows;
} families[] = {{"General", weir_general_functions},
                {"Numbers", weir_number_functions},
                {"Strings and bytes", weir_string_functions},
                {NULL, weir_encoding_functions},
                {"Regular expressions", weir_regex_functions},
                {"Arrays and maps", weir_collection_functions},
                {"Dates and times", weir_time_functions},
                {"Aggregates", weir_summing_functions},
                {NULL, weir_distinct_functions},
                {NULL, weir_collecting_functions},
                {"Table functions", weir_table_functions}};

enum { FAMILY_COUNT = WEIR_COUNT(families) };

static const weir_function *next_row(weir_function_cursor *cursor) {
    for (; cursor->family < FAMILY_COUNT; cursor->family++, cursor->row = 0)
        if (families[cursor->family].rows[cursor->row].name)
            return &families[cursor->family].rows[cursor->row++];
    return weir_sql_functions_row(cursor->own, cursor->row++);
}

static bool is_own(const weir_sql_functions *functions, weir_bytes name) {
    const weir_function *row;
    for (size_t i = 0; (row = weir_sql_functions_row(functions, i)); i++)
        if (weir_is_word(name, row->name)) return true;
    return false;
}

const weir_function *weir_function_next(weir_function_cursor *cursor, const char *name) {
    weir_bytes wanted = weir_bytes_text(name ? name : "");
    /* A program's function hides the built-in ones, so that a release may add any name. */
    if (!cursor->family && !cursor->row && is_own(cursor->own, wanted))
        cursor->family = FAMILY_COUNT;
    const weir_function *row = next_row(cursor);
    while (row && name && !weir_is_word(wanted, row->name)) row = next_row(cursor);
    return row;
}

weir_function_kind weir_function_kind_of(const weir_sql_functions *functions, const char *name) {
    const weir_function *row = weir_function_next(&(weir_function_cursor){.own = functions}, name);
    if (!row) return WEIR_FUNCTION_UNKNOWN;
    if (row->fold) return WEIR_FUNCTION_AGGREGATE;
    return row->call ? WEIR_FUNCTION_SCALAR : WEIR_FUNCTION_TABLE;
}

static void add_all(weir_text *out, const char *const *strings) {
    for (; *strings; strings++) weir_text_add_string(out, *strings);
}
#define ADD(out, ...) add_all(out, (const char *const[]){__VA_ARGS__, NULL})

static void print_family(weir_text *out, const weir_function *row) {
    for (const weir_function *first = row; row->name; row++) {
        ADD(out, row == first ? "| `" : "<br>`", row->name, "(", row->parameters, ")` → `",
            row->result, "`");
        if (row[1].name && !row[1].summary) continue;
        ADD(out, " | ", first->summary,
            first->fold && first->fold->subtract ? " Works on tables too." : "", " |\n");
        first = row + 1;
    }
}

void weir_function_reference_print(weir_text *out) {
    ADD(out,
        "# SQL functions\n\n"
        "<!-- Printed from src/sql/functions. To update it, run the test sql_reference_test "
        "with WEIR_UPDATE=1. -->\n\n"
        "A null argument gives null, unless a function says otherwise. A call that has no value "
        "gives null too, and\ncounts a `null from error` warning. A result that is out of range "
        "rejects its record. Aggregates skip nulls,\nunless they "
        "say otherwise.\n\n"
        "A number is widened to fit a parameter: INTEGER to BIGINT to DOUBLE. `T` and `K` are "
        "any type. `S` is any type\nbut ARRAY, MAP and STRUCT. `TEXT` is STRING or BYTES. Each "
        "means one type throughout a call. `UNIT` is\nMILLISECONDS, SECONDS, MINUTES, HOURS or "
        "DAYS. A name that ends in `...` may be repeated or left out.\n\n"
        "[Expressions](expressions.md) describes operators, casts, date patterns, limits and "
        "a program's own functions.\n");
    for (size_t i = 0; i < FAMILY_COUNT; i++) {
        if (families[i].heading)
            ADD(out, "\n## ", families[i].heading, "\n\n| Function | Result |\n|---|---|\n");
        print_family(out, families[i].rows);
    }
}
