#include "scenario.h"
#include "allocator.h"

#include <assert.h>
#include <stdio.h>
#include <stdlib.h>

const char *const weir_source_names[] = {"regions", "users", "accounts", "orders", "payments"};

enum { SENTINEL_WAVES = 3, SENTINEL_GAP_MS = 100000, MAX_SENTINELS = 32, NAME_SIZE = 16 };

#define FAR_FUTURE_MS INT64_C(2000000000000)

typedef struct writer {
    scenario *s;
    dice dice;
    size_t capacity;
    int64_t clock_ms;
    int64_t key_count, group_count, max_padding;
} writer;

static weir_bytes keep(scenario *s, const char *text) {
    if (!text) return WEIR_NULL;
    const char *copy = weir_arena_format(&s->arena, "%s", text);
    assert(copy);
    return weir_bytes_text(copy);
}

static input *add(writer *w, source_id id, const char *key, const char *value) {
    scenario *s = w->s;
    if (s->input_count == w->capacity) {
        w->capacity = 2 * w->capacity + 256;
        s->inputs = weir_reallocate(s->inputs, w->capacity * sizeof *s->inputs);
    }
    input *in = &s->inputs[s->input_count++];
    *in = (input){.key = keep(s, key), .value = keep(s, value), .source = id};
    in->timestamp_ms = ++w->clock_ms;
    in->ends_transaction = one_in(&w->dice, 4);
    int32_t width = s->sources[id].width;
    const source *from = &s->sources[id];
    bool is_stray = from->scattered || (from->stray_odds && one_in(&w->dice, from->stray_odds));
    in->partition = key && !(is_stray && key[0] != 'z')
                        ? weir_partition_of(from->partitioner, &in->key, width)
                        : (int32_t)between(&w->dice, 0, width - 1);
    return in;
}

static input *add_row(writer *w, source_id id, const char *key, const char *reference,
                      const char *group, const char *end) {
    char value[600];
    snprintf(value, sizeof value, "%s %s #%zu %*s%s", reference, group, w->s->input_count,
             (int)between(&w->dice, 0, w->max_padding), "", end);
    return add(w, id, key, value);
}

static const char *key_name(char *name, int64_t number) {
    snprintf(name, NAME_SIZE, "k%d", (int)number);
    return name;
}

/* Some keys are much more common than others. */
static const char *any_key(writer *w, char *name, int64_t count) {
    return key_name(name, between(&w->dice, 0, one_in(&w->dice, 5) ? 1 : count - 1));
}

static void add_any(writer *w, source_id id) {
    char key[NAME_SIZE], reference[NAME_SIZE], group[NAME_SIZE];
    any_key(w, key, w->key_count);
    any_key(w, reference, w->key_count + 2);
    any_key(w, group, w->group_count);
    bool is_table = id < ORDERS;
    int64_t oddity = between(&w->dice, 0, 60);
    if (oddity == 60)
        add_row(w, id, key, reference, group, "")->timestamp_ms += FAR_FUTURE_MS;
    else if (oddity == 0)
        add(w, id, key, "?");
    else if (oddity == 1)
        add_row(w, id, NULL, reference, group, "");
    else if (oddity == 2)
        add_row(w, id, key, "-", group, "");
    else if (oddity == 3 && !is_table)
        add_row(w, id, key, reference, group, "!");
    else if (oddity < (is_table ? 14 : 5))
        add(w, id, key, NULL);
    else
        add_row(w, id, key, reference, group, "");
}

/* Keys that between them fall into every partition of every width, by every partitioner. */
static size_t find_sentinels(char names[][NAME_SIZE]) {
    bool covered[WEIR_PARTITIONER_ANY][MAX_WIDTH + 1][MAX_WIDTH] = {{{false}}};
    size_t count = 0;
    for (int number = 0; number < 100; number++) {
        snprintf(names[count], NAME_SIZE, "z%d", number);
        weir_bytes key = weir_bytes_text(names[count]);
        bool helps = false;
        for (int32_t width = 1; width <= MAX_WIDTH; width++) {
            for (int32_t by = 0; by < WEIR_PARTITIONER_ANY; by++) {
                bool *seen = &covered[by][width][weir_partition_of(by, &key, width)];
                helps |= !*seen;
                *seen = true;
            }
        }
        count += helps;
    }
    return count;
}

