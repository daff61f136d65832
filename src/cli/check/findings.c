#include "cli/check/findings.h"

#include "base/clocks.h"
#include "cli/steps.h"
#include "sql/rows.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#define HOUR_MS ((int64_t)3600000)

static void fault(weir_findings *findings, const char *fix, const char *format, ...) WEIR_PRINTF(3);

static void fault(weir_findings *findings, const char *fix, const char *format, ...) {
    char text[1024];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    findings->faults++;
    weir_print_line("  FAULT: %s", text);
    if (fix) weir_print_line("    Fix: %s", fix);
}

static void fault_in_records(weir_findings *findings, const weir_source_sample *sample,
                             const weir_sample_faults *faults, const char *what, const char *fix) {
    if (faults->count)
        fault(findings, fix,
              "%" PRId64 " of %" PRId64
              " sampled records %s, first at partition %d, offset %" PRId64 "%s%s",
              faults->count, sample->read, what, faults->partition, faults->offset,
              *faults->detail ? ": " : ".", faults->detail);
}

/* The declared partitioner if it fits every sampled key, else another that does, else -1. */
static int32_t real_partitioner(const weir_source_sample *sample) {
    int32_t declared = sample->step->partitioner;
    if (declared >= 0 && declared < WEIR_PARTITIONER_ANY && sample->fits[declared] == sample->keyed)
        return declared;
    for (int32_t other = 0; other < WEIR_PARTITIONER_ANY; other++)
        if (sample->fits[other] == sample->keyed) return other;
    return -1;
}

static int64_t number_setting(const weir_topic_info *topic, const char *key) {
    const char *value = weir_topic_info_setting(topic, key);
    return value ? strtoll(value, NULL, 10) : -1;
}

/* The history of the table that a source builds; -1 if it has none. */
static int64_t history_of(const weir_builder *builder, const weir_step_info *source) {
    const weir_step_info *step;
    for (size_t i = 0; (step = weir_builder_step(builder, i)) != NULL; i++)
        if (step->state && strcmp(step->state, source->name) == 0) return step->history_ms;
    return -1;
}

static void judge_cleanup(weir_findings *findings, const weir_source_sample *sample) {
    const weir_topic_info *topic = sample->topic;
    const char *policy = weir_topic_info_setting(topic, "cleanup.policy");
    if (!policy) {
        weir_print_line("  Its settings cannot be read, so its cleanup policy is not checked.");
        return;
    }
    const char *keep =
        "set cleanup.policy=compact on the topic, or retention.ms=-1 and retention.bytes=-1.";
    int64_t retention_ms = number_setting(topic, "retention.ms");
    bool deletes = strstr(policy, "delete") != NULL;
    if (deletes && retention_ms >= 0)
        fault(findings, keep,
              "cleanup.policy=%s deletes rows that are not updated for %s, so a new or rebuilt "
              "table lacks them.",
              policy, weir_duration_words(retention_ms).text);
    else if (deletes && number_setting(topic, "retention.bytes") >= 0)
        fault(findings, keep,
              "cleanup.policy=%s with retention.bytes deletes the oldest rows, so a new or rebuilt "
              "table lacks them.",
              policy);
    int64_t history_ms = history_of(findings->builder, sample->step);
    if (!strstr(policy, "compact") || number_setting(topic, "min.compaction.lag.ms") >= history_ms)
        return;
    char fix[120];
    (void)snprintf(fix, sizeof fix,
                   "set min.compaction.lag.ms to at least %" PRId64 " on the topic.", history_ms);
    fault(findings, fix, "compaction can remove versions that the table's HISTORY of %s needs.",
          weir_duration_words(history_ms).text);
}

static void fault_in_field(void *findings, const char *name, const char *hint) {
    fault(findings, "correct its name in the declaration, or leave it out.",
          "no sampled record has the field %s, so it is always null.%s", name, hint);
}

void weir_judge_source(weir_findings *findings, const weir_source_sample *sample) {
    const weir_sql_relation *source = sample->source;
    weir_print_line("%s, on topic '%s'", source->name, source->topic);
    if (!sample->topic) {
        if (source->is_optional)
            weir_print_line("  The topic does not exist yet; the pipeline itself writes it.");
        else
            fault(findings, "create it, or correct KAFKA_TOPIC. Topic names are case-sensitive.",
                  "the topic does not exist.");
        return;
    }
    printf("  Partitions: %d. Records sampled: %" PRId64 ".", sample->topic->partition_count,
           sample->read);
    if (sample->keyed && sample->topic->partition_count > 1)
        printf(" Partitioner: %s.", real_partitioner(sample) < 0
                                        ? "unknown"
                                        : weir_partitioner_name(real_partitioner(sample)));
    if (sample->earliest_ms >= 0)
        printf(" Times: %s to %s.", weir_time_words(sample->earliest_ms).text,
               weir_time_words(sample->latest_ms).text);
    putchar('\n');

    fault_in_records(
        findings, sample, &sample->undecodable, "do not decode",
        "check KEY_FORMAT, VALUE_FORMAT and the columns' types against what producers write.");
    weir_sql_missing_fields(source, fault_in_field, findings);
    fault_in_records(
        findings, sample, &sample->untimed, "have no usable timestamp",
        "correct TIMESTAMP, TIMESTAMP_FORMAT or TIMESTAMP_UNIT, or write TIME='processing'.");
    if (source->is_table || sample->step->is_keyed)
        fault_in_records(findings, sample, &sample->keyless, "have no key",
                         "have producers set the key; or declare a stream without a KEY column, "
                         "and join or group it on a field.");
    fault_in_records(findings, sample, &sample->wrapped_keys,
                     "have a key in Kafka Connect's envelope",
                     "write KEY_FORMAT='JSON', so that the key is what the envelope holds.");
    int64_t ahead_ms = sample->latest_ms - weir_wall_clock_ms();
    if (ahead_ms > sample->step->max_future_ms)
        fault(findings,
              "mend the producer's clock, or raise MAX_FUTURE if such times are intended.",
              "a timestamp is %s ahead of the wall clock, so its record will be rejected.",
              weir_duration_words(ahead_ms).text);
    if (source->is_table) judge_cleanup(findings, sample);
}

