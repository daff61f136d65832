#include "demo.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

enum { WINDOW_BYTES = 8 }; /* on a topic, a time window's start follows the key */

demo_string demo_read(weir_bytes bytes) {
    demo_string copy = {""};
    if (bytes.data)
        memcpy(copy.text, bytes.data, bytes.size < sizeof copy ? bytes.size : sizeof copy - 1);
    return copy;
}

weir_status demo_print(weir_buf *out, const char *format, ...) {
    demo_string printed;
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(printed.text, sizeof printed.text, format, arguments);
    va_end(arguments);
    return weir_buf_append(out, printed.text, strlen(printed.text));
}

long long demo_count(weir_bytes value) {
    uint64_t count = 0;
    for (size_t i = 0; i < value.size; i++) count = count << 8 | value.data[i];
    return (long long)count;
}

static weir_status show_outputs(void *user, const weir_record *const *records, size_t count) {
    (void)user;
    for (size_t i = 0; i < count; i++) {
        weir_record record = *records[i];
        if (record.flags & WEIR_RECORD_WINDOWED) record.key.size -= WINDOW_BYTES;
        printf("%s: %s", record.topic, demo_read(record.key).text);
        if (record.flags & WEIR_RECORD_WINDOWED)
            printf(" [%" PRId64 ", %" PRId64 ")", record.window_start_ms, record.window_end_ms);
        printf(" = %s\n", record.value.data ? demo_read(record.value).text : "(deleted)");
    }
    return WEIR_OK;
}

static weir_status show_reject(void *user, const weir_event *event) {
    (void)user;
    printf("rejected at %s: %s = %s (%s: %s)\n", event->step->name,
           demo_read(event->record->key).text, demo_read(event->record->value).text,
           weir_reason_name(event->reason), event->detail);
    return WEIR_OK;
}

static weir_bytes bytes_of(const char *text) {
    return (weir_bytes){(const uint8_t *)text, text ? strlen(text) : 0};
}

int demo_run(weir_builder *builder, const demo_event *events) {
    weir_driver *driver = NULL;
    weir_error *error = NULL;
    weir_status status =
        weir_driver_new(builder,
                        WEIR_OPTIONS(driver, .partition_count = 4, .on_output = show_outputs,
                                     .on_reject = show_reject),
                        &driver, &error);
    weir_builder_free(builder);
    for (; status == WEIR_OK && events->topic; events++) {
        weir_record record = {.struct_size = sizeof record,
                              .topic = events->topic,
                              .key = bytes_of(events->key),
                              .value = bytes_of(events->value),
                              .timestamp_ms = events->timestamp_ms,
                              .partition = -1,
                              .offset = -1};
        status = weir_driver_push(driver, &record, 1, &error);
    }
    if (status == WEIR_OK) status = weir_driver_finish(driver, &error);
    if (status == WEIR_OK) status = weir_driver_audit(driver, &error);
    if (status != WEIR_OK) (void)fprintf(stderr, "%s\n", weir_error_message(error));
    weir_error_free(error);
    weir_driver_free(driver);
    return status != WEIR_OK;
}
