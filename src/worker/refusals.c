#include "worker/refusals.h"

#include "base/error.h"
#include "base/times.h"
#include "worker/topic_description.h"
#include "worker/transaction.h"
#include <assert.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    BUFFER_MS = 30000,
    LIMIT_MS = 10000,
    SEARCH_MS = 10000, /* a longer search would keep the group waiting */
    MOST_FRUITLESS = 4,
    LEAST_BLOCK_BYTES = 1024,
    RECORD_FRAMING_BYTES = 8,
    SEND_AT_ONCE = 64,
    DETAIL_SIZE = 700,
    NO_AMOUNT = -1
};

typedef struct suspect {
    int64_t amount;
    size_t index; /* in the buffered output */
} suspect;

/* What a topic may set a limit on. */
typedef enum weir_measure {
    WEIR_MEASURE_BYTES,
    WEIR_MEASURE_AGE,
    WEIR_MEASURE_LEAD, /* how far its timestamp is ahead */
    WEIR_MEASURE_NULL_KEY,
    WEIR_MEASURE_TOPIC, /* the topic takes no record at all */
    WEIR_MEASURE_NONE   /* the cause is not known, so each refused record must be found */
} weir_measure;

/* The topic refuses every record that measures `amount` or more. */
typedef struct weir_topic_limit {
    const weir_topic *topic;
    const char *answer;
    weir_measure measure;
    int64_t amount;
    int64_t until_ms; /* it is then forgotten, since the topic's settings may have changed */
} weir_topic_limit;

typedef enum weir_delivery_step {
    WEIR_DELIVERY_SENDING, /* the next trial, or if there is none, everything */
    WEIR_DELIVERY_FLUSHING,
    WEIR_DELIVERY_ABORTING,
    WEIR_DELIVERY_RENEWING /* the producer */
} weir_delivery_step;

/* The search for the buffered messages that caused one refusal. */
typedef struct weir_search {
    weir_refusal refusal;
    weir_measure measure;
    weir_buf suspects; /* sorted by that measure */
    size_t low, high;  /* those below `low` were taken, and those from `high` on refused */
    size_t first;      /* of the trial */
    size_t span;       /* of the trial */
    bool is_open;
    bool has_found;
} weir_search;

typedef struct weir_refusals {
    bool is_buffering;
    int64_t buffers_until_ms;
    weir_buffered_output output;
    weir_topic_limit limits[16];
    int64_t wall_ms; /* from which ages are measured; it stands still during a search */

    int64_t commit_began_ms;

    weir_delivery_step step;
    bool has_sent_trial; /* in the open transaction */
    weir_search search;
    bool needs_renewal;  /* the producer's limits have changed */
    int fruitless_count; /* refusals that led to no change, since output was last delivered */
    int oversized_count; /* blocks that were refused and could not be made smaller */
} weir_refusals;

bool weir_refusals_init(weir_worker *worker, weir_arena *arena) {
    weir_refusals *refusals = worker->refusals = weir_arena_alloc(arena, 1, sizeof *refusals);
    if (!refusals) return false;
    weir_buffered_init(&refusals->output, worker->shared);
    refusals->search.suspects = weir_buf_on(worker->shared->setup.heap);
    return true;
}

const bool *weir_refusals_buffering(const weir_worker *worker) {
    return &worker->refusals->is_buffering;
}

weir_buffered_output *weir_refusals_buffer(const weir_worker *worker) {
    return &worker->refusals->output;
}

void weir_refusals_begin_commit(weir_worker *worker) {
    worker->refusals->wall_ms = worker->now.wall_ms;
    worker->refusals->commit_began_ms = worker->now.steady_ms;
}

void weir_refusals_drop(weir_worker *worker) {
    weir_refusals *refusals = worker->refusals;
    weir_buffered_drop(&refusals->output);
    weir_buf_release(&refusals->search.suspects);
    refusals->search.is_open = refusals->has_sent_trial = false;
    refusals->step = WEIR_DELIVERY_SENDING;
}

void weir_refusals_prolong(weir_worker *worker) {
    worker->refusals->buffers_until_ms = worker->now.steady_ms + BUFFER_MS;
}

