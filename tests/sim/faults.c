/* What goes wrong in a world, and when. Each run uses only some kinds of fault, since a rare
 * sequence of a few is otherwise crowded out by the rest. */
#include "allocator.h"
#include "world.h"

#define DAY_MS INT64_C(86400000)

/* Within the session, or well past it. */
static int64_t a_while(world *w) {
    return one_in(&w->dice, 2) ? between(&w->dice, 0, 1500)
                               : w->session_ms + between(&w->dice, -500, 6000);
}

static void crash(world *w, process *p) {
    weir_world_note(w, p, "FAULT: killed");
    weir_world_kill(w, p, a_while(w));
}

static void cut_power(world *w, process *p) {
    weir_world_note(w, p, "FAULT: loses power");
    weir_world_kill(w, p, a_while(w));
    weir_ramdisk_crash(p->storage, (size_t)between(&w->dice, 1, ONE_OF(&w->dice, 5, 50, 1000)));
}

static void lose_disk(world *w, process *p) {
    weir_world_note(w, p, "FAULT: loses its disk");
    weir_world_kill(w, p, a_while(w));
    weir_world_replace_disk(w, p);
}

static void fail_write(world *w, process *p) {
    weir_world_note(w, p, "FAULT: a write will fail");
    weir_ramdisk_fail_after(p->storage, (size_t)between(&w->dice, 0, 30));
    p->failed_writes++;
}

static void fail_allocation(world *w, process *p) {
    if (weir_malloc_watch.fail_at) return;
    weir_world_note(w, NULL, "FAULT: an allocation will fail");
    weir_malloc_watch.fail_at = weir_malloc_watch.count + (uint64_t)between(&w->dice, 1, 100);
}

static void stop_for(world *w, process *p, int64_t down_ms) {
    weir_world_note(w, p, "is asked to stop");
    weir_instance_stop(p->instance);
    p->stopping = true;
    p->down_ms = down_ms;
}

static void stop(world *w, process *p) {
    stop_for(w, p, a_while(w));
}

static void freeze_for(world *w, process *p, int64_t duration_ms) {
    weir_world_note(w, p, "FAULT: frozen");
    p->host.frozen = true;
    p->thaw_ms = w->now_ms + duration_ms;
}

static void freeze(world *w, process *p) {
    freeze_for(w, p, a_while(w));
}

/* One worker is held up, while the client library's threads carry on. */
static void hold_worker(world *w, process *p) {
    int64_t *turn_ms = &p->worker_ms[between(&w->dice, 0, MAX_WORKERS - 1)];
    if (*turn_ms == NEVER) return;
    weir_world_note(w, p, "FAULT: a worker is held up");
    *turn_ms = w->now_ms + a_while(w);
    if (*turn_ms > w->held_until_ms) w->held_until_ms = *turn_ms;
}

static void disconnect(world *w, process *p) {
    weir_world_note(w, p, "FAULT: cut off");
    p->host.cut = true;
    p->reconnect_ms = w->now_ms + a_while(w);
}

static void expel(world *w, process *p) {
    bool keeps_id = one_in(&w->dice, 2);
    weir_world_note(w, p, keeps_id ? "FAULT: its generation is refused" : "FAULT: expelled");
    (keeps_id ? weir_sim_outdate : weir_sim_expel)(&p->host);
}

static void stall(world *w, process *p) {
    if (!one_in(&w->dice, 3)) return;
    weir_world_note(w, p, "FAULT: a handle stalls");
    weir_sim_stall(&p->host);
}

static void make_flaky(world *w, process *p) {
    weir_world_note(w, p, "FAULT: calls start to fail");
    p->host.timeouts = (unsigned)ONE_OF(&w->dice, 0, 100, 400);
    p->host.aborts = (unsigned)ONE_OF(&w->dice, 0, 40, 200);
    p->host.deaths = (unsigned)ONE_OF(&w->dice, 0, 0, 40);
    p->reliable_ms = w->now_ms + a_while(w);
}

static void compact(world *w, process *p) {
    weir_world_note(w, NULL, "the cleaner runs");
    weir_sim_compact(w->sim);
}

/* Everything is down for so long that compacted topics lose their tombstones. */
static void black_out(world *w, process *p) {
    if (w->scenario->timing == LAGGING || w->scenario->limits_time ||
        w->now_ms < w->last_fault_ms - 10000)
        return;
    weir_world_note(w, NULL, "FAULT: everything is down for two days");
    weir_sim_compact(w->sim);
    for (size_t i = 0; i < w->process_count; i++)
        weir_world_kill(w, &w->processes[i], 2 * DAY_MS + between(&w->dice, 0, 3000));
    weir_sim_advance(w->sim, w->now_ms += 2 * DAY_MS);
    weir_sim_compact(w->sim);
}

