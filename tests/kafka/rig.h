/* A native client on the scripted cluster, driven as a worker drives it. Records are numbered, and
 * record N goes to partition N % PARTITIONS, so a test can tell what each partition must hold. */
#ifndef WEIR_TESTS_KAFKA_RIG_H
#define WEIR_TESTS_KAFKA_RIG_H
#include "kafka/native/reader.h"
#include "kafka/native/writer.h"
#include "scripted_cluster.h"

#define CODE(name) RD_KAFKA_RESP_ERR_##name
/* Kafka's codes, and some that it may add. */
#define EACH_CODE(code) for (int(code) = -1; (code) <= 140; (code) += (code) == -1 ? 2 : 1)
#define IS_AMONG(code, ...)                                                                        \
    is_among(code, (const int[]){__VA_ARGS__}, WEIR_COUNT(((const int[]){__VA_ARGS__})))

typedef struct client_rig {
    const char *settings[8];
    weir_app_options options;
    weir_kafka_shared shared;
    weir_topic topic;
    weir_client_setup setup;
    weir_network network;
    weir_native_reader reader;
    weir_native_writer writer;
    weir_error *error;
    char warnings[1024]; /* the names of their events */
    size_t value_bytes;  /* of each record */
} client_rig;

extern client_rig rig;

/* What a fetcher has given. */
typedef struct reading {
    weir_native_fetcher *fetcher;
    int32_t partition;
    int64_t count;
    int64_t end_offset;
    bool is_out_of_range;
    weir_status status;
} reading;

bool is_among(int code, const int *codes, size_t count);

/* Starts a cluster too. `setting` may be NULL. Batches hold two records, so there are many. */
weir_status rig_open(bool is_transactional, const char *setting);
void rig_close(void);
/* Lets time pass, while the client does its housekeeping. */
void rig_idle(int64_t ms);
void assert_error_has(const char *words);

typedef weir_outcome (*writer_call)(weir_native_writer *writer, weir_error **error);
/* Repeats the call for as long as it gives RETRY, but fails the test after some minutes. */
weir_outcome rig_insist(writer_call call);
/* Produces the records from `first` up to `end`, many in each call, so several batches travel
 * together. */
weir_outcome rig_produce(int64_t first, int64_t end);
weir_outcome rig_send_offset(int64_t offset);
/* The same in a transaction that commits `end` as its offset. It stops at the first failure. */
weir_outcome rig_transact(int64_t first, int64_t end);
/* Does what the worker does after an outcome, and returns the record to go on from. */
int64_t rig_recover(weir_outcome outcome, int64_t first);

/* Writes a batch with the partition's next `count` records straight into its log. */
void rig_append(int32_t partition, int64_t count);
reading rig_start_reading(int32_t partition, int64_t offset);
/* Fetches once, and checks that the records are the partition's next. */
void rig_fetch(reading *r);
/* Fetches until the end of the partition is reported, or something goes wrong. */
void rig_read(reading *r);
/* The committed records must be those below `end`, each once and in order. */
void assert_committed(int64_t end);

int run_reader_cases(void);
int run_writer_cases(void);
#endif
