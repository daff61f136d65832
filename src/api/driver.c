/* The public functions of the driver, which runs a topology in process, with no broker. They check
 * their arguments and keep the first failure. src/driver/ does the work. */
#include "api/call.h"

#include "base/error.h"
#include "driver/driver.h"
#include "topology/ledger.h"

#include <stdlib.h>

enum { MIN_MEMORY_BYTES = 1 << 20 };

weir_status weir_driver_new(weir_builder *builder, const weir_driver_options *given,
                            weir_driver **driver, weir_error **error) {
    if (!driver)
        return weir_fail(error, WEIR_INVALID, "weir_driver_new needs a place for its result");
    *driver = NULL;
    weir_driver_options options;
    WEIR_TRY(weir_options_read(given, &options, sizeof options, "driver", error));
    if (options.memory_bytes == 0) options.memory_bytes = (int64_t)WEIR_DEFAULT_MEMORY_BYTES;
    if (options.partition_count == 0) options.partition_count = 1;
    if (options.memory_bytes < MIN_MEMORY_BYTES)
        return weir_fail(error, WEIR_INVALID, "the memory budget must be at least 1 MiB");
    if (options.wall_clock_ms < 0 || options.wall_clock_ms > INT64_MAX / 2)
        return weir_fail(error, WEIR_INVALID, "wall_clock_ms is out of range");
    return weir_driver_open(builder, &options, driver, error);
}

void weir_driver_free(weir_driver *driver) {
    if (driver) weir_driver_close(driver);
}

weir_budget *weir_driver_budget(weir_driver *driver) {
    return driver ? &driver->heap : NULL;
}

static weir_status check_usable(const weir_driver *driver, weir_error **error) {
    if (!driver) return weir_fail(error, WEIR_INVALID, "the driver is NULL");
    if (driver->in_call)
        return weir_fail(error, WEIR_INVALID, "a callback may not call the driver that runs it");
    return WEIR_OK;
}

/* Starts a call that processes records. */
static weir_status begin(weir_driver *driver, weir_error **error) {
    WEIR_TRY(check_usable(driver, error));
    WEIR_TRY(weir_error_copy(error, driver->error));
    if (driver->finished) return weir_fail(error, WEIR_INVALID, "the driver's input has ended");
    driver->in_call = true;
    return WEIR_OK;
}

static weir_status end(weir_driver *driver, weir_status status, weir_error **error) {
    if (status == WEIR_OK) status = weir_driver_deliver_outputs(driver);
    driver->in_call = false;
    if (status == WEIR_OK) return WEIR_OK;
    weir_error_set(&driver->error, status, NULL, NULL);
    return weir_error_copy(error, driver->error);
}

/* A caller's mistake costs only its own record, so it does not break the driver. */
static weir_status find_topic(weir_driver *driver, const weir_record *record,
                              weir_driver_topic **driver_topic, weir_error **error) {
    if (!record || record->struct_size < WEIR_FIRST_RECORD_SIZE)
        return weir_fail(error, WEIR_INVALID, "set each record's struct_size to the struct's size");
    if (!record->topic) return weir_fail(error, WEIR_INVALID, "a record needs a topic");
    if ((!record->key.data && record->key.size) || (!record->value.data && record->value.size) ||
        (!record->headers.data && record->headers.size))
        return weir_fail(error, WEIR_INVALID, "a record has null bytes with a size");
    if (!*driver_topic || strcmp((*driver_topic)->origin, record->topic) != 0)
        *driver_topic = weir_driver_find_topic(driver, record->topic);
    if (!*driver_topic || !(*driver_topic)->reader_count)
        return weir_fail(error, WEIR_NOT_FOUND, "no source reads topic '%s'", record->topic);
    int32_t count = (*driver_topic)->topic->partition_count;
    if (count == 1 || record->partition < count) return WEIR_OK;
    return weir_fail(error, WEIR_INVALID, "topic '%s' has no partition %d", record->topic,
                     record->partition);
}

static const weir_record *record_at(const weir_record *records, size_t index) {
    return index ? (const weir_record *)((const char *)records + index * records->struct_size)
                 : records;
}

/* The record has not been checked yet. With several partitions, the next record's
 * state lies in other parts than the last one's. */
static void prefetch_for(weir_driver *driver, const weir_record *record, const char **name,
                         const weir_driver_topic **driver_topic) {
    if (record->struct_size < WEIR_FIRST_RECORD_SIZE || !record->topic) return;
    if (record->topic != *name) *driver_topic = weir_driver_find_topic(driver, record->topic);
    *name = record->topic;
    if (*driver_topic && (*driver_topic)->topic->partition_count == 1 &&
        weir_prefetcher_is_useful(&(*driver_topic)->prefetcher))
        weir_prefetch(&(*driver_topic)->prefetcher, driver->pool, record->key);
}

static weir_status process(weir_driver *driver, weir_driver_topic *driver_topic,
                           const weir_record *record) {
    bool is_watched = weir_prefetcher_wants_to_watch(&driver_topic->prefetcher);
    if (is_watched) weir_prefetcher_watch(&driver_topic->prefetcher, driver->pool, record->key);
    weir_status status = weir_driver_process(driver, driver_topic, record, -1, NULL);
    if (is_watched) weir_prefetcher_stop_watching(driver->pool);
    return status;
}

