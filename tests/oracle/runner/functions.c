#include "functions.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum { MODULUS = 1000003, LONGEST_VALUE = 48 };

static int64_t digest(int64_t seed, weir_bytes bytes) {
    int64_t hash = seed % MODULUS;
    if (!bytes.data) return (hash * 31 + 7) % MODULUS;
    for (size_t i = 0; i < bytes.size; i++) hash = (hash * 131 + bytes.data[i]) % MODULUS;
    return (hash * 8191 + 1) % MODULUS;
}

int64_t roll(const step *step, const weir_record *record, int64_t count) {
    int64_t seed = step->salt;
    if (record->flags & WEIR_RECORD_WINDOWED)
        seed += record->window_start_ms % 1009 + 3 * (record->window_end_ms % 1009);
    return digest(digest(seed, record->key), record->value) % count;
}

weir_status put_bytes(weir_buf *out, weir_bytes bytes) {
    return bytes.data ? weir_buf_append(out, bytes.data, bytes.size) : weir_buf_set_null(out);
}

weir_status put_text(weir_buf *out, const char *text) {
    return put_bytes(out, text_bytes(text));
}

weir_status put_number(weir_buf *out, const char *prefix, int64_t number) {
    char text[32];
    (void)snprintf(text, sizeof text, "%s%" PRId64, prefix, number);
    return put_text(out, text);
}

static weir_bytes shown(weir_bytes value) {
    return value.data ? value : text_bytes("-");
}

static bool fails(const step *step, const weir_record *record) {
    return step_get(step, "fails") && roll(step, record, 5) == 0;
}

/* Keeps values short, and makes some of them null if the step asks for that. */
static weir_status finish(const step *step, weir_buf *value) {
    int64_t hash = digest(step->salt, buf_bytes(value));
    if (step_get(step, "nulls") && hash % 6 == 0) return weir_buf_set_null(value);
    if (weir_buf_size(value) <= LONGEST_VALUE) return weir_buf_status(value);
    weir_buf_clear(value);
    return put_number(value, "#", hash);
}

weir_status make_key(void *user, const weir_record *record, weir_buf *out) {
    static const char *const keys[] = {"a", "b", "a", "b", "ab", "\xe9", "", NULL};
    const step *step = user;
    if (step->salt) return put_text(out, keys[roll(step, record, 8)]);
    weir_bytes value = record->value;
    size_t start = value.size;
    while (start > 0 && value.data[start - 1] != '/') start--;
    if (start == value.size) return weir_buf_set_null(out);
    return weir_buf_append(out, value.data + start, value.size - start);
}

weir_status make_value(void *user, const weir_record *record, weir_buf *out) {
    step *step = user;
    if (fails(step, record)) return weir_buf_fail(out, "as planned");
    int64_t kind = step->salt ? roll(step, record, 11) : 2;
    if (kind < 2) return put_text(out, kind == 0 ? NULL : "");
    if (step_get(step, "unstable")) put_number(out, "", step->calls++);
    put_bytes(out, shown(record->value));
    return put_text(out, step_get(step, "unstable") ? "" : "'");
}

weir_status make_topic(void *user, const weir_record *record, weir_buf *out) {
    const step *step = user;
    put_text(out, step->name);
    return put_number(out, "-", roll(step, record, 2));
}

weir_status visit(void *user, const weir_record *record, weir_buf *out) {
    const step *step = user;
    answer(step->name, ".seen", &(weir_record){.value = record->value});
    return weir_buf_status(out);
}

weir_status keep(void *user, const weir_record *record, int64_t *out, weir_buf *note) {
    const step *step = user;
    if (fails(step, record)) return weir_buf_fail(note, "as planned");
    if (step->salt)
        *out = roll(step, record, 3) != 0;
    else
        *out = record->value.size > 0 && record->value.data[0] - '0' > step_get(step, "above");
    return WEIR_OK;
}

weir_status choose_branch(void *user, const weir_record *record, int64_t *out, weir_buf *note) {
    int64_t number = roll(user, record, 5);
    *out = number == 4 ? -1 : number / 2;
    return weir_buf_status(note);
}

