#include "world.h"
#include "allocator.h"
#include "base/error.h"
#include "instance/internal.h"
#include "worker/commit.h"

#include <inttypes.h>
#include <stdio.h>

enum {
    TICK_MS = 50,         /* the broker's timers are no finer than this */
    LOOK_EVERY_MS = 500,  /* for the end of a run */
    REST_MS = 4000,       /* longer than any timer, or any wait for a sender to be called quiet */
    PATIENCE_MS = 180000, /* for a recovery */
    TRANSACTION_MS = 10000
};

static void trace(int64_t now_ms, const char *who, const char *what) {
    printf("%9.3f %s: %s\n", (double)(now_ms - START_MS) / 1000, who, what);
}

void weir_world_note(const world *w, const process *p, const char *what) {
    if (w->options.trace) trace(w->now_ms, p ? p->name : "world", what);
}

static void on_log(void *user, int32_t level, const char *event, const char *message) {
    const process *p = user;
    weir_world_note(p->world, p, message);
}

static weir_status on_trace(void *user, const weir_event *event) {
    static const char *const fates[] = {"passes", "absorbs", "holds", "rejects"};
    const process *p = user;
    const weir_record *record = event->record;
    char text[1200];
    snprintf(text, sizeof text, "%s/%d %s %s = %s at %" PRId64 ", its time being %" PRId64 " %s",
             event->step->name, (int)event->partition, fates[event->fate],
             weir_show(record->key).text, weir_show(record->value).text, record->timestamp_ms,
             event->clock_ms, event->reason < 0 ? "" : weir_reason_name(event->reason));
    weir_world_note(p->world, p, text);
    return WEIR_OK;
}

/* ---- Input ---- */

static void write_input(world *w, const input *in) {
    const char *topic = weir_source_names[in->source];
    weir_message message = {.key = in->key,
                            .value = weir_bytes_text("k0 k0 #0 aborted"),
                            .timestamp_ms = in->timestamp_ms + 50000,
                            .partition = in->partition};
    if (w->transactional_input && one_in(&w->dice, 10)) {
        weir_sim_write(w->sim, "failing producer", topic, &message);
        weir_sim_end(w->sim, "failing producer", false);
    }
    message.value = in->value;
    message.timestamp_ms = in->timestamp_ms;
    weir_sim_write(w->sim, w->transactional_input ? topic : NULL, topic, &message);
    if (in->ends_transaction) weir_sim_end(w->sim, topic, true);
}

/* Writes what is due, and returns whether that was all. */
static bool feed(world *w) {
    const scenario *s = w->scenario;
    bool all = true;
    for (source_id id = 0; id < SOURCE_COUNT; id++) {
        size_t *next = &w->next_input[id];
        if (*next == s->input_count) continue;
        for (; *next < s->input_count; ++*next) {
            const input *in = &s->inputs[*next];
            if (in->source != id) continue;
            if (START_MS + in->written_ms > w->now_ms) break;
            write_input(w, in);
        }
        if (*next == s->input_count)
            weir_sim_end(w->sim, weir_source_names[id], true);
        else
            all = false;
    }
    return all;
}

/* ---- Processes ---- */

void weir_world_replace_disk(world *w, process *p) {
    weir_ramdisk_free(p->storage);
    p->storage = weir_ramdisk_new(roll(&w->dice));
}

void weir_world_kill(world *w, process *p, int64_t down_ms) {
    weir_instance_free(p->instance);
    weir_disk_free(p->disk);
    p->instance = NULL;
    p->disk = NULL;
    p->host.frozen = p->deployed = p->stopping = false;
    p->start_ms = down_ms == NEVER ? NEVER : w->now_ms + down_ms;
    if (weir_heap_used(&p->heap))
        weir_fail(&w->error, WEIR_FAILED, "%s never gave back %zu bytes of its budget", p->name,
                  weir_heap_used(&p->heap));
}

