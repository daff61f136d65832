/* Runs one case: plans its script as for Kafka, and feeds a driver its messages in their order. */
#include "cli/script.h"
#include "cli/test/test.h"
#include "files/guess.h"

#include <stdio.h>
#include <weir/driver.h>

enum { DEFAULT_PARTITIONS = 4 };

static bool fail_with(weir_test_case *test, weir_error *error) {
    weir_test_fail(test, "%s", error ? weir_error_message(error) : "out of memory");
    weir_error_free(error);
    return false;
}

static const weir_json *field(const weir_test_case *test, const char *name) {
    return weir_json_get(test->json, name);
}

static const weir_json *first_of(const weir_test_case *test, const char *name) {
    return field(test, name) ? field(test, name)->first : NULL;
}

static bool is_set(const weir_test_case *test, const char *name) {
    return field(test, name) && field(test, name)->kind == WEIR_JSON_TRUE;
}

/* ---- The shape of a case. A misspelt field would check nothing, so it is an error. ---- */

typedef struct rule {
    const char *name;
    const char *kind; /* in words; NULL for any */
} rule;

static const char *kind_of(const weir_json *json) {
    static const char *const words[] = {"null",     "true or false", "true or false", "a number",
                                        "a string", "an array",      "an object"};
    return words[json->kind];
}

static bool check_fields(weir_test_case *test, const weir_json *object, const char *what,
                         const rule *rules) {
    if (object->kind != WEIR_JSON_OBJECT) return weir_test_fail(test, "%s must be an object", what);
    for (const weir_json *member = object->first; member; member = member->next) {
        weir_guess guess = {.wanted = member->name};
        const rule *r = rules;
        for (; r->name && !weir_bytes_equal(member->name, weir_bytes_text(r->name)); r++)
            weir_guess_offer(&guess, weir_bytes_text(r->name));
        if (!r->name)
            return weir_test_fail(test, "%s has no field '%s'.%s", what,
                                  weir_excerpt(member->name).text, weir_guess_hint(&guess).text);
        if (r->kind && strcmp(r->kind, kind_of(member)) != 0)
            return weir_test_fail(test, "in %s, '%s' must be %s", what, r->name, r->kind);
    }
    return true;
}

static bool check_records(weir_test_case *test, const char *name) {
    static const rule rules[] = {{"topic", "a string"},
                                 {"key", NULL},
                                 {"value", NULL},
                                 {"timestamp", "a number"},
                                 {"window", "an object"},
                                 {"headers", "an array"},
                                 {0}};
    for (const weir_json *record = first_of(test, name); record; record = record->next) {
        if (!check_fields(test, record, "a record", rules)) return false;
        if (!weir_json_get(record, "topic"))
            return weir_test_fail(test, "a record in '%s' has no topic", name);
    }
    return true;
}

static bool check_case(weir_test_case *test) {
    static const rule rules[] = {{"id", "a string"},
                                 {"file", "a string"},
                                 {"comment", NULL},
                                 {"statements", "an array"},
                                 {"sql", "a string"},
                                 {"defines", "an object"},
                                 {"topics", "an array"},
                                 {"inputs", "an array"},
                                 {"outputs", "an array"},
                                 {"rejects", "an object"},
                                 {"finish", "true or false"},
                                 {"expect_error", "true or false"},
                                 {"error", "a string"},
                                 {"hint", NULL},
                                 {"legacy_join", "true or false"},
                                 {"lost_windows", "true or false"},
                                 {0}};
    if (!check_fields(test, test->json, "a case", rules)) return false;
    if (!field(test, "statements") == !field(test, "sql"))
        return weir_test_fail(test, "a case needs either 'statements', or a file in 'sql'");
    if (!field(test, "outputs") && !field(test, "error") && !is_set(test, "expect_error"))
        return weir_test_fail(test, "a case needs 'outputs' or 'expect_error'");
    return check_records(test, "inputs") && check_records(test, "outputs");
}

/* ---- Planning ---- */

static const char *joined(weir_test_case *test, weir_bytes first, const char *joint,
                          weir_bytes second) {
    weir_text text = weir_text_on(test->scratch);
    weir_text_add(&text, first.data, first.size);
    weir_text_add_string(&text, joint);
    weir_text_add(&text, second.data, second.size);
    weir_text_add_byte(&text, 0);
    return text.failed ? NULL : (const char *)text.data;
}