weir_status make_time(void *user, const weir_record *record, int64_t *out, weir_buf *note) {
    int64_t number = roll(user, record, 13);
    *out = number == 0 ? -1 : record->timestamp_ms + number % 5;
    return weir_buf_status(note);
}

weir_status make_pair(void *user, const weir_record *record, weir_draft *out) {
    make_key(user, record, out->key);
    return make_value(user, record, out->value);
}

static weir_status emit_parts(weir_bytes rest, weir_draft *out) {
    for (;;) {
        const uint8_t *comma = memchr(rest.data, ',', rest.size);
        size_t size = comma ? (size_t)(comma - rest.data) : rest.size;
        bool null = size == 1 && rest.data[0] == '-';
        put_bytes(out->value, null ? text_bytes(NULL) : (weir_bytes){rest.data, size});
        weir_status status = weir_draft_emit(out);
        if (status != WEIR_OK || !comma) return status;
        rest = (weir_bytes){comma + 1, rest.size - size - 1};
    }
}

weir_status make_pairs(void *user, const weir_record *record, weir_draft *out) {
    const step *step = user;
    if (fails(step, record)) return weir_buf_fail(out->value, "as planned");
    if (!step->salt) return emit_parts(shown(record->value), out);
    weir_buf *numbered = weir_buf_new();
    weir_status status = WEIR_OK;
    for (int64_t i = 0; status == WEIR_OK && i < roll(step, record, 4); i++) {
        weir_buf_clear(numbered);
        put_bytes(numbered, shown(record->value));
        put_number(numbered, "", i);
        weir_record part = *record;
        part.value = buf_bytes(numbered);
        status = make_value(user, &part, out->value);
        if (status != WEIR_OK) break;
        part.value = buf_bytes(out->value);
        make_key(user, &part, out->key);
        status = weir_draft_emit(out);
    }
    weir_buf_free(numbered);
    return status;
}

weir_status stamp(void *user, const weir_record *record, weir_draft *out) {
    int64_t earlier = record->timestamp_ms - roll(user, record, 4);
    out->timestamp_ms = earlier < 0 ? 0 : earlier;
    put_bytes(out->key, record->key);
    put_bytes(out->value, record->value);
    weir_bytes name = text_bytes("stamp");
    return weir_headers_append(out->headers, &name, &record->value);
}

weir_status join_values(void *user, const weir_match *match, weir_buf *out) {
    put_bytes(out, shown(match->left));
    put_text(out, "+");
    put_bytes(out, shown(match->right));
    return finish(user, out);
}

weir_status fold_initial(void *user, const weir_record *record, weir_buf *aggregate) {
    (void)record;
    return put_text(aggregate, ((const step *)user)->salt ? "^" : "");
}

/* A merger may have left the aggregate null. */
static void show_if_null(weir_buf *aggregate) {
    if (weir_buf_data(aggregate)) return;
    weir_buf_clear(aggregate);
    put_text(aggregate, "-");
}

weir_status fold_add(void *user, const weir_record *record, weir_buf *aggregate) {
    show_if_null(aggregate);
    if (record->value.data && record->input == 1) put_text(aggregate, "*");
    put_bytes(aggregate, shown(record->value));
    /* It fails after its edit, which must then leave no trace. */
    if (fails(user, &(weir_record){.value = record->value}))
        return weir_buf_fail(aggregate, "as planned");
    return finish(user, aggregate);
}

weir_status fold_subtract(void *user, const weir_record *record, weir_buf *aggregate) {
    put_text(aggregate, "(");
    put_bytes(aggregate, shown(record->value));
    put_text(aggregate, ")");
    return finish(user, aggregate);
}

weir_status fold_merge(void *user, const weir_record *record, weir_buf *aggregate) {
    show_if_null(aggregate);
    if (((const step *)user)->salt) put_text(aggregate, "|");
    put_bytes(aggregate, shown(record->value));
    return finish(user, aggregate);
}
