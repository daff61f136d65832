/* Restores a slot's stores. Each starts from its checkpoint on local disk if the changelog
 * continues that, and otherwise from nothing. The changelog is then replayed up to its committed
 * end. */
#ifndef WEIR_WORKER_RESTORE_H
#define WEIR_WORKER_RESTORE_H
#include "worker/runner.h"

/* Takes the stores' places on disk and reads their checkpoints. `*is_locked` stays false while
 * another worker of this process has one of them. */
weir_status weir_restore_lock_states(weir_runner *runner, bool *is_locked, weir_error **error);
/* Whether some checkpoint lies beyond the end that the runner knows its changelog to have. */
bool weir_restore_is_ahead(const weir_runner *runner);

/* Opens a fetcher for each changelog that has records beyond its checkpoint. */
weir_status weir_restore_begin(weir_runner *runner, weir_error **error);
/* Replays a batch of each, and sets `*is_restored` once all have reached their ends. */
weir_status weir_restore_step(weir_runner *runner, bool *is_restored, bool *is_busy,
                              weir_error **error);
#endif