/* The case's own come last, so they outrank --define. NULL when out of memory. */
static const char *const *defines_of(weir_test_case *test) {
    size_t count = test->defines->count;
    size_t own = field(test, "defines") ? field(test, "defines")->count : 0;
    const char **all = WEIR_POOL_NEW(&test->scratch->pool, const char *, count + own + 1);
    if (!all) return NULL;
    for (size_t i = 0; i < count; i++) all[i] = test->defines->items[i];
    for (const weir_json *pair = first_of(test, "defines"); pair; pair = pair->next)
        if (!(all[count++] = joined(test, pair->name, "=", pair->text))) return NULL;
    return all;
}

static weir_status read_script(weir_test_case *test, weir_buf *text, const char **name,
                               weir_error **error) {
    const weir_json *file = field(test, "sql");
    for (const weir_json *statement = first_of(test, "statements"); statement;
         statement = statement->next) {
        weir_bytes sql = statement->text;
        weir_buf_append(text, sql.data, sql.size);
        weir_buf_add_text(text, sql.size && sql.data[sql.size - 1] == ';' ? "\n" : "\n;");
    }
    if (!file) return weir_buf_status(text);
    const char *slash = weir_starts_with(file->text, "/") ? NULL : strrchr(test->path, '/');
    *name = joined(test, weir_bytes_of(test->path, slash ? (size_t)(slash + 1 - test->path) : 0),
                   "", file->text);
    return *name ? weir_read_text_file(*name, text, error) : WEIR_NO_MEMORY;
}

static const weir_json *find_by(const weir_json *item, const char *name, const char *value) {
    for (; item; item = item->next) {
        const weir_json *found = weir_json_get(item, name);
        if (found && weir_bytes_equal(found->text, weir_bytes_text(value))) break;
    }
    return item;
}

static int32_t partitions_of(void *user, const char *topic) {
    const weir_json *listed = find_by(first_of(user, "topics"), "name", topic);
    int64_t count = 0;
    bool given = weir_test_integer(weir_json_get(listed, "partitions"), &count);
    return given && count > 0 && count <= INT32_MAX ? (int32_t)count : DEFAULT_PARTITIONS;
}

static int32_t has_inputs(void *user, const char *topic) {
    return find_by(first_of(user, "inputs"), "topic", topic) != NULL;
}

static bool check_refusal(weir_test_case *test, weir_status status, weir_error *error) {
    const weir_json *wanted = field(test, "error");
    if (status == WEIR_OK)
        return weir_test_fail(test, "expected an error, but the SQL is accepted");
    const char *message = error ? weir_error_message(error) : "";
    bool fits = !wanted || memmem(message, strlen(message), wanted->text.data, wanted->text.size);
    if (!fits)
        weir_test_fail(test,
                       "expected an error with '%s', but got:", weir_excerpt(wanted->text).text);
    fail_with(test, error);
    return fits && status == WEIR_INVALID;
}

/* ---- Running ---- */

static const weir_sql_relation *on_topic(const weir_sql *sql, weir_relation_list list,
                                         weir_bytes topic) {
    const weir_sql_relation *relation = NULL;
    for (size_t i = 0; (relation = list(sql, i)); i++)
        if (weir_bytes_equal(topic, weir_bytes_text(relation->topic))) break;
    return relation;
}

static weir_status take_outputs(void *user, const weir_record *const *records, size_t count) {
    weir_test_case *test = user;
    for (size_t i = 0; i < count; i++) {
        weir_bytes topic = weir_bytes_text(records[i]->topic);
        if (!weir_test_collect(test, on_topic(test->sql, weir_sql_result, topic), records[i]))
            return WEIR_FAILED;
    }
    return WEIR_OK;
}

static weir_status note_reject(void *user, const weir_event *event) {
    weir_test_case *test = user;
    if (weir_buf_size(test->rejects) < 2000)
        weir_buf_add_format(test->rejects, "%s rejected record %lld of %s: %s%s%s\n",
                            event->step->name, (long long)event->record->offset,
                            event->record->topic ? event->record->topic : "its input",
                            weir_reason_name(event->reason), *event->detail ? ": " : "",
                            event->detail);
    return WEIR_OK;
}

static bool push(weir_test_case *test, weir_driver *driver, const weir_record *message) {
    weir_error *error = NULL;
    return weir_driver_push(driver, message, 1, &error) == WEIR_OK || fail_with(test, error);
}

static bool push_inserted(weir_test_case *test, weir_driver *driver) {
    const weir_sql_insert *row = NULL;
    for (size_t i = 0; (row = weir_sql_inserted(test->sql, i)); i++) {
        weir_record message = {.struct_size = sizeof message,
                               .topic = row->into->topic,
                               .key = row->key,
                               .value = row->value,
                               .timestamp_ms = row->timestamp_ms < 0 ? 0 : row->timestamp_ms,
                               .offset = -1};
        bool is_read = on_topic(test->sql, weir_sql_source, weir_bytes_text(message.topic));
        if (is_read ? !push(test, driver, &message) : !weir_test_collect(test, row->into, &message))
            return false;
    }
    return true;
}