/* The process has ended by itself, as `status` and `cause` tell. It frees `cause`. */
static void ended(world *w, process *p, weir_status status, weir_error *cause) {
    weir_malloc_watch.watching = false;
    const char *why = cause ? weir_error_message(cause) : "exited";
    weir_world_note(w, p, why);
    bool starved =
        weir_malloc_watch.fail_at && weir_malloc_watch.count >= weir_malloc_watch.fail_at;
    if (status == WEIR_OK && !p->stopping) {
        w->exited = true;
        if (!w->exit_at_end) weir_fail(&w->error, WEIR_FAILED, "%s stopped unasked", p->name);
    } else if (status == WEIR_NO_MEMORY && starved) {
        weir_malloc_watch.fail_at = 0;
    } else if (status == WEIR_IO && p->failed_writes) {
        p->failed_writes--;
    } else if (status != WEIR_OK) {
        weir_fail(&w->error, WEIR_FAILED, "%s gave up: %s", p->name, why);
    }
    if (status != WEIR_OK && !cause)
        weir_fail(&w->error, WEIR_FAILED, "%s failed with no message", p->name);
    weir_error_free(cause);
    weir_world_kill(w, p, p->stopping ? p->down_ms : between(&w->dice, 0, 2000));
}

static void start(world *w, process *p) {
    weir_world_note(w, p, "starts");
    p->options.exit_at_end = w->exit_at_end;
    weir_heap_init(&p->heap, WEIR_DEFAULT_MEMORY_BYTES);
    weir_error *error = NULL;
    weir_malloc_watch.watching = true;
    weir_status status = weir_disk_open(
        &(weir_disk_options){.storage = p->storage, .no_thread = true}, &p->disk, &error);
    if (status == WEIR_OK)
        status = weir_instance_new(&(weir_instance_setup){.graph = w->scenario->builder,
                                                          .application = "app",
                                                          .process_id = weir_disk_uuid(p->disk),
                                                          .options = &p->options,
                                                          .transport = &p->host.transport,
                                                          .heap = &p->heap,
                                                          .disk = p->disk,
                                                          .seed = roll(&w->dice),
                                                          .pool_bytes = w->pool_bytes,
                                                          .queue_bytes = w->queue_bytes},
                                   &p->instance, &error);
    weir_malloc_watch.watching = false;
    for (int32_t i = 0; i < MAX_WORKERS; i++) p->worker_ms[i] = NEVER;
    p->helper_ms = p->disk_ms = w->now_ms;
    if (status != WEIR_OK) ended(w, p, status, error);
}

/* Each process has a steady clock of its own, and a wall clock that is a little off. */
static weir_now now_of(const world *w, const process *p) {
    return (weir_now){.wall_ms = w->now_ms + p->skew_ms, .steady_ms = w->now_ms - START_MS + 5000};
}

static void deploy(world *w, process *p) {
    weir_error *error = NULL;
    weir_status status = weir_instance_deploy(p->instance, now_of(w, p), &error);
    if (status == WEIR_UNAVAILABLE) {
        weir_error_free(error);
        p->helper_ms = w->now_ms + TICK_MS;
    } else if (status != WEIR_OK) {
        ended(w, p, status, error);
    } else {
        p->deployed = true;
        for (int32_t i = 0; i < p->options.threads; i++) p->worker_ms[i] = w->now_ms;
        snprintf(w->rejects_topic, sizeof w->rejects_topic, "%s",
                 weir_instance_layout(p->instance)->rejects->name);
    }
}

/* Nothing wakes a thread early, and it may oversleep. */
static int64_t next_turn(world *w, const process *p, int64_t sleep_ms) {
    if (sleep_ms == WEIR_STEP_DONE) return NEVER;
    if (sleep_ms == 0) return w->now_ms + between(&w->dice, 0, p->step_ms);
    int64_t nap_ms = between(&w->dice, 1, w->nap_ms);
    return w->now_ms + (sleep_ms > 100 ? 100 : sleep_ms > nap_ms ? sleep_ms : nap_ms);
}

static bool is_running(const process *p) {
    return p->instance && !p->host.frozen;
}

static void end_if_done(world *w, process *p) {
    if (!is_running(p) || !p->deployed) return;
    for (size_t i = 0; i < MAX_WORKERS; i++)
        if (p->worker_ms[i] != NEVER) return;
    weir_error *error = NULL;
    weir_status status = weir_instance_failure(p->instance, &error);
    ended(w, p, status, error);
}

