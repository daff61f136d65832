/* The state folder and RocksDB: locks, versions, damage, failed writes and threads. */
#include "state/write_batch.h"
#include "state/writeback.h"
#include "state_rig.h"

#include <fcntl.h>
#include <glob.h>
#include <pthread.h>
#include <signal.h>
#include <sys/resource.h>
#include <unistd.h>

enum { COUNT = 4000, SIZE = 1000, PATH_BYTES = 256 };
static const weir_state_spec spec = {"rows", {{0}}, 1};

typedef struct fixture {
    test_worker w;
    char root[64];
    char folder[128];
    int warnings;
} fixture;

static void count_warning(void *user, int32_t level, const char *event, const char *message) {
    assert_int_equal(level, WEIR_LOG_WARNING);
    assert_string_equal(event, "state_damaged");
    assert_non_null(strstr(message, ((fixture *)user)->folder));
    ((fixture *)user)->warnings++;
}

static int set_up(void **out) {
    fixture *f = *out = calloc(1, sizeof *f);
    assert_non_null(f);
    test_folder_make(f->root);
    (void)snprintf(f->folder, sizeof f->folder, "%s/not/made/yet", f->root);
    f->w.spec = &spec;
    f->w.share_bytes = 4 << 20;
    f->w.options = (weir_disk_options){
        .folder = f->folder, .no_thread = true, .log = count_warning, .user = f};
    test_log_init(&f->w.log, "rows", 1 << 20);
    return test_worker_open(&f->w, NULL);
}

static int tear_down(void **in) {
    fixture *f = *in;
    test_worker_close(&f->w);
    test_log_release(&f->w.log);
    test_folder_remove(f->root);
    free(f);
    return 0;
}

static void fill_and_stop(test_worker *w) {
    assert_ok(test_worker_fill(w, 0, 0, COUNT, SIZE));
    assert_ok(weir_kv_pool_flush(w->pool));
    test_worker_close(w);
}

static weir_status check_rows(test_worker *w, int64_t count) {
    for (int64_t id = 0; id < count; id++) {
        test_key key;
        weir_bytes value;
        WEIR_TRY(weir_kv_get(weir_state_part(w->state, 0), test_key_of(&key, 0, id), &value));
        assert_true(test_is_value(value, id, SIZE));
        WEIR_TRY(test_worker_tick(w));
    }
    return WEIR_OK;
}

typedef struct harm {
    const char *pattern;
    long percent;     /* of each file's size, where the harm begins */
    const char *text; /* written there; NULL cuts the file short */
    long least_bytes; /* smaller files are spared */
} harm;

static void do_harm(const fixture *f, harm h) {
    char path[PATH_BYTES];
    (void)snprintf(path, sizeof path, "%s/%s", f->folder, h.pattern);
    glob_t found;
    assert_int_equal(glob(path, 0, NULL, &found), 0);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        int file = open(found.gl_pathv[i], O_WRONLY);
        assert_true(file >= 0);
        off_t size = lseek(file, 0, SEEK_END);
        off_t at = size * h.percent / 100;
        if (size >= h.least_bytes && h.text)
            assert_int_equal(pwrite(file, h.text, strlen(h.text), at), strlen(h.text));
        else if (size >= h.least_bytes)
            assert_int_equal(ftruncate(file, at), 0);
        assert_int_equal(close(file), 0);
    }
    globfree(&found);
}

static void a_folder_has_one_holder_and_keeps_its_uuid(void **in) {
    fixture *f = *in;
    char uuid[33];
    char holder[64];
    (void)snprintf(uuid, sizeof uuid, "%s", weir_disk_uuid(f->w.disk));
    (void)snprintf(holder, sizeof holder, "is in use by process %d;", (int)getpid());
    assert_int_equal(strlen(uuid), 32);
    weir_disk *second;
    weir_error *error = NULL;
    assert_int_equal(weir_disk_open(&f->w.options, &second, &error), WEIR_UNAVAILABLE);
    assert_mentions(error, holder);
    weir_error_free(error);
    assert_int_equal(weir_disk_reset(f->folder, NULL), WEIR_UNAVAILABLE);

    fill_and_stop(&f->w);
    assert_ok(test_worker_open(&f->w, NULL));
    assert_int_equal(f->w.checkpoint.offset, f->w.log.end);
    assert_ok(check_rows(&f->w, COUNT));
    assert_in_range(weir_state_measure(f->w.state).disk_bytes, COUNT * SIZE, 2 * COUNT * SIZE);
    test_worker_close(&f->w);

    assert_ok(weir_disk_reset(f->folder, NULL));
    assert_ok(test_worker_open(&f->w, NULL));
    assert_int_equal(f->w.checkpoint.offset, -1);
    assert_string_equal(weir_disk_uuid(f->w.disk), uuid);
    assert_int_equal(f->warnings, 0);
}

