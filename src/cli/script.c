#include "cli/script.h"

#include "cli/log.h"
#include "files/file.h"
#include "files/guess.h"

#include <unistd.h>

const weir_flag weir_script_flags[] = {
    {"--define", "NAME=VALUE", WEIR_FLAG_PAIRS, 0, "the value of ${NAME} in the SQL"}, {0}};

static weir_status read_whole(weir_input *input, weir_buf *text, weir_error **error) {
    while (!input->ended) {
        weir_status status = weir_input_more(input, error);
        if (status == WEIR_UNAVAILABLE) weir_await_standard_input();
        if (status != WEIR_UNAVAILABLE && status != WEIR_OK) return status;
        if (weir_input_text(input).size > WEIR_ROW_LIMIT)
            return weir_fail(error, WEIR_TOO_LARGE, "%s is larger than the limit of 16 MiB.",
                             input->name);
    }
    weir_bytes whole = weir_input_text(input);
    if (weir_starts_with(whole, "\xef\xbb\xbf")) whole = weir_bytes_after(whole, 3);
    return weir_buf_append(text, whole.data, whole.size) == WEIR_OK ? WEIR_OK
                                                                    : weir_fail_memory(error);
}

weir_status weir_read_text_file(const char *path, weir_buf *text, weir_error **error) {
    weir_file file;
    weir_rows rows = {0};
    int descriptor = -1;
    weir_status status = weir_file_open(&file, path, &(weir_dialect){0}, NULL, NULL, NULL, error);
    if (status == WEIR_OK) status = weir_file_rows(&file, &rows, &descriptor, error);
    if (status == WEIR_OK) status = read_whole(&rows.input, text, error);
    weir_rows_close(&rows);
    if (descriptor >= 0) close(descriptor);
    weir_file_close(&file);
    return status;
}

weir_status weir_script_load(const char *path, const weir_args *defines, bool rows, weir_sql **sql,
                             weir_error **error) {
    weir_buf text = {0};
    weir_status status = weir_read_text_file(path, &text, error);
    *sql = NULL;
    if (status == WEIR_OK)
        status = weir_sql_new((const char *)weir_buf_data(&text), weir_buf_size(&text),
                              WEIR_OPTIONS(sql, .name = path, .defines = defines->items,
                                           .on_log = weir_log_event, .rows = rows),
                              sql, error);
    weir_buf_release(&text);
    if (status != WEIR_OK || weir_sql_result(*sql, 0)) return status;
    return weir_fail(error, WEIR_INVALID,
                     "%s has no query. Add a SELECT, or a CREATE STREAM or TABLE ... AS SELECT.",
                     path);
}

weir_status weir_script_build(weir_sql *sql, const weir_sql_build_options *options,
                              weir_builder **builder, weir_error **error) {
    *builder = weir_builder_new();
    if (!*builder) return weir_fail_memory(error);
    WEIR_TRY(weir_sql_build(sql, *builder, options, error));
    return weir_builder_check(*builder, error);
}

static int closeness(weir_bytes name, const weir_sql_relation *relation) {
    if (weir_bytes_equal(name, weir_bytes_text(relation->name))) return 4;
    if (weir_bytes_equal(name, weir_bytes_text(relation->topic))) return 3;
    if (weir_is_word(name, relation->name)) return 2;
    return weir_is_word(name, relation->topic);
}

bool weir_names_relation(const weir_sql *sql, weir_relation_list list, weir_bytes name,
                         const weir_sql_relation *relation) {
    int own = closeness(name, relation);
    for (size_t i = 0; list(sql, i); i++) {
        if (closeness(name, list(sql, i)) > own) return false;
    }
    return own > 0;
}

const char *weir_split_topic(const char *argument, weir_bytes *name) {
    size_t size = strcspn(argument, "=/");
    bool has_name = size > 0 && argument[size] == '=';
    *name = has_name ? weir_bytes_of(argument, size) : WEIR_NULL;
    return has_name ? argument + size + 1 : argument;
}

weir_status weir_no_such_relation(const weir_sql *sql, weir_relation_list list, const char *flag,
                                  weir_bytes name, weir_error **error) {
    weir_buf names = {0};
    weir_guess guess = {.wanted = name};
    const weir_sql_relation *relation = NULL;
    for (size_t i = 0; (relation = list(sql, i)) != NULL; i++) {
        weir_buf_add_format(&names, "%s%s", i ? ", " : "", relation->name);
        weir_guess_offer(&guess, weir_bytes_text(relation->name));
        weir_guess_offer(&guess, weir_bytes_text(relation->topic));
    }
    const char *verb = list == weir_sql_source ? "reads" : "writes";
    if (name.data) {
        weir_fail(error, WEIR_INVALID, "%s names '%s', but the pipeline %s only %s.%s", flag,
                  weir_excerpt(name).text, verb, weir_buf_c_text(&names),
                  weir_guess_hint(&guess).text);
    } else {
        weir_fail(error, WEIR_INVALID, "the pipeline %s %s. Say which you mean with %s TOPIC=FILE.",
                  verb, weir_buf_c_text(&names), flag);
    }
    weir_buf_release(&names);
    return WEIR_INVALID;
}