/* Threads are numbered: the workers, the admin thread, the disk's. */
static int64_t *turn_of(process *p, size_t thread) {
    if (thread < MAX_WORKERS) return &p->worker_ms[thread];
    return thread == MAX_WORKERS ? &p->helper_ms : &p->disk_ms;
}

/* Waives WEIR_RULE_DISK_AFTER_COMMIT: a worker that is about to send its offsets is made to treat
 * its state as committed already, and to start writing it to the disk. */
static void release_states_early(const world *w, process *p, size_t thread) {
    if (!(w->options.waived_rules & WEIR_RULE_DISK_AFTER_COMMIT) ||
        !(p->host.calls & WEIR_SIM_TOOK_GROUP))
        return;
    weir_worker *worker = &p->instance->workers[thread];
    weir_commit_release_states(worker);
    (void)weir_kv_pool_tick(worker->pool, now_of(w, p).wall_ms);
}

static void step(world *w, process *p, size_t thread) {
    int64_t *turn_ms = turn_of(p, thread);
    weir_malloc_watch.watching = thread < MAX_WORKERS || !w->options.watches_only_workers;
    p->host.calls = 0;
    if (thread > MAX_WORKERS)
        *turn_ms = w->now_ms + between(&w->dice, 0, p->disk_step_ms) +
                   (weir_disk_write_next(p->disk) ? 0 : TICK_MS);
    else if (!p->deployed)
        deploy(w, p);
    else if (thread == MAX_WORKERS)
        *turn_ms = next_turn(w, p, weir_instance_step_admin(p->instance, now_of(w, p)));
    else
        *turn_ms = next_turn(w, p, weir_instance_step_worker(p->instance, thread, now_of(w, p)));
    weir_malloc_watch.watching = false;
    release_states_early(w, p, thread);
    if (w->quick_disks && thread < MAX_WORKERS) p->disk_ms = w->now_ms;
    weir_faults_spring(w, p);
    end_if_done(w, p);
}

/* Gives each thread that is due one step, and moves the clock to when the next is. */
static void turn(world *w) {
    enum { THREADS = MAX_WORKERS + 2 };
    size_t total = w->process_count * THREADS, first = (size_t)between(&w->dice, 0, 1000);
    int64_t next_ms = w->now_ms + TICK_MS;
    for (size_t i = first; i < first + total; i++) {
        process *p = &w->processes[i % total / THREADS];
        if (!p->instance && p->start_ms <= w->now_ms) start(w, p);
        const int64_t *turn_ms = turn_of(p, i % THREADS);
        if (is_running(p) && *turn_ms <= w->now_ms) step(w, p, i % THREADS);
        if (is_running(p) && *turn_ms < next_ms) next_ms = *turn_ms;
    }
    if (next_ms > w->now_ms) w->now_ms = next_ms;
    weir_sim_advance(w->sim, w->now_ms);
    if (weir_sim_violation(w->sim))
        weir_fail(&w->error, WEIR_FAILED, "the broker saw %s", weir_sim_violation(w->sim));
}

/* ---- Runs ---- */

/* What keeps the world from being at rest, or NULL. */
static const char *unrest(world *w) {
    for (process *p = w->processes; p < w->processes + w->process_count; p++) {
        if (!p->instance && p->start_ms == NEVER) continue;
        if (!is_running(p) || p->host.cut || p->stopping) return "a process that is not up";
        weir_report *report = NULL;
        weir_instance_report(p->instance, &report, NULL);
        int32_t phase = report ? report->phase : WEIR_APP_FAILED;
        weir_report_free(report);
        if (phase != WEIR_APP_RUNNING) return weir_app_phase_name(phase);
    }
    if (w->now_ms < w->held_until_ms) return "a worker that is held up";
    if (!weir_sim_is_balanced(w->sim)) return "a slot without an owner";
    if (weir_sim_backlog(w->sim)) return weir_sim_backlog(w->sim);
    if (w->now_ms - weir_sim_written_ms(w->sim) < LOOK_EVERY_MS) return "writes that never end";
    return w->exit_at_end ? "an exit at the end" : NULL;
}