static const char *remedy(weir_refusal_cause cause) {
    switch (cause) {
    case WEIR_REFUSED_SIZE: return "raise its max.message.bytes";
    case WEIR_REFUSED_TIMESTAMP:
        return "check this machine's clock, and the topic's message.timestamp.before.max.ms and "
               "message.timestamp.after.max.ms";
    case WEIR_REFUSED_RECORD:
        return "a compacted topic takes no null keys, and the broker's log may name another cause";
    default: return "choose another topic";
    }
}

weir_status weir_refusal_fail(const weir_refusal *refusal, weir_error **error) {
    return weir_fail(error, WEIR_BROKER, "Kafka refused a record for topic '%s' (%s); %s",
                     refusal->topic, refusal->answer, remedy(refusal->cause));
}

/* ---- Limits ---- */

static int64_t amount_of(const weir_worker *worker, const weir_buffered_message *message,
                         weir_measure measure) {
    int64_t age_ms = worker->refusals->wall_ms - message->timestamp_ms;
    switch (measure) {
    case WEIR_MEASURE_BYTES: return (int64_t)message->bytes;
    case WEIR_MEASURE_AGE: return age_ms >= 0 ? age_ms : NO_AMOUNT;
    case WEIR_MEASURE_LEAD: return age_ms < 0 ? -age_ms : NO_AMOUNT;
    case WEIR_MEASURE_NULL_KEY: return message->has_key ? NO_AMOUNT : 0;
    default: return 0;
    }
}

static weir_status refuse(weir_worker *worker, size_t index, weir_measure measure,
                          const char *answer, weir_error **error) {
    static const struct {
        int32_t reason;
        const char *what;
    } by_measure[] = {
        [WEIR_MEASURE_BYTES] = {WEIR_REASON_TOO_LARGE, "a record this large"},
        [WEIR_MEASURE_AGE] = {WEIR_REASON_BAD_TIMESTAMP, "a timestamp this old"},
        [WEIR_MEASURE_LEAD] = {WEIR_REASON_FUTURE_TIMESTAMP, "a timestamp this far ahead"},
        [WEIR_MEASURE_NULL_KEY] = {WEIR_REASON_NULL_KEY, "a record without a key"},
        [WEIR_MEASURE_TOPIC] = {WEIR_REASON_REFUSED, "every record"},
        [WEIR_MEASURE_NONE] = {WEIR_REASON_REFUSED, "this record"}};
    weir_refusals *refusals = worker->refusals;
    char detail[DETAIL_SIZE];
    (void)snprintf(detail, sizeof detail, "topic '%s' refuses %s (%s)",
                   weir_buffered_at(&refusals->output, index)->topic->name,
                   by_measure[measure].what, answer);
    weir_refusals_prolong(worker);
    return weir_buffered_refuse(&refusals->output, index, by_measure[measure].reason, detail,
                                error);
}

/* It replaces the limit of the same kind, or else the oldest. */
static void learn(weir_worker *worker, weir_topic_limit limit) {
    weir_topic_limit *limits = worker->refusals->limits;
    weir_topic_limit *place = limits;
    for (weir_topic_limit *at = limits; at < limits + WEIR_COUNT(worker->refusals->limits); at++) {
        if (at->topic == limit.topic && at->measure == limit.measure) {
            place = at;
            break;
        }
        if (at->until_ms < place->until_ms) place = at;
    }
    *place = limit;
    place->until_ms = worker->now.steady_ms + LIMIT_MS;
}

static const weir_topic_limit *find_broken_limit(const weir_worker *worker, size_t index) {
    const weir_refusals *refusals = worker->refusals;
    const weir_buffered_message *message = weir_buffered_at(&refusals->output, index);
    for (size_t i = 0; !message->is_withdrawn && i < WEIR_COUNT(refusals->limits); i++) {
        const weir_topic_limit *limit = &refusals->limits[i];
        if (limit->topic == message->topic && worker->now.steady_ms < limit->until_ms &&
            amount_of(worker, message, limit->measure) >= limit->amount)
            return limit;
    }
    return NULL;
}

