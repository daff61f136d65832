#include "cli/inputs.h"

#include "cli/log.h"

#include <dirent.h>
#include <iconv.h>
#include <limits.h>
#include <stdio.h>

const weir_flag weir_input_flags[] = {
    {"--in", "TOPIC=FILE", WEIR_FLAG_LIST, offsetof(weir_input_args, files),
     "a source's file, or - for standard input; repeat it for more"},
    {"--order", "time|file", WEIR_FLAG_CHOICE, offsetof(weir_input_args, order),
     "sort rows by timestamp (default), or keep their order"},
    {0}};

#define FIELD(name) WEIR_FLAG_LIST, offsetof(weir_dialect_args, name)
const weir_flag weir_dialect_flags[] = {
    {"--in-format", "csv|json|dump", FIELD(formats), "rows as CSV or JSON, or a topic dump"},
    {"--encoding", "NAME", FIELD(encodings), "if not UTF-8: such as windows-1252 or shift-jis"},
    {"--delimiter", "CHAR", FIELD(delimiters), "between cells: a character, or tab"},
    {"--decimal-mark", "point|comma", FIELD(decimal_marks),
     "whether 1,234 is 1234 (point) or 1.234 (comma)"},
    {"--date-order", "dmy|mdy|ymd", FIELD(date_orders),
     "whether 03/04/2026 is in April (dmy) or March (mdy)"},
    {"--epoch", "seconds|millis|micros|nanos|spreadsheet", FIELD(epochs),
     "the unit of times that are numbers (default: TIMESTAMP_UNIT, or millis)"},
    {"--raw-csv", NULL, WEIR_FLAG_SWITCH, offsetof(weir_dialect_args, raw_csv),
     "write no ' to keep =text from being a formula"},
    {0}};

/* ---- How to read ---- */

typedef struct resolver {
    const weir_dialect_args *args;
    const weir_sql *sql;
    const weir_sql_relation *source;
    weir_error **error;
} resolver;

static bool names_any(const weir_sql *sql, weir_bytes name) {
    for (size_t i = 0; weir_sql_source(sql, i); i++) {
        if (weir_names_relation(sql, weir_sql_source, name, weir_sql_source(sql, i))) return true;
    }
    return false;
}

/* Finds the value of weir_dialect_flags[index] for the source, or NULL. A value given as
 * TOPIC=VALUE outranks one given for every file. */
static weir_status value_of(const resolver *r, size_t index, const char **value) {
    const weir_flag *flag = &weir_dialect_flags[index];
    const weir_args *list = (const void *)((const char *)r->args + flag->offset);
    bool is_own = false;
    *value = NULL;
    for (size_t i = 0; i < list->count; i++) {
        weir_bytes name;
        const char *text = weir_split_topic(list->items[i], &name);
        bool is_named = name.data && r->source;
        if (is_named && !names_any(r->sql, name))
            return weir_no_such_relation(r->sql, weir_sql_source, flag->name, name, r->error);
        if (is_named ? !weir_names_relation(r->sql, weir_sql_source, name, r->source) : is_own)
            continue;
        is_own = is_named;
        *value = text;
    }
    return WEIR_OK;
}

/* Sets `*choice` to the number of the flag's word, from 1; or to 0 if the flag was not given. */
static weir_status choice_of(const resolver *r, size_t index, int *choice) {
    const weir_flag *flag = &weir_dialect_flags[index];
    const char *value = NULL;
    WEIR_TRY(value_of(r, index, &value));
    *choice = value ? weir_choice_index(flag->value, value) + 1 : 0;
    if (*choice || !value) return WEIR_OK;
    return weir_fail(r->error, WEIR_INVALID, "%s takes %s, not '%s'.", flag->name, flag->value,
                     value);
}

static weir_status check_encoding(const char *encoding, weir_error **error) {
    iconv_t converter = iconv_open("UTF-8", encoding);
    if ((intptr_t)converter != -1) iconv_close(converter);
    if ((intptr_t)converter != -1 && *encoding && !strchr(encoding, '/')) return WEIR_OK;
    return weir_fail(error, WEIR_INVALID, "--encoding knows no '%s'. 'iconv -l' lists the names.",
                     encoding);
}

static weir_status read_delimiter(const char *text, uint8_t *delimiter, weir_error **error) {
    if (strcmp(text, "tab") == 0 || strcmp(text, "\\t") == 0) text = "\t";
    *delimiter = (uint8_t)*text;
    if (strlen(text) == 1 && *delimiter < 0x80 && !strchr("\"\r\n", *text)) return WEIR_OK;
    return weir_fail(error, WEIR_INVALID,
                     "--delimiter takes tab, or one ASCII character other than a quote, not '%s'.",
                     text);
}

weir_status weir_dialect_resolve(const weir_dialect_args *args, const weir_sql *sql,
                                 const weir_sql_relation *source, weir_dialect *dialect,
                                 weir_error **error) {
    enum { FORMAT, ENCODING, DELIMITER, DECIMAL_MARK, DATE_ORDER, EPOCH };
    resolver r = {args, sql, source, error};
    const char *delimiter = NULL;
    int choice = 0;
    *dialect = (weir_dialect){0};
    WEIR_TRY(choice_of(&r, FORMAT, &choice));
    dialect->kind = (weir_file_kind)choice;
    WEIR_TRY(choice_of(&r, EPOCH, &choice));
    dialect->conventions.epoch = (weir_epoch)choice;
    WEIR_TRY(choice_of(&r, DATE_ORDER, &choice));
    dialect->conventions.date_order = (1 << choice) >> 1;
    WEIR_TRY(choice_of(&r, DECIMAL_MARK, &dialect->conventions.decimal_mark));
    WEIR_TRY(value_of(&r, ENCODING, &dialect->encoding));
    if (dialect->encoding) WEIR_TRY(check_encoding(dialect->encoding, error));
    WEIR_TRY(value_of(&r, DELIMITER, &delimiter));
    return delimiter ? read_delimiter(delimiter, &dialect->delimiter, error) : WEIR_OK;
}

