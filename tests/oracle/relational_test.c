/* However hops are delayed, the final table of a table join is the relational join of the final
 * inputs. A key is one letter. A value is empty, or a foreign key ('-' for none) and a version. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>
#include <weir/weir.h>

enum { KEYS = 9, UPDATES = 90, SEEDS = 12, LEFT = 0, RIGHT = 1 };
enum { BY_CALLBACK = -1 };

typedef struct row {
    bool present;
    char value[8];
} row;

typedef struct side {
    int32_t partitions;
    int32_t partitioner; /* WEIR_PARTITIONER_, or BY_CALLBACK */
    bool rekeyed;        /* it is a stream that gets its keys on the way, so it needs a hop */
    row rows[KEYS];
} side;

typedef struct trial {
    uint32_t seed;
    int32_t type;
    bool foreign;
    bool with_itself;
    side sides[2];
    unsigned short random[3];
    row result[KEYS];
    int64_t counted; /* the result's rows, by an aggregate that relies on its old values */
} trial;

static const char *const topics[] = {"left", "right"};

static int below(trial *trial, int count) {
    return (int)(nrand48(trial->random) % count);
}

static int32_t place_backwards(void *user, const weir_bytes *key, int32_t count) {
    (void)user;
    return count - 1 - key->data[0] % count;
}

static int32_t partitions_of(void *user, const char *topic) {
    const trial *trial = user;
    return trial->sides[strcmp(topic, topics[RIGHT]) == 0].partitions;
}

static weir_status lower_case(void *user, const weir_record *record, weir_buf *out) {
    (void)user;
    return weir_buf_append(out, &(uint8_t){record->key.data[0] | 0x20}, 1);
}

static weir_status foreign_key(void *user, const weir_record *record, weir_buf *out) {
    (void)user;
    if (record->value.size == 0 || record->value.data[0] == '-') return weir_buf_set_null(out);
    return weir_buf_append(out, record->value.data, 1);
}

static weir_status one_group(void *user, const weir_record *record, weir_buf *out) {
    (void)user, (void)record;
    return weir_buf_append(out, "all", 3);
}

static weir_status joiner(void *user, const weir_match *match, weir_buf *out) {
    (void)user;
    const weir_bytes none = {(const uint8_t *)"~", 1};
    weir_bytes left = match->left.data ? match->left : none;
    weir_bytes right = match->right.data ? match->right : none;
    weir_buf_append(out, left.data, left.size);
    weir_buf_append(out, "+", 1);
    return weir_buf_append(out, right.data, right.size);
}

static weir_status take_outputs(void *user, const weir_record *const *records, size_t count) {
    trial *trial = user;
    for (size_t i = 0; i < count; i++) {
        weir_bytes value = records[i]->value;
        if (strcmp(records[i]->topic, "count") == 0) {
            trial->counted = value.data[7];
            continue;
        }
        row *row = &trial->result[records[i]->key.data[0] - 'a'];
        *row = (struct row){.present = value.data != NULL};
        if (value.data) memcpy(row->value, value.data, value.size);
    }
    return WEIR_OK;
}

static weir_table *add_side(weir_builder *builder, const trial *trial, int index) {
    const side *side = &trial->sides[index];
    bool by_callback = side->partitioner == BY_CALLBACK;
    const weir_source_options *source =
        WEIR_OPTIONS(source, .partitioner = by_callback ? 0 : side->partitioner,
                     .partition = by_callback ? place_backwards : NULL);
    if (!side->rekeyed) return weir_table_from(builder, topics[index], source);
    weir_stream *stream = weir_stream_from(builder, topics[index], source);
    stream =
        weir_stream_select_key(builder, stream, NULL, WEIR_OPTIONS(select_key, .key = lower_case));
    return weir_stream_to_table(builder, stream, index == LEFT ? "left-rows" : "right-rows", NULL);
}

static weir_builder *build(const trial *trial) {
    weir_builder *builder = weir_builder_new();
    weir_table *left = add_side(builder, trial, LEFT);
    weir_table *right = trial->with_itself ? left : add_side(builder, trial, RIGHT);
    weir_table *joined = (trial->foreign ? weir_table_join_foreign : weir_table_join)(
        builder, left, right, "join",
        WEIR_OPTIONS(join, .type = trial->type, .joiner = joiner,
                     .foreign_key = trial->foreign ? foreign_key : NULL));
    weir_table_to(builder, joined, "result", NULL);
    weir_table *count =
        weir_table_count(builder, joined, "rows", WEIR_OPTIONS(aggregate, .group_by = one_group));
    weir_table_to(builder, count, "count", NULL);
    return builder;
}

/* Few keys and fewer values, so that updates overtake each other and old values return. */
static weir_status push_update(trial *trial, weir_driver *driver, int64_t time_ms,
                               weir_error **error) {
    int index = trial->with_itself ? LEFT : below(trial, 2);
    side *side = &trial->sides[index];
    int key = below(trial, 1 + below(trial, KEYS));
    row *row = &side->rows[key];
    *row = (struct row){.present = below(trial, 4) != 0};
    if (below(trial, 8) != 0) {
        row->value[0] = "aabbcdi-"[below(trial, 8)];
        row->value[1] = "01"[below(trial, 2)];
    }
    uint8_t letter = (uint8_t)((side->rekeyed ? 'A' : 'a') + key);
    weir_record record = {.struct_size = sizeof record,
                          .key = {&letter, 1},
                          .timestamp_ms = time_ms,
                          .topic = topics[index],
                          .partition = -1,
                          .offset = -1};
    if (row->present) record.value = (weir_bytes){(uint8_t *)row->value, strlen(row->value)};
    return weir_driver_push(driver, &record, 1, error);
}

