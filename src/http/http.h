/* The read-only HTTP server of `weir run --http`. It serves the status page, metrics, health probes
 * and queries of tables. It answers on threads of its own, so a slow client delays only itself. */
#ifndef WEIR_HTTP_HTTP_H
#define WEIR_HTTP_HTTP_H
#include <weir/app.h>
#include <weir/sql.h>

typedef struct weir_http weir_http;

typedef struct weir_http_settings {
    const char *address;    /* [HOST:]PORT; port 0 takes any that is free */
    const char *token_file; /* NULL: $WEIR_HTTP_TOKEN, or no token */
    const char *advertised; /* NULL: the address itself, or for a wildcard this host's name */
} weir_http_settings;

/* All of it is borrowed until weir_http_stop. */
typedef struct weir_http_subject {
    const char *id;
    const weir_sql *sql;
    weir_builder *builder;
    weir_app *app;
} weir_http_subject;

/* Takes the port, or gives WEIR_UNAVAILABLE. Sets `address`, `on_reject` and `user` in `options`,
 * which it borrows, and whose `on_log` it uses. Free it after the application. */
weir_status weir_http_new(const weir_http_settings *settings, weir_app_options *options,
                          weir_http **http, weir_error **error);
weir_status weir_http_start(weir_http *http, const weir_http_subject *subject, weir_error **error);
/* Waits for the requests in progress. Both accept NULL. */
void weir_http_stop(weir_http *http);
void weir_http_free(weir_http *http);
#endif