static void a_later_format_is_refused(void **in) {
    fixture *f = *in;
    test_worker_close(&f->w);
    do_harm(f, (harm){.pattern = "weir.id", .text = "weir state 3"});
    weir_error *error = NULL;
    assert_int_equal(test_worker_open(&f->w, &error), WEIR_INCOMPATIBLE);
    assert_mentions(error, "has format 3");
    weir_error_free(error);
}

static void assert_rebuilt(fixture *f) {
    int warnings = f->warnings;
    assert_ok(test_worker_open(&f->w, NULL));
    assert_int_equal(f->warnings, warnings + 1);
    assert_int_equal(f->w.checkpoint.offset, -1);
    assert_ok(test_worker_restore(&f->w));
    assert_ok(check_rows(&f->w, COUNT));
    assert_ok(weir_kv_pool_flush(f->w.pool));
    test_worker_close(&f->w);
}

static void damage_seen_at_the_start_is_rebuilt(void **in) {
    static const char *const files[] = {"weir.id", "weir.db/CURRENT", "weir.db/MANIFEST-*"};
    fixture *f = *in;
    fill_and_stop(&f->w);
    for (size_t i = 0; i < WEIR_COUNT(files); i++) {
        do_harm(f, (harm){.pattern = files[i], .percent = 10, .text = "rubbish"});
        assert_rebuilt(f);
    }
}

static void damage_seen_later_is_reported_and_then_rebuilt(void **in) {
    fixture *f = *in;
    fill_and_stop(&f->w);
    /* A small file is mostly its index and properties, which are read at the start. */
    do_harm(f, (harm){"weir.db/*.sst", 40, "rubbish", .least_bytes = 100L * SIZE});
    weir_error *error = NULL;
    weir_status status = test_worker_open(&f->w, &error);
    if (status == WEIR_OK) status = check_rows(&f->w, COUNT);
    assert_int_equal(status, WEIR_CORRUPT);
    assert_mentions(error ? error : weir_kv_pool_error(f->w.pool), "is damaged");
    weir_error_free(error);
    test_worker_close(&f->w);
    assert_rebuilt(f);
}

/* So few rows that no compaction removes a file, which would give the damage away. */
static void no_row_is_lost_to_a_file_cut_short(void **in) {
    static const char *const files[] = {"weir.db/MANIFEST-*", "weir.db/*.log"};
    enum { FEW = 1020 };
    fixture *f = *in;
    assert_ok(test_worker_fill(&f->w, 0, 0, FEW, SIZE));
    for (size_t i = 0; i < WEIR_COUNT(files); i++) {
        for (long percent = 5; percent < 100; percent += 15) {
            test_worker_close(&f->w);
            assert_ok(weir_disk_reset(f->folder, NULL));
            assert_ok(test_worker_open(&f->w, NULL));
            assert_ok(test_worker_restore(&f->w));
            assert_ok(weir_kv_pool_flush(f->w.pool));
            test_worker_close(&f->w);

            do_harm(f, (harm){.pattern = files[i], .percent = percent});
            assert_ok(test_worker_open(&f->w, NULL));
            assert_ok(test_worker_restore(&f->w));
            assert_ok(check_rows(&f->w, FEW));
        }
    }
}