static bool run_to_rest(world *w) {
    int64_t look_ms = 0, restless_ms = w->now_ms, troubled_ms = w->now_ms;
    while (!w->error && !w->exited) {
        bool troubled = !feed(w) || w->next_fault_ms != NEVER;
        weir_faults_run(w);
        turn(w);
        if (troubled) troubled_ms = restless_ms = w->now_ms;
        if (troubled || w->now_ms < look_ms) continue;
        look_ms = w->now_ms + LOOK_EVERY_MS;
        const char *cause = unrest(w);
        if (cause) restless_ms = w->now_ms;
        if (w->now_ms - restless_ms > REST_MS) break;
        if (cause && w->now_ms - troubled_ms > PATIENCE_MS)
            weir_fail(&w->error, WEIR_FAILED, "stuck on: %s", cause);
    }
    return !w->error;
}

bool weir_world_run(world *w) {
    run_to_rest(w);
    weir_malloc_watch.fail_at = 0;
    weir_world_note(w, NULL, "the run is over");
    for (size_t i = 0; i < w->process_count; i++) weir_world_kill(w, &w->processes[i], NEVER);
    for (int i = 0; i < 3; i++) weir_sim_advance(w->sim, w->now_ms += TRANSACTION_MS);
    return !w->error;
}

bool weir_world_feed(world *w, size_t index) {
    while (!w->error && w->now_ms <= START_MS + w->scenario->inputs[index].written_ms) {
        feed(w);
        turn(w);
    }
    return !w->error;
}

bool weir_world_audit(world *w, weir_ledger **ledger) {
    process *p = w->processes;
    w->exit_at_end = w->exited = false;
    w->next_fault_ms = NEVER;
    w->sleeper = NULL;
    weir_world_replace_disk(w, p);
    weir_sim_connect(w->sim, p->name, &p->host);
    p->trap = NULL;
    p->start_ms = w->now_ms;
    return run_to_rest(w) && !weir_instance_ledger(p->instance, ledger, &w->error);
}

static void add_process(world *w) {
    dice *d = &w->dice;
    process *p = &w->processes[w->process_count++];
    p->world = w;
    p->name[0] = (char)('A' + (p - w->processes));
    weir_sim_connect(w->sim, p->name, &p->host);
    weir_world_replace_disk(w, p);
    p->options = *WEIR_OPTIONS(app, .user = p, .on_log = on_log,
                               .at_least_once = w->scenario->at_least_once);
    if (w->options.trace) p->options.on_trace = on_trace;
    p->options.threads = one_in(d, 3) ? MAX_WORKERS : 1;
    p->step_ms = p->disk_step_ms = 1;
    p->start_ms = w->now_ms;
    if (!w->options.faults) return;
    static const char *const forgetful[] = {"delete.retention.ms=1500", NULL};
    if (w->scenario->seed % 4 == 0) p->options.topic_settings = forgetful; /* frequent rewrites */
    p->options.commit_interval_ms = ONE_OF(d, 20, 100, 100, 1000);
    p->step_ms = ONE_OF(d, 1, 5, 40);
    p->disk_step_ms = ONE_OF(d, 1, 50, 400);
    p->skew_ms = between(d, -200, 200);
    p->start_ms += ONE_OF(d, 0, 0, 3000);
}

/* About what its parts take while they are empty. A pool with less commits after every record. */
static size_t bookkeeping_bytes(const scenario *s) {
    const weir_graph *graph = s->builder;
    size_t parts = 2; /* those of the progress */
    for (size_t i = 0; i < graph->node_count; i++) parts += graph->nodes[i]->state.part_count;
    return parts * (size_t)s->width << 11;
}

