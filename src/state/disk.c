#include "state/disk.h"
#include "state/folder.h"

#include "base/checks.h"
#include "base/error.h"
#include "base/signals.h"
#include "state/rocks.h"
#include "state/write_batch.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

struct weir_disk {
    weir_storage_engine *storage;
    bool owns_storage;
    size_t most_reserved_bytes;
    bool has_thread;
    pthread_t thread;
    atomic_uint_fast64_t scratch_count;

    pthread_mutex_t mutex; /* guards the rest */
    pthread_cond_t changed;
    STAILQ_HEAD(, weir_write_batch) queue;
    LIST_HEAD(, weir_claim) claims;
    weir_status status;
    weir_error *failure;
    bool stopping;
};

size_t weir_disk_memory_bytes(size_t budget_bytes) {
    size_t least = (size_t)4 << 20;
    return budget_bytes / 5 > least ? budget_bytes / 5 : least;
}

/* ---- Writing ---- */

weir_status weir_disk_status(weir_disk *disk, weir_error **error) {
    pthread_mutex_lock(&disk->mutex);
    weir_status status = disk->status;
    if (status != WEIR_OK) (void)weir_error_copy(error, disk->failure);
    pthread_mutex_unlock(&disk->mutex);
    return status;
}

weir_status weir_disk_write(weir_disk *disk, const weir_write *writes, size_t count,
                            weir_error **error) {
    WEIR_TRY(weir_disk_status(disk, error)); /* D2 */
    weir_error *failure = NULL;
    weir_status status = disk->storage->ops->write(disk->storage, writes, count, &failure);
    if (status == WEIR_OK) return WEIR_OK;
    pthread_mutex_lock(&disk->mutex);
    if (disk->status == WEIR_OK) {
        disk->status = status;
        disk->failure = failure;
        failure = NULL;
    }
    pthread_mutex_unlock(&disk->mutex);
    weir_error_free(failure);
    return weir_disk_status(disk, error);
}

static bool is_ascending(const weir_write_batch *batch) {
    for (size_t i = 1; i < batch->count; i++)
        if (weir_bytes_compare(batch->writes[i - 1].key, batch->writes[i].key) >= 0) return false;
    return true;
}

bool weir_disk_write_next(weir_disk *disk) {
    pthread_mutex_lock(&disk->mutex);
    weir_write_batch *batch = STAILQ_FIRST(&disk->queue);
    if (batch) STAILQ_REMOVE_HEAD(&disk->queue, in_queue);
    pthread_mutex_unlock(&disk->mutex);
    if (!batch) return false;

    /* A checkpoint has the highest part number, so sorting puts it after its state's entries
     * (D1). */
    weir_write_batch_sort(batch);
    assert(!WEIR_SLOW_CHECKS || is_ascending(batch));
    (void)weir_disk_write(disk, batch->writes, batch->count, NULL);

    pthread_mutex_lock(&disk->mutex);
    atomic_store(&batch->done, true);
    pthread_cond_broadcast(&disk->changed);
    pthread_mutex_unlock(&disk->mutex);
    return true;
}

void weir_disk_submit(weir_disk *disk, weir_write_batch *batch) {
    atomic_store(&batch->done, false);
    pthread_mutex_lock(&disk->mutex);
    STAILQ_INSERT_TAIL(&disk->queue, batch, in_queue);
    pthread_cond_broadcast(&disk->changed);
    pthread_mutex_unlock(&disk->mutex);
}

void weir_disk_await(weir_disk *disk, const weir_write_batch *batch) {
    while (!disk->has_thread && !atomic_load(&batch->done))
        if (!weir_disk_write_next(disk)) break;
    pthread_mutex_lock(&disk->mutex);
    while (!atomic_load(&batch->done)) pthread_cond_wait(&disk->changed, &disk->mutex);
    pthread_mutex_unlock(&disk->mutex);
}

static bool wait_for_work(weir_disk *disk) {
    pthread_mutex_lock(&disk->mutex);
    while (STAILQ_EMPTY(&disk->queue) && !disk->stopping)
        pthread_cond_wait(&disk->changed, &disk->mutex);
    bool stopping = disk->stopping;
    pthread_mutex_unlock(&disk->mutex);
    return !stopping;
}

static void *write_batches(void *disk) {
    (void)pthread_setname_np(pthread_self(), "weir-disk");
    while (wait_for_work(disk)) (void)weir_disk_write_next(disk);
    return NULL;
}

/* ---- Keyspaces ---- */

bool weir_disk_claim(weir_disk *disk, weir_claim *claim) {
    pthread_mutex_lock(&disk->mutex);
    const weir_claim *rival = LIST_FIRST(&disk->claims);
    while (rival && rival->number != claim->number) rival = LIST_NEXT(rival, in_disk);
    if (!rival) LIST_INSERT_HEAD(&disk->claims, claim, in_disk);
    pthread_mutex_unlock(&disk->mutex);
    return !rival;
}