/* This also meets the rejects that it adds, and a reject may break a limit again once changed. */
static weir_status apply_limits(weir_worker *worker, weir_error **error) {
    for (size_t i = 0; i < weir_buffered_count(&worker->refusals->output); i++)
        for (const weir_topic_limit *limit; (limit = find_broken_limit(worker, i));)
            WEIR_TRY(refuse(worker, i, limit->measure, limit->answer, error));
    return WEIR_OK;
}

/* ---- The producer's own limits ---- */

/* A topic's limit on size is one on batches too. False if smaller batches would not help. */
static bool shrink_batches(weir_worker *worker, const weir_refusal *refusal) {
    size_t *limit = &worker->client_setup.max_batch_bytes;
    if (refusal->cause != WEIR_REFUSED_SIZE || refusal->count < 2 || *limit < 2) return false;
    size_t refused = refusal->bytes + refusal->count * RECORD_FRAMING_BYTES;
    *limit = (refused < *limit ? refused : *limit) / 2;
    return true;
}

/* The producer was made before any computed topic was known. False if it fits this one. */
static bool fit_producer(weir_worker *worker, const weir_topic *topic) {
    weir_client_setup *setup = &worker->client_setup;
    if (topic->max_message_bytes <= setup->max_message_bytes) return false;
    setup->max_message_bytes = topic->max_message_bytes;
    return true;
}

/* A block of a hop or a changelog holds many records. Its step makes smaller ones once the topic's
 * limit is lower, and itself rejects a record that fits in none. */
static bool shrink_blocks(weir_worker *worker, weir_topic *topic, const weir_refusal *refusal) {
    size_t limit = refusal->bytes / 4 * 3;
    if (refusal->cause != WEIR_REFUSED_SIZE || limit < LEAST_BLOCK_BYTES) return false;
    /* Another worker may have lowered the limit since this block was made. */
    if (limit >= topic->max_message_bytes)
        return ++worker->refusals->oversized_count <= MOST_FRUITLESS;
    topic->max_message_bytes = limit;
    weir_shared_log(worker->shared, WEIR_LOG_WARNING, "smaller messages",
                    "topic '%s' refused %zu bytes, so its messages are now kept below %zu; allow "
                    "DescribeConfigs on it, so that Weir knows its limit from the start",
                    topic->name, refusal->bytes, limit);
    return true;
}

/* ---- Searching ---- */

static int compare_suspects(const void *left, const void *right) {
    const suspect *a = left;
    const suspect *b = right;
    if (a->amount != b->amount) return a->amount < b->amount ? -1 : 1;
    return (a->index > b->index) - (a->index < b->index);
}

static const suspect *suspect_at(const weir_search *search, size_t place) {
    return (const suspect *)(const void *)search->suspects.own + place;
}

/* Only compaction makes a topic refuse every null key. Kafka itself has no other cause for that
 * answer, so it is taken to be the cause unless the topic's settings show otherwise. */
static bool may_be_compacted(weir_worker *worker, const char *topic) {
    weir_transport *transport = worker->shared->transport;
    weir_topic_description facts = {.name = topic, .partition_count = 1};
    weir_arena arena = {0};
    transport->ops->describe_configs(transport, &facts, 1, &arena, NULL);
    const char *policy = weir_topic_setting(&facts, "cleanup.policy");
    bool may_be = !policy || strstr(policy, "compact");
    weir_arena_release(&arena);
    return may_be;
}

static weir_status list_suspects(weir_worker *worker, weir_measure measure, weir_error **error) {
    weir_search *search = &worker->refusals->search;
    const weir_buffered_output *buffer = &worker->refusals->output;
    weir_buf_reset(&search->suspects);
    for (size_t i = 0; i < weir_buffered_count(buffer); i++) {
        const weir_buffered_message *message = weir_buffered_at(buffer, i);
        const suspect found = {amount_of(worker, message, measure), i};
        if (!message->is_withdrawn && found.amount != NO_AMOUNT &&
            strcmp(message->topic->name, search->refusal.topic) == 0)
            weir_buf_add(&search->suspects, weir_bytes_of(&found, sizeof found));
    }
    if (search->suspects.status != WEIR_OK) return weir_fail_memory(error);
    search->measure = measure;
    search->high = search->suspects.size / sizeof(suspect);
    /* The first trial is of the least suspect, since that settles a run of refused records. */
    search->low = search->first = 0;
    search->span = 1;
    if (search->high) qsort(search->suspects.own, search->high, sizeof(suspect), compare_suspects);
    return WEIR_OK;
}

