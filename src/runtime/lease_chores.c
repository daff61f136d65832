/* What a running lease does that no record causes. */
#include "base/error.h"
#include "runtime/changelog_age.h"
#include "runtime/crew.h"
#include "runtime/tombstones.h"

enum { LONG_WAIT_MS = 3000, CHANGELOG_LOOK_MS = 1000 };

bool weir_lease_awaits_transaction(const weir_lease *lease, size_t input) {
    const weir_tap *tap = &lease->taps[input];
    return tap->topic->role == WEIR_ROLE_SOURCE && tap->is_at_end &&
           tap->position < tap->bearing.high;
}

static void warn_of_open_transactions(weir_lease *lease) {
    for (size_t i = 0; i < lease->input_count; i++) {
        weir_tap *tap = &lease->taps[i];
        if (tap->has_warned_of_wait || !weir_lease_awaits_transaction(lease, i) ||
            lease->worker->now.wall_ms - tap->fed_wall_ms < LONG_WAIT_MS)
            continue;
        tap->has_warned_of_wait = true;
        weir_instance_log(lease->worker->instance, WEIR_LOG_WARNING, "open transaction",
                          "a producer's open transaction hides offsets %lld to %lld of partition "
                          "%d of topic '%s', and whatever is joined to them waits until it ends; "
                          "kafka-transactions lists the producer, and can abort it",
                          (long long)tap->position, (long long)tap->bearing.high - 1,
                          tap->partition, tap->topic->name);
    }
}

static weir_status copy_global_rejects(weir_lease *lease, size_t *worked, weir_error **error) {
    weir_worker *worker = lease->worker;
    weir_lease *globals = worker->leases[worker->instance->slot_count];
    if (lease->number != 0 || !globals) return WEIR_OK;
    int64_t before = lease->reject_cursor.next;
    WEIR_TRY(weir_global_rejects_copy(&globals->rejects, lease->slot, &lease->reject_cursor,
                                      worker->now.wall_ms, error));
    *worked += (size_t)(lease->reject_cursor.next - before);
    return WEIR_OK;
}

static weir_status rewrite_old_changelogs(weir_lease *lease) {
    weir_now now = lease->worker->now;
    if (lease->number == WEIR_GLOBAL_SLOT || now.steady_ms < lease->rewrites_due_ms) return WEIR_OK;
    bool is_rewriting = false;
    WEIR_TRY(weir_slot_rewrite_old_changelogs(lease->slot, lease->worker->instance->catalog,
                                              now.wall_ms, &is_rewriting));
    if (!is_rewriting) lease->rewrites_due_ms = now.steady_ms + CHANGELOG_LOOK_MS;
    return WEIR_OK;
}

weir_status weir_lease_tend(weir_lease *lease, size_t *worked, weir_error **error) {
    warn_of_open_transactions(lease);
    weir_tombstones_tend(lease);
    WEIR_TRY(copy_global_rejects(lease, worked, error));
    return rewrite_old_changelogs(lease);
}
