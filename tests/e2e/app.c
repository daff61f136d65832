/* An application for the tests on a real broker, on the public API alone. Its arguments are
 * NAME=VALUE; `X=` gives a Kafka setting and `T=` a topic setting. It logs to standard error, and
 * writes lines of JSON to standard output. */
#include "topologies.h"

#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <weir/query.h>

enum { MAX_SETTINGS = 32 };

static char **arguments;
static weir_app *_Atomic running;

static const char *value_of(const char *argument, const char *name) {
    size_t length = strlen(name);
    return strncmp(argument, name, length) == 0 && argument[length] == '=' ? argument + length + 1
                                                                           : NULL;
}

const char *text_argument(const char *name, const char *fallback) {
    for (char **at = arguments; *at; at++)
        if (value_of(*at, name)) fallback = value_of(*at, name);
    return fallback;
}

int64_t number_argument(const char *name, int64_t fallback) {
    const char *text = text_argument(name, NULL);
    return text ? strtoll(text, NULL, 10) : fallback;
}

static void collect(const char *name, const char *list[MAX_SETTINGS]) {
    size_t count = 0;
    for (char **at = arguments; *at && count + 1 < MAX_SETTINGS; at++)
        if (value_of(*at, name)) list[count++] = value_of(*at, name);
    list[count] = NULL;
}

static void take_log(void *user, int32_t level, const char *event, const char *message) {
    (void)user;
    if (level <= number_argument("log", WEIR_LOG_INFO))
        (void)fprintf(stderr, "[%s] %s\n", event, message);
}

static weir_status give_token(void *user, weir_buf *token, int64_t *expires_ms) {
    *expires_ms = number_argument("token_expires_ms", 0);
    return weir_buf_append(token, user, strlen(user));
}

static void take_signal(int number) {
    (void)number;
    weir_app_stop(running); // NOLINT(bugprone-signal-handler,cert-sig30-c): it is made for this
}

static weir_status print_ledger(weir_app *app, weir_error **error) {
    weir_ledger *ledger = NULL;
    weir_status status = weir_app_ledger(app, &ledger, error);
    if (status != WEIR_OK) return status;
    (void)printf("{\"ledger\": {");
    for (size_t i = 0; i < weir_ledger_step_count(ledger); i++) {
        const weir_tally *t = weir_ledger_step(ledger, i);
        (void)printf(
            "%s\"%s\": {\"in\": %" PRId64 ", \"passed\": %" PRId64 ", \"absorbed\": %" PRId64
            ", \"waiting\": %" PRId64 ", \"rejected\": %" PRId64 "}",
            i ? ", " : "", t->step->name, t->in, t->passed, t->absorbed, t->waiting, t->rejected);
    }
    (void)printf("}}\n");
    weir_ledger_free(ledger);
    return WEIR_OK;
}

static weir_status print_report(weir_app *app, weir_error **error) {
    weir_report *r = NULL;
    weir_status status = weir_app_report(app, &r, error);
    if (status != WEIR_OK) return status;
    int64_t restored = 0;
    for (size_t i = 0; i < r->store_count; i++) restored += r->stores[i]->restored;
    (void)printf("{\"report\": {\"phase\": \"%s\", \"owned\": %d, \"lag\": %" PRId64
                 ", \"skipped\": %" PRId64 ", \"commits\": %" PRId64 ", \"aborts\": %" PRId64
                 ", \"restored\": %" PRId64 "}}\n",
                 weir_app_phase_name(r->phase), r->partitions_owned, r->lag, r->skipped, r->commits,
                 r->aborts, restored);
    weir_report_free(r);
    return WEIR_OK;
}

/* The sum of a store of counts, and who owns partition 0. */
static void print_query(weir_app *app, const char *store) {
    weir_page *page = NULL;
    weir_buf *owner = weir_buf_new();
    if (weir_app_query(app, store, NULL, &page, NULL) == WEIR_OK &&
        weir_app_owner(app, 0, owner, NULL) == WEIR_OK) {
        int64_t total = 0;
        for (size_t i = 0; i < weir_page_row_count(page); i++) {
            int64_t count = 0;
            for (size_t b = 0; b < 8; b++)
                count = count << 8 | weir_page_row(page, i)->value.data[b];
            total += count;
        }
        (void)printf("{\"query\": {\"total\": %" PRId64 ", \"owner\": \"%.*s\"}}\n", total,
                     (int)weir_buf_size(owner), (const char *)weir_buf_data(owner));
    }
    weir_page_free(page);
    weir_buf_free(owner);
}

/* As an event loop would. */
static weir_status watch(weir_app *app, weir_error **error) {
    const char *store = text_argument("query", NULL);
    weir_status status = WEIR_OK;
    for (int32_t done = 0; status == WEIR_OK && !done;) {
        status = weir_app_poll(app, 200, &done, error);
        if (store) print_query(app, store);
        print_report(app, NULL);
        (void)fflush(stdout);
    }
    return status;
}

static weir_status run(weir_builder *builder, const char *id, const weir_app_options *options,
                       weir_error **error) {
    weir_app *app = NULL;
    weir_status status = weir_app_new(builder, id, options, &app, error);
    if (status != WEIR_OK) return status;
    running = app;
    (void)signal(SIGTERM, take_signal);
    status = options->exit_at_end ? weir_app_run(app, error) : watch(app, error);
    (void)signal(SIGTERM, SIG_IGN);
    print_ledger(app, error);
    print_report(app, error);
    weir_app_free(app);
    return status;
}