void weir_disk_unclaim(weir_disk *disk, weir_claim *claim) {
    pthread_mutex_lock(&disk->mutex);
    LIST_REMOVE(claim, in_disk);
    pthread_mutex_unlock(&disk->mutex);
}

uint64_t weir_disk_scratch_number(weir_disk *disk) {
    return atomic_fetch_add(&disk->scratch_count, 1);
}

/* ---- Opening ---- */

/* The threads that start while the disk opens inherit this mask, RocksDB's too. See
 * base/signals.h. */
static sigset_t block_signals(void) {
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    weir_unblock_crash_signals();
    return before;
}

static weir_status set_up(weir_disk *disk, const weir_disk_options *options, bool temporary,
                          weir_error **error) {
    static const uint8_t kinds[] = {WEIR_KEYSPACE_SCRATCH, WEIR_KEYSPACE_SCRATCH + 1};
    const weir_write old_scratch = {{kinds, 1}, {kinds + 1, 1}, WEIR_WRITE_RANGE, 0};
    disk->storage = options->storage;
    disk->owns_storage = !options->storage;
    disk->most_reserved_bytes = options->heap ? options->memory_bytes : 0;
    if (disk->owns_storage) WEIR_TRY(weir_rocks_open(options, temporary, &disk->storage, error));
    if (!temporary) WEIR_TRY(weir_disk_write(disk, &old_scratch, 1, error));
    if (options->no_thread) return WEIR_OK;
    int failure = pthread_create(&disk->thread, NULL, write_batches, disk);
    if (failure)
        return weir_fail(error, WEIR_NO_MEMORY, "cannot start the thread that writes state: %s",
                         strerror(failure));
    disk->has_thread = true;
    return WEIR_OK;
}

static weir_status open_disk(const weir_disk_options *options, bool temporary, weir_disk **out,
                             weir_error **error) {
    *out = NULL;
    weir_disk *disk = calloc(1, sizeof *disk);
    if (!disk) return weir_fail_memory(error);
    pthread_mutex_init(&disk->mutex, NULL);
    pthread_cond_init(&disk->changed, NULL);
    STAILQ_INIT(&disk->queue);
    sigset_t mask = block_signals();
    weir_status status = set_up(disk, options, temporary, error);
    pthread_sigmask(SIG_SETMASK, &mask, NULL);
    if (status == WEIR_OK)
        *out = disk;
    else
        weir_disk_free(disk);
    return status == WEIR_NO_MEMORY ? weir_fail_memory(error) : status;
}

weir_status weir_disk_open(const weir_disk_options *options, weir_disk **disk, weir_error **error) {
    return open_disk(options, false, disk, error);
}

weir_status weir_disk_open_temporary(const char *parent, size_t memory_bytes, weir_disk **disk,
                                     weir_error **error) {
    weir_disk_options options = {.folder = parent, .memory_bytes = memory_bytes, .no_thread = true};
    return open_disk(&options, true, disk, error);
}

void weir_disk_free(weir_disk *disk) {
    if (!disk) return;
    pthread_mutex_lock(&disk->mutex);
    assert(STAILQ_EMPTY(&disk->queue) && LIST_EMPTY(&disk->claims)); /* its pools are freed */
    disk->stopping = true;
    pthread_cond_broadcast(&disk->changed);
    pthread_mutex_unlock(&disk->mutex);
    if (disk->has_thread) pthread_join(disk->thread, NULL);
    if (disk->owns_storage) weir_rocks_free(disk->storage);
    weir_error_free(disk->failure);
    pthread_cond_destroy(&disk->changed);
    pthread_mutex_destroy(&disk->mutex);
    free(disk);
}

weir_storage_engine *weir_disk_storage(const weir_disk *disk) {
    return disk->storage;
}

const char *weir_disk_uuid(const weir_disk *disk) {
    return disk->storage->uuid;
}

size_t weir_disk_most_reserved_bytes(const weir_disk *disk) {
    return disk->most_reserved_bytes;
}

uint64_t weir_disk_bytes(weir_disk *disk) {
    return disk->storage->ops->measure(disk->storage, WEIR_EMPTY, weir_bytes_text("\xff"));
}

weir_status weir_disk_reset(const char *path, weir_error **error) {
    if (path && access(path, F_OK) != 0 && errno == ENOENT) return WEIR_OK;
    weir_folder folder;
    WEIR_TRY(weir_folder_open(&folder, path, error));
    weir_status status = weir_folder_empty(&folder, error);
    weir_folder_close(&folder);
    return status;
}
