#include "answer.h"
#include "allocator.h"
#include "base/error.h"

#include <assert.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum { PROMPT_MS = 3000 };

void weir_answer_release(answer *a) {
    weir_arena_release(&a->arena);
    free(a->results);
    *a = (answer){0};
}

static weir_bytes keep(answer *a, weir_bytes bytes) {
    if (!bytes.size) return bytes.data ? WEIR_EMPTY : WEIR_NULL;
    bytes.data = weir_arena_copy(&a->arena, bytes.data, bytes.size);
    assert(bytes.data);
    return bytes;
}

static void add(answer *a, result r) {
    if (r.key.size && r.key.data[0] == 'z') return;
    if (a->count == a->capacity) {
        a->capacity = 2 * a->capacity + 256;
        a->results = weir_reallocate(a->results, a->capacity * sizeof *a->results);
    }
    r.key = keep(a, r.key);
    r.value = keep(a, r.value);
    r.order = a->count;
    a->results[a->count++] = r;
}

#define ORDER(a, b) (((a) > (b)) - ((a) < (b)))

static int compare_bytes(weir_bytes a, weir_bytes b) {
    return a.data && b.data ? weir_bytes_compare(a, b) : ORDER(!b.data, !a.data);
}

static int by_key(const result *a, const result *b) {
    return a->sink != b->sink ? ORDER(a->sink, b->sink) : compare_bytes(a->key, b->key);
}

static int by_key_then_order(const void *left, const void *right) {
    const result *a = left, *b = right;
    int order = by_key(a, b);
    return order ? order : ORDER(a->order, b->order);
}

static int by_content(const void *left, const void *right) {
    const result *a = left, *b = right;
    int order = by_key(a, b);
    if (!order) order = ORDER(a->timestamp_ms, b->timestamp_ms);
    return order ? order : compare_bytes(a->value, b->value);
}

static void sort(answer *a, int (*compare)(const void *, const void *)) {
    if (a->count) qsort(a->results, a->count, sizeof *a->results, compare);
}

/* The results are in order of key, and then as they were written. */
static bool keys_keep_order(const answer *a, weir_error **error) {
    const input *last[MAX_WIDTH] = {NULL};
    for (size_t i = 0; i < a->count; i++) {
        const result *r = &a->results[i];
        if (a->scenario->sinks[r->sink].kind != SINK_ORDERED || !r->key.data) continue;
        if (i && by_key(r, r - 1)) memset(last, 0, sizeof last);
        const input *in = weir_input_of(a->scenario, r->value);
        if (last[in->partition] && last[in->partition] > in)
            return FAIL(error, "wrong answer: %s comes after %s", weir_show(in->value).text,
                        weir_show(last[in->partition]->value).text);
        last[in->partition] = in;
    }
    return true;
}

/* Leaves what must be equal, in a fixed order. The results are as for keys_keep_order. */
static void reduce(answer *a) {
    size_t kept = 0;
    for (size_t i = 0; i < a->count; i++) {
        result r = a->results[i];
        if (a->scenario->sinks[r.sink].kind == SINK_TABLE) {
            if (!r.value.data || (i + 1 < a->count && !by_key(&r, &a->results[i + 1]))) continue;
            r.timestamp_ms = 0;
        }
        a->results[kept++] = r;
    }
    a->count = kept;
    sort(a, by_content);
    if (!a->scenario->at_least_once) return;
    kept = 0;
    for (size_t i = 0; i < a->count; i++)
        if (!kept || by_content(&a->results[i], &a->results[kept - 1]))
            a->results[kept++] = a->results[i];
    a->count = kept;
}

static weir_status take_outputs(void *user, const weir_record *const *records, size_t count) {
    answer *a = user;
    for (size_t i = 0; i < count; i++) {
        const weir_record *record = records[i];
        result r = {
            .key = record->key, .value = record->value, .timestamp_ms = record->timestamp_ms};
        while (strcmp(a->scenario->sinks[r.sink].topic, record->topic) != 0) r.sink++;
        add(a, r);
    }
    return WEIR_OK;
}

static weir_status count_reject(void *user, const weir_event *event) {
    ((answer *)user)->copied_rejects++;
    return WEIR_OK;
}

bool weir_answer_from_driver(answer *a, const scenario *s, weir_ledger **ledger,
                             weir_error **error) {
    *a = (answer){.scenario = s};
    weir_driver *driver = NULL;
    weir_status status =
        weir_driver_new(s->model,
                        WEIR_OPTIONS(driver, .user = a, .on_output = take_outputs,
                                     .on_reject = count_reject, .wall_clock_ms = START_MS),
                        &driver, error);
    for (size_t i = 0; i < s->input_count && !status; i++) {
        weir_record record = weir_input_record(&s->inputs[i]);
        status = weir_driver_push(driver, &record, 1, error);
    }
    if (!status) status = weir_driver_advance(driver, 60000, error);
    if (!status) status = weir_driver_finish(driver, error);
    if (!status) status = weir_driver_audit(driver, error);
    if (!status) status = weir_driver_ledger(driver, ledger, error);
    weir_driver_free(driver);
    sort(a, by_key_then_order);
    reduce(a);
    return status == WEIR_OK;
}

