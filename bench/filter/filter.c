/* The benchmark's filter, through the C API. It reads its input to the end.
 *
 *   bench_filter BROKERS APP STATE_FOLDER INPUT OUTPUT
 *
 * A purchase is a flat JSON object of strings and integers, without spaces. Others are rejected. */
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <weir/weir.h>

enum { MAX_DIGITS = 9, LEAST_AMOUNT = 5000 };

/* Each as it is written, so a string has its quotes. */
typedef struct purchase {
    weir_bytes user_id, item, category, amount, quantity;
} purchase;

#define IS(bytes, literal)                                                                         \
    ((bytes).size == sizeof(literal) - 1 && memcmp((bytes).data, literal, sizeof(literal) - 1) == 0)
#define APPEND(out, literal) weir_buf_append(out, literal, sizeof(literal) - 1)

/* Takes a string or an integer and the byte after it, which it returns; 0 if there is none. */
static uint8_t take(const uint8_t **from, const uint8_t *end, weir_bytes *token) {
    const uint8_t *at = *from;
    if (at < end && *at == '"') {
        for (at++; at < end && *at != '"'; at++) at += *at == '\\' && end - at > 1;
        at += at < end;
    } else {
        while (at < end && *at >= '0' && *at <= '9') at++;
    }
    *token = (weir_bytes){*from, (size_t)(at - *from)};
    if (!token->size || at == end) return 0;
    *from = at + 1;
    return *at;
}

static bool parse(weir_bytes text, purchase *p) {
    if (!text.size || text.data[0] != '{') return false;
    const uint8_t *at = text.data + 1;
    const uint8_t *end = text.data + text.size;
    uint8_t after = ',';
    while (after == ',') {
        weir_bytes name;
        weir_bytes value;
        if (take(&at, end, &name) != ':') return false;
        after = take(&at, end, &value);
        if (IS(name, "\"user_id\"")) p->user_id = value;
        if (IS(name, "\"item\"")) p->item = value;
        if (IS(name, "\"category\"")) p->category = value;
        if (IS(name, "\"amount\"")) p->amount = value;
        if (IS(name, "\"quantity\"")) p->quantity = value;
    }
    return after == '}' && at == end && p->user_id.size && p->item.size && p->category.size;
}

/* Negative if it is missing, a string, or too long. */
static int64_t number_of(weir_bytes token) {
    if (!token.size || token.size > MAX_DIGITS || token.data[0] == '"') return -1;
    int64_t number = 0;
    for (size_t i = 0; i < token.size; i++) number = number * 10 + token.data[i] - '0';
    return number;
}

static void append_number(weir_buf *out, int64_t number) {
    char digits[2 * MAX_DIGITS];
    size_t at = sizeof digits;
    do digits[--at] = (char)('0' + number % 10);
    while (number /= 10);
    weir_buf_append(out, digits + at, sizeof digits - at);
}

static weir_status large_sale(void *user, const weir_record *record, weir_buf *out) {
    (void)user;
    purchase p = {0};
    int64_t amount = parse(record->value, &p) ? number_of(p.amount) : -1;
    int64_t quantity = number_of(p.quantity);
    if (amount < 0 || quantity < 0)
        return weir_buf_reject(out, WEIR_REASON_UNDECODABLE, "it is not a purchase");
    if (amount < LEAST_AMOUNT || IS(p.category, "\"gifts\"")) return WEIR_SKIP;
    APPEND(out, "{\"user_id\":");
    weir_buf_append(out, p.user_id.data, p.user_id.size);
    APPEND(out, ",\"item\":");
    weir_buf_append(out, p.item.data, p.item.size);
    APPEND(out, ",\"total\":");
    append_number(out, amount * quantity);
    return APPEND(out, "}");
}

int main(int argc, char **argv) {
    if (argc != 6) {
        (void)fputs("usage: bench_filter BROKERS APP STATE_FOLDER INPUT OUTPUT\n", stderr);
        return 2;
    }
    weir_builder *builder = weir_builder_new();
    weir_stream *sales =
        weir_stream_map_values(builder, weir_stream_from(builder, argv[4], NULL), "large",
                               WEIR_OPTIONS(map_values, .value = large_sale));
    weir_stream_to(builder, sales, argv[5], NULL);

    const char *const settings[] = {"compression.type=lz4", NULL};
    weir_app *app = NULL;
    weir_error *error = NULL;
    weir_status status =
        weir_app_new(builder, argv[2],
                     WEIR_OPTIONS(app, .bootstrap_servers = argv[1], .settings = settings,
                                  .state_dir = argv[3], .exit_at_end = 1),
                     &app, &error);
    weir_builder_free(builder);
    if (status == WEIR_OK) status = weir_app_run(app, &error);
    if (status != WEIR_OK) (void)fprintf(stderr, "bench_filter: %s\n", weir_error_message(error));
    weir_error_free(error);
    weir_app_free(app);
    return status == WEIR_OK ? 0 : 1;
}