/* The process sleeps in the middle of a rebalance. The others take over its slots and may leave
 * again, so that it wakes to find the slots its own, as if nothing had happened. */
static void oversleep(world *w, process *p) {
    freeze_for(w, p, w->session_ms + between(&w->dice, 3000, 6000));
    if (!one_in(&w->dice, 3)) w->sleeper = p;
}

static void make_zombie(world *w, process *p) {
    process *other = &w->processes[between(&w->dice, 0, (int64_t)w->process_count - 1)];
    p->trap = oversleep;
    p->trap_calls = WEIR_SIM_REVOKED;
    if (other != p && other->instance) stop_for(w, other, between(&w->dice, 1000, 3000));
}

const fault weir_faults[] = {
    {"crash", crash},
    {"power", cut_power},
    {"lost-disk", lose_disk},
    {"failed-write", fail_write},
    {"allocation", fail_allocation},
    {"stop", stop},
    {"freeze", freeze},
    {"hold", hold_worker},
    {"disconnect", disconnect},
    {"expel", expel},
    {"stall", stall},
    {"flaky", make_flaky},
    {"compact", compact},
    {"blackout", black_out},
    {"zombie", make_zombie},
};
const size_t weir_fault_count = COUNT(weir_faults);

void weir_faults_plan(world *w) {
    w->fault_kinds = w->options.fault_kinds;
    for (int64_t odds = ONE_OF(&w->dice, 1, 2, 4, 8); !w->fault_kinds;)
        for (size_t i = 0; i < weir_fault_count; i++)
            w->fault_kinds |= (uint32_t)one_in(&w->dice, odds) << i;
    w->fault_gap_ms = ONE_OF(&w->dice, 1500, 4000, 8000);
    w->next_fault_ms = w->now_ms + between(&w->dice, 0, w->fault_gap_ms);
    w->last_fault_ms = w->now_ms + w->scenario->duration_ms + 3000;
}

static void strike(world *w) {
    process *p = &w->processes[between(&w->dice, 0, (int64_t)w->process_count - 1)];
    if (!p->instance || p->host.frozen) return;
    size_t kind;
    do kind = (size_t)between(&w->dice, 0, COUNT(weir_faults) - 1);
    while (!(w->fault_kinds >> kind & 1));
    w->fault_count++;
    if (one_in(&w->dice, 2)) {
        weir_faults[kind].strike(w, p);
        return;
    }
    p->trap = weir_faults[kind].strike;
    p->trap_calls = 1U << between(&w->dice, 0, WEIR_SIM_CALL_KINDS - 1);
    if (one_in(&w->dice, 2)) p->trap_calls |= WEIR_SIM_PRODUCED;
}

void weir_faults_spring(world *w, process *p) {
    fault_fn trap = p->trap;
    if (!trap || !p->instance || !(p->host.calls & p->trap_calls)) return;
    p->trap = NULL;
    if (w->next_fault_ms != NEVER) trap(w, p);
}

void weir_faults_run(world *w) {
    bool clear_the_field = w->sleeper && w->now_ms > w->sleeper->thaw_ms - 1000;
    for (process *p = w->processes; p < w->processes + w->process_count; p++) {
        weir_sim_host *host = &p->host;
        if (clear_the_field && p != w->sleeper && p->instance) stop_for(w, p, 5000);
        if (host->frozen && w->now_ms >= p->thaw_ms) {
            weir_world_note(w, p, "thaws");
            host->frozen = false;
        }
        if (host->cut && w->now_ms >= p->reconnect_ms) {
            weir_world_note(w, p, "reconnects");
            host->cut = false;
        }
        if (w->now_ms >= p->reliable_ms) host->timeouts = host->aborts = host->deaths = 0;
    }
    if (clear_the_field) w->sleeper = NULL;
    if (w->now_ms < w->next_fault_ms) return;
    strike(w);
    w->next_fault_ms = w->now_ms + between(&w->dice, 0, w->fault_gap_ms);
    if (w->next_fault_ms <= w->last_fault_ms) return;
    /* From here on nothing is slow either, so that a long recovery is a hang. */
    w->next_fault_ms = NEVER;
    w->nap_ms = 2;
    w->quick_disks = true;
    for (size_t i = 0; i < w->process_count; i++) w->processes[i].disk_step_ms = 1;
}
