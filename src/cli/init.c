/* `weir init` profiles some files (files/profile.h) and prints a CREATE statement that fits each.
 * It also guesses which column holds the event time, and which files are tables that the others
 * refer to. */
#include "base/clocks.h"
#include "cli/commands.h"
#include "cli/inputs.h"
#include "cli/log.h"
#include "cli/summary.h"
#include "files/profile.h"
#include "sql/rows.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum { AS_FITS, AS_STREAM, AS_TABLE, NAME_SIZE = 200, HOUR_MS = 3600000 };

static const weir_flag init_flags[] = {
    {"--as", "auto|stream|table", WEIR_FLAG_CHOICE, 0,
     "auto makes a table of a file whose key another file refers to"},
    {0}};

typedef struct studied {
    const char *name;
    char topic[NAME_SIZE];
    weir_profile profile;
} studied;

/* ---- Names ---- */

static bool is_name_character(char c) {
    return isascii(c) && (isalnum(c) || c == '_');
}

static bool plans(const char *quote, const char *name) {
    char text[4 * NAME_SIZE];
    int size = snprintf(text, sizeof text,
                        "CREATE STREAM s (%s%s%s INT) WITH (KAFKA_TOPIC='s', VALUE_FORMAT='JSON');"
                        "SELECT %s%s%s FROM s;",
                        quote, name, quote, quote, name, quote);
    weir_sql *sql = NULL;
    bool is_valid =
        weir_sql_new(text, (size_t)size, WEIR_OPTIONS(sql, .rows = 1), &sql, NULL) == WEIR_OK;
    weir_sql_free(sql);
    return is_valid;
}

/* Whether a name needs no quotes. Only the planner knows the reserved words, so this asks it. */
static bool may_be_bare(const char *name) {
    for (const char *c = name; *c; c++) {
        if (!is_name_character(*c)) return false;
    }
    return !weir_is_digit(*name) && plans("", name);
}

static bool is_unique(const weir_value_profile *seen, const weir_value_profile *parent,
                      bool in_any_case) {
    for (const weir_value_profile *other = parent->first; other; other = other->next) {
        if (other != seen && (in_any_case ? strcasecmp : strcmp)(other->name, seen->name) == 0)
            return false;
    }
    return true;
}

static bool can_declare(const weir_value_profile *seen, const weir_value_profile *parent) {
    const char *name = seen->name;
    if (!*name || strlen(name) >= NAME_SIZE || !is_unique(seen, parent, false)) return false;
    for (const char *c = name; *c; c++) {
        if ((unsigned char)*c < ' ' || *c == 0x7f || (*c == '$' && c[1] == '{')) return false;
    }
    return strchr(name, '`') || plans("`", name);
}

static void put_quoted(weir_buf *out, const char *text, char quote) {
    weir_buf_append(out, &quote, 1);
    for (; *text; text++) {
        if (*text == quote) weir_buf_append(out, text, 1);
        weir_buf_append(out, text, 1);
    }
    weir_buf_append(out, &quote, 1);
}

static void put_name(weir_buf *out, const weir_value_profile *seen,
                     const weir_value_profile *parent) {
    if (may_be_bare(seen->name) && is_unique(seen, parent, true)) {
        weir_buf_add_text(out, seen->name);
    } else {
        put_quoted(out, seen->name, '`');
    }
}

/* A file's name without folders and extensions, in the characters that a topic may have. */
static void topic_of(const char *path, char topic[NAME_SIZE]) {
    const char *slash = strrchr(path, '/');
    (void)snprintf(topic, NAME_SIZE, "%s",
                   weir_is_standard_input(path) ? "input"
                   : slash                      ? slash + 1
                                                : path);
    char *dot = strrchr(topic, '.');
    if (dot && dot > topic && strcasecmp(dot, ".gz") == 0) *dot = '\0';
    dot = strrchr(topic, '.');
    if (dot && dot > topic) *dot = '\0';
    for (char *c = topic; *c; c++) {
        if (!is_name_character(*c) && *c != '-' && *c != '.') *c = '_';
    }
}

static void put_relation_name(weir_buf *out, const char *topic) {
    char name[NAME_SIZE];
    (void)snprintf(name, sizeof name, "%s", topic);
    for (char *c = name; *c; c++) {
        if (!is_name_character(*c)) *c = '_';
    }
    weir_buf_add_format(out, "%s%s", may_be_bare(name) ? "" : "all_", name);
}

