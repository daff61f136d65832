#include "operators/timers.h"

#include "base/checks.h"

enum { PLACE_SIZE = 9 }; /* a clock and a due time, before the name */

typedef struct setting {
    int64_t clock, interval_ms, start_ms;
} setting;

typedef struct timer {
    setting current;
    int64_t due_ms; /* WEIR_NO_TIME once it is cancelled or spent */
    setting declared;
    int64_t run; /* in which `init` last declared it; 0 if it never did */
} timer;

enum { FIELD_COUNT = sizeof(timer) / sizeof(int64_t) };

static bool same_setting(const setting *a, const setting *b) {
    return a->clock == b->clock && a->interval_ms == b->interval_ms && a->start_ms == b->start_ms;
}

static weir_status load(weir_timers *timers, weir_bytes name, timer *out) {
    weir_bytes stored;
    *out = (timer){.due_ms = WEIR_NO_TIME};
    WEIR_TRY(weir_kv_get(timers->by_name, name, &stored));
    if (!stored.data) return WEIR_OK;
    if (stored.size != sizeof *out) return WEIR_CORRUPT;
    int64_t fields[FIELD_COUNT];
    for (size_t i = 0; i < FIELD_COUNT; i++) fields[i] = weir_get_i64(stored.data + 8 * i);
    memcpy(out, fields, sizeof *out);
    return out->current.clock < 0 || out->current.clock >= WEIR_CLOCK_COUNT ? WEIR_CORRUPT
                                                                            : WEIR_OK;
}

static weir_status place(weir_timers *timers, int64_t clock, int64_t due_ms, weir_bytes name) {
    weir_buf_reset(&timers->place);
    weir_buf_add_u8(&timers->place, (uint8_t)clock);
    weir_buf_add_i64(&timers->place, due_ms);
    return weir_buf_add(&timers->place, name);
}

static weir_status replace(weir_timers *timers, weir_bytes name, const timer *old,
                           const timer *new) {
    if (new->due_ms == WEIR_NO_TIME && !new->run) {
        WEIR_TRY(weir_kv_delete(timers->by_name, name));
    } else {
        int64_t fields[FIELD_COUNT];
        uint8_t stored[sizeof *new];
        memcpy(fields, new, sizeof *new);
        for (size_t i = 0; i < FIELD_COUNT; i++) weir_put_i64(stored + 8 * i, fields[i]);
        WEIR_TRY(
            weir_kv_put(timers->by_name, name, weir_bytes_of(stored, sizeof stored), WEIR_NULL));
    }
    if (old->due_ms != WEIR_NO_TIME) {
        WEIR_TRY(place(timers, old->current.clock, old->due_ms, name));
        WEIR_TRY(weir_kv_delete(timers->queue, weir_buf_bytes(&timers->place)));
    }
    if (new->due_ms == WEIR_NO_TIME) return WEIR_OK;
    int64_t *first_ms = &timers->first_ms[new->current.clock];
    *first_ms = weir_min(*first_ms, new->due_ms);
    WEIR_TRY(place(timers, new->current.clock, new->due_ms, name));
    return weir_kv_put(timers->queue, weir_buf_bytes(&timers->place), WEIR_NULL, WEIR_NULL);
}

/* Makes `first_ms` exact. */
static weir_status find_first(weir_timers *timers, int clock, weir_entry *first) {
    WEIR_TRY(place(timers, clock, timers->first_ms[clock], WEIR_NULL));
    WEIR_TRY(weir_kv_seek(timers->queue, WEIR_AT_OR_AFTER, weir_buf_bytes(&timers->place),
                          weir_bytes_of(timers->place.data, 1), first));
    if (first->key.data && first->key.size < PLACE_SIZE) return WEIR_CORRUPT;
    timers->first_ms[clock] =
        first->key.data ? weir_get_i64(first->key.data + 1) : WEIR_END_OF_TIME;
    return WEIR_OK;
}