/* ---- What to read ---- */

static const char *const extensions[] = {".jsonl", ".json", ".csv", ".tsv", ".ndjson"};

/* Lower is better; 0 if the file is not the source's. */
static size_t rank_of(const char *file, const weir_sql_relation *source) {
    bool is_gzipped =
        strlen(file) > 3 && weir_is_word(weir_bytes_text(file + strlen(file) - 3), ".gz");
    for (size_t i = 0; i < WEIR_COUNT(extensions); i++) {
        if (!weir_has_extension(file, extensions[i])) continue;
        weir_bytes stem =
            weir_bytes_of(file, strlen(file) - strlen(extensions[i]) - (is_gzipped ? 3 : 0));
        size_t rank = 1 + 2 * i + is_gzipped;
        if (weir_bytes_equal(stem, weir_bytes_text(source->topic))) return rank;
        if (weir_is_word(stem, source->topic)) return rank + 100;
        if (weir_is_word(stem, source->name)) return rank + 200;
    }
    return 0;
}

/* Sets `path`, and returns how many files could have been meant. */
static size_t look_beside(const char *script, const weir_sql_relation *source,
                          char path[PATH_MAX]) {
    const char *slash = strrchr(script, '/');
    int folder_size = slash ? (int)(slash - script) + 1 : 0;
    (void)snprintf(path, PATH_MAX, "%.*s.", folder_size, script);
    DIR *listing = opendir(path);
    size_t best = SIZE_MAX;
    size_t count = 0;
    for (const struct dirent *entry; listing && (entry = readdir(listing)) != NULL;) {
        size_t rank = rank_of(entry->d_name, source);
        count += rank > 0;
        if (rank == 0 || rank >= best) continue;
        best = rank;
        (void)snprintf(path, PATH_MAX, "%.*s%s", folder_size, script, entry->d_name);
    }
    if (listing) closedir(listing);
    return count;
}

static weir_status find_default(const char *script, weir_pool *pool, weir_file_input *input,
                                weir_error **error) {
    const weir_sql_relation *source = input->source;
    char path[PATH_MAX];
    size_t count = look_beside(script, source, path);
    if (count == 0 && source->is_optional) return WEIR_OK;
    if (count == 0)
        return weir_fail(error, WEIR_NOT_FOUND,
                         "%s has no input: there is no %s.jsonl, .json, .csv or .tsv beside "
                         "%s. Name a file with --in %s=FILE.",
                         source->name, source->topic, script, source->topic);
    if (count > 1)
        weir_say(WEIR_LOG_WARNING, "several files",
                 "several files are named after %s; reading only %s. --in chooses.", source->topic,
                 path);
    input->path = weir_pool_text(pool, path, strlen(path));
    return input->path ? WEIR_OK : weir_fail_memory(error);
}

static weir_status check_names(const weir_input_args *args, const weir_sql *sql,
                               weir_error **error) {
    for (size_t i = 0; i < args->files.count; i++) {
        weir_bytes name;
        if (*weir_split_topic(args->files.items[i], &name) == '\0')
            return weir_fail(error, WEIR_INVALID, "--in '%s' names no file. Write --in TOPIC=FILE.",
                             args->files.items[i]);
        if (name.data ? !names_any(sql, name) : weir_sql_source(sql, 1) != NULL)
            return weir_no_such_relation(sql, weir_sql_source, "--in", name, error);
    }
    return WEIR_OK;
}

/* A topic's files go to every source that is declared over it and was given none by name. */
static bool is_for(const weir_sql *sql, weir_bytes name, const weir_sql_relation *source,
                   bool by_topic) {
    if (!name.data) return true;
    return by_topic ? weir_is_word(name, source->topic)
                    : weir_names_relation(sql, weir_sql_source, name, source);
}

weir_status weir_inputs_resolve(const weir_input_args *args, const weir_sql *sql,
                                const char *script, weir_pool *pool, weir_merger_options *files,
                                weir_error **error) {
    WEIR_TRY(check_names(args, sql, error));
    size_t sources = 0;
    while (weir_sql_source(sql, sources)) sources++;
    weir_file_input *inputs =
        WEIR_POOL_NEW(pool, weir_file_input, sources * (args->files.count + 1));
    if (!inputs) return weir_fail_memory(error);
    size_t count = 0;
    for (size_t s = 0; s < sources; s++) {
        weir_file_input input = {.source = weir_sql_source(sql, s)};
        WEIR_TRY(weir_dialect_resolve(&args->dialect, sql, input.source, &input.dialect, error));
        size_t first = count;
        for (int by_topic = 0; by_topic < 2 && count == first; by_topic++) {
            for (size_t i = 0; i < args->files.count; i++) {
                weir_bytes name;
                input.path = weir_split_topic(args->files.items[i], &name);
                if (is_for(sql, name, input.source, by_topic)) inputs[count++] = input;
            }
        }
        input.path = NULL;
        if (count == first) WEIR_TRY(find_default(script, pool, &input, error));
        if (input.path) inputs[count++] = input;
    }
    for (size_t i = 0; i < count; i++) WEIR_TRY(weir_file_check(inputs[i].path, error));
    *files = (weir_merger_options){
        .sql = sql, .inputs = inputs, .input_count = count, .keep_order = args->order == 1};
    return WEIR_OK;
}
