/* Starts and stops libmicrohttpd, checks that a request is allowed, and routes it by its path. */
#include "http/http.h"

#include "files/ledger_json.h"
#include "http/figures.h"
#include "http/listener.h"
#include "http/state.h"
#include "http/token.h"

#include <errno.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

enum {
    CONNECTION_LIMIT = 256,
    CONNECTIONS_PER_CLIENT = 64, /* so that one host cannot shut out the probes */
    REQUEST_BYTES = 32 << 10,
    IDLE_SECONDS = 10,
    QUERIES_AT_ONCE = 2, /* workers answer them between records */
    QUERY_WAIT_SECONDS = 5
};

#define STATE_PATH "/state/"

extern const weir_bytes weir_page_index_html, weir_page_status_css, weir_page_status_js;

static const struct {
    const char *path, *type;
    const weir_bytes *content;
} assets[] = {{"/", "text/html; charset=utf-8", &weir_page_index_html},
              {"/status.css", "text/css; charset=utf-8", &weir_page_status_css},
              {"/status.js", "text/javascript; charset=utf-8", &weir_page_status_js}};

struct weir_http {
    const weir_app_options *options;
    weir_http_subject subject;
    weir_listener listener;
    weir_token_secret token;
    weir_recent *recent;
    weir_tables tables;
    sem_t query_turns;
    struct MHD_Daemon *daemon;
};

/* ---- Answers ---- */

static bool is(const char *text, const char *wanted) {
    return strcmp(text, wanted) == 0;
}

/* Whether this server may show rows and rejects, which are users' data. If a token is required, the
 * request has already shown it. */
static bool serves_records(const weir_http *http) {
    return http->listener.is_loopback || http->token.size;
}

/* A process that has lost its broker is alive: a restart would not bring the broker back. */
static void probe(const weir_http *http, bool needs_running, weir_http_reply *reply) {
    weir_report *report = NULL;
    weir_status status = weir_app_report(http->subject.app, &report, NULL);
    if (status != WEIR_OK) {
        weir_http_reply_fail(reply, status, NULL);
        return;
    }
    if (needs_running ? report->phase != WEIR_APP_RUNNING : report->phase == WEIR_APP_FAILED)
        reply->code = MHD_HTTP_SERVICE_UNAVAILABLE;
    weir_buf_add_format(&reply->body, "{\"phase\":\"%s\"}\n", weir_app_phase_name(report->phase));
    weir_report_free(report);
}

static void show_figures(const weir_http *http, const char *path, weir_http_reply *reply) {
    weir_report *report = NULL;
    weir_ledger *ledger = NULL;
    weir_error *error = NULL;
    weir_status status = weir_app_report(http->subject.app, &report, &error);
    if (status == WEIR_OK) status = weir_app_ledger(http->subject.app, &ledger, &error);
    const weir_figures figures = {http->subject.id, report, ledger};
    if (status != WEIR_OK) {
        weir_http_reply_fail(reply, status, error);
    } else if (is(path, "/metrics")) {
        reply->type = "text/plain; version=0.0.4; charset=utf-8";
        weir_put_metrics(&reply->body, &figures);
    } else if (is(path, "/ledger")) {
        weir_put_ledger(&reply->body, ledger);
    } else {
        weir_put_status(&reply->body, &figures, http->recent, serves_records(http));
    }
    weir_ledger_free(ledger);
    weir_report_free(report);
}

static void query_in_turn(weir_http *http, const char *name, struct MHD_Connection *connection,
                          weir_http_reply *reply) {
    struct timespec until;
    clock_gettime(CLOCK_REALTIME, &until);
    until.tv_sec += QUERY_WAIT_SECONDS;
    while (sem_timedwait(&http->query_turns, &until) != 0) {
        if (errno == EINTR) continue;
        weir_http_reply_refuse(reply, MHD_HTTP_SERVICE_UNAVAILABLE, "too many queries; try again");
        return;
    }
    weir_state_query(&http->tables, name, connection, reply);
    sem_post(&http->query_turns);
}

static void route(weir_http *http, const char *path, struct MHD_Connection *connection,
                  weir_http_reply *reply) {
    for (size_t i = 0; i < WEIR_COUNT(assets); i++) {
        if (!is(path, assets[i].path)) continue;
        reply->type = assets[i].type;
        weir_buf_borrow(&reply->body, assets[i].content);
        return;
    }
    bool lists_tables = is(path, "/state") || is(path, STATE_PATH);
    bool is_state = lists_tables || weir_starts_with(weir_bytes_text(path), STATE_PATH);
    if (is(path, "/metrics") || is(path, "/ledger") || is(path, "/status.json"))
        show_figures(http, path, reply);
    else if (is_state && !serves_records(http))
        weir_http_reply_refuse(
            reply, MHD_HTTP_FORBIDDEN,
            "this server listens beyond loopback, so it serves state only with a "
            "token; start it with --http-token-file or WEIR_HTTP_TOKEN");
    else if (lists_tables)
        weir_state_list(&http->tables, reply);
    else if (is_state)
        query_in_turn(http, path + strlen(STATE_PATH), connection, reply);
    else
        weir_http_reply_refuse(
            reply, MHD_HTTP_NOT_FOUND,
            "there is no such page; try /, /metrics, /ledger, /state, /live or /ready");
}

/* ---- Requests ---- */

static const char *header(struct MHD_Connection *connection, const char *name) {
    return MHD_lookup_connection_value(connection, MHD_HEADER_KIND, name);
}

static bool has_body(struct MHD_Connection *connection) {
    const char *length = header(connection, "Content-Length");
    return (length && !is(length, "0")) || header(connection, "Transfer-Encoding");
}

