#include "http/state.h"

#include "format/convert.h"
#include "http/listener.h"

#include <ctype.h>
#include <inttypes.h>
#include <weir/query.h>

enum { DEFAULT_ROWS = 100, MAX_ROWS = 10000 };

enum { KEY, FROM_KEY, TO_KEY, FROM_TIME, TO_TIME, AS_OF, REVERSE, LIMIT, AFTER, PARAMETER_COUNT };
static const char *const parameters[PARAMETER_COUNT] = {
    "key", "from_key", "to_key", "from_time", "to_time", "as_of", "reverse", "limit", "after"};

typedef struct request {
    weir_tables *tables;
    const weir_served_table *table;
    weir_http_reply *reply;
    weir_bytes given[PARAMETER_COUNT]; /* null if absent */
    weir_query_options options;
    weir_sql_viewer *viewer;
    weir_scratch scratch;
    weir_buf key, value;
    weir_page *page;
} request;

void weir_state_list(const weir_tables *tables, weir_http_reply *reply) {
    weir_buf_add_text(&reply->body, "{\"tables\":[");
    for (size_t i = 0; i < tables->count; i++) {
        if (i) weir_buf_add_text(&reply->body, ",");
        weir_buf_add_json_string(&reply->body, weir_bytes_text(tables->items[i].name));
    }
    weir_buf_add_text(&reply->body, "]}\n");
}

/* ---- Parameters. Each function that returns false has filled in the reply. ---- */

static enum MHD_Result take_parameter(void *user, enum MHD_ValueKind kind, const char *name,
                                      size_t name_size, const char *value, size_t value_size) {
    (void)kind;
    request *r = user;
    if (!name_size && !value) return MHD_YES;
    for (size_t i = 0; i < PARAMETER_COUNT; i++) {
        if (!weir_bytes_equal(weir_bytes_of(name, name_size), weir_bytes_text(parameters[i])))
            continue;
        if (r->given[i].data) {
            weir_http_reply_refuse(r->reply, MHD_HTTP_BAD_REQUEST, "%s is given twice", name);
            return MHD_NO;
        }
        r->given[i] = value ? weir_bytes_of(value, value_size) : WEIR_EMPTY;
        return MHD_YES;
    }
    weir_http_reply_refuse(r->reply, MHD_HTTP_BAD_REQUEST,
                           "there is no parameter '%.60s'; use key, from_key, to_key, from_time, "
                           "to_time, as_of, reverse, limit or after",
                           name);
    return MHD_NO;
}

static bool refuse_value(const request *r, size_t which, const char *wanted) {
    return weir_http_reply_refuse(r->reply, MHD_HTTP_BAD_REQUEST, "%s takes %s, not '%.*s'",
                                  parameters[which], wanted, WEIR_EXCERPT(r->given[which]));
}

static bool read_key(request *r, size_t which, weir_bytes *out) {
    if (!r->given[which].data) return true;
    weir_buf_clear(&r->key);
    weir_status status = weir_sql_viewer_key(r->viewer, &r->given[which], &r->key);
    if (status == WEIR_FAILED)
        return weir_http_reply_refuse(r->reply, MHD_HTTP_BAD_REQUEST, "%s: %s", parameters[which],
                                      weir_buf_message(&r->key));
    if (status != WEIR_OK) return weir_http_reply_fail(r->reply, status, NULL);
    size_t size = weir_buf_size(&r->key);
    *out = weir_bytes_of(weir_pool_text(&r->scratch.pool, weir_buf_data(&r->key), size), size);
    return out->data || weir_http_reply_fail(r->reply, WEIR_NO_MEMORY, NULL);
}

static bool read_time(const request *r, size_t which, int64_t *time_ms) {
    weir_bytes text = r->given[which];
    if (!text.data) return true;
    if (!(weir_parse_integer(text, time_ms) || weir_parse_timestamp(text, time_ms)) || *time_ms < 0)
        return refuse_value(r, which, "a time such as 2026-03-04T10:00:00Z or 1772618400000");
    if (*time_ms == 0) *time_ms = WEIR_ZERO_MS;
    return true;
}