typedef struct reading {
    answer *answer;
    size_t sink;
} reading;

static void take_message(void *user, const weir_message *message, int64_t written_ms) {
    const reading *from = user;
    add(from->answer, (result){.sink = from->sink,
                               .key = message->key,
                               .value = message->value,
                               .timestamp_ms = message->timestamp_ms,
                               .written_ms = written_ms});
}

static void count_message(void *user, const weir_message *message, int64_t written_ms) {
    ((answer *)user)->copied_rejects++;
}

bool weir_answer_from_broker(answer *a, const scenario *s, weir_sim *sim, const char *rejects_topic,
                             weir_error **error) {
    *a = (answer){.scenario = s};
    for (reading from = {a, 0}; from.sink < s->sink_count; from.sink++)
        weir_sim_scan(sim, s->sinks[from.sink].topic, take_message, &from);
    weir_sim_scan(sim, rejects_topic, count_message, a);
    sort(a, by_key_then_order);
    if (!keys_keep_order(a, error)) return false;
    reduce(a);
    return true;
}

bool weir_answer_equals(const answer *got, const answer *wanted, weir_error **error) {
    const result *first[2] = {NULL};
    size_t differences[2] = {0};
    for (size_t g = 0, w = 0; g < got->count || w < wanted->count;) {
        int order = g == got->count      ? 1
                    : w == wanted->count ? -1
                                         : by_content(&got->results[g], &wanted->results[w]);
        if (order && !differences[order > 0]++)
            first[order > 0] = order > 0 ? &wanted->results[w] : &got->results[g];
        g += order <= 0;
        w += order >= 0;
    }
    char text[2][1000] = {"", ""};
    for (size_t side = 0; side < 2; side++) {
        const result *r = first[side];
        if (r)
            snprintf(text[side], sizeof text[side], "\n  %zu %s, first in %s: %s = %s at %" PRId64,
                     differences[side], side ? "missing" : "extra",
                     got->scenario->sinks[r->sink].topic, weir_show(r->key).text,
                     weir_show(r->value).text, r->timestamp_ms);
    }
    if (first[0] || first[1])
        return FAIL(error, "wrong answer, of %zu results:%s%s", wanted->count, text[0], text[1]);
    if (got->copied_rejects != wanted->copied_rejects && !got->scenario->at_least_once)
        return FAIL(error, "wrong answer: %" PRId64 " rejects were copied, not %" PRId64,
                    got->copied_rejects, wanted->copied_rejects);
    return true;
}

bool weir_answer_is_prompt(const answer *a, weir_error **error) {
    for (size_t i = 0; i < a->count; i++) {
        const result *r = &a->results[i];
        if (a->scenario->sinks[r->sink].kind != SINK_ORDERED) continue;
        const input *in = weir_input_of(a->scenario, r->value);
        int64_t delay_ms = r->written_ms - START_MS - in->written_ms;
        if (in->is_hit && delay_ms > PROMPT_MS)
            return FAIL(error, "%s had its row, but took %" PRId64 " ms", weir_show(in->value).text,
                        delay_ms);
    }
    return true;
}

static bool counts_agree(const weir_tally *tally, const char *what, int64_t got, int64_t wanted,
                         weir_error **error) {
    return got == wanted ||
           FAIL(error, "wrong answer in the ledger: %s has %s = %" PRId64 ", not %" PRId64,
                tally->step->name, what, got, wanted);
}

bool weir_ledger_agrees(const weir_ledger *got, const weir_ledger *wanted, weir_error **error) {
    for (size_t i = 0; i < weir_ledger_step_count(wanted); i++) {
        const weir_tally *t = weir_ledger_step(got, i), *model = weir_ledger_step(wanted, i);
        int64_t sent = t->step->kind == WEIR_STEP_SOURCE ? model->in : 0;
        for (size_t p = 0; p < t->step->parent_count; p++)
            sent += weir_ledger_step(got, t->step->parents[p])->out;
        int64_t fates = t->passed + t->absorbed + t->waiting + t->rejected;
        if (!counts_agree(t, "in", t->in, sent, error) ||
            !counts_agree(t, "fates", fates, t->in, error) ||
            !counts_agree(t, "late", t->reasons[WEIR_REASON_LATE], 0, error) ||
            !counts_agree(t, "partly late", t->warnings[WEIR_WARNING_PARTLY_LATE], 0, error))
            return false;
        for (int32_t r = 0; weir_reason_name(r); r++)
            if (!counts_agree(t, weir_reason_name(r), t->reasons[r], model->reasons[r], error))
                return false;
    }
    return true;
}
