/* What callbacks can ask of Weir, and what it makes of their answers. */
#include "support/script.h"

/* One result for each letter of the value. It rejects at "!", after the results before that. */
static weir_status letters(void *user, const weir_record *record, weir_draft *out) {
    (void)user;
    for (size_t i = 0; i < record->value.size; i++) {
        if (record->value.data[i] == '!')
            return weir_buf_reject(out->value, WEIR_REASON_TOO_LARGE, "it shouts");
        weir_buf_append(out->key, "new", 3);
        weir_buf_append(out->value, record->value.data + i, 1);
        weir_draft_emit(out);
    }
    return WEIR_OK;
}

static void a_flat_map_sends_all_of_its_results_or_none(void **state) {
    (void)state;
    const weir_flat_map_options *options = WEIR_OPTIONS(flat_map, .map = letters);
    weir_stream_to(script.b, weir_stream_flat_map(script.b, script.in, "flat", options), "out",
                   NULL);
    GIVES("k:ab@1 k:@2 k:c!@3 k:d@4", "new:a@1 new:b@1 !too large new:d@4");
    assert_string_equal(script_tally("flat"), "2/1/0/1");
    script_reset();
    weir_stream_to(script.b, weir_stream_flat_map_values(script.b, script.in, NULL, options), "out",
                   NULL);
    GIVES("k:ab@1", "k:a@1 k:b@1");
}

static void only_a_flat_map_can_emit(void **state) {
    (void)state;
    weir_stream *mapped =
        weir_stream_map(script.b, script.in, "map", WEIR_OPTIONS(map, .map = letters));
    weir_stream_to(script.b, mapped, "out", NULL);
    GIVES("k:ab@1", "!function failed");
}

static weir_status tell_place(void *user, weir_processor *processor, const weir_record *record) {
    (void)user;
    weir_record result = *record;
    uint8_t digit = (uint8_t)('0' + weir_processor_partition(processor));
    result.value = weir_bytes_of(&digit, 1);
    result.timestamp_ms = weir_processor_wall_time_ms(processor);
    return weir_processor_forward(processor, &result);
}

static void a_processor_knows_its_partition_and_the_wall_clock(void **state) {
    (void)state;
    script.options.partition_count = 4;
    script.options.wall_clock_ms = 500;
    weir_stream *told = weir_stream_process(script.b, &script.in, 1, NULL,
                                            WEIR_OPTIONS(process, .process = tell_place));
    weir_stream_to(script.b, told, "out", NULL);
    GIVES("k:@1#3", "k:3@500");
    script_wait(20);
    GIVES("k:@2#1", "k:1@520");
}

static void merging_and_coalescing_take_step_options(void **state) {
    (void)state;
    const weir_step_options *step = WEIR_OPTIONS(step, .detail = "as asked");
    weir_stream *all =
        weir_stream_merge(script.b, script.in, weir_stream_from(script.b, "more", NULL), "all",
                          WEIR_OPTIONS(merge, .step = step));
    weir_table_coalesce(script.b, weir_stream_to_table(script.b, all, "rows", NULL), "last",
                        WEIR_OPTIONS(coalesce, .step = step));
    assert_string_equal(script_counts("all")->step->detail, "as asked");
    assert_string_equal(script_counts("last")->step->detail, "as asked");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SCRIPT_TEST(a_flat_map_sends_all_of_its_results_or_none),
        SCRIPT_TEST(only_a_flat_map_can_emit),
        SCRIPT_TEST(a_processor_knows_its_partition_and_the_wall_clock),
        SCRIPT_TEST(merging_and_coalescing_take_step_options),
    };
    return SCRIPT_RUN(tests);
}