static weir_measure first_measure(weir_worker *worker, const weir_refusal *refusal) {
    switch (refusal->cause) {
    case WEIR_REFUSED_SIZE: return WEIR_MEASURE_BYTES;
    case WEIR_REFUSED_TIMESTAMP: return WEIR_MEASURE_AGE;
    case WEIR_REFUSED_TOPIC: return WEIR_MEASURE_TOPIC;
    default:
        return may_be_compacted(worker, refusal->topic) ? WEIR_MEASURE_NULL_KEY : WEIR_MEASURE_NONE;
    }
}

/* Moves on from a measure whose suspects are all judged, or ends the search. */
static weir_status continue_search(weir_worker *worker, weir_error **error) {
    weir_refusals *refusals = worker->refusals;
    weir_search *search = &refusals->search;
    while (search->is_open && search->low >= search->high) {
        if (search->measure == WEIR_MEASURE_AGE) {
            WEIR_TRY(list_suspects(worker, WEIR_MEASURE_LEAD, error));
        } else if (search->has_found) {
            search->is_open = false;
        } else if (search->measure == WEIR_MEASURE_NONE) {
            search->is_open = false;
            if (++refusals->fruitless_count > MOST_FRUITLESS)
                return weir_refusal_fail(&search->refusal, error);
        } else if (shrink_batches(worker, &search->refusal)) {
            search->is_open = false;
            refusals->needs_renewal = true;
        } else {
            WEIR_TRY(list_suspects(worker, WEIR_MEASURE_NONE, error));
        }
    }
    return WEIR_OK;
}

static weir_status start_search(weir_worker *worker, const weir_refusal *refusal, bool has_found,
                                weir_error **error) {
    weir_refusals *refusals = worker->refusals;
    weir_search *search = &refusals->search;
    refusals->wall_ms = worker->now.wall_ms;
    search->refusal = *refusal;
    search->has_found = has_found;
    WEIR_TRY(list_suspects(worker, first_measure(worker, refusal), error));
    bool is_refitted =
        refusal->cause == WEIR_REFUSED_SIZE && search->high > 0 &&
        fit_producer(worker,
                     weir_buffered_at(&refusals->output, suspect_at(search, 0)->index)->topic);
    refusals->needs_renewal |= is_refitted;
    search->is_open = !is_refitted;
    return WEIR_OK;
}

/* Without a measure, trials grow while they are taken, and shrink to the one record that is not. */
static void note_taken(weir_search *search) {
    search->low = search->first + search->span;
    if (search->measure == WEIR_MEASURE_NONE) {
        search->first = search->low;
        search->span =
            (size_t)weir_min(2 * (int64_t)search->span, (int64_t)(search->high - search->low));
        return;
    }
    int64_t amount = suspect_at(search, search->first)->amount;
    while (search->low < search->high && suspect_at(search, search->low)->amount == amount)
        search->low++;
    search->first = (search->low + search->high) / 2;
}

/* The measure by which to tell of a record that was refused alone. */
static weir_measure measure_of_cause(const weir_worker *worker, size_t index,
                                     weir_refusal_cause cause) {
    const weir_buffered_message *message = weir_buffered_at(&worker->refusals->output, index);
    if (cause == WEIR_REFUSED_SIZE) return WEIR_MEASURE_BYTES;
    if (cause != WEIR_REFUSED_TIMESTAMP) return WEIR_MEASURE_NONE;
    return message->timestamp_ms > worker->now.wall_ms ? WEIR_MEASURE_LEAD : WEIR_MEASURE_AGE;
}

