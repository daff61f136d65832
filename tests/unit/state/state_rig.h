/* What the tests of state share: a changelog partition in memory, and temporary folders. */
#ifndef WEIR_TESTS_STATE_RIG_H
#define WEIR_TESTS_STATE_RIG_H
#include "state/log.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>

#define assert_ok(call) assert_int_equal(call, WEIR_OK)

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
    weir_state_committed(state, &(weir_checkpoint){offset, 7, 1});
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
                                   &(weir_checkpoint){*offset, 7, 1}));
    }
    return WEIR_OK;
}

static inline void test_log_trim(test_log *log, int64_t below) {
    assert_true(below <= log->committed_end);
    if (below <= log->whole_from) return;
    for (int64_t offset = 0; offset < below; offset++) test_log_remove(log, offset);
    log->whole_from = below;
}

static inline int test_by_key_then_offset(const void *a, const void *b) {
    const weir_message *left = a;
    const weir_message *right = b;
    int order = weir_bytes_compare(left->key, right->key);
    return order ? order : (int)(left->offset - right->offset);
}

/* Keeps each key's last message, unless that is a tombstone and those go too. */
static inline void test_log_compact(test_log *log, bool tombstones) {
    size_t count = (size_t)log->committed_end;
    if (!count) return;
    weir_message *sorted = malloc(count * sizeof *sorted);
    assert_non_null(sorted);
    qsort(memcpy(sorted, log->messages, count * sizeof *sorted), count, sizeof *sorted,
          test_by_key_then_offset);
    for (size_t i = 0; i < count; i++) {
        bool replaced = i + 1 < count && weir_bytes_equal(sorted[i].key, sorted[i + 1].key);
        if (replaced || (tombstones && !sorted[i].value.data))
            test_log_remove(log, sorted[i].offset);
    }
    if (tombstones) log->whole_from = log->committed_end;
    free(sorted);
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