static void create_topics(world *w) {
    const scenario *s = w->scenario;
    for (source_id id = 0; id < SOURCE_COUNT; id++)
        if (s->sources[id].width)
            weir_sim_create(w->sim, weir_source_names[id], s->sources[id].width);
    for (size_t i = 0; i < s->sink_count; i++) {
        if (s->sinks[i].kind != SINK_TABLE)
            weir_sim_create(w->sim, s->sinks[i].topic, s->width);
        else if (one_in(&w->dice, 2)) /* or Weir creates it */
            weir_sim_create_compacted(w->sim, s->sinks[i].topic, s->width);
        if (s->sinks[i].kind != SINK_TABLE)
            weir_sim_limit(w->sim, s->sinks[i].topic, &s->sinks[i].limits);
    }
    if (s->rejects_limits.batch_bytes) {
        weir_sim_create(w->sim, "app-rejects", 1);
        weir_sim_limit(w->sim, "app-rejects", &s->rejects_limits);
    }
    feed(w);
    if (s->timing != BACKFILL) return;
    int64_t slowest_ms = w->options.faults ? s->duration_ms : 3000;
    for (source_id id = 0; id < SOURCE_COUNT; id++)
        for (int32_t partition = 0; partition < s->sources[id].width; partition++)
            weir_sim_pace(w->sim, weir_source_names[id], partition,
                          partition || id < ORDERS || one_in(&w->dice, 4)
                              ? slowest_ms * ONE_OF(&w->dice, 0, 1, 5, 20, 20) / 20
                              : slowest_ms);
}

void weir_world_init(world *w, const scenario *s, world_options options) {
    *w = (world){.scenario = s, .options = options, .now_ms = START_MS, .next_fault_ms = NEVER};
    dice *d = &w->dice;
    *d = dice_for(s->seed, options.faults ? "rough world" : "calm world");
    w->session_ms = ONE_OF(d, 3000, 6000, 10000);
    w->nap_ms = ONE_OF(d, 30, 100);
    w->transactional_input = s->timing == LAGGING || one_in(d, 2);
    w->exit_at_end = s->timing == BACKFILL && !s->uses_wall_clock && one_in(d, 4);
    weir_sim_options broker = {.reallocate = weir_reallocate,
                               .trace = options.trace ? trace : NULL,
                               .seed = roll(d),
                               .now_ms = w->now_ms,
                               .session_timeout_ms = w->session_ms,
                               .transaction_timeout_ms = TRANSACTION_MS,
                               .latency_ms = 5,
                               .marker_delay_ms = 5,
                               .max_batch = 500,
                               .max_message_bytes = 1 << 20,
                               .waived_rules = options.waived_rules};
    if (options.faults) {
        broker.latency_ms = ONE_OF(d, 0, 20, 150);
        broker.marker_delay_ms = ONE_OF(d, 0, 20, 300);
        broker.max_batch = (size_t)ONE_OF(d, 1, 8, 500);
        if (s->crowded) broker.max_batch = 500;
        broker.max_message_bytes = (size_t)ONE_OF(d, 16 << 10, 1 << 20);
        w->pool_bytes = (size_t)(ONE_OF(d, 0, 16 << 10, 48 << 10) * (s->width + 1));
        if (w->pool_bytes) w->pool_bytes += bookkeeping_bytes(s);
        if (s->is_long) w->pool_bytes *= 8; /* or it takes longer than a recovery may */
        w->queue_bytes = (size_t)ONE_OF(d, 0, 4 << 10);
    }
    w->sim = weir_sim_new(&broker);
    create_topics(w);
    int64_t count = options.faults ? ONE_OF(d, 1, 2, 2, 3, 3, MAX_PROCESSES) : between(d, 1, 2);
    while (count--) add_process(w);
    if (options.faults) weir_faults_plan(w);
    char text[200];
    snprintf(text, sizeof text, "%zu processes, pools of %zu, queues of %zu, exit at end %d",
             w->process_count, w->pool_bytes, w->queue_bytes, w->exit_at_end);
    weir_world_note(w, NULL, text);
}

void weir_world_release(world *w) {
    for (process *p = w->processes; p < w->processes + w->process_count; p++) {
        weir_world_kill(w, p, NEVER);
        weir_ramdisk_free(p->storage);
    }
    weir_sim_free(w->sim);
    weir_error_free(w->error);
}