static weir_status note_refused(weir_worker *worker, const weir_refusal *refusal,
                                weir_error **error) {
    weir_search *search = &worker->refusals->search;
    if (search->span > 1) {
        search->span /= 2;
        return WEIR_OK;
    }
    const suspect tried = *suspect_at(search, search->first);
    search->has_found = true;
    if (refusal->cause != search->refusal.cause) {
        /* The record breaks another limit, or the answer for the batch was vaguer. It is rejected
         * at once, so that two searches cannot hand over to each other for ever. */
        WEIR_TRY(start_search(worker, refusal, true, error));
        bool lacks_key = search->measure == WEIR_MEASURE_NULL_KEY &&
                         !weir_buffered_at(&worker->refusals->output, tried.index)->has_key;
        weir_measure measure = lacks_key ? WEIR_MEASURE_NULL_KEY
                                         : measure_of_cause(worker, tried.index, refusal->cause);
        WEIR_TRY(refuse(worker, tried.index, measure, refusal->answer, error));
        return list_suspects(worker, search->measure, error);
    }
    if (search->measure == WEIR_MEASURE_NONE) {
        search->first = ++search->low;
        return refuse(worker, tried.index, measure_of_cause(worker, tried.index, refusal->cause),
                      refusal->answer, error);
    }
    learn(worker,
          (weir_topic_limit){weir_buffered_at(&worker->refusals->output, tried.index)->topic,
                             refusal->answer, search->measure, tried.amount, 0});
    search->high = search->first;
    while (search->high > search->low &&
           suspect_at(search, search->high - 1)->amount == tried.amount)
        search->high--;
    search->first = (search->low + search->high) / 2;
    return WEIR_OK;
}

/* ---- Refusals that no search can answer ---- */

static weir_topic *find_topic(const weir_worker *worker, const char *name) {
    weir_layout *layout = worker->shared->layout;
    for (size_t i = 0; i < layout->topic_count; i++)
        if (strcmp(layout->topics[i].name, name) == 0) return &layout->topics[i];
    return NULL;
}

/* Weir's own topics are stamped with the present time, so no record is to blame for that. */
static bool may_blame_a_record(const weir_worker *worker, const weir_refusal *refusal) {
    const weir_topic *topic = find_topic(worker, refusal->topic);
    if (!topic || topic->role <= WEIR_ROLE_SINK) return true;
    return topic->role == WEIR_ROLE_REJECTS && refusal->cause != WEIR_REFUSED_TIMESTAMP;
}

weir_outcome weir_refusals_take(weir_worker *worker, weir_error **error) {
    weir_refusal refusal;
    worker->client->ops->get_refusal(worker->client, &refusal);
    if (may_blame_a_record(worker, &refusal)) {
        worker->refusals->is_buffering = true;
        weir_refusals_prolong(worker);
        return WEIR_OUTCOME_ABORT;
    }
    if (shrink_batches(worker, &refusal) ||
        shrink_blocks(worker, find_topic(worker, refusal.topic), &refusal))
        return WEIR_OUTCOME_FATAL;
    weir_refusal_fail(&refusal, error);
    return WEIR_OUTCOME_STOP;
}

/* ---- Delivering ---- */

static weir_outcome send(weir_worker *worker, weir_error **error) {
    const weir_refusals *refusals = worker->refusals;
    const weir_search *search = &refusals->search;
    size_t first = search->is_open ? search->first : 0;
    size_t end = search->is_open ? first + search->span : weir_buffered_count(&refusals->output);
    weir_outcome outcome = weir_transaction_produce(worker, NULL, 0, error);
    for (size_t place = first; outcome == WEIR_OUTCOME_DONE && place < end;) {
        weir_message messages[SEND_AT_ONCE];
        size_t count = 0;
        for (; count < SEND_AT_ONCE && place < end; place++) {
            size_t index = search->is_open ? suspect_at(search, place)->index : place;
            if (!weir_buffered_at(&refusals->output, index)->is_withdrawn)
                messages[count++] = weir_buffered_message_of(&refusals->output, index);
        }
        outcome = weir_transaction_produce(worker, messages, count, error);
    }
    return outcome;
}

