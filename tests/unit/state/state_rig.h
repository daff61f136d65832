/* What the tests of state share: numbered entries, a changelog in memory, and temporary folders. */
#ifndef WEIR_TESTS_STATE_RIG_H
#define WEIR_TESTS_STATE_RIG_H
#include "state/changelog.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>

#define assert_ok(call) assert_int_equal(call, WEIR_OK)

static inline void assert_mentions(const weir_error *error, const char *text) {
    assert_non_null(error);
    if (!strstr(weir_error_message(error), text))
        fail_msg("'%s' does not mention '%s'", weir_error_message(error), text);
}

enum { TEST_MAX_VALUE = 4096 };

typedef struct test_key {
    uint8_t bytes[16];
} test_key;

static inline weir_bytes test_key_of(test_key *key, int64_t time_ms, int64_t id) {
    weir_put_i64(key->bytes, time_ms);
    weir_put_i64(key->bytes + 8, id);
    return weir_bytes_of(key->bytes, sizeof key->bytes);
}

/* The value is zeros that end with the id, so `size` is at least 8. */
static inline weir_status test_put(weir_kv *kv, int64_t time_ms, int64_t id, size_t size) {
    static const uint8_t zeros[TEST_MAX_VALUE];
    test_key key;
    weir_bytes bytes = test_key_of(&key, time_ms, id);
    return weir_kv_put(kv, bytes, weir_bytes_of(zeros, size - 8), weir_bytes_after(bytes, 8));
}

static inline bool test_is_value(weir_bytes value, int64_t id, size_t size) {
    return value.size == size && weir_get_i64(value.data + size - 8) == id;
}

static inline bool test_holds(weir_kv *kv, int64_t time_ms, int64_t id, size_t size) {
    test_key key;
    weir_bytes value;
    assert_ok(weir_kv_get(kv, test_key_of(&key, time_ms, id), &value));
    return test_is_value(value, id, size);
}

typedef struct test_log {
    weir_topic topic;
    weir_message *messages; /* by offset; one with a null key is gone */
    int64_t end;
    int64_t committed_end;
    int64_t whole_from; /* a checkpoint below it may have missed something */
    size_t capacity;
} test_log;

static inline void test_log_init(test_log *log, const char *name, size_t max_message_bytes) {
    *log = (test_log){.topic = {.name = name, .max_message_bytes = max_message_bytes}};
}

static inline void test_log_remove(test_log *log, int64_t offset) {
    free((void *)log->messages[offset].key.data);
    log->messages[offset].key = WEIR_NULL;
}

static inline void test_log_release(test_log *log) {
    for (int64_t offset = 0; offset < log->end; offset++) test_log_remove(log, offset);
    free(log->messages);
}

static inline weir_status test_log_append(test_log *log, weir_message message) {
    assert_ptr_equal(message.topic, &log->topic);
    assert_in_range(message.key.size + message.value.size, 1, log->topic.max_message_bytes);
    if ((size_t)log->end == log->capacity) {
        weir_message *grown = realloc(log->messages, (2 * log->capacity + 64) * sizeof *grown);
        if (!grown) return WEIR_NO_MEMORY;
        log->messages = grown;
        log->capacity = 2 * log->capacity + 64;
    }
    uint8_t *bytes = malloc(message.key.size + message.value.size);
    if (!bytes) return WEIR_NO_MEMORY;
    message.key.data = memcpy(bytes, message.key.data, message.key.size);
    if (message.value.data)
        message.value.data =
            memcpy(bytes + message.key.size, message.value.data, message.value.size);
    message.offset = log->end;
    log->messages[log->end++] = message;
    return WEIR_OK;
}

static inline weir_status test_log_send(void *log, const weir_message *messages, size_t count,
                                        weir_error **error) {
    (void)error;
    for (size_t i = 0; i < count; i++) WEIR_TRY(test_log_append(log, messages[i]));
    return WEIR_OK;
}

static inline weir_status test_log_write(test_log *log, weir_state *state) {
    return weir_state_log(state, &(weir_outlet){.self = log, .send = test_log_send}, 1, NULL);
}

static inline void test_log_commit(test_log *log, weir_state *state) {
    int64_t offset = log->end > log->committed_end ? log->end : -1;
    log->committed_end = log->end;
    weir_state_committed(state, &(weir_checkpoint){offset, 7});
}