static int32_t print_resources(void *user, const weir_resources *resources) {
    static const char *const fits[] = {"unchecked", "kept", "added", "unused", "refused"};
    (void)user;
    (void)printf("{\"resources\": {");
    for (size_t i = 0; i < resources->count; i++) {
        const weir_resource *r = resources->items[i];
        (void)printf("%s\"%s\": {\"kind\": \"%s\", \"fit\": \"%s\", \"acls\": \"%s\", "
                     "\"partitions\": %d, \"settings\": [",
                     i ? ", " : "", r->name, weir_resource_kind_name(r->kind), fits[r->fit],
                     r->acls, r->partition_count);
        for (size_t s = 0; r->settings[s]; s++)
            (void)printf("%s\"%s\"", s ? ", " : "", r->settings[s]);
        (void)printf("]}");
    }
    (void)printf("}}\n");
    return (int32_t)number_argument("confirm", 1);
}

static weir_status print_value(void *user, const weir_record *record) {
    (void)user;
    (void)printf("%.*s ", (int)record->value.size, record->value.data);
    return record->offset == number_argument("last", -1) ? WEIR_SKIP : WEIR_OK;
}

/* Partition 0 from a time on, and then facts about the topic and the group's place in it. */
static weir_status print_topic(weir_cluster *cluster, const char *group, const char *topic,
                               weir_error **error) {
    weir_topic_info *info = NULL;
    int64_t from = 0, committed = 0;
    weir_status status = weir_cluster_topic(cluster, topic, &info, error);
    if (status == WEIR_OK)
        status =
            weir_cluster_offset_at(cluster, topic, 0, number_argument("since_ms", 0), &from, error);
    if (status == WEIR_OK)
        status = weir_cluster_read(cluster, topic, 0, from, INT64_MAX, print_value, NULL, error);
    if (status == WEIR_OK)
        status = weir_cluster_committed(cluster, group, topic, 0, &committed, error);
    if (status == WEIR_OK)
        (void)printf("| %d partitions, %s, %" PRId64 " to %" PRId64 ", at %" PRId64 "\n",
                     info->partition_count, weir_topic_info_setting(info, "cleanup.policy"),
                     info->low_offsets[0], info->high_offsets[0], committed);
    weir_topic_info_free(info);
    return status;
}

static weir_status use_cluster(weir_builder *builder, const char *id,
                               const weir_app_options *options, weir_error **error) {
    weir_cluster *cluster = NULL;
    weir_resources *resources = NULL;
    weir_status status = weir_cluster_new(options, &cluster, error);
    if (status != WEIR_OK) return status;
    if (text_argument("look_at", NULL))
        status = print_topic(cluster, id, text_argument("look_at", NULL), error);
    else if (number_argument("reset", 0))
        status =
            weir_cluster_reset(cluster, id, WEIR_OPTIONS(reset, .confirm = print_resources), error);
    else
        status = weir_builder_resources(builder, id, options, cluster, &resources, error);
    if (resources) print_resources(NULL, resources);
    weir_resources_free(resources);
    weir_cluster_free(cluster);
    return status;
}

int main(int argc, char **argv) {
    (void)argc;
    arguments = argv + 1;
    const char *settings[MAX_SETTINGS];
    const char *topic_settings[MAX_SETTINGS];
    collect("X", settings);
    collect("T", topic_settings);
    const weir_app_options *options = WEIR_OPTIONS(
        app, .bootstrap_servers = text_argument("brokers", NULL), .settings = settings,
        .topic_settings = topic_settings, .state_dir = text_argument("state", NULL),
        .from_group = text_argument("from_group", NULL), .address = text_argument("address", NULL),
        .on_log = take_log, .memory_bytes = number_argument("memory", 0),
        .commit_interval_ms = number_argument("commit_ms", 0),
        .from_time_ms = number_argument("from_time_ms", 0),
        .max_rejects = number_argument("max_rejects", 0),
        .reject_limit = (int32_t)number_argument("reject_limit", 0),
        .from = (int32_t)number_argument("start", 0),
        .threads = (int32_t)number_argument("threads", 0),
        .exit_at_end = (int32_t)number_argument("exit_at_end", 0),
        .at_least_once = (int32_t)number_argument("at_least_once", 0),
        .accept_gaps = (int32_t)number_argument("accept_gaps", 0),
        .on_token = text_argument("token", NULL) ? give_token : NULL,
        .token_user = (void *)text_argument("token", NULL));
    const char *id = text_argument("app", NULL);
    weir_builder *builder = build_topology();
    weir_error *error = NULL;
    int only_looks = number_argument("reset", 0) || number_argument("resources", 0) ||
                     text_argument("look_at", NULL);
    weir_status status =
        only_looks ? use_cluster(builder, id, options, &error) : run(builder, id, options, &error);
    if (error) (void)fprintf(stderr, "error: %s\n", weir_error_message(error));
    weir_error_free(error);
    weir_builder_free(builder);
    return status == WEIR_INVALID ? 2 : status < 0;
}
