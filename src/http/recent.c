#include "http/recent.h"

#include "base/clocks.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdlib.h>
#include <time.h>

enum { REJECT_COUNT = 20, EXCERPT_SIZE = 240, SAMPLE_COUNT = 450, SAMPLE_SECONDS = 2 };

typedef struct excerpt {
    size_t size; /* of the whole */
    bool is_null;
    uint8_t start[EXCERPT_SIZE];
} excerpt;

typedef struct reject {
    excerpt step, topic, detail, key, value;
    int64_t wall_ms, offset;
    int32_t partition, reason;
} reject;

typedef struct sample {
    int64_t wall_ms, lag;
} sample;

/* Two ring buffers. Each count includes the entries that have been overwritten. */
typedef struct history {
    reject rejects[REJECT_COUNT];
    sample samples[SAMPLE_COUNT];
    size_t reject_count, sample_count;
} history;

struct weir_recent {
    pthread_mutex_t lock;
    pthread_cond_t stopped;
    pthread_t sampler;
    weir_app *app; /* set while the sampler is to run */
    history history;
};

int64_t weir_known_lag(const weir_report *report) {
    for (size_t i = 0; i < report->input_count; i++)
        if (!report->inputs[i]->is_hop && report->inputs[i]->lag < 0) return -1;
    return report->phase == WEIR_APP_STARTING ? -1 : report->lag;
}

weir_recent *weir_recent_new(void) {
    weir_recent *recent = calloc(1, sizeof *recent);
    if (!recent) return NULL;
    recent->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    recent->stopped = (pthread_cond_t)PTHREAD_COND_INITIALIZER;
    return recent;
}

void weir_recent_free(weir_recent *recent) {
    free(recent);
}

static void cut(excerpt *to, weir_bytes text) {
    to->size = text.size;
    to->is_null = !text.data;
    if (text.data)
        memcpy(to->start, text.data, text.size < EXCERPT_SIZE ? text.size : EXCERPT_SIZE);
}

weir_status weir_recent_note_reject(void *recent, const weir_event *event) {
    weir_recent *r = recent;
    /* A worker must not wait here, so the reject is skipped if the lock is taken. The ledger and
     * the rejects topic still have it. */
    if (pthread_mutex_trylock(&r->lock) != 0) return WEIR_OK;
    const weir_record *record = event->record;
    const weir_record *shown = event->rendered ? event->rendered : record;
    reject *noted = &r->history.rejects[r->history.reject_count++ % REJECT_COUNT];
    cut(&noted->step, weir_bytes_text(event->step->name));
    cut(&noted->topic, record->topic ? weir_bytes_text(record->topic) : WEIR_NULL);
    cut(&noted->detail, weir_bytes_text(event->detail));
    cut(&noted->key, shown->key);
    cut(&noted->value, shown->value);
    noted->wall_ms = weir_wall_clock_ms();
    noted->offset = record->offset;
    noted->partition = record->partition;
    noted->reason = event->reason;
    pthread_mutex_unlock(&r->lock);
    return WEIR_OK;
}

static void *sample_lag(void *recent) {
    weir_recent *r = recent;
    pthread_mutex_lock(&r->lock);
    for (weir_app *app = r->app; app; app = r->app) {
        pthread_mutex_unlock(&r->lock);
        weir_report *report = NULL;
        int64_t lag = weir_app_report(app, &report, NULL) == WEIR_OK ? weir_known_lag(report) : -1;
        weir_report_free(report);
        struct timespec until;
        clock_gettime(CLOCK_MONOTONIC, &until);
        until.tv_sec += SAMPLE_SECONDS;
        pthread_mutex_lock(&r->lock);
        if (lag >= 0)
            r->history.samples[r->history.sample_count++ % SAMPLE_COUNT] =
                (sample){weir_wall_clock_ms(), lag};
        while (r->app && !pthread_cond_clockwait(&r->stopped, &r->lock, CLOCK_MONOTONIC, &until)) {
        }
    }
    pthread_mutex_unlock(&r->lock);
    return NULL;
}

bool weir_recent_start(weir_recent *recent, weir_app *app) {
    recent->app = app;
    if (pthread_create(&recent->sampler, NULL, sample_lag, recent) == 0) return true;
    recent->app = NULL;
    return false;
}

void weir_recent_stop(weir_recent *recent) {
    if (!recent->app) return;
    pthread_mutex_lock(&recent->lock);
    recent->app = NULL;
    pthread_cond_signal(&recent->stopped);
    pthread_mutex_unlock(&recent->lock);
    pthread_join(recent->sampler, NULL);
}

static void put_excerpt(weir_buf *out, const char *name, const excerpt *text) {
    static const char ellipsis[] = "\xE2\x80\xA6";
    uint8_t shown[EXCERPT_SIZE + sizeof ellipsis];
    memcpy(shown, text->start, EXCERPT_SIZE);
    memcpy(shown + EXCERPT_SIZE, ellipsis, sizeof ellipsis);
    weir_buf_add_format(out, ",\"%s\":", name);
    if (text->is_null)
        weir_buf_add_text(out, "null");
    else
        weir_buf_add_json_string(
            out, weir_bytes_of(shown, text->size > EXCERPT_SIZE ? sizeof shown - 1 : text->size));
}

static void put_reject(weir_buf *out, const reject *noted) {
    weir_buf_add_format(
        out, "{\"reason\":\"%s\",\"wall_ms\":%" PRId64 ",\"partition\":%d,\"offset\":%" PRId64,
        weir_reason_name(noted->reason), noted->wall_ms, noted->partition, noted->offset);
    put_excerpt(out, "step", &noted->step);
    put_excerpt(out, "topic", &noted->topic);
    put_excerpt(out, "detail", &noted->detail);
    put_excerpt(out, "key", &noted->key);
    put_excerpt(out, "value", &noted->value);
    weir_buf_add_text(out, "}");
}

void weir_recent_put(weir_recent *recent, bool shows_rejects, weir_buf *out) {
    pthread_mutex_lock(&recent->lock);
    const history past = recent->history;
    pthread_mutex_unlock(&recent->lock);
    weir_buf_add_text(out, "\"rejects\":[");
    for (size_t age = 0; shows_rejects && age < past.reject_count && age < REJECT_COUNT; age++) {
        if (age) weir_buf_add_text(out, ",");
        put_reject(out, &past.rejects[(past.reject_count - 1 - age) % REJECT_COUNT]);
    }
    weir_buf_add_text(out, "],\"lag_history\":[");
    size_t first = past.sample_count > SAMPLE_COUNT ? past.sample_count - SAMPLE_COUNT : 0;
    for (size_t i = first; i < past.sample_count; i++) {
        const sample *taken = &past.samples[i % SAMPLE_COUNT];
        weir_buf_add_format(out, "%s[%" PRId64 ",%" PRId64 "]", i > first ? "," : "",
                            taken->wall_ms, taken->lag);
    }
    weir_buf_add_text(out, "]");
}