weir_status weir_timers_open(weir_timers *timers, weir_step *step, int64_t run) {
    assert(run > 0); /* T1 and T2 take a run of 0 to mean "never declared" */
    *timers = (weir_timers){.by_name = weir_step_part(step, WEIR_TIMERS_BY_NAME),
                            .queue = weir_step_part(step, WEIR_TIMERS_QUEUE),
                            .run = run,
                            .place = weir_buf_on(step->context->heap),
                            .name = weir_buf_on(step->context->heap)};
    weir_entry first;
    for (int clock = 0; clock < WEIR_CLOCK_COUNT; clock++)
        WEIR_TRY(find_first(timers, clock, &first));
    return WEIR_OK;
}

void weir_timers_close(weir_timers *timers) {
    weir_buf_release(&timers->place);
    weir_buf_release(&timers->name);
}

/* The first of `due_ms` plus whole intervals that is after `now_ms`. */
static int64_t round_after(int64_t due_ms, int64_t interval_ms, int64_t now_ms) {
    if (due_ms > now_ms) return due_ms;
    return weir_time_add(now_ms - (now_ms - due_ms) % interval_ms, interval_ms);
}

static int64_t first_due(const setting *given, int64_t wall_ms) {
    int64_t start_ms = weir_max(given->start_ms, 0);
    if (given->clock == WEIR_CLOCK_STREAM || !given->interval_ms) return start_ms;
    if (!given->start_ms) return weir_time_add(weir_max(wall_ms, 0), given->interval_ms);
    return round_after(start_ms, given->interval_ms, wall_ms - 1);
}

weir_status weir_timers_set(weir_timers *timers, weir_bytes name, const weir_timer_options *options,
                            int64_t wall_ms, bool declared) {
    setting given = {options->clock, options->interval_ms, options->start_ms};
    timer old;
    WEIR_TRY(load(timers, name, &old));
    timer new = old;
    bool stays = declared && old.run && same_setting(&old.declared, &given); /* T1 */
    if (!stays && (old.due_ms == WEIR_NO_TIME || !same_setting(&old.current, &given))) {
        new.current = given;
        new.due_ms = first_due(&given, wall_ms);
    }
    if (declared) {
        new.declared = given;
        new.run = timers->run;
    } else if (old.run != timers->run) {
        new.run = 0;
    }
    return memcmp(&old, &new, sizeof old) ? replace(timers, name, &old, &new) : WEIR_OK;
}

weir_status weir_timers_cancel(weir_timers *timers, weir_bytes name) {
    timer old;
    WEIR_TRY(load(timers, name, &old));
    timer new = old;
    new.due_ms = WEIR_NO_TIME;
    return old.due_ms == WEIR_NO_TIME ? WEIR_OK : replace(timers, name, &old, &new);
}

weir_status weir_timers_take(weir_timers *timers, int clock, int64_t now_ms, weir_bytes *name) {
    weir_entry first;
    *name = WEIR_NULL;
    WEIR_TRY(find_first(timers, clock, &first));
    if (!weir_timers_may_be_due(timers, clock, now_ms)) return WEIR_OK;
    WEIR_TRY(weir_buf_assign(&timers->name, weir_bytes_after(first.key, PLACE_SIZE)));
    timer old;
    WEIR_TRY(load(timers, weir_buf_bytes(&timers->name), &old));
    if (old.due_ms != timers->first_ms[clock]) return WEIR_CORRUPT;
    timer new = old;
    new.due_ms = WEIR_NO_TIME;
    if (old.run && old.run != timers->run) { /* T2 */
        new.run = 0;
    } else {
        *name = weir_buf_bytes(&timers->name);
        if (old.current.interval_ms)
            new.due_ms = round_after(old.due_ms, old.current.interval_ms, now_ms);
    }
    return replace(timers, weir_buf_bytes(&timers->name), &old, &new);
}
