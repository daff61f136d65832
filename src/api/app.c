/* The public functions of an application, which runs a topology on Kafka. The engine itself starts
 * no threads and reads no clock. This file gives it both: it runs the first worker on the caller's
 * thread, starts a thread for each other worker and one for administration, and calls each of them
 * in a loop. It also divides the memory budget, and opens the state folder. */
#include "api/call.h"
#include "api/connection.h"
#include "api/paged_query.h"
#include "base/clocks.h"
#include "base/error.h"
#include "base/signals.h"
#include "base/times.h"
#include "instance/catalog.h"
#include "instance/instance.h"
#include "state/disk.h"
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

enum { DEPLOY_MS = 60000, QUERY_MS = 5000, JOIN_POLL_MS = 5, MIN_MEMORY_BYTES = 32 << 20 };

/* A worker, or last of all the admin thread. The first has no thread of its own. */
typedef struct app_thread {
    weir_app *app;
    size_t index;
    pthread_t thread;
    bool has_thread;
} app_thread;

struct weir_app {
    weir_connection connection;
    weir_graph *graph;
    const char *id;
    weir_heap heap;
    weir_disk *disk;
    weir_instance *instance;
    app_thread *threads;
    int *wake_fds;
    size_t thread_count;
    atomic_size_t threads_running;
    atomic_bool is_stopping;

    pthread_mutex_t driving; /* held while the first worker is stepped, and over what follows */
    int64_t deploy_deadline_ms;
    bool has_started;
    bool is_done;
};

static weir_now read_clocks(void) {
    return (weir_now){weir_clock_ms(CLOCK_REALTIME), weir_steady_ms()};
}

static int64_t step(weir_app *app, size_t index) {
    if (index + 1 == app->thread_count)
        return weir_instance_step_admin(app->instance, read_clocks());
    return weir_instance_step_worker(app->instance, index, read_clocks());
}

static void doze(const weir_app *app, size_t index, int64_t sleep_ms) {
    if (sleep_ms <= 0) return;
    bool is_worker = index + 1 < app->thread_count;
    struct pollfd wakes[] = {
        {.fd = app->wake_fds[index], .events = POLLIN},
        {.fd = is_worker ? weir_instance_worker_wait_fd(app->instance, index) : -1,
         .events = POLLIN}};
    eventfd_t count = 0;
    if (poll(wakes, WEIR_COUNT(wakes), (int)weir_min(sleep_ms, INT32_MAX)) > 0 && wakes[0].revents)
        eventfd_read(wakes[0].fd, &count);
}

static void *run_thread(void *user) {
    app_thread *r = user;
    weir_unblock_crash_signals();
    for (int64_t sleep_ms; (sleep_ms = step(r->app, r->index)) != WEIR_STEP_DONE;)
        doze(r->app, r->index, sleep_ms);
    r->app->threads_running--;
    eventfd_write(r->app->wake_fds[0], 1);
    return NULL;
}