weir_status weir_driver_push(weir_driver *driver, const weir_record *records, size_t count,
                             weir_error **error) {
    WEIR_TRY(begin(driver, error));
    weir_status status = WEIR_OK;
    weir_status mistake = WEIR_OK;
    weir_driver_topic *driver_topic = NULL;
    const weir_driver_topic *topic_ahead = NULL;
    const char *name_ahead = NULL;
    for (size_t i = 0, ahead = 1; i < count && status == WEIR_OK; i++) {
        const weir_record *record = record_at(records, i);
        mistake = find_topic(driver, record, &driver_topic, error);
        if (mistake != WEIR_OK) break;
        for (; ahead < count && ahead <= i + WEIR_PREFETCH_DISTANCE; ahead++)
            prefetch_for(driver, record_at(records, ahead), &name_ahead, &topic_ahead);
        status = process(driver, driver_topic, record);
    }
    WEIR_TRY(end(driver, status, error));
    return mistake;
}

weir_status weir_driver_push_one(weir_driver *driver, const char *topic, const weir_bytes *key,
                                 const weir_bytes *value, int64_t timestamp_ms,
                                 weir_error **error) {
    weir_record record = {.struct_size = sizeof record,
                          .key = key ? *key : WEIR_NULL,
                          .value = value ? *value : WEIR_NULL,
                          .timestamp_ms = timestamp_ms,
                          .topic = topic,
                          .offset = -1,
                          .partition = -1};
    return weir_driver_push(driver, &record, 1, error);
}

weir_status weir_driver_reject(weir_driver *driver, const weir_record *record, int32_t reason,
                               const char *detail, weir_error **error) {
    weir_driver_topic *driver_topic = NULL;
    WEIR_TRY(check_usable(driver, error));
    if (!weir_reason_name(reason))
        return weir_fail(error, WEIR_INVALID, "the reason is not a WEIR_REASON_ value");
    WEIR_TRY(find_topic(driver, record, &driver_topic, error));
    WEIR_TRY(begin(driver, error));
    return end(driver, weir_driver_process(driver, driver_topic, record, reason, detail), error);
}

size_t weir_driver_pull(weir_driver *driver, const weir_record **records, size_t capacity) {
    if (!driver || !records || driver->in_call) return 0;
    return weir_output_queue_take(&driver->outputs, records, capacity);
}

weir_status weir_driver_advance(weir_driver *driver, int64_t elapsed_ms, weir_error **error) {
    if (elapsed_ms < 0) return weir_fail(error, WEIR_INVALID, "the wall clock cannot go back");
    WEIR_TRY(begin(driver, error));
    driver->wall_ms = weir_min(weir_time_add(driver->wall_ms, elapsed_ms), INT64_MAX / 2);
    weir_status status = weir_driver_advance_steps(driver, false);
    if (status == WEIR_OK && driver->wants_commit) status = weir_driver_flush(driver);
    return end(driver, status, error);
}

weir_status weir_driver_commit(weir_driver *driver, weir_error **error) {
    WEIR_TRY(begin(driver, error));
    return end(driver, weir_driver_flush(driver), error);
}

weir_status weir_driver_restart(weir_driver *driver, weir_error **error) {
    WEIR_TRY(begin(driver, error));
    return end(driver, weir_driver_reopen(driver), error);
}

weir_status weir_driver_finish(weir_driver *driver, weir_error **error) {
    WEIR_TRY(begin(driver, error));
    driver->finished = true;
    weir_status status = weir_driver_flush(driver);
    return end(driver, status == WEIR_OK ? weir_driver_advance_steps(driver, true) : status, error);
}

static weir_status count(weir_driver *driver, weir_counts **counts, weir_error **error) {
    if (!driver) return weir_fail(error, WEIR_INVALID, "the driver is NULL");
    *counts = calloc(driver->layout->graph->node_count, sizeof **counts);
    if (!*counts) return weir_fail_memory(error);
    weir_driver_add_counts(driver, *counts);
    return WEIR_OK;
}

weir_status weir_driver_ledger(weir_driver *driver, weir_ledger **ledger, weir_error **error) {
    if (!ledger)
        return weir_fail(error, WEIR_INVALID, "weir_driver_ledger needs a place for its result");
    *ledger = NULL;
    weir_counts *counts = NULL;
    WEIR_TRY(count(driver, &counts, error));
    weir_status status = weir_ledger_new(driver->layout->graph, counts, ledger, error);
    free(counts);
    return status;
}

weir_status weir_driver_audit(weir_driver *driver, weir_error **error) {
    WEIR_TRY(check_usable(driver, error));
    WEIR_TRY(weir_error_copy(error, driver->error));
    weir_counts *counts = NULL;
    WEIR_TRY(count(driver, &counts, error));
    weir_status status = weir_driver_check(driver, counts, error);
    free(counts);
    return status;
}