static void judge_widths(weir_findings *findings, const weir_source_sample *a,
                         const weir_source_sample *b) {
    if (!a->topic || !b->topic || a->step->group < 0 || a->step->group != b->step->group ||
        a->topic->partition_count == b->topic->partition_count)
        return;
    weir_print_line("%s and %s", a->source->name, b->source->name);
    fault(findings,
          "write PARTITIONER='any' on one of them to reshuffle it, or give both topics the same "
          "count.",
          "'%s' has %d partitions and '%s' has %d, so equal keys will not meet.", a->source->topic,
          a->topic->partition_count, b->source->topic, b->topic->partition_count);
}

static void judge_times(weir_findings *findings, const weir_step_info *join,
                        const weir_source_sample *left, const weir_source_sample *right) {
    if (left->earliest_ms < 0 || right->earliest_ms < 0 || left->source->is_table ||
        right->source->load_first)
        return;
    int64_t later_ms = right->earliest_ms - left->latest_ms;
    int64_t earlier_ms = right->source->is_table ? 0 : left->earliest_ms - right->latest_ms;
    int64_t apart_ms = later_ms > earlier_ms ? later_ms : earlier_ms;
    if (apart_ms <= (right->source->is_table ? 0 : 24 * HOUR_MS)) return;
    const char *fix =
        right->source->is_table
            ? "write LOAD='first' on the table, or give its rows their real times with TIMESTAMP."
            : "give both sides their event times with TIMESTAMP.";
    weir_print_line("%s", join->name);
    fault(findings, fix, "the times of %s all lie at least %s %s those of %s, so %s.",
          right->source->name, weir_duration_words(apart_ms).text,
          later_ms > earlier_ms ? "after" : "before", left->source->name,
          right->source->is_table ? "every record there is read before its row"
                                  : "they are too far apart to match");
}

/* The source that gives a step's records their times. */
static const weir_source_sample *leftmost_source(const weir_findings *findings, size_t index) {
    const weir_step_info *step = weir_builder_step(findings->builder, index);
    while (step->parent_count) step = weir_builder_step(findings->builder, step->parents[0]);
    for (size_t i = 0; i < findings->sample_count; i++)
        if (findings->samples[i].step == step) return &findings->samples[i];
    return NULL;
}

void weir_judge_joins(weir_findings *findings) {
    for (size_t a = 0; a < findings->sample_count; a++)
        for (size_t b = a + 1; b < findings->sample_count; b++)
            judge_widths(findings, &findings->samples[a], &findings->samples[b]);
    const weir_step_info *step;
    for (size_t i = 0; (step = weir_builder_step(findings->builder, i)) != NULL; i++) {
        /* Only joins that do not wait are checked, since a waiting join copes with rows that come
         * later. */
        if (step->parent_count != 2 || !step->join_sides || step->wait_ms) continue;
        const weir_source_sample *left = leftmost_source(findings, step->parents[0]);
        const weir_source_sample *right = leftmost_source(findings, step->parents[1]);
        if (left && right) judge_times(findings, step, left, right);
    }
}

void weir_judge_state(weir_findings *findings, const weir_resources *resources) {
    static const char *const verdicts[] = {[WEIR_FIT_KEPT] = "kept",
                                           [WEIR_FIT_ADDED] = "added, and starts empty",
                                           [WEIR_FIT_UNUSED] = "no longer used"};
    puts("Stored state");
    for (size_t i = 0; i < resources->count; i++) {
        const weir_resource *resource = resources->items[i];
        bool is_state =
            resource->kind == WEIR_RESOURCE_CHANGELOG || resource->kind == WEIR_RESOURCE_HOP;
        if (resource->fit == WEIR_FIT_REFUSED && resource->kind != WEIR_RESOURCE_SOURCE)
            fault(findings, NULL, "%s", resource->problem);
        else if (is_state && resource->step && resource->fit != WEIR_FIT_UNCHECKED)
            weir_print_line("  %s %s: %s", resource->kind == WEIR_RESOURCE_HOP ? "hop" : "store",
                            resource->step, verdicts[resource->fit]);
    }
}