/* The threads take no signals, which belong to the program. */
static void start_threads(weir_app *app) {
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    for (size_t i = 1; i < app->thread_count; i++) {
        app_thread *r = &app->threads[i];
        app->threads_running++;
        int code = pthread_create(&r->thread, NULL, run_thread, r);
        r->has_thread = code == 0;
        if (r->has_thread) {
            pthread_setname_np(r->thread,
                               i + 1 == app->thread_count ? "weir-admin" : "weir-worker");
            continue;
        }
        weir_error *error = NULL;
        weir_fail(&error, WEIR_NO_MEMORY, "cannot start a thread (error %d); use fewer", code);
        weir_instance_fail(app->instance, WEIR_NO_MEMORY, error);
        app->threads_running--;
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    app->has_started = true;
}

static void deploy(weir_app *app) {
    if (!app->deploy_deadline_ms) app->deploy_deadline_ms = weir_steady_ms() + DEPLOY_MS;
    app->is_done = app->is_stopping;
    if (app->is_done) return;
    weir_error *error = NULL;
    weir_status status = weir_instance_deploy(app->instance, read_clocks(), &error);
    if (weir_connection_retries(&app->connection, &status, app->deploy_deadline_ms, &error)) return;
    if (status == WEIR_OK) {
        start_threads(app);
        return;
    }
    weir_instance_fail(app->instance, status, error);
    app->is_done = true;
}

/* Steps all that has no thread, and returns how long the caller may sleep. */
static int64_t drive(weir_app *app) {
    int64_t sleep_ms = step(app, 0);
    if (sleep_ms != WEIR_STEP_DONE) return sleep_ms;
    bool is_done = app->threads_running == 0;
    for (size_t i = 1; i < app->thread_count; i++)
        if (!app->threads[i].has_thread && step(app, i) != WEIR_STEP_DONE) is_done = false;
    if (!is_done) return JOIN_POLL_MS;
    for (size_t i = 1; i < app->thread_count; i++)
        if (app->threads[i].has_thread) pthread_join(app->threads[i].thread, NULL);
    app->is_done = true;
    return 0;
}

/* An event loop may query between two polls, when nothing else would step the first worker. */
static bool drive_for_visitor(void *user) {
    weir_app *app = user;
    if (pthread_mutex_trylock(&app->driving) != 0) return false;
    bool is_busy = app->has_started && !app->is_done && step(app, 0) == 0;
    pthread_mutex_unlock(&app->driving);
    return is_busy;
}

weir_status weir_app_poll(weir_app *app, int64_t timeout_ms, int32_t *done, weir_error **error) {
    if (!app || !done) return weir_fail(error, WEIR_INVALID, "weir_app_poll was given NULL");
    int64_t until_ms = weir_time_add(weir_steady_ms(), timeout_ms);
    pthread_mutex_lock(&app->driving);
    for (bool is_first = true; !app->is_done && (is_first || weir_steady_ms() < until_ms);
         is_first = false) {
        if (!app->has_started) {
            deploy(app);
            continue;
        }
        int64_t sleep_ms = drive(app);
        if (sleep_ms > 0) doze(app, 0, weir_min(sleep_ms, until_ms - weir_steady_ms()));
    }
    *done = app->is_done;
    pthread_mutex_unlock(&app->driving);
    return *done ? weir_instance_failure(app->instance, error) : WEIR_OK;
}

weir_status weir_app_run(weir_app *app, weir_error **error) {
    int32_t done = 0;
    return weir_app_poll(app, INT64_MAX, &done, error);
}

void weir_app_stop(weir_app *app) {
    if (!app) return;
    app->is_stopping = true;
    weir_instance_stop(app->instance);
}

/* ---- Making and freeing ---- */

static const char *state_folder(weir_app *app) {
    weir_arena *arena = &app->connection.arena;
    const char *given = app->connection.options.state_dir;
    if (given) return weir_arena_format(arena, "%s/%s", given, app->id);
    const char *state = secure_getenv("XDG_STATE_HOME");
    if (state && *state) return weir_arena_format(arena, "%s/weir/%s", state, app->id);
    const char *home = secure_getenv("HOME");
    return weir_arena_format(arena, "%s/.local/state/weir/%s", home && *home ? home : ".", app->id);
}

static weir_status make_threads(weir_app *app, weir_error **error) {
    int32_t threads = app->connection.options.threads;
    size_t count = (threads ? (size_t)threads : 1) + 1;
    app->threads = weir_arena_alloc(&app->connection.arena, count, sizeof(app_thread));
    app->wake_fds = weir_arena_alloc(&app->connection.arena, count, sizeof(int));
    if (!app->threads || !app->wake_fds) return weir_fail_memory(error);
    for (size_t i = 0; i < count; i++) {
        app->threads[i] = (app_thread){.app = app, .index = i};
        app->wake_fds[i] = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
        if (app->wake_fds[i] < 0)
            return weir_fail(error, WEIR_IO, "cannot open an eventfd (error %d); raise `ulimit -n`",
                             errno);
        app->thread_count++;
    }
    return WEIR_OK;
}

static weir_status make_instance(weir_app *app, weir_error **error) {
    const weir_app_options *options = &app->connection.options;
    size_t budget =
        options->memory_bytes ? (size_t)options->memory_bytes : WEIR_DEFAULT_MEMORY_BYTES;
    size_t disk_bytes = weir_disk_memory_bytes(budget);
    size_t buffer_bytes =
        (size_t)weir_min((int64_t)(budget / 6), (32 << 20) + (int64_t)(budget / 16));
    if (budget < MIN_MEMORY_BYTES || disk_bytes > budget / 2)
        return weir_fail(error, WEIR_INVALID,
                         "a memory budget of %zu bytes is too small to run on Kafka; give at least "
                         "32 MiB",
                         budget);
    /* The client's queues can fill faster than state could make room, so their part is set aside.
     */
    weir_heap_init(&app->heap, budget - buffer_bytes);
    const weir_disk_options disk = {.folder = state_folder(app),
                                    .memory_bytes = disk_bytes,
                                    .heap = &app->heap,
                                    .log = options->on_log,
                                    .user = options->user};
    if (!disk.folder) return weir_fail_memory(error);
    WEIR_TRY(weir_disk_open(&disk, &app->disk, error));
    const weir_instance_setup setup = {.graph = app->graph,
                                       .application = app->id,
                                       .process_id = weir_disk_uuid(app->disk),
                                       .options = options,
                                       .transport = app->connection.transport,
                                       .heap = &app->heap,
                                       .disk = app->disk,
                                       .wake_fds = app->wake_fds,
                                       .seed =
                                           (uint64_t)weir_steady_ms() << 22 ^ (uint64_t)getpid(),
                                       .drive = drive_for_visitor,
                                       .driver = app,
                                       .buffer_bytes = buffer_bytes};
    return weir_instance_new(&setup, &app->instance, error);
}

static weir_status open_app(weir_app *app, const char *id, const weir_app_options *options,
                            weir_error **error) {
    WEIR_TRY(weir_connection_open(&app->connection, options, error));
    app->id = weir_arena_format(&app->connection.arena, "%s", id);
    if (!app->id) return weir_fail_memory(error);
    WEIR_TRY(make_threads(app, error));
    return make_instance(app, error);
}

weir_status weir_app_new(weir_builder *builder, const char *id, const weir_app_options *options,
                         weir_app **app, weir_error **error) {
    if (!app) return weir_fail(error, WEIR_INVALID, "weir_app_new has nowhere to put its result");
    *app = NULL;
    WEIR_TRY(weir_builder_check(builder, error));
    WEIR_TRY(weir_catalog_check_id(id, error));
    weir_app *made = calloc(1, sizeof *made);
    if (!made) return weir_fail_memory(error);
    made->graph = weir_graph_retain(builder);
    made->driving = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    weir_status status = open_app(made, id, options, error);
    if (status == WEIR_OK)
        *app = made;
    else
        weir_app_free(made);
    return status;
}

void weir_app_free(weir_app *app) {
    if (!app) return;
    if (app->has_started) {
        weir_app_stop(app);
        weir_app_run(app, NULL);
    }
    weir_instance_free(app->instance);
    weir_disk_free(app->disk);
    for (size_t i = 0; i < app->thread_count; i++) close(app->wake_fds[i]);
    weir_connection_close(&app->connection);
    weir_graph_release(app->graph);
    pthread_mutex_destroy(&app->driving);
    free(app);
}

/* ---- Watching ---- */

weir_status weir_app_ledger(weir_app *app, weir_ledger **ledger, weir_error **error) {
    if (ledger) *ledger = NULL;
    if (!app || !ledger) return weir_fail(error, WEIR_INVALID, "weir_app_ledger was given NULL");
    return weir_instance_ledger(app->instance, ledger, error);
}

weir_status weir_app_report(weir_app *app, weir_report **report, weir_error **error) {
    if (report) *report = NULL;
    if (!app || !report) return weir_fail(error, WEIR_INVALID, "weir_app_report was given NULL");
    return weir_instance_report(app->instance, report, error);
}

static weir_status find_owner(const weir_group_member *members, size_t count, int32_t partition,
                              weir_buf *address, weir_error **error) {
    for (size_t m = 0; m < count; m++) {
        for (size_t i = 0; i < members[m].partition_count; i++) {
            if (members[m].partitions[i] != partition) continue;
            if (!members[m].address[0])
                return weir_fail(error, WEIR_NOT_FOUND,
                                 "the process that owns partition %d gave no address", partition);
            weir_status status =
                weir_buf_append(address, members[m].address, strlen(members[m].address));
            return status == WEIR_OK ? WEIR_OK : weir_fail_memory(error);
        }
    }
    return weir_fail(error, WEIR_UNAVAILABLE, "partition %d has no owner just now", partition);
}

weir_status weir_app_owner(weir_app *app, int32_t partition, weir_buf *address,
                           weir_error **error) {
    if (!app || !address) return weir_fail(error, WEIR_INVALID, "weir_app_owner was given NULL");
    weir_transport *transport = app->connection.transport;
    weir_arena arena = {0};
    const weir_group_member *members = NULL;
    size_t count = 0;
    weir_status status =
        transport->ops->describe_group(transport, app->id, &arena, &members, &count, error);
    if (status == WEIR_UNAVAILABLE) count = 0;
    if (status == WEIR_OK || status == WEIR_UNAVAILABLE)
        status = find_owner(members, count, partition, address, error);
    weir_arena_release(&arena);
    return status;
}

static weir_status ask_slot(void *paged, weir_slot *slot, weir_error **error) {
    return weir_paged_query_ask(paged, slot, error);
}

weir_status weir_app_locate(weir_app *app, const char *store, const weir_bytes *key,
                            int32_t *partition, int32_t *partition_count, weir_error **error) {
    if (!app || !store || !partition || !partition_count)
        return weir_fail(error, WEIR_INVALID, "weir_app_locate was given NULL");
    const weir_node *node = weir_graph_find_store(app->graph, store);
    if (!node) return weir_fail(error, WEIR_NOT_FOUND, "no store is called '%.200s'", store);
    const weir_layout *layout = weir_instance_layout(app->instance);
    if (!layout)
        return weir_fail(error, WEIR_UNAVAILABLE, "the partitions of '%.200s' are not known yet",
                         store);
    const weir_group_layout *group = weir_layout_group(layout, node);
    *partition_count = group ? group->partition_count : layout->stage_widths[node->info.stage];
    bool has_home = group && key && key->data && weir_is_placed(&node->output.placement);
    *partition = has_home ? weir_place(&group->placement, *key, *partition_count) : -1;
    return WEIR_OK;
}

weir_status weir_app_query(weir_app *app, const char *store, const weir_query_options *options,
                           weir_page **page, weir_error **error) {
    if (page) *page = NULL;
    if (!app || !page) return weir_fail(error, WEIR_INVALID, "weir_app_query was given NULL");
    weir_paged_query *paged = NULL;
    WEIR_TRY(weir_paged_query_new(app->graph, &app->heap, store, options, &paged, error));
    weir_status status = weir_instance_call_slots(app->instance, ask_slot, paged, QUERY_MS, error);
    if (status == WEIR_OK) status = weir_paged_query_finish(paged, page, error);
    weir_paged_query_free(paged);
    return status;
}
