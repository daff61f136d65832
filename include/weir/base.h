/* What every part of the API shares: statuses, errors, bytes, buffers and records. */
#ifndef WEIR_BASE_H
#define WEIR_BASE_H
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
#define WEIR_API extern "C" __attribute__((visibility("default")))
#else
#define WEIR_API extern __attribute__((visibility("default")))
#endif

/* The release of these headers. weir_version gives that of the library, which may be later. */
#define WEIR_VERSION_MAJOR 0
#define WEIR_VERSION_MINOR 2
#define WEIR_VERSION_PATCH 0

/* Structs start with their own size, and later releases add fields only at the end. None has
 * padding, which is why a flag is sometimes 64 bits wide. A struct that Weir lends may be longer
 * than its declaration here; it may have new values in its fields, too.
 *
 * In options, zero means the default in every field, and a NULL pointer means all defaults. Weir
 * copies the struct and its strings during the call, and refuses a field that it does not know
 * unless that is zero. C++ and bindings zero the struct and set `struct_size` themselves. */
#define WEIR_OPTIONS(kind, ...)                                                                    \
    (&(weir_##kind##_options){.struct_size = sizeof(weir_##kind##_options), __VA_ARGS__})

/* A duration of no time at all, for the options in which 0 means "off". */
#define WEIR_ZERO_MS INT64_MIN
/* A duration that nothing exceeds, for the limits that are on by default. */
#define WEIR_UNLIMITED_MS INT64_MAX

/* The library's version, such as "0.2.0". */
WEIR_API const char *weir_version(void);

/* ---- Statuses and errors ---- */

typedef int32_t weir_status;
enum {
    WEIR_OK = 0,
    WEIR_SKIP = 1,          /* from a stream's mapper: this record has no result */
    WEIR_INVALID = -1,      /* a wrong argument, option or topology */
    WEIR_NO_MEMORY = -2,    /* the system or the memory budget refused an allocation */
    WEIR_FAILED = -3,       /* a callback failed */
    WEIR_IO = -4,           /* a file or the state folder */
    WEIR_BROKER = -5,       /* Kafka refused, or could not be reached */
    WEIR_NOT_FOUND = -6,    /* no such topic, store or step */
    WEIR_INCOMPATIBLE = -7, /* stored state does not fit this topology or this release */
    WEIR_CORRUPT = -8,      /* stored state or an internal topic is damaged */
    WEIR_TOO_LARGE = -9,    /* past a stated limit */
    WEIR_UNAVAILABLE = -10, /* not now; the same call may succeed later */
    WEIR_TOO_MANY_REJECTS = -11
};

/* A few words for a status. Never NULL. */
WEIR_API const char *weir_status_name(weir_status status);

/* Calls that take `weir_error **error` set it on failure, unless it is NULL or already holds an
 * error. The caller frees it. */
typedef struct weir_error weir_error;
/* What the failed call returned. */
WEIR_API weir_status weir_error_status(const weir_error *error);
/* The cause, the place and the fix. Lent until the error is freed. */
WEIR_API const char *weir_error_message(const weir_error *error);
/* The name of the step at fault, or NULL. */
WEIR_API const char *weir_error_step(const weir_error *error);
/* Nonzero if the same call may succeed later. */
WEIR_API int32_t weir_error_retriable(const weir_error *error);
/* Accepts NULL, as every other _free does. */
WEIR_API void weir_error_free(weir_error *error);
/* Reports a failure in the same way, for code built on this API. Returns `status`. */
WEIR_API weir_status weir_error_set(weir_error **error, weir_status status, const char *step,
                                    const char *message);

/* ---- Why a record is rejected, and what is counted beside its fate ---- */

enum {
    WEIR_REASON_UNDECODABLE,
    WEIR_REASON_BAD_TIMESTAMP,
    WEIR_REASON_FUTURE_TIMESTAMP,
    WEIR_REASON_NULL_KEY,
    WEIR_REASON_NULL_VALUE,
    WEIR_REASON_LATE,
    WEIR_REASON_NO_MATCH,
    WEIR_REASON_HISTORY_EXPIRED,
    WEIR_REASON_FUNCTION_FAILED,
    WEIR_REASON_TOO_LARGE,
    WEIR_REASON_REFUSED /* by the broker, for a cause that no other reason names */
};
enum { WEIR_WARNING_MISPLACED_KEY, WEIR_WARNING_PARTLY_LATE, WEIR_WARNING_NULL_FROM_ERROR };

/* The ledger's words, such as "no match". NULL past the last, so a loop from 0 visits all. */
WEIR_API const char *weir_reason_name(int32_t reason);
/* The same for a WEIR_WARNING_. */
WEIR_API const char *weir_warning_name(int32_t warning);

/* ---- Bytes and buffers ---- */

/* Borrowed bytes. `data == NULL` is null, which is never the same as empty. */
typedef struct weir_bytes {
    const uint8_t *data;
    size_t size;
} weir_bytes;

/* Where a callback writes its result. It starts empty and turns null only on request. A failure
 * sticks: later writes do nothing and return it, so only the last needs checking. These
 * functions run for every record, and do not test their pointers for NULL. */
typedef struct weir_buf weir_buf;

/* A buffer of the caller's own; NULL when out of memory. Callbacks are lent theirs. */
WEIR_API weir_buf *weir_buf_new(void);
/* Only for a buffer from weir_buf_new. */
WEIR_API void weir_buf_free(weir_buf *buf);
/* Makes it empty and forgets any failure. It keeps its memory. */
WEIR_API void weir_buf_clear(weir_buf *buf);
/* Its first failure, or WEIR_OK. */
WEIR_API weir_status weir_buf_status(const weir_buf *buf);
/* The message of its failure or warning, or "". */
WEIR_API const char *weir_buf_message(const weir_buf *buf);

/* The content, lent until the next write; NULL if the buffer is null. */
WEIR_API const uint8_t *weir_buf_data(const weir_buf *buf);
/* The bytes in the content; 0 if the buffer is null. */
WEIR_API size_t weir_buf_size(const weir_buf *buf);

/* Copies `size` bytes to the end. A null buffer is then null no longer. */
WEIR_API weir_status weir_buf_append(weir_buf *buf, const void *data, size_t size);
/* Adds `size` bytes for the caller to fill, and returns the first; NULL on failure. */
WEIR_API uint8_t *weir_buf_extend(weir_buf *buf, size_t size);
/* Cuts or grows the content to `size` bytes and returns it for editing in place; NULL on failure.
 * Added bytes are not initialised. */
WEIR_API uint8_t *weir_buf_resize(weir_buf *buf, size_t size);
/* Makes the content null: a null key, or a delete. */
WEIR_API weir_status weir_buf_set_null(weir_buf *buf);
/* Replaces the content with `bytes`, null or not, without copying. They must outlive the use of
 * the result: a part of the callback's input does, and so does a constant. */
WEIR_API weir_status weir_buf_borrow(weir_buf *buf, const weir_bytes *bytes);

/* Fails the callback, and returns WEIR_FAILED for it to return. The record is rejected with
 * `message`: as undecodable in a decoder, as a failed function elsewhere. */
WEIR_API weir_status weir_buf_fail(weir_buf *buf, const char *message);
/* The same, for a WEIR_REASON_ of the callback's choice. */
WEIR_API weir_status weir_buf_reject(weir_buf *buf, int32_t reason, const char *message);
/* Counts a `null from error` warning for this record. The callback carries on. */
WEIR_API void weir_buf_warn(weir_buf *buf, const char *message);

/* ---- The memory budget ---- */

/* A callback can take its working memory from the budget of the application or driver that runs it,
 * so that `memory_bytes` covers that too. NULL is a budget without a limit. Any thread may use one.
 */
typedef struct weir_heap weir_budget;

/* The budget behind a buffer that a step's `open` or its callbacks are lent. It lasts until that
 * step's `close` has returned. NULL for a buffer from weir_buf_new. */
WEIR_API weir_budget *weir_buf_budget(const weir_buf *buf);
/* How many bytes it has in all, for state and queues too. */
WEIR_API size_t weir_budget_size(const weir_budget *budget);
/* As malloc. NULL if the budget or the system refuses. */
WEIR_API void *weir_budget_alloc(weir_budget *budget, size_t size);
/* `size` is that of the allocation. Accepts a NULL `memory`. */
WEIR_API void weir_budget_free(weir_budget *budget, void *memory, size_t size);

/* ---- Records ---- */

enum {
    /* The key belongs to the window in `window_start_ms` and `window_end_ms`. */
    WEIR_RECORD_WINDOWED = 1,
    /* An update of a versioned table that is older than its key's newest version. */
    WEIR_RECORD_NOT_LATEST = 2,
    /* On a record pushed to a driver: key, value and timestamp are already decoded, so the source
     * calls neither `decode` nor `timestamp`. */
    WEIR_RECORD_DECODED = 4
};

/* Everything in a record is borrowed, for the length of the call that it is lent to. A record that
 * you give to Weir needs its `struct_size`; set that again in a copy of one that Weir lent. */
typedef struct weir_record {
    size_t struct_size;
    weir_bytes key;
    weir_bytes value;     /* null in a table: the row is deleted */
    weir_bytes old_value; /* in a table, if a later step needs it: the value sent before */
    weir_bytes headers;   /* read with weir_headers_next */
    int64_t timestamp_ms;
    int64_t window_start_ms;
    int64_t window_end_ms;
    const char *topic; /* with partition and offset, the input that caused it; else NULL, -1, -1 */
    int64_t offset;
    int32_t partition;
    uint32_t flags; /* WEIR_RECORD_ */
    size_t input;   /* which of the step's inputs it came by, from 0 */
} weir_record;

/* Takes the first header off `*headers`. Returns 0 when there is none left. */
WEIR_API int32_t weir_headers_next(weir_bytes *headers, weir_bytes *name, weir_bytes *value);
/* Adds a header to those in `headers`. The value may be null. */
WEIR_API weir_status weir_headers_append(weir_buf *headers, const weir_bytes *name,
                                         const weir_bytes *value);

/* A record being made by a callback. Key and value start empty; headers and timestamp start as
 * those of the input. To fail, fail `value`. */
typedef struct weir_draft {
    size_t struct_size;
    weir_buf *key;
    weir_buf *value;
    weir_buf *headers;
    int64_t timestamp_ms;
} weir_draft;

/* ---- Callbacks. They run on the threads that drive the topology and must not unwind. ---- */

/* Makes a key, a value or a name from a record. */
typedef weir_status (*weir_bytes_fn)(void *user, const weir_record *record, weir_buf *out);
/* Makes a verdict, an index or a time from a record. `note` takes a failure or a warning. */
typedef weir_status (*weir_number_fn)(void *user, const weir_record *record, int64_t *out,
                                      weir_buf *note);
/* Makes a record from a record. */
typedef weir_status (*weir_record_fn)(void *user, const weir_record *record, weir_draft *out);

/* ---- Partitioners ---- */

enum {
    WEIR_PARTITIONER_MURMUR2, /* Java's, and the default */
    WEIR_PARTITIONER_CRC32,   /* librdkafka's default */
    WEIR_PARTITIONER_FNV1A,   /* Sarama's default */
    WEIR_PARTITIONER_ANY      /* of a source: trust no placement, and reshuffle */
};

/* A partition for `key`, below `partition_count`. It gets the step's `user`, on any thread. */
typedef int32_t (*weir_partition_fn)(void *user, const weir_bytes *key, int32_t partition_count);

/* Where a WEIR_PARTITIONER_ puts `key`; -1 for a null key, ANY or a count below 1. */
WEIR_API int32_t weir_partition_of(int32_t partitioner, const weir_bytes *key,
                                   int32_t partition_count);
/* "murmur2", "crc32", "fnv1a" or "any"; NULL past the last. */
WEIR_API const char *weir_partitioner_name(int32_t partitioner);

/* ---- Logs ---- */

enum { WEIR_LOG_ERROR, WEIR_LOG_WARNING, WEIR_LOG_INFO, WEIR_LOG_DEBUG };

/* One event. `event` is a short fixed name. It may be called from any thread. */
typedef void (*weir_log_fn)(void *user, int32_t level, const char *event, const char *message);
#endif
