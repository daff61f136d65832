/* Topics' ids, which librdkafka tells from 2.3 on. The library that runs need not be the one that
 * Weir was built with, so its functions are weak symbols, which are NULL where it lacks them. */
#include "kafka/cluster.h"
#include <stdio.h>
#include <stdlib.h>

enum { QUESTION_MS = 3000 };

#if RD_KAFKA_VERSION < 0x020300ff
typedef struct rd_kafka_TopicCollection_s rd_kafka_TopicCollection_t;
typedef struct rd_kafka_TopicDescription_s rd_kafka_TopicDescription_t;
typedef struct rd_kafka_Uuid_s rd_kafka_Uuid_t;
#endif

/* NOLINTBEGIN(readability-redundant-declaration,readability-identifier-naming) */
#define WEAK __attribute__((weak, visibility("default")))
WEAK rd_kafka_TopicCollection_t *rd_kafka_TopicCollection_of_topic_names(const char **topics,
                                                                         size_t topics_cnt);
WEAK void rd_kafka_TopicCollection_destroy(rd_kafka_TopicCollection_t *topics);
WEAK void rd_kafka_DescribeTopics(rd_kafka_t *rk, const rd_kafka_TopicCollection_t *topics,
                                  const rd_kafka_AdminOptions_t *options, rd_kafka_queue_t *rkqu);
WEAK const rd_kafka_TopicDescription_t **
rd_kafka_DescribeTopics_result_topics(const rd_kafka_event_t *result, size_t *cntp);
WEAK const char *rd_kafka_TopicDescription_name(const rd_kafka_TopicDescription_t *topicdesc);
WEAK const rd_kafka_error_t *
rd_kafka_TopicDescription_error(const rd_kafka_TopicDescription_t *topicdesc);
WEAK const rd_kafka_Uuid_t *
rd_kafka_TopicDescription_topic_id(const rd_kafka_TopicDescription_t *topicdesc);
WEAK int64_t rd_kafka_Uuid_most_significant_bits(const rd_kafka_Uuid_t *uuid);
WEAK int64_t rd_kafka_Uuid_least_significant_bits(const rd_kafka_Uuid_t *uuid);
/* NOLINTEND(readability-redundant-declaration,readability-identifier-naming) */

static weir_status take_ids(weir_kafka *kafka, rd_kafka_event_t *reply,
                            weir_topic_description *topics, size_t count) {
    rd_kafka_resp_err_t code = reply ? rd_kafka_event_error(reply) : RD_KAFKA_RESP_ERR__TIMED_OUT;
    if (code) return weir_cluster_unavailable(kafka, "its topics' ids", code);
    size_t found = 0;
    const rd_kafka_TopicDescription_t **results =
        rd_kafka_DescribeTopics_result_topics(reply, &found);
    for (size_t i = 0; i < found; i++) {
        const char *name = rd_kafka_TopicDescription_name(results[i]);
        const rd_kafka_error_t *failure = rd_kafka_TopicDescription_error(results[i]);
        if (failure) return weir_cluster_unavailable(kafka, name, rd_kafka_error_code(failure));
        const rd_kafka_Uuid_t *id = rd_kafka_TopicDescription_topic_id(results[i]);
        unsigned long long high = (unsigned long long)rd_kafka_Uuid_most_significant_bits(id);
        unsigned long long low = (unsigned long long)rd_kafka_Uuid_least_significant_bits(id);
        for (weir_topic_description *description = topics;
             (high || low) && description < topics + count; description++)
            if (strcmp(description->name, name) == 0)
                (void)snprintf(description->id, sizeof description->id, "%016llx%016llx", high,
                               low);
    }
    return WEIR_OK;
}

weir_status weir_cluster_find_topic_ids(weir_kafka *kafka, weir_topic_description *topics,
                                        size_t count) {
    if (!rd_kafka_DescribeTopics) return WEIR_OK;
    const char **names = calloc(count + 1, sizeof(char *));
    if (!names) return WEIR_NO_MEMORY;
    size_t existing = 0;
    for (size_t i = 0; i < count; i++)
        if (topics[i].partition_count > 0) names[existing++] = topics[i].name;
    rd_kafka_TopicCollection_t *collection =
        existing ? rd_kafka_TopicCollection_of_topic_names(names, existing) : NULL;
    free(names);
    if (!collection) return WEIR_OK;

    rd_kafka_t *rk = kafka->admin.rk;
    rd_kafka_AdminOptions_t *options = rd_kafka_AdminOptions_new(rk, RD_KAFKA_ADMIN_OP_ANY);
    rd_kafka_AdminOptions_set_request_timeout(options, QUESTION_MS, NULL, 0);
    rd_kafka_queue_t *queue = rd_kafka_queue_new(rk);
    rd_kafka_DescribeTopics(rk, collection, options, queue);
    rd_kafka_event_t *reply = rd_kafka_queue_poll(queue, 6 * QUESTION_MS);
    weir_status status = take_ids(kafka, reply, topics, count);
    if (reply) rd_kafka_event_destroy(reply);
    rd_kafka_queue_destroy(queue);
    rd_kafka_AdminOptions_destroy(options);
    rd_kafka_TopicCollection_destroy(collection);
    return status;
}
