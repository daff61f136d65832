/* Takes fetched messages off one of librdkafka's queues, and presents them as a weir_batch. Keys
 * and values are not copied, so the buffer holds on to librdkafka's messages until it is filled
 * again. */
#ifndef WEIR_KAFKA_FETCH_BUFFER_H
#define WEIR_KAFKA_FETCH_BUFFER_H
#include "kafka/shared.h"

enum { WEIR_FETCH_BUFFER_SIZE = 512 };

/* A zeroed one is empty and ready. */
typedef struct weir_fetch_buffer {
    rd_kafka_message_t *fetched[WEIR_FETCH_BUFFER_SIZE];
    size_t fetched_count;
    size_t most_bytes;
    size_t bytes; /* of their keys and values, and the headers of those in `messages` */
    weir_message messages[WEIR_FETCH_BUFFER_SIZE];
    weir_buf *headers; /* of all `messages`, packed one after another */
} weir_fetch_buffer;

/* Clears the buffer, and then takes what has arrived in `queue`, which is that of one partition. */
weir_status weir_fetch_buffer_fill(weir_fetch_buffer *buffer, const weir_kafka_shared *shared,
                                   rd_kafka_queue_t *queue, const weir_topic *topic,
                                   weir_batch *batch, weir_error **error);
/* Makes it take about that much at once, if that is less than usual. */
void weir_fetch_buffer_limit(weir_fetch_buffer *buffer, size_t bytes);
/* Gives the messages back to librdkafka, which ends the loan of the last batch. */
void weir_fetch_buffer_clear(weir_fetch_buffer *buffer);
void weir_fetch_buffer_release(weir_fetch_buffer *buffer);
#endif
