#include "files/inserts.h"
#include "sql/rows.h"

#include <stdlib.h>

weir_merge_phase weir_merge_phase_of(const weir_sql_relation *source, bool is_timed) {
    if (source->load_first) return WEIR_MERGE_FIRST;
    if (is_timed) return WEIR_MERGE_BY_TIME;
    return source->is_table ? WEIR_MERGE_FIRST : WEIR_MERGE_LAST;
}

static bool is_read(const weir_sql *sql, const weir_sql_relation *relation) {
    for (size_t i = 0; weir_sql_source(sql, i); i++) {
        if (weir_sql_source(sql, i) == relation) return true;
    }
    return false;
}

static bool keep(weir_pool *pool, weir_bytes *part) {
    if (!part->data) return true;
    part->data = (const uint8_t *)weir_pool_text(pool, part->data, part->size);
    return part->data != NULL;
}

static weir_status add(weir_inserts *inserts, const weir_sql_insert *insert, int64_t number,
                       weir_sql_converter *converter, weir_driver *driver, weir_error **error) {
    const weir_sql_relation *into = insert->into;
    weir_record record = {.struct_size = sizeof record,
                          .offset = number,
                          .timestamp_ms = insert->timestamp_ms < 0 ? 0 : insert->timestamp_ms};
    weir_status status = weir_sql_from_row(converter, weir_sql_insert_row(insert), false, &record);
    if (status == WEIR_FAILED) {
        const char *cause = NULL;
        int32_t reason = weir_sql_converter_fault(converter, &cause);
        record = (weir_record){.struct_size = sizeof record,
                               .key = insert->key,
                               .value = insert->value,
                               .topic = into->driver_topic,
                               .offset = number,
                               .timestamp_ms = -1};
        return weir_driver_reject(driver, &record, reason, cause, error);
    }
    if (status != WEIR_OK || !keep(&inserts->pool, &record.key) ||
        !keep(&inserts->pool, &record.value) || !keep(&inserts->pool, &record.headers))
        return weir_fail_memory(error);
    bool is_timed = into->time == WEIR_TIME_RECORD &&
                    (into->timestamp_column >= 0 || insert->timestamp_ms >= 0);
    weir_inserted_row *row = &inserts->rows[inserts->count++];
    *row = (weir_inserted_row){
        record, weir_merge_phase_of(into, is_timed || !inserts->beside_files),
        inserts->beside_files ? record.timestamp_ms : 0, inserts->beside_files && into->is_table};
    return WEIR_OK;
}

static int compare(const void *left, const void *right) {
    const weir_inserted_row *a = left;
    const weir_inserted_row *b = right;
    if (a->phase != b->phase) return a->phase < b->phase ? -1 : 1;
    if (a->order_ms != b->order_ms) return a->order_ms < b->order_ms ? -1 : 1;
    if (a->wins_ties != b->wins_ties) return a->wins_ties ? -1 : 1;
    return (a->record.offset > b->record.offset) - (a->record.offset < b->record.offset);
}

weir_status weir_inserts_start(weir_inserts *inserts, const weir_sql *sql, bool beside_files,
                               weir_driver *driver, weir_error **error) {
    size_t total = 0;
    while (weir_sql_inserted(sql, total)) total++;
    weir_pool_reset(&inserts->pool);
    inserts->beside_files = beside_files;
    inserts->at = inserts->count = 0;
    inserts->rows = WEIR_POOL_NEW(&inserts->pool, weir_inserted_row, total + 1);
    if (!inserts->rows) return weir_fail_memory(error);
    for (size_t i = 0; i < total; i++) {
        const weir_sql_insert *insert = weir_sql_inserted(sql, i);
        if (!is_read(sql, insert->into)) continue;
        weir_sql_converter *converter = weir_sql_converter_new(insert->into);
        if (!converter) return weir_fail_memory(error);
        weir_status status = add(inserts, insert, (int64_t)i, converter, driver, error);
        weir_sql_converter_free(converter);
        WEIR_TRY(status);
    }
    qsort(inserts->rows, inserts->count, sizeof *inserts->rows, compare);
    return WEIR_OK;
}