static void add_sentinels(writer *w, source_id first, source_id last) {
    char names[MAX_SENTINELS][NAME_SIZE];
    for (size_t i = 0, count = find_sentinels(names); i < count; i++)
        for (source_id id = first; id <= last; id++)
            if (w->s->sources[id].width) add_row(w, id, names[i], names[i], names[i], "");
}

static void add_regions(writer *w) {
    char key[NAME_SIZE];
    if (!w->s->sources[REGIONS].width) return;
    for (int64_t number = 0; number < w->key_count; number++)
        if (!one_in(&w->dice, 5)) add_row(w, REGIONS, key_name(key, number), "k0", "k0", "");
    add_sentinels(w, REGIONS, REGIONS);
}

/* More records than one slice of work holds, each with its own key and all with one reference. */
static void add_crowd(writer *w) {
    enum { CROWD = 4500, UPDATES = 3 };
    char key[NAME_SIZE];
    source_id id = w->s->sources[ORDERS].width ? ORDERS : ACCOUNTS;
    w->max_padding = 0;
    for (int64_t i = 0; i < CROWD; i++) add_row(w, id, key_name(key, 1000 + i), "crowd", "k0", "");
    for (int i = 0; i < UPDATES && w->s->sources[USERS].width; i++)
        add_row(w, USERS, "crowd", "k0", "k0", "");
}

static void write_in_order(writer *w, size_t count) {
    scenario *s = w->s;
    w->clock_ms = START_MS - 86400000;
    add_regions(w);
    size_t first = s->input_count;
    int64_t step_ms = ONE_OF(&w->dice, 0, 10, 60);
    while (s->input_count < first + count) {
        source_id id = (source_id)between(&w->dice, USERS, PAYMENTS);
        if (!s->sources[id].width) continue;
        w->clock_ms += between(&w->dice, 0, one_in(&w->dice, 60) ? 4000 : step_ms);
        add_any(w, id);
    }
    if (s->crowded) add_crowd(w);
    for (int wave = 0; wave < SENTINEL_WAVES; wave++) {
        w->clock_ms += SENTINEL_GAP_MS;
        add_sentinels(w, USERS, PAYMENTS);
    }
    int64_t burst = ONE_OF(&w->dice, 1, 5, 40), total = (int64_t)(s->input_count - first);
    for (int64_t i = 0; s->timing == LIVE && i < total; i++)
        s->inputs[first + (size_t)i].written_ms = s->duration_ms * (i - i % burst) / total;
}

/* Users sign up all the time, and order at once. Their rows become readable in batches, up to
 * MAX_LAG_MS later: the producer is slow to write them, or slow to commit. Every partition of the
 * orders gets a record at least twice a second, so that none falls quiet. */
static void write_lagging(writer *w) {
    enum { ROUND_MS = 400, MAX_USERS = 512, LONG_AGO_MS = 4000 };
    scenario *s = w->s;
    s->duration_ms = 60000;
    bool commits_late = one_in(&w->dice, 2);
    int64_t readable_ms[MAX_USERS], batch_end_ms = 0, user_count = 0;
    char key[NAME_SIZE];
    for (int64_t now_ms = 0; now_ms < s->duration_ms; now_ms += ROUND_MS) {
        w->clock_ms = START_MS + now_ms;
        if (!batch_end_ms) batch_end_ms = now_ms + between(&w->dice, 0, MAX_LAG_MS - ROUND_MS) + 1;
        bool last = now_ms >= batch_end_ms || now_ms + ROUND_MS >= s->duration_ms;
        input *row = add_row(w, USERS, key_name(key, user_count), "k0", "k0", "");
        row->written_ms = last || commits_late ? now_ms : batch_end_ms;
        if (row->written_ms < batch_end_ms && last) row->written_ms = batch_end_ms;
        row->ends_transaction = last;
        readable_ms[user_count++] = batch_end_ms + ROUND_MS;
        if (last) batch_end_ms = 0;
        for (int32_t partition = 0; partition < s->width; partition++) {
            int64_t back = between(&w->dice, 0, one_in(&w->dice, 2) ? 3 : user_count);
            int64_t user = back < user_count ? user_count - 1 - back : 0;
            key_name(key, user);
            input *order = add_row(w, ORDERS, key, key, "k0", "");
            if (s->sources[ORDERS].scattered) order->partition = partition;
            order->written_ms = now_ms;
            order->ends_transaction = true;
            order->is_hit = now_ms > readable_ms[user] + LONG_AGO_MS;
        }
    }
}