static bool push_inputs(weir_test_case *test, weir_driver *driver, weir_buf *headers) {
    for (const weir_json *input = first_of(test, "inputs"); input; input = input->next) {
        weir_bytes topic = weir_json_get(input, "topic")->text;
        const weir_sql_relation *source = on_topic(test->sql, weir_sql_source, topic);
        weir_guess guess = {.wanted = topic};
        for (size_t i = 0; !source && weir_sql_source(test->sql, i); i++)
            weir_guess_offer(&guess, weir_bytes_text(weir_sql_source(test->sql, i)->topic));
        if (!source)
            return weir_test_fail(test, "no query reads the topic '%s'.%s",
                                  weir_excerpt(topic).text, weir_guess_hint(&guess).text);
        weir_record message;
        if (!weir_test_encode(test, source, input, headers, &message) ||
            !push(test, driver, &message))
            return false;
    }
    return true;
}

/* 'rejects' gives a count for each reason; one that it leaves out must not occur. */
static bool check_rejects(weir_test_case *test, const weir_ledger *ledger) {
    const weir_json *expected = field(test, "rejects");
    size_t known = 0;
    bool passed = true;
    for (int32_t reason = 0; expected && weir_reason_name(reason); reason++) {
        int64_t wanted = 0;
        int64_t actual = 0;
        known += weir_test_integer(weir_json_get(expected, weir_reason_name(reason)), &wanted);
        for (size_t i = 0; i < weir_ledger_step_count(ledger); i++)
            actual += weir_ledger_step(ledger, i)->reasons[reason];
        if (wanted != actual)
            passed = weir_test_fail(test, "expected %lld rejected as '%s', but got %lld",
                                    (long long)wanted, weir_reason_name(reason), (long long)actual);
    }
    if (!expected || known == expected->count) return passed;
    return weir_test_fail(test, "'rejects' takes counts by reason, as in {\"no match\": 2}");
}

static bool drive(weir_test_case *test, weir_builder *builder, weir_buf *headers) {
    weir_driver *driver = NULL;
    weir_ledger *ledger = NULL;
    weir_error *error = NULL;
    weir_status status = weir_driver_new(
        builder,
        WEIR_OPTIONS(driver, .user = test, .on_output = take_outputs, .on_reject = note_reject),
        &driver, &error);
    bool fed =
        status == WEIR_OK && push_inserted(test, driver) && push_inputs(test, driver, headers);
    if (fed && is_set(test, "finish")) status = weir_driver_finish(driver, &error);
    if (fed && status == WEIR_OK) status = weir_driver_audit(driver, &error);
    if (fed && status == WEIR_OK) status = weir_driver_ledger(driver, &ledger, &error);
    bool passed = status == WEIR_OK ? fed : fail_with(test, error);
    if (passed) {
        passed = weir_test_compare(test, field(test, "outputs"));
        passed &= check_rejects(test, ledger);
    }
    weir_ledger_free(ledger);
    weir_driver_free(driver);
    return passed;
}

/* `buffer` holds the script first, and then each input's headers. */
static bool plan_and_run(weir_test_case *test, weir_buf *buffer) {
    weir_error *error = NULL;
    const char *name = "statements";
    const char *const *defines = defines_of(test);
    if (!defines || read_script(test, buffer, &name, &error) != WEIR_OK)
        return fail_with(test, error);
    weir_status status =
        weir_sql_new((const char *)weir_buf_data(buffer), weir_buf_size(buffer),
                     WEIR_OPTIONS(sql, .user = test, .name = name, .defines = defines,
                                  .partitions_of = partitions_of, .is_shared = has_inputs),
                     &test->sql, &error);
    if (is_set(test, "expect_error") || field(test, "error"))
        return check_refusal(test, status, error);
    if (status != WEIR_OK) return fail_with(test, error);
    if (!weir_sql_result(test->sql, 0)) return weir_test_fail(test, "the SQL has no query");
    weir_builder *builder = NULL;
    bool passed = weir_script_build(test->sql, NULL, &builder, &error) == WEIR_OK
                      ? drive(test, builder, buffer)
                      : fail_with(test, error);
    weir_builder_free(builder);
    return passed;
}

bool weir_test_run(weir_test_case *test) {
    if (!check_case(test)) return false;
    test->last_output = &test->outputs;
    weir_buf buffer = {0};
    bool passed = plan_and_run(test, &buffer);
    weir_buf_release(&buffer);
    weir_sql_free(test->sql);
    return passed;
}