/* ---- Statements ---- */

static void put_type(weir_buf *out, const weir_value_profile *owner) {
    int32_t kind = owner ? weir_value_profile_kind(owner) : WEIR_TYPE_STRING;
    weir_buf_add_text(out, weir_kind_name(kind));
    if (owner && kind == WEIR_TYPE_DECIMAL)
        weir_buf_add_format(out, "(%d, %d)", WEIR_DECIMAL_DIGITS, owner->scale);
    if (!owner || !weir_kind_is_nested(kind)) return;
    weir_buf_add_text(out, "<");
    if (kind == WEIR_TYPE_ARRAY) put_type(out, owner->first);
    const char *separator = "";
    for (const weir_value_profile *seen = owner->first; seen && kind == WEIR_TYPE_STRUCT;
         seen = seen->next) {
        if (!can_declare(seen, owner)) continue;
        weir_buf_add_text(out, separator);
        put_name(out, seen, owner);
        weir_buf_add_text(out, " ");
        put_type(out, seen);
        separator = ", ";
    }
    weir_buf_add_text(out, ">");
}

static bool sounds_like_time(const char *name) {
    size_t size = strlen(name);
    return strcasestr(name, "time") || strcasecmp(name, "ts") == 0 ||
           (size > 3 &&
            (strcasecmp(name + size - 3, "_ts") == 0 || strcasecmp(name + size - 3, "_at") == 0));
}

static weir_epoch unit_of(const weir_value_profile *time) {
    return weir_value_profile_kind(time) == WEIR_TYPE_BIGINT ? weir_epoch_suggested(time->least)
                                                             : WEIR_EPOCH_MILLIS;
}

/* A column of times that every row has, and that no row would be rejected for. */
static const weir_value_profile *find_time(const weir_profile *profile) {
    for (const weir_value_profile *column = profile->row.first; column; column = column->next) {
        int32_t kind = weir_value_profile_kind(column);
        bool is_epoch = kind == WEIR_TYPE_BIGINT && sounds_like_time(column->name) &&
                        column->least >= 100000000 &&
                        unit_of(column) == weir_epoch_suggested(column->most);
        bool is_time = is_epoch || (kind == WEIR_TYPE_TIMESTAMP && column->least >= 0);
        int64_t latest_ms = 0;
        bool is_past = is_time && weir_epoch_scale(unit_of(column), column->most, &latest_ms) &&
                       latest_ms <= weir_wall_clock_ms() + HOUR_MS;
        if (is_past && column->count == profile->rows - profile->bad_rows &&
            can_declare(column, &profile->row))
            return column;
    }
    return NULL;
}

/* A dump's key has no name of its own, and must not take that of a field. */
static void put_key_name(weir_buf *out, const weir_value_profile *row) {
    char name[NAME_SIZE] = "rowkey";
    const weir_value_profile key = {.name = name};
    for (size_t size = strlen(name); size + 1 < sizeof name && !is_unique(&key, row, true); size++)
        name[size] = '_';
    weir_buf_add_text(out, name);
}

static void put_columns(weir_buf *out, const weir_profile *profile, bool is_table) {
    const char *key = is_table ? " PRIMARY KEY" : "";
    const char *separator = "\n    ";
    if (profile->has_keys) {
        weir_buf_add_text(out, separator);
        put_key_name(out, &profile->row);
        weir_buf_add_format(out, " STRING%s", is_table ? key : " KEY");
        separator = ",\n    ";
        key = "";
    }
    for (const weir_value_profile *column = profile->row.first; column; column = column->next) {
        if (strcmp(column->name, WEIR_DELETED_FIELD) == 0 && is_table) continue;
        if (!can_declare(column, &profile->row)) {
            if (*column->name)
                weir_say(WEIR_LOG_WARNING, "left out",
                         "left out the column '%s': its name is repeated, or SQL cannot have it.",
                         weir_excerpt(weir_bytes_text(column->name)).text);
            continue;
        }
        weir_buf_add_text(out, separator);
        put_name(out, column, &profile->row);
        weir_buf_add_text(out, " ");
        put_type(out, column);
        weir_buf_add_text(out, key);
        separator = ",\n    ";
        key = "";
    }
}