/* Live input keeps each key in one partition, since updates from two would race. */
static void choose_producers(scenario *s) {
    dice d = dice_for(s->seed, "producers");
    if (s->timing == LAGGING || !one_in(&d, 3)) return;
    for (source *from = s->sources; from < s->sources + SOURCE_COUNT; from++) {
        from->partitioner = (int32_t)between(&d, 0, WEIR_PARTITIONER_FNV1A);
        if (s->timing == BACKFILL && from != &s->sources[REGIONS])
            from->stray_odds = ONE_OF(&d, 0, 0, 1, 30);
    }
}

void weir_scenario_make(scenario *s, uint64_t seed, const pipeline *shape, size_t record_count) {
    *s = (scenario){.seed = seed, .name = shape->name, .dice = dice_for(seed, "pipeline")};
    s->builder = weir_builder_new();
    s->width = (int32_t)ONE_OF(&s->dice, 1, 2, 4, 4, 7);
    scenario model = *s;
    model.builder = s->model = weir_builder_new();
    model.is_model = true;
    shape->build(&model);
    shape->build(s);
    /* A builder keeps its first error, and every process shares this one. */
    weir_builder_check(s->builder, NULL);

    choose_producers(s);
    writer w = {.s = s, .dice = dice_for(seed, "input")};
    w.key_count = ONE_OF(&w.dice, 4, 12, 40, 300);
    w.group_count = ONE_OF(&w.dice, 2, 5, 30);
    w.max_padding = ONE_OF(&w.dice, 0, 20, 500);
    s->duration_ms = between(&w.dice, 10000, 45000);
    size_t count = (size_t)ONE_OF(&w.dice, 60, 200, 200, 700);
    if (s->crowded) count = 60;
    if (s->record_count) count = s->record_count;
    if (s->timing == LAGGING)
        write_lagging(&w);
    else
        write_in_order(&w, record_count ? record_count : count);
}

void weir_scenario_trickle(scenario *s) {
    s->timing = LIVE;
    for (size_t i = 0; i < s->input_count; i++) s->inputs[i].written_ms = 2 * (int64_t)i;
}

void weir_scenario_release(scenario *s) {
    weir_builder_free(s->builder);
    weir_builder_free(s->model);
    weir_arena_release(&s->arena);
    free(s->inputs);
}

weir_record weir_input_record(const input *in) {
    return (weir_record){.struct_size = sizeof(weir_record),
                         .topic = weir_source_names[in->source],
                         .partition = -1,
                         .offset = -1,
                         .key = in->key,
                         .value = in->value,
                         .timestamp_ms = in->timestamp_ms};
}

const input *weir_input_of(const scenario *s, weir_bytes value) {
    const uint8_t *at = memchr(value.data, '#', value.size);
    size_t index = 0;
    assert(at);
    while (*++at != ' ') index = 10 * index + (size_t)(*at - '0');
    assert(index < s->input_count);
    return &s->inputs[index];
}

shown weir_show(weir_bytes bytes) {
    shown out = {"null"};
    if (!bytes.data) return out;
    char *at = out.text;
    *at++ = '"';
    for (size_t i = 0; i < bytes.size && at < out.text + SHOWN_BYTES; i++) {
        uint8_t byte = bytes.data[i];
        if ((byte == ' ' || byte == '.') && i && bytes.data[i - 1] == byte) continue;
        at += snprintf(at, 5, byte >= ' ' && byte <= '~' ? "%c" : "\\x%02x", byte);
    }
    memcpy(at, "\"", 2);
    return out;
}