static bool admit(const weir_http *http, struct MHD_Connection *connection,
                  weir_http_reply *reply) {
    if (!weir_token_admits(&http->token, header(connection, "Authorization")))
        return weir_http_reply_refuse(
            reply, MHD_HTTP_UNAUTHORIZED,
            "send the token as 'Authorization: Bearer TOKEN', or in a browser "
            "as the password");
    const char *host = header(connection, "Host");
    if (!http->token.size && http->listener.is_loopback && host &&
        !weir_listener_goes_by(&http->listener, host))
        return weir_http_reply_refuse(
            reply, MHD_HTTP_FORBIDDEN,
            "this server does not go by that name; use localhost, name it "
            "with --http-advertise, or set a token");
    return true;
}

/* The first call comes with the headers. Answering then closes the connection, unread; answering
 * on the second keeps it open. */
static enum MHD_Result on_request(void *user, struct MHD_Connection *connection, const char *path,
                                  const char *method, const char *version, const char *upload,
                                  size_t *upload_size, void **seen) {
    (void)version;
    (void)upload;
    (void)upload_size;
    weir_http *http = user;
    bool reads = is(method, "GET") || is(method, "HEAD");
    if (!*seen && reads && !has_body(connection)) {
        *seen = http;
        return MHD_YES;
    }
    weir_http_reply reply = weir_http_reply_begin();
    bool is_probe = is(path, "/live") || is(path, "/ready");
    if (!is_probe && !admit(http, connection, &reply))
        return weir_http_reply_send(&reply, connection);
    if (!reads)
        weir_http_reply_refuse(&reply, MHD_HTTP_METHOD_NOT_ALLOWED,
                               "this server is read-only; use GET");
    else if (has_body(connection))
        weir_http_reply_refuse(&reply, MHD_HTTP_BAD_REQUEST, "a request takes no body");
    else if (is_probe)
        probe(http, is(path, "/ready"), &reply);
    else
        route(http, path, connection, &reply);
    return weir_http_reply_send(&reply, connection);
}

/* ---- Life ---- */

weir_status weir_http_new(const weir_http_settings *settings, weir_app_options *options,
                          weir_http **http, weir_error **error) {
    *http = NULL;
    weir_http *made = calloc(1, sizeof *made);
    if (!made) return weir_fail_memory(error);
    made->options = options;
    made->listener.fd = -1;
    sem_init(&made->query_turns, 0, QUERIES_AT_ONCE);
    made->recent = weir_recent_new();
    weir_status status = made->recent ? weir_token_load(&made->token, settings->token_file, error)
                                      : weir_fail_memory(error);
    if (status == WEIR_OK)
        status =
            weir_listener_open(&made->listener, settings->address, settings->advertised, error);
    if (status != WEIR_OK) {
        weir_http_free(made);
        return status;
    }
    options->address = made->listener.advertised;
    options->on_reject = weir_recent_note_reject;
    options->user = made->recent;
    *http = made;
    return WEIR_OK;
}

static void announce(const weir_http *http) {
    const weir_app_options *options = http->options;
    if (!options->on_log) return;
    char message[WEIR_ADDRESS_SIZE + 64];
    (void)snprintf(message, sizeof message, "The status page is at http://%s/",
                   http->listener.address);
    options->on_log(options->user, WEIR_LOG_INFO, "http", message);
    if (!serves_records(http))
        options->on_log(options->user, WEIR_LOG_WARNING, "http",
                        "--http listens beyond loopback, so tables and samples of rejects are not "
                        "served. To have them, set --http-token-file or WEIR_HTTP_TOKEN.");
}

weir_status weir_http_start(weir_http *http, const weir_http_subject *subject, weir_error **error) {
    http->subject = *subject;
    if (weir_tables_list(&http->tables, &http->subject, http->options) != WEIR_OK ||
        !weir_recent_start(http->recent, subject->app))
        return weir_fail_memory(error);
    struct MHD_OptionItem settings[] = {
        {MHD_OPTION_LISTEN_SOCKET, http->listener.fd, NULL},
        {MHD_OPTION_CONNECTION_LIMIT, CONNECTION_LIMIT, NULL},
        {MHD_OPTION_PER_IP_CONNECTION_LIMIT, CONNECTIONS_PER_CLIENT, NULL},
        {MHD_OPTION_CONNECTION_MEMORY_LIMIT, REQUEST_BYTES, NULL},
        {MHD_OPTION_CONNECTION_TIMEOUT, IDLE_SECONDS, NULL},
        {MHD_OPTION_END, 0, NULL}};
    http->daemon = MHD_start_daemon(
        MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_THREAD_PER_CONNECTION | MHD_USE_ITC, 0, NULL, NULL,
        on_request, http, MHD_OPTION_ARRAY, settings, MHD_OPTION_END);
    if (!http->daemon)
        return weir_fail(error, WEIR_IO, "cannot serve HTTP on %s: %s.", http->listener.address,
                         strerror(errno));
    http->listener.fd = -1; /* the daemon closes it */
    announce(http);
    return WEIR_OK;
}

void weir_http_stop(weir_http *http) {
    if (!http) return;
    if (http->daemon) MHD_stop_daemon(http->daemon);
    http->daemon = NULL;
    weir_recent_stop(http->recent);
}

void weir_http_free(weir_http *http) {
    if (!http) return;
    if (http->listener.fd >= 0) close(http->listener.fd);
    sem_destroy(&http->query_turns);
    weir_recent_free(http->recent);
    free(http->tables.items);
    explicit_bzero(&http->token, sizeof http->token);
    free(http);
}
