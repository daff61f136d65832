/* Runs a pattern in the driver, on four partitions, and prints what comes out. To run one on Kafka,
 * give its builder to weir_app_new instead. */
#ifndef DEMO_H
#define DEMO_H
#include <weir/weir.h>

/* A NULL value is a delete. A list of events ends with one that has no topic. */
typedef struct demo_event {
    const char *topic, *key, *value;
    int64_t timestamp_ms;
} demo_event;

/* Frees the builder, and returns an exit status. */
int demo_run(weir_builder *builder, const demo_event *events);

/* Values here are text. These copy one to a C string, cut short if need be, and print into one. */
typedef struct demo_string {
    char text[128];
} demo_string;
demo_string demo_read(weir_bytes bytes);
weir_status demo_print(weir_buf *out, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* A count is 8 big-endian bytes. */
long long demo_count(weir_bytes value);
#endif
