/* The transport to a real Kafka cluster. This is the one header of the room that others include.
 * transport.c lists a process's operations, and client.c those of a worker's client. protocol/ has
 * Kafka's messages without any I/O, and native/ reads and writes records with them. The other files
 * work through librdkafka, which runs the group and the administration, and is the fallback for
 * records. */
#ifndef WEIR_KAFKA_KAFKA_H
#define WEIR_KAFKA_KAFKA_H
#include "worker/transport.h"
#include <weir/app.h>

/* Checks the settings, and connects only when first used. It borrows `options`. Any thread may use
 * the result, and `free` among its operations frees it. */
weir_status weir_kafka_new(const weir_app_options *options, weir_transport **transport,
                           weir_error **error);
#endif