static bool read_after(request *r) {
    weir_bytes text = r->given[AFTER];
    if (!text.data) return true;
    uint8_t *token = weir_scratch_alloc(&r->scratch, text.size / 2 + 1);
    if (!token) return weir_http_reply_fail(r->reply, WEIR_NO_MEMORY, NULL);
    for (size_t i = 0; i < text.size; i += 2) {
        int high = weir_hex_digit(text.data[i]);
        int low = i + 1 < text.size ? weir_hex_digit(text.data[i + 1]) : -1;
        if (high < 0 || low < 0) return refuse_value(r, AFTER, "the `next` of the page before");
        token[i / 2] = (uint8_t)(high << 4 | low);
    }
    r->options.after = weir_bytes_of(token, text.size / 2);
    return true;
}

static bool read_options(request *r) {
    weir_query_options *o = &r->options;
    *o = *WEIR_OPTIONS(query, .limit = DEFAULT_ROWS);
    if (r->given[LIMIT].data &&
        (!weir_parse_integer(r->given[LIMIT], &o->limit) || o->limit < 1 || o->limit > MAX_ROWS))
        return refuse_value(r, LIMIT, "a number from 1 to 10000");
    weir_bytes reverse = r->given[REVERSE];
    o->reverse = reverse.data && !weir_is_word(reverse, "false");
    if (o->reverse && reverse.size && !weir_is_word(reverse, "true"))
        return refuse_value(r, REVERSE, "true or false");
    return read_key(r, KEY, &o->key) && read_key(r, FROM_KEY, &o->from_key) &&
           read_key(r, TO_KEY, &o->to_key) && read_time(r, FROM_TIME, &o->from_ms) &&
           read_time(r, TO_TIME, &o->to_ms) && read_time(r, AS_OF, &o->as_of_ms) && read_after(r);
}

/* ---- Redirects ---- */

static void put_escaped(weir_buf *out, weir_bytes text) {
    for (size_t i = 0; i < text.size; i++) {
        uint8_t byte = text.data[i];
        weir_buf_add_format(out, byte < 0x80 && isalnum(byte) ? "%c" : "%%%02X", byte);
    }
}

static void redirect(request *r, int32_t partition) {
    weir_error *error = NULL;
    weir_buf_clear(&r->value);
    weir_status status = weir_app_owner(r->tables->subject->app, partition, &r->value, &error);
    const char *owner = weir_buf_c_text(&r->value);
    if (status == WEIR_NOT_FOUND || (status == WEIR_OK && !weir_is_host_and_port(owner)))
        status = weir_fail(&error, WEIR_UNAVAILABLE,
                           "the process that owns partition %d runs without --http", partition);
    if (status == WEIR_OK && strcmp(owner, r->tables->options->address) == 0)
        status =
            weir_fail(&error, WEIR_UNAVAILABLE, "partition %d is moving; try again", partition);
    if (status != WEIR_OK) {
        weir_http_reply_fail(r->reply, status, error);
        return;
    }
    weir_buf *location = &r->reply->location;
    weir_buf_add_format(location, "http://%s/state/", owner);
    put_escaped(location, weir_bytes_text(r->table->name));
    for (size_t i = 0; i < PARAMETER_COUNT; i++) {
        if (!r->given[i].data) continue;
        weir_buf_add_format(location, "%c%s=", i == KEY ? '?' : '&', parameters[i]);
        put_escaped(location, r->given[i]);
    }
    r->reply->code = MHD_HTTP_TEMPORARY_REDIRECT;
    weir_buf_add_format(&r->reply->body, "{\"partition\":%d,\"owner\":\"%s\"}\n", partition, owner);
}

/* ---- Pages ---- */

