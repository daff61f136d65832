/* A service on Kafka that says when a device falls silent, and when it is back.
 *
 *   heartbeats BROKERS APP HEARTBEATS ALERTS [--exit-at-end]
 *
 * It reads a topic of heartbeats, keyed by device, and writes one of alerts, exactly once.
 * Processes with the same APP share the work; on one machine, each needs its own XDG_STATE_HOME. */
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <weir/weir.h>

enum { SILENCE_MS = 60000, IDLE_MS = 10000 };

static weir_bytes text(const char *string) {
    return (weir_bytes){(const uint8_t *)string, strlen(string)};
}

static weir_status alert(weir_processor *processor, const weir_bytes *device, const char *words,
                         int64_t time_ms) {
    weir_record record = {.struct_size = sizeof record,
                          .key = *device,
                          .value = text(words),
                          .timestamp_ms = time_ms};
    return weir_processor_forward(processor, &record);
}

/* The store has each device's state, with the time of its latest heartbeat. A failed call sticks to
 * the processor, so only the last needs checking. */
static weir_status on_heartbeat(void *user, weir_processor *processor, const weir_record *beat) {
    (void)user;
    if (!beat->key.data)
        return weir_processor_reject(processor, WEIR_REASON_NULL_KEY, "it names no device");
    weir_store *devices = weir_processor_store(processor, "devices");
    const weir_record *known = NULL;
    weir_store_get(devices, &beat->key, &known);
    if (known && beat->timestamp_ms <= known->timestamp_ms) return WEIR_OK;
    if (known && known->value.data[0] == 's')
        alert(processor, &beat->key, "back", beat->timestamp_ms);

    weir_bytes alive = text("alive");
    weir_store_put(devices, &beat->key, &alive);
    /* The timer is named after the device, so this replaces the previous heartbeat's. */
    return weir_processor_schedule(
        processor, &beat->key, WEIR_OPTIONS(timer, .start_ms = beat->timestamp_ms + SILENCE_MS));
}

static weir_status on_silence(void *user, weir_processor *processor, const weir_bytes *device,
                              int64_t time_ms) {
    (void)user;
    weir_store *devices = weir_processor_store(processor, "devices");
    const weir_record *known = NULL;
    weir_bytes silent = text("silent");
    weir_store_get(devices, device, &known);
    if (known) weir_store_put_at(devices, device, known->timestamp_ms, &silent);
    return alert(processor, device, "silent", time_ms);
}

/* With `idle_ms`, time goes on even when every device of a partition is silent. */
static weir_builder *build(const char *from, const char *to, int64_t idle_ms) {
    weir_builder *b = weir_builder_new();
    weir_stream *beats = weir_stream_from(
        b, from, WEIR_OPTIONS(source, .idle_ms = idle_ms, .max_future_ms = SILENCE_MS));
    weir_builder_add_store(b, "devices", NULL);
    weir_stream *alerts = weir_stream_process_values(
        b, &beats, 1, "watch",
        WEIR_OPTIONS(process, .process = on_heartbeat, .punctuate = on_silence, .by_key = 1,
                     .stores = (const char *[]){"devices", NULL}));
    weir_stream_to(b, alerts, to, NULL);
    return b;
}

static weir_app *_Atomic running;

static void on_signal(int number) {
    (void)number;
    weir_app_stop(running); // NOLINT(bugprone-signal-handler): it is made for signal handlers
}

static weir_status print_counts(weir_app *app, weir_error **error) {
    weir_ledger *ledger = NULL;
    weir_status status = weir_app_ledger(app, &ledger, error);
    if (status != WEIR_OK) return status;
    const weir_tally *watch = weir_ledger_find(ledger, "watch");
    printf("%" PRId64 " heartbeats, %" PRId64 " rejected, %" PRId64 " alerts\n", watch->in,
           watch->rejected, watch->out);
    weir_ledger_free(ledger);
    return WEIR_OK;
}

int main(int argc, char **argv) {
    int exit_at_end = argc == 6 && strcmp(argv[5], "--exit-at-end") == 0;
    if (argc != 5 + exit_at_end) {
        (void)fputs("usage: heartbeats BROKERS APP HEARTBEATS ALERTS [--exit-at-end]\n", stderr);
        return 2;
    }
    weir_builder *builder = build(argv[3], argv[4], exit_at_end ? 0 : IDLE_MS);
    weir_app *app = NULL;
    weir_error *error = NULL;
    weir_status status = weir_app_new(
        builder, argv[2],
        WEIR_OPTIONS(app, .bootstrap_servers = argv[1], .exit_at_end = exit_at_end), &app, &error);
    weir_builder_free(builder);

    running = app;
    (void)signal(SIGINT, on_signal);
    (void)signal(SIGTERM, on_signal);
    if (status == WEIR_OK) status = weir_app_run(app, &error);
    running = NULL;
    if (status == WEIR_OK) status = print_counts(app, &error);
    if (status != WEIR_OK) (void)fprintf(stderr, "heartbeats: %s\n", weir_error_message(error));
    weir_error_free(error);
    weir_app_free(app);
    return status != WEIR_OK;
}
