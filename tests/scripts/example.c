#include "example.h"
#include "sim/allocator.h"

#include <assert.h>
#include <stdio.h>

/* Each gap exceeds the windows, waits and grace periods that it has to close. */
enum { FIRST_GAP_MS = 60000, LATER_GAP_MS = 1200000 };

#define DECADES_MS INT64_C(2000000000000)

static int draw_key(dice *d, int64_t key_count) {
    return one_in(d, 40) ? NO_KEY : (int)between(d, 0, key_count - 1);
}

static void draw_rows(example *e, const script *s, dice *d) {
    int64_t key_count = ONE_OF(d, 2, 4, 8), step_ms = ONE_OF(d, 300, 2000, 4000), time_ms = 0;
    /* Each join of two streams multiplies the results, so a long chain of them gets sparse input.
     */
    for (const relation *r = s->relations; r < s->relations + MAX_RELATIONS; r++) {
        if (r->factors >= 5 && step_ms < 2000) step_ms = 2000;
        if (r->factors >= 9) key_count = 8;
    }
    int64_t stray_odds = ONE_OF(d, 0, 0, 0, 1, 10);
    size_t global_count = s->relations[0].is_used && s->relations[0].form == GLOBAL_TABLE ? 5 : 0;
    for (size_t count = (size_t)ONE_OF(d, 15, 40, MAX_ROWS); e->row_count < count;) {
        source_id id = e->row_count < global_count ? 0 : (source_id)(roll(d) % SOURCE_COUNT);
        const relation *r = &s->relations[id];
        if (!r->is_used || (r->form == GLOBAL_TABLE && e->row_count >= global_count)) continue;
        row *next = &e->rows[e->row_count++];
        *next = (row){.source = id, .value = (int)e->row_count};
        next->key = draw_key(d, key_count);
        next->reference = draw_key(d, key_count);
        next->is_tombstone = one_in(d, r->form == STREAM ? 40 : 7);
        next->is_from_future = one_in(d, 60);
        next->time_ms = time_ms += between(d, 1, one_in(d, 20) ? 20000 : step_ms);
        next->pause_ms = one_in(d, 15) ? 2500 : ONE_OF(d, 0, 0, 20, 200);
        if (r->form == GLOBAL_TABLE) next->pause_ms = 0;
        if (stray_odds && r->form != GLOBAL_TABLE && one_in(d, stray_odds))
            next->stray = (int)between(d, 0, MAX_WIDTH);
    }
}

void weir_example_draw(example *e, uint64_t seed) {
    dice d = dice_for(seed, "script");
    *e = (example){.seed = seed};
    e->width = (int32_t)ONE_OF(&d, 1, 2, 2, 3, 4, MAX_WIDTH);
    e->has_faults = !one_in(&d, 3);
    bool is_mixed = one_in(&d, 3);
    for (size_t i = 0; is_mixed && i < SOURCE_COUNT; i++)
        e->partitioners[i] = (int32_t)between(&d, 0, WEIR_PARTITIONER_FNV1A);
    weir_outline_draw(&e->outline, &d);
    e->is_live = one_in(&d, 4);
    script s;
    weir_script_write(&s, &e->outline);
    draw_rows(e, &s, &d);
}

static weir_bytes keep(scenario *out, const char *text) {
    const char *copy = weir_arena_format(&out->arena, "%s", text);
    assert(copy);
    return weir_bytes_text(copy);
}

static input *add(const example *e, scenario *out, source_id id, const char *key, const char *value,
                  int64_t timestamp_ms) {
    out->inputs = weir_reallocate(out->inputs, (out->input_count + 1) * sizeof *out->inputs);
    input *in = &out->inputs[out->input_count++];
    *in = (input){.key = key ? keep(out, key) : WEIR_NULL,
                  .value = value ? keep(out, value) : WEIR_NULL,
                  .timestamp_ms = timestamp_ms,
                  .written_ms = out->timing == LIVE ? out->duration_ms : 0,
                  .source = id,
                  .ends_transaction = true};
    if (key) in->partition = weir_partition_of(e->partitioners[id], &in->key, e->width);
    return in;
}