static row expected_row(const trial *trial, int key) {
    static const row absent;
    const row *left = &trial->sides[LEFT].rows[key];
    const row *rights = trial->sides[trial->with_itself ? LEFT : RIGHT].rows;
    const row *right = &rights[key];
    if (trial->foreign)
        right = left->present && left->value[0] >= 'a' ? &rights[left->value[0] - 'a'] : &absent;
    row result = {.present = left->present && right->present};
    if (trial->type != WEIR_JOIN_INNER) result.present |= left->present;
    if (trial->type == WEIR_JOIN_OUTER) result.present |= right->present;
    if (result.present)
        (void)snprintf(result.value, sizeof result.value, "%.2s+%.2s",
                       left->present ? left->value : "~", right->present ? right->value : "~");
    return result;
}

static void fail_trial(const trial *trial, const char *problem) {
    const side *sides = trial->sides;
    fail_msg("seed %u, join type %d, %d and %d partitions, partitioners %d and %d, rekeyed %d and "
             "%d: %s",
             trial->seed, trial->type, sides[LEFT].partitions, sides[RIGHT].partitions,
             sides[LEFT].partitioner, sides[RIGHT].partitioner, sides[LEFT].rekeyed,
             sides[RIGHT].rekeyed, problem);
}

static void check_result(const trial *trial) {
    int64_t rows = 0;
    for (int key = 0; key < KEYS; key++) {
        row expected = expected_row(trial, key);
        rows += expected.present;
        if (strcmp(expected.value, trial->result[key].value) == 0) continue;
        char problem[64];
        (void)snprintf(problem, sizeof problem, "key %c is '%s', not '%s'", 'a' + key,
                       trial->result[key].value, expected.value);
        fail_trial(trial, problem);
    }
    if (trial->counted != rows) fail_trial(trial, "the count of the result's rows is wrong");
}

/* Every commit drains the hops, so the result is checked after each, and not only at the end. */
static void run(trial *trial) {
    weir_builder *builder = build(trial);
    weir_driver *driver = NULL;
    weir_error *error = NULL;
    weir_status status =
        weir_driver_new(builder,
                        WEIR_OPTIONS(driver, .user = trial, .on_output = take_outputs,
                                     .partitions_of = partitions_of, .hop_delay_seed = trial->seed),
                        &driver, &error);
    weir_builder_free(builder);
    for (int64_t i = 1; i <= UPDATES && status == WEIR_OK; i++) {
        status = push_update(trial, driver, i, &error);
        if (status != WEIR_OK || (i < UPDATES && below(trial, 20) != 0)) continue;
        status = weir_driver_commit(driver, &error);
        if (status == WEIR_OK) check_result(trial);
        if (status == WEIR_OK) status = weir_driver_audit(driver, &error);
        if (status == WEIR_OK && below(trial, 3) == 0) status = weir_driver_restart(driver, &error);
    }
    if (status != WEIR_OK) fail_trial(trial, weir_error_message(error));
    weir_driver_free(driver);
}

static void run_seeds(const trial *model, int32_t left_partitions, int32_t right_partitions) {
    for (uint32_t seed = 1; seed <= SEEDS; seed++) {
        trial trial = *model;
        trial.seed = seed;
        trial.random[1] = (unsigned short)seed;
        trial.random[2] = (unsigned short)(left_partitions * 8 + right_partitions);
        for (int index = LEFT; index <= RIGHT; index++) {
            side *side = &trial.sides[index];
            side->partitions = index == LEFT ? left_partitions : right_partitions;
            side->partitioner = below(&trial, 4) - 1;
            side->rekeyed = below(&trial, 3) == 0;
        }
        run(&trial);
    }
}

static const int32_t partition_counts[] = {1, 4, 7};

static void joins_on_the_key(void **state) {
    (void)state;
    for (int32_t type = WEIR_JOIN_INNER; type <= WEIR_JOIN_OUTER; type++)
        for (size_t i = 0; i < 3; i++)
            run_seeds(&(trial){.type = type}, partition_counts[i], partition_counts[i]);
}

static void joins_on_a_foreign_key(void **state) {
    (void)state;
    for (int32_t type = WEIR_JOIN_INNER; type <= WEIR_JOIN_LEFT; type++)
        for (size_t i = 0; i < 9; i++)
            run_seeds(&(trial){.type = type, .foreign = true}, partition_counts[i / 3],
                      partition_counts[i % 3]);
}

static void joins_of_a_table_with_itself(void **state) {
    (void)state;
    for (int32_t type = WEIR_JOIN_INNER; type <= WEIR_JOIN_LEFT; type++)
        for (size_t i = 0; i < 6; i++)
            run_seeds(&(trial){.type = type, .foreign = i < 3, .with_itself = true},
                      partition_counts[i % 3], partition_counts[i % 3]);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(joins_on_the_key),
        cmocka_unit_test(joins_on_a_foreign_key),
        cmocka_unit_test(joins_of_a_table_with_itself),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
