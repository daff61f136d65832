#include "check.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

/* As a JSON string with one character for each byte. */
static void print_bytes(const char *name, weir_bytes bytes) {
    printf("\"%s\":%s", name, bytes.data ? "\"" : "null");
    if (!bytes.data) return;
    for (size_t i = 0; i < bytes.size; i++) {
        uint8_t byte = bytes.data[i];
        printf(byte >= ' ' && byte <= '~' && byte != '"' && byte != '\\' ? "%c" : "\\u%04x", byte);
    }
    putchar('"');
}

/* As kcat -J does, but without the closing brace. */
static void print_record(const char *topic, weir_bytes key, weir_bytes value, int64_t time_ms) {
    printf("{\"topic\":\"%s\",\"ts\":%" PRId64 ",", topic, time_ms);
    print_bytes("key", key);
    putchar(',');
    print_bytes("payload", value);
}

static void print_input(const scenario *s, const input *in) {
    print_record(weir_source_names[in->source], in->key, in->value, in->timestamp_ms);
    printf(",\"partition\":%d,\"offset\":%td", in->partition, in - s->inputs);
    if (s->timing == LIVE) printf(",\"written_ms\":%" PRId64, in->written_ms);
    putchar('}');
}

static void print_script(const example *e, const script *s, const char *file, uint64_t order) {
    char *text = weir_script_text(s, &e->outline, "", order);
    printf("cat > %s <<'END'\n%sEND\n", file, text);
    free(text);
}

void weir_print_commands(const example *e, bool in_both_orders) {
    script s;
    scenario staged;
    weir_script_write(&s, &e->outline);
    weir_example_stage(e, &s, &staged);
    print_script(e, &s, "script.sql", 0);
    if (in_both_orders) print_script(e, &s, "reordered.sql", e->seed + 1);
    puts("cat > input.jsonl <<'END'");
    size_t sentinels = 0;
    for (const input *in = staged.inputs; in < staged.inputs + staged.input_count; in++) {
        sentinels += weir_is_sentinel(in);
        if (weir_is_sentinel(in)) continue;
        print_input(&staged, in);
        putchar('\n');
    }
    fputs("END\nweir run script.sql", stdout);
    for (size_t i = 0; i < MAX_RELATIONS; i++) {
        const char *topic = weir_topic_of(&s, i);
        if (!s.relations[i].is_used) continue;
        if (i < SOURCE_COUNT)
            printf(" --in %s=input.jsonl", topic);
        else
            printf(" --out %s=%s.jsonl", topic, topic);
    }
    printf("\n# On the broker: %d partitions, %s, %s faults, and %zu sentinels.\n", e->width,
           e->is_live ? "live input" : "a backfill", e->has_faults ? "with" : "without", sentinels);
    weir_scenario_release(&staged);
}

static void print_reference(const example *e, const reference *r) {
    const scenario *s = &r->scenario;
    char *text = weir_script_text(&r->script, &e->outline, "${T}", 0);
    printf("{\"seed\":%" PRIu64 ",\"partitions\":%d,", e->seed, e->width);
    print_bytes("script", weir_bytes_text(text));
    free(text);
    fputs(",\"sources\":[", stdout);
    for (size_t i = 0, count = 0; i < SOURCE_COUNT; i++)
        if (s->sources[i].width) printf("%s\"%s\"", count++ ? "," : "", weir_source_names[i]);
    fputs("],\"is_table\":{", stdout);
    for (size_t i = 0; i < s->sink_count; i++)
        printf("%s\"%s\":%s", i ? "," : "", s->sinks[i].topic,
               s->sinks[i].kind == SINK_TABLE ? "true" : "false");
    fputs("},\"input\":[", stdout);
    for (size_t i = 0; i < s->input_count; i++) {
        if (i) putchar(',');
        print_input(s, &s->inputs[i]);
    }
    fputs("],\"answer\":[", stdout);
    for (size_t i = 0; i < r->answer.count; i++) {
        const result *next = &r->answer.results[i];
        if (i) putchar(',');
        print_record(s->sinks[next->sink].topic, next->key, next->value, next->timestamp_ms);
        putchar('}');
    }
    puts("]}");
}

bool weir_print_json(const example *e) {
    reference r;
    weir_error *error = NULL;
    verdict found = weir_reference_make(&r, e, 0, &error);
    if (found == AGREES) print_reference(e, &r);
    if (error) fprintf(stderr, "seed %" PRIu64 ": %s\n", e->seed, weir_error_message(error));
    weir_error_free(error);
    weir_reference_release(&r);
    return found != FAILS_ON_FILES;
}