static void add_row(const example *e, scenario *out, const row *r) {
    char key[16], value[32];
    snprintf(key, sizeof key, "k%d", r->key);
    if (r->reference == NO_KEY)
        snprintf(value, sizeof value, ",%d", r->value);
    else
        snprintf(value, sizeof value, "k%d,%d", r->reference, r->value);
    if (e->is_live) out->duration_ms += r->pause_ms;
    input *in =
        add(e, out, r->source, r->key == NO_KEY ? NULL : key, r->is_tombstone ? NULL : value,
            FIRST_ROW_MS + r->time_ms + (r->is_from_future ? DECADES_MS : 0));
    in->partition = (in->partition + r->stray) % e->width;
}

/* Adds keys that between them fall into every partition by every partitioner. */
static void add_wave(const example *e, const script *s, scenario *out, bool is_global,
                     int64_t *clock_ms) {
    bool covered[WEIR_PARTITIONER_ANY][MAX_WIDTH] = {{false}};
    for (int number = 0; number < 100; number++) {
        char key[16], value[32];
        snprintf(key, sizeof key, "z%d", number);
        snprintf(value, sizeof value, "z%d,1", number);
        weir_bytes bytes = weir_bytes_text(key);
        bool helps = false;
        for (int32_t by = 0; by < WEIR_PARTITIONER_ANY; by++) {
            bool *seen = &covered[by][weir_partition_of(by, &bytes, e->width)];
            helps |= !*seen;
            *seen = true;
        }
        for (source_id id = 0; helps && id < SOURCE_COUNT; id++)
            if (s->relations[id].is_used && (s->relations[id].form == GLOBAL_TABLE) == is_global)
                add(e, out, id, key, value, ++*clock_ms);
    }
}

/* Partitions wait for each other's strays only once a source is known to have some, which is a
 * condition of one answer. A sample at the first start finds those of a backfill. Live input that
 * will have strays therefore starts with a sentinel that is a stray by each partitioner. */
static void add_first_strays(const example *e, const script *s, scenario *out, int64_t *clock_ms) {
    bool has_strays = false;
    for (size_t i = 0; i < e->row_count; i++) has_strays |= e->rows[i].stray != 0;
    for (source_id id = 0; id < SOURCE_COUNT; id++)
        has_strays |= e->partitioners[id] != WEIR_PARTITIONER_MURMUR2;
    for (source_id id = 0; has_strays && id < SOURCE_COUNT; id++) {
        if (!s->relations[id].is_used || s->relations[id].form == GLOBAL_TABLE) continue;
        for (int32_t by = 0; by < WEIR_PARTITIONER_ANY; by++) {
            char key[16], value[32];
            snprintf(key, sizeof key, "zs%d", by);
            snprintf(value, sizeof value, "%s,1", key);
            input *in = add(e, out, id, key, value, ++*clock_ms);
            in->partition = (weir_partition_of(by, &in->key, e->width) + 1) % e->width;
        }
    }
}

/* A wave may get only one join or holding statement further than the wave before it. */
static int waves_for(const script *s) {
    int count = 0;
    for (const relation *r = s->relations; r < s->relations + MAX_RELATIONS; r++)
        if (r->is_delayed && r->depth + 1 > count) count = r->depth + 1;
    return count;
}

void weir_example_stage(const example *e, const script *s, scenario *out) {
    *out = (scenario){.seed = e->seed, .name = "script", .width = e->width};
    out->timing = e->is_live ? LIVE : BACKFILL;
    for (size_t i = 0; i < MAX_RELATIONS; i++) {
        const relation *r = &s->relations[i];
        if (!r->is_used) continue;
        if (i < SOURCE_COUNT)
            out->sources[i] = (source){.width = e->width, .partitioner = e->partitioners[i]};
        else
            out->sinks[out->sink_count++] = (sink){
                .topic = r->name,
                .kind = r->form == STREAM || r->form == FINAL_WINDOWS ? SINK_STREAM : SINK_TABLE};
    }
    int waves = waves_for(s);
    int64_t clock_ms = FIRST_ROW_MS - FIRST_GAP_MS;
    if (waves) add_wave(e, s, out, true, &clock_ms);
    if (e->is_live) add_first_strays(e, s, out, &clock_ms);
    for (const row *r = e->rows; r < e->rows + e->row_count; r++) {
        if (!s->relations[r->source].is_used) continue;
        add_row(e, out, r);
        clock_ms = FIRST_ROW_MS + r->time_ms;
    }
    for (int wave = 0; wave < waves; wave++) {
        clock_ms += wave ? LATER_GAP_MS : FIRST_GAP_MS;
        add_wave(e, s, out, false, &clock_ms);
    }
    if (!e->is_live) out->duration_ms = 4000;
}