static weir_status take_verdict(weir_worker *worker, weir_outcome outcome, bool *is_over,
                                weir_error **error) {
    weir_refusals *refusals = worker->refusals;
    weir_search *search = &refusals->search;
    if (outcome == WEIR_OUTCOME_DONE && !search->is_open) {
        assert(!refusals->has_sent_trial); /* R2 */
        *is_over = true;
        refusals->step = WEIR_DELIVERY_SENDING;
        refusals->fruitless_count = 0;
        WEIR_TRY(weir_buffered_pass(&refusals->output, error));
        refusals->is_buffering = worker->now.steady_ms < refusals->buffers_until_ms;
        if (!refusals->is_buffering) weir_refusals_drop(worker);
        return WEIR_OK;
    }
    if (outcome == WEIR_OUTCOME_DONE) {
        note_taken(search);
    } else {
        weir_refusal refusal;
        worker->client->ops->get_refusal(worker->client, &refusal);
        if (!may_blame_a_record(worker, &refusal))
            return weir_transaction_keep_outcome(worker, outcome);
        WEIR_TRY(search->is_open ? note_refused(worker, &refusal, error)
                                 : start_search(worker, &refusal, false, error));
    }
    WEIR_TRY(continue_search(worker, error));
    bool goes_on = outcome == WEIR_OUTCOME_DONE && search->is_open;
    refusals->step = goes_on ? WEIR_DELIVERY_SENDING : WEIR_DELIVERY_ABORTING;
    return WEIR_OK;
}

static weir_status send_next(weir_worker *worker, weir_error **error) {
    weir_refusals *refusals = worker->refusals;
    if (!refusals->search.is_open) WEIR_TRY(apply_limits(worker, error));
    /* The loss makes the next transactions smaller, and so their searches shorter. */
    if (refusals->search.is_open && worker->now.steady_ms - refusals->commit_began_ms > SEARCH_MS &&
        weir_transaction_can_shrink(worker))
        return weir_transaction_keep_outcome(worker, WEIR_OUTCOME_ABORT);
    refusals->has_sent_trial |= refusals->search.is_open;
    weir_outcome outcome = send(worker, error);
    if (outcome != WEIR_OUTCOME_DONE && outcome != WEIR_OUTCOME_REFUSED)
        return weir_transaction_keep_outcome(worker, outcome);
    refusals->step = WEIR_DELIVERY_FLUSHING;
    return WEIR_OK;
}

/* The transaction was never offered for commit, so even a dead producer leaves no doubt about it,
 * and the buffered output stays good. */
static weir_status end_trials(weir_worker *worker, weir_error **error) {
    weir_refusals *refusals = worker->refusals;
    weir_client *client = worker->client;
    bool is_renewing = refusals->step == WEIR_DELIVERY_RENEWING;
    weir_outcome outcome = is_renewing ? client->ops->init_producer(client, error)
                                       : client->ops->abort_transaction(client, error);
    if (outcome == WEIR_OUTCOME_RETRY || outcome == WEIR_OUTCOME_STOP ||
        (is_renewing && outcome != WEIR_OUTCOME_DONE))
        return weir_transaction_keep_outcome(worker, outcome);
    if (!is_renewing && (outcome != WEIR_OUTCOME_DONE || refusals->needs_renewal)) {
        refusals->step = WEIR_DELIVERY_RENEWING;
        return WEIR_OK;
    }
    refusals->needs_renewal = refusals->has_sent_trial = false;
    refusals->step = WEIR_DELIVERY_SENDING;
    outcome = client->ops->begin_transaction(client, error);
    if (outcome == WEIR_OUTCOME_DONE) return WEIR_OK;
    return weir_transaction_keep_outcome(worker, outcome == WEIR_OUTCOME_STOP ? outcome
                                                                              : WEIR_OUTCOME_FATAL);
}

weir_status weir_refusals_deliver(weir_worker *worker, bool *is_over, weir_error **error) {
    *is_over = false;
    switch (worker->refusals->step) {
    case WEIR_DELIVERY_SENDING: return send_next(worker, error);
    case WEIR_DELIVERY_FLUSHING: {
        weir_outcome outcome = worker->client->ops->flush(worker->client, error);
        if (outcome != WEIR_OUTCOME_DONE && outcome != WEIR_OUTCOME_REFUSED)
            return weir_transaction_keep_outcome(worker, outcome);
        return take_verdict(worker, outcome, is_over, error);
    }
    default: return end_trials(worker, error);
    }
}