static bool has_key(const weir_profile *profile) {
    const weir_value_profile *first = profile->row.first;
    int32_t kind = weir_value_profile_kind(first);
    return !profile->is_dump && profile->first_is_key && first->next &&
           can_declare(first, &profile->row) &&
           (kind == WEIR_TYPE_STRING || kind == WEIR_TYPE_BIGINT);
}

/* Whether a column's name suggests that it refers to the key of `file`, as tailnum does to tailnum
 * in planes, or user_id to id in users. */
static bool refers_to(const char *name, const studied *file) {
    const char *key = file->profile.row.first->name;
    if (strcasecmp(name, key) == 0) return strcasecmp(key, "id") != 0;
    size_t size = strlen(name);
    if (size < strlen(key) + 3 || strcasecmp(name + size - strlen(key), key) != 0) return false;
    size -= strlen(key);
    size -= name[size - 1] == '_' || name[size - 1] == ' ';
    return strncasecmp(name, file->topic, size - 1) == 0; /* one less, for city and cities */
}

static bool is_looked_up(const studied *file, const studied *files, size_t count) {
    for (const studied *other = files; other < files + count && has_key(&file->profile); other++) {
        const weir_value_profile *first = other->profile.row.first;
        for (const weir_value_profile *column = has_key(&other->profile) ? first->next : first;
             column; column = column->next) {
            if (other != file && refers_to(column->name, file)) return true;
        }
    }
    return false;
}

static void put_statement(weir_buf *out, const studied *file, bool is_table) {
    const weir_profile *profile = &file->profile;
    const char *topic = file->topic;
    const weir_value_profile *time = profile->is_dump || is_table ? NULL : find_time(profile);
    const char *slash = strrchr(file->name, '/');
    weir_buf_add_format(out, "-- %s: %s%" PRId64 " row%s",
                        weir_excerpt(weir_bytes_text(slash ? slash + 1 : file->name)).text,
                        profile->is_partial ? "judged in part, by " : "", profile->rows,
                        weir_plural(profile->rows));
    if (profile->bad_rows)
        weir_buf_add_format(out, ", %" PRId64 " of them unreadable", profile->bad_rows);
    if (has_key(profile) && !is_table)
        weir_buf_add_text(out, ". To look rows up by the first column, use --as table");
    weir_buf_add_format(out, ".\nCREATE %s ", is_table ? "TABLE" : "STREAM");
    put_relation_name(out, topic);
    weir_buf_add_text(out, " (");
    put_columns(out, profile, is_table);
    weir_buf_add_format(out, "\n) WITH (KAFKA_TOPIC='%s', VALUE_FORMAT='JSON'", topic);
    if (time) {
        weir_buf name = {0};
        put_name(&name, time, &profile->row);
        weir_buf_add_text(out, ", TIMESTAMP=");
        put_quoted(out, weir_buf_c_text(&name), '\'');
        if (unit_of(time) != WEIR_EPOCH_MILLIS)
            weir_buf_add_format(out, ", TIMESTAMP_UNIT='%s'", weir_epoch_name(unit_of(time)));
        if (name.status != WEIR_OK) weir_buf_fail(out, "out of memory");
        weir_buf_release(&name);
    }
    weir_buf_add_text(out, ");\n\n");
}

/* A type that holds every value may still not be the one that the user expects. */
static void warn_of_doubts(const studied *file) {
    for (const weir_value_profile *column = file->profile.row.first; column;
         column = column->next) {
        weir_words name = weir_excerpt(weir_bytes_text(column->name));
        if (column->odd_line && 2 * column->typed > column->examined)
            weir_say(WEIR_LOG_WARNING, "doubtful type",
                     "%s:%" PRId64 ": %s is a STRING only because of text such as '%s'. With "
                     "another type, rows that have such text are rejected.",
                     file->name, column->odd_line, name.text, column->odd_text.text);
        if (weir_value_profile_kind(column) == WEIR_TYPE_BIGINT &&
            (strcasestr(column->name, "date") || strcasestr(column->name, "day")) &&
            weir_looks_like_serial_date(column->least) && weir_looks_like_serial_date(column->most))
            weir_say(WEIR_LOG_WARNING, "doubtful type",
                     "%s: %s may hold a spreadsheet's serial dates. If so, declare it a DATE, and "
                     "run with --epoch spreadsheet.",
                     file->name, name.text);
    }
}