static void a_refused_write_is_reported_and_loses_nothing(void **in) {
    fixture *f = *in;
    struct rlimit before;
    assert_int_equal(getrlimit(RLIMIT_FSIZE, &before), 0);
    assert_true(signal(SIGXFSZ, SIG_IGN) != SIG_ERR);
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &(struct rlimit){100 << 10, before.rlim_max}), 0);
    weir_status status = test_worker_fill(&f->w, 0, 0, COUNT, SIZE);
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &before), 0);
    assert_int_equal(status, WEIR_IO);
    assert_mentions(weir_kv_pool_error(f->w.pool), f->folder);
    assert_mentions(weir_kv_pool_error(f->w.pool), "File too large");

    test_worker_close(&f->w);
    assert_ok(test_worker_open(&f->w, NULL));
    assert_ok(test_worker_restore(&f->w));
    assert_ok(check_rows(&f->w, f->w.log.end));
}

static void *fill_partition(void *worker) {
    test_worker *w = worker;
    weir_status status = test_worker_fill(w, 0, 0, COUNT / 4, SIZE);
    if (status == WEIR_OK) status = check_rows(w, COUNT / 4);
    return status == WEIR_OK ? NULL : worker;
}

static void pools_on_many_threads_share_a_disk(void **in) {
    fixture *f = *in;
    test_worker_close(&f->w);
    f->w.options.no_thread = false;
    assert_ok(test_worker_open(&f->w, NULL));
    test_worker workers[3];
    pthread_t threads[3];
    for (int32_t i = 0; i < 3; i++) {
        test_worker *w = &workers[i];
        *w = (test_worker){0};
        test_log_init(&w->log, "rows", 1 << 20);
        assert_ok(weir_kv_pool_new_logged(&f->w.heap, 512 << 10, f->w.disk, &w->pool, NULL));
        assert_ok(weir_state_open(w->pool, &spec, i + 1, &w->state));
        assert_ok(weir_state_bind(w->state, &w->log.topic, &w->checkpoint));
        assert_int_equal(pthread_create(&threads[i], NULL, fill_partition, w), 0);
    }
    for (size_t i = 0; i < 3; i++) {
        void *failed;
        assert_int_equal(pthread_join(threads[i], &failed), 0);
        assert_null(failed);
        assert_true(weir_kv_pool_measure(workers[i].pool).disk_reads > COUNT / 8);
        test_worker_close(&workers[i]);
        test_log_release(&workers[i].log);
    }
}

static size_t count_tables(const fixture *f) {
    char pattern[PATH_BYTES];
    (void)snprintf(pattern, sizeof pattern, "%s/weir.db/*.sst", f->folder);
    glob_t found = {0};
    size_t count = glob(pattern, 0, NULL, &found) == 0 ? found.gl_pathc : 0;
    globfree(&found);
    return count;
}

static void write_run(test_worker *w) {
    assert_ok(test_worker_fill(w, 0, 0, 150, SIZE));
    weir_writeback_request_checkpoint(w->state); /* by key, since dropping a stash adds a run */
    assert_ok(weir_kv_pool_flush(w->pool));
}

static void runs_are_merged_sooner_once_the_disk_is_read(void **in) {
    enum { RUNS = 16, PATIENCE_SECONDS = 120 };
    fixture *f = *in;
    for (int i = 0; i < RUNS; i++) write_run(&f->w);
    assert_in_range(count_tables(f), RUNS, RUNS + 2);
    weir_storage_engine *storage = weir_disk_storage(f->w.disk);
    weir_buf value = weir_buf_on(NULL);
    for (int i = 0; i < 5000; i++)
        assert_ok(storage->ops->get(storage, weir_bytes_text("absent"), &value, NULL));
    weir_buf_release(&value);
    write_run(&f->w);
    for (int i = 0; i < PATIENCE_SECONDS * 100 && count_tables(f) >= 10; i++) usleep(10000);
    assert_in_range(count_tables(f), 1, 9);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(a_folder_has_one_holder_and_keeps_its_uuid),
        TEST(a_later_format_is_refused),
        TEST(damage_seen_at_the_start_is_rebuilt),
        TEST(damage_seen_later_is_reported_and_then_rebuilt),
        TEST(no_row_is_lost_to_a_file_cut_short),
        TEST(a_refused_write_is_reported_and_loses_nothing),
        TEST(runs_are_merged_sooner_once_the_disk_is_read),
        TEST(pools_on_many_threads_share_a_disk),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