static inline void test_log_abort(test_log *log) {
    while (log->end > log->committed_end) test_log_remove(log, --log->end);
}

/* Replays up to `count` offsets from `*offset`, and moves it on. */
static inline weir_status test_log_replay(const test_log *log, weir_state *state, int64_t *offset,
                                          size_t count) {
    for (; count && *offset < log->committed_end; count--) {
        const weir_message *message = &log->messages[(*offset)++];
        WEIR_TRY(weir_state_replay(state, message, message->key.data != NULL,
                                   &(weir_checkpoint){*offset, 7}));
    }
    return WEIR_OK;
}

static inline void test_log_trim(test_log *log, int64_t below) {
    assert_true(below <= log->committed_end);
    if (below <= log->whole_from) return;
    for (int64_t offset = 0; offset < below; offset++) test_log_remove(log, offset);
    log->whole_from = below;
}

/* One logged state, with its pool and its disk. */
typedef struct test_worker {
    const weir_state_spec *spec;
    weir_disk_options options;
    size_t share_bytes;
    weir_heap heap;
    test_log log;
    weir_disk *disk;
    weir_kv_pool *pool;
    weir_state *state;
    weir_checkpoint checkpoint; /* as found at the start */
} test_worker;

/* Binds the state, but does not replay. */
static inline weir_status test_worker_open(test_worker *w, weir_error **error) {
    weir_heap_init(&w->heap, w->share_bytes);
    WEIR_TRY(weir_disk_open(&w->options, &w->disk, error));
    WEIR_TRY(weir_kv_pool_new_logged(&w->heap, w->share_bytes, w->disk, &w->pool, error));
    WEIR_TRY(weir_state_open(w->pool, w->spec, 0, &w->state));
    return weir_state_bind(w->state, &w->log.topic, &w->checkpoint);
}

static inline weir_status test_worker_tick(test_worker *w) {
    do {
        if (w->options.no_thread) (void)weir_disk_write_next(w->disk);
        WEIR_TRY(weir_kv_pool_tick(w->pool, 0));
    } while (weir_kv_pool_is_full(w->pool) && !weir_kv_pool_wants_commit(w->pool));
    return WEIR_OK;
}

static inline weir_status test_worker_restore(test_worker *w) {
    for (int64_t offset = w->checkpoint.offset < 0 ? w->log.whole_from : w->checkpoint.offset;
         offset < w->log.committed_end;) {
        WEIR_TRY(test_log_replay(&w->log, w->state, &offset, 1));
        WEIR_TRY(test_worker_tick(w));
    }
    return WEIR_OK;
}

static inline weir_status test_worker_commit(test_worker *w) {
    WEIR_TRY(test_log_write(&w->log, w->state));
    test_log_commit(&w->log, w->state);
    return test_worker_tick(w);
}

/* Puts entries of time 0 into a part, committing as it goes. */
static inline weir_status test_worker_fill(test_worker *w, size_t part, int64_t from, int64_t to,
                                           size_t size) {
    for (int64_t id = from; id < to; id++) {
        WEIR_TRY(test_put(weir_state_part(w->state, part), 0, id, size));
        if (id % 50 == 0 || weir_kv_pool_is_pressed(w->pool)) WEIR_TRY(test_worker_commit(w));
    }
    return test_worker_commit(w);
}

static inline void test_worker_close(test_worker *w) {
    weir_state_close(w->state);
    weir_kv_pool_free(w->pool);
    weir_disk_free(w->disk);
    w->state = NULL;
    w->pool = NULL;
    w->disk = NULL;
    test_log_abort(&w->log);
    assert_int_equal(weir_heap_used(&w->heap), 0);
}

static inline void test_folder_make(char path[64]) {
    (void)snprintf(path, 64, "/tmp/weir-state-test-XXXXXX");
    assert_non_null(mkdtemp(path));
}

static inline int test_remove_file(const char *path, const struct stat *about, int kind,
                                   struct FTW *place) {
    (void)about, (void)kind, (void)place;
    return remove(path);
}

static inline void test_folder_remove(const char *path) {
    assert_int_equal(nftw(path, test_remove_file, 8, FTW_DEPTH | FTW_PHYS), 0);
}
#endif