static weir_status study(studied *out, const char *path, const weir_dialect *dialect,
                         weir_error **error) {
    weir_file file;
    weir_status status = weir_file_open(&file, path, dialect, NULL, NULL, NULL, error);
    out->name = weir_file_name(&file);
    topic_of(path, out->topic);
    if (status == WEIR_OK) status = weir_profile_file(&file, &out->profile, error);
    weir_file_close(&file);
    WEIR_TRY(status);
    const weir_value_profile *row = &out->profile.row;
    const char *fault = out->profile.first_fault;
    if (*fault && out->profile.bad_rows == out->profile.rows)
        return weir_fail(error, WEIR_CORRUPT, "every row of %s is bad. The first:\n%s", out->name,
                         fault);
    if (*fault) weir_say(WEIR_LOG_WARNING, "bad row", "%s", fault);
    warn_of_doubts(out);
    for (const weir_value_profile *column = row->first; column; column = column->next) {
        if (can_declare(column, row)) return WEIR_OK;
    }
    if (row->first)
        return weir_fail(error, WEIR_CORRUPT,
                         "%s has no column that SQL can name. Give each a name of its own.",
                         out->name);
    if (out->profile.is_dump)
        return weir_fail(error, WEIR_CORRUPT,
                         "%s is a dump with no JSON object as a payload. Write its CREATE "
                         "statement by hand, with the topic's VALUE_FORMAT.",
                         out->name);
    return weir_fail(error, WEIR_CORRUPT,
                     "%s has no header and no JSON object to take columns from.", out->name);
}

static weir_status print_statements(const studied *files, size_t count, int as) {
    weir_buf out = {0};
    for (const studied *file = files; file < files + count; file++)
        put_statement(&out, file,
                      as == AS_FITS ? is_looked_up(file, files, count) : as == AS_TABLE);
    weir_buf_add_text(&out, "-- Add a query, such as:\n-- SELECT * FROM ");
    put_relation_name(&out, files->topic);
    weir_status status = weir_buf_add_text(&out, " EMIT CHANGES;\n");
    if (status == WEIR_OK) (void)fputs(weir_buf_c_text(&out), stdout);
    weir_buf_release(&out);
    return status;
}

static int init(const weir_args *paths, const weir_dialect_args *args, int as) {
    weir_dialect dialect;
    weir_error *error = NULL;
    weir_status status = weir_dialect_resolve(args, NULL, NULL, &dialect, &error);
    for (size_t i = 0; i < paths->count && status == WEIR_OK; i++)
        status = weir_file_check(paths->items[i], &error);
    if (status != WEIR_OK) return weir_give_up(error, WEIR_EXIT_USAGE);
    studied *files = calloc(paths->count + 1, sizeof *files);
    if (!files) return weir_give_up(NULL, WEIR_EXIT_FAILED);
    for (size_t i = 0; i < paths->count && status == WEIR_OK; i++)
        status = study(&files[i], paths->items[i], &dialect, &error);
    if (status == WEIR_OK) status = print_statements(files, paths->count, as);
    for (size_t i = 0; i < paths->count; i++) weir_pool_release(&files[i].profile.pool);
    free(files);
    return status == WEIR_OK ? WEIR_EXIT_DONE : weir_give_up(error, WEIR_EXIT_FAILED);
}

int weir_command_init(int argc, char **argv) {
    weir_dialect_args dialect = {0};
    int as = AS_FITS;
    weir_flag_group groups[] = {{"Options", init_flags, &as, NULL},
                                {"If a file is ambiguous", weir_dialect_flags, &dialect, NULL},
                                {0}};
    weir_usage usage = {
        .synopsis = "weir init FILE... > pipeline.sql",
        .about =
            "Prints the CREATE statements that fit the files. Save them beside the files, add a\n"
            "query, and give that to 'weir run'.",
        .operand = "FILE",
        .many_operands = true,
        .groups = groups};
    int exit_status = WEIR_EXIT_DONE;
    if (weir_flags_parse(&usage, argc, argv, &exit_status))
        exit_status = init(&usage.operands, &dialect, as);
    weir_flags_free(&usage);
    return exit_status;
}