static bool put_rows(request *r, weir_buf *out) {
    const char *separator = "\n";
    const weir_record *row = NULL;
    for (size_t i = 0; (row = weir_page_row(r->page, i)) != NULL; i++) {
        weir_buf_clear(&r->key);
        weir_buf_clear(&r->value);
        weir_status status = weir_sql_viewer_row(r->viewer, row, &r->key, &r->value);
        if (status == WEIR_SKIP) continue;
        if (status != WEIR_OK)
            return weir_http_reply_refuse(r->reply, MHD_HTTP_INTERNAL_SERVER_ERROR,
                                          "a row cannot be shown: %s. %s", weir_status_name(status),
                                          weir_buf_message(&r->value));
        const weir_buf *parts[] = {&r->key, &r->value};
        for (size_t p = 0; p < WEIR_COUNT(parts); p++) {
            weir_buf_add_format(out, p ? "%s\"value\":" : "%s{\"key\":", p ? "," : separator);
            weir_bytes json =
                weir_buf_data(parts[p]) ? weir_buf_bytes(parts[p]) : weir_bytes_text("null");
            weir_buf_append(out, json.data, json.size);
        }
        if (row->flags & WEIR_RECORD_WINDOWED)
            weir_buf_add_format(out, ",\"window_start\":%" PRId64 ",\"window_end\":%" PRId64,
                                row->window_start_ms, row->window_end_ms);
        weir_buf_add_format(out, ",\"timestamp\":%" PRId64 ",\"partition\":%d}", row->timestamp_ms,
                            row->partition);
        separator = ",\n";
    }
    return true;
}

static void put_page(request *r, bool is_complete) {
    weir_buf *out = &r->reply->body;
    weir_buf_add_text(out, "{\"rows\":[");
    if (!put_rows(r, out)) return;
    const weir_bytes *token = weir_page_token(r->page);
    weir_buf_add_text(out, token ? "\n],\"next\":\"" : "\n],\"next\":null");
    for (size_t i = 0; token && i < token->size; i++)
        weir_buf_add_format(out, "%02x", token->data[i]);
    weir_buf_add_text(out, token ? "\",\"partitions\":[" : ",\"partitions\":[");
    size_t count = 0;
    const int32_t *partitions = weir_page_partitions(r->page, &count);
    for (size_t i = 0; i < count; i++)
        weir_buf_add_format(out, "%s%d", i ? "," : "", partitions[i]);
    weir_buf_add_format(out, "],\"complete\":%s}\n", is_complete ? "true" : "false");
}

static bool has_answered(const weir_page *page, int32_t partition) {
    size_t count = 0;
    const int32_t *partitions = weir_page_partitions(page, &count);
    for (size_t i = 0; i < count; i++)
        if (partitions[i] == partition) return true;
    return false;
}

static weir_status answer(request *r, weir_error **error) {
    const weir_bytes *key = &r->options.key;
    WEIR_TRY(
        weir_app_query(r->tables->subject->app, r->table->store, &r->options, &r->page, error));
    if (has_answered(r->page, -1) || (key->data && weir_page_row_count(r->page))) {
        put_page(r, true);
        return WEIR_OK;
    }
    int32_t partition = -1;
    int32_t width = 0;
    WEIR_TRY(
        weir_app_locate(r->tables->subject->app, r->table->store, key, &partition, &width, error));
    bool has_all = true;
    for (int32_t p = 0; p < width; p++) has_all &= has_answered(r->page, p);

    if (partition < 0 || has_answered(r->page, partition))
        put_page(r, has_all || partition >= 0);
    else
        redirect(r, partition);
    return WEIR_OK;
}

void weir_state_query(weir_tables *tables, const char *name, struct MHD_Connection *connection,
                      weir_http_reply *reply) {
    request r = {.tables = tables, .table = weir_tables_find(tables, name), .reply = reply};
    if (!r.table) {
        weir_http_reply_refuse(
            reply, MHD_HTTP_NOT_FOUND,
            "no stored table is called '%.200s'; /state lists those there are. A join's "
            "result is stored only WITH (STORED=true)",
            name);
        return;
    }
    MHD_get_connection_values_n(connection, MHD_GET_ARGUMENT_KIND, take_parameter, &r);
    if (reply->code != MHD_HTTP_OK) return;
    weir_error *error = NULL;
    weir_status status = weir_sql_viewer_new(tables->subject->sql, r.table->name, &r.viewer, NULL);
    if (status == WEIR_OK && read_options(&r)) status = answer(&r, &error);
    if (status != WEIR_OK) weir_http_reply_fail(reply, status, error);
    weir_page_free(r.page);
    weir_sql_viewer_free(r.viewer);
    weir_buf_release(&r.key);
    weir_buf_release(&r.value);
    weir_pool_release(&r.scratch.pool);
}
