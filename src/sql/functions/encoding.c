/* The scalar functions that read or write an encoding: CHR, TO_BYTES, FROM_BYTES and
 * EXTRACTJSONFIELD. */
#include "format/json_scan.h"
#include "sql/functions/function.h"

static bool character_of_number(const weir_call *call, weir_value *out) {
    int64_t number = call->args[0].integer;
    if (number < 0 || number > 0x10ffff) return true;
    uint8_t *bytes = weir_scratch_alloc(call->scratch, 4);
    if (!bytes) return false;
    size_t size =
        weir_utf8_put(bytes, number >= 0xd800 && number < 0xe000 ? '?' : (uint32_t)number);
    return weir_give(out, weir_bytes_value(weir_bytes_of(bytes, size)));
}

static bool character_of_escape(const weir_call *call, weir_value *out) {
    weir_bytes rest = call->args[0].bytes;
    weir_text text = weir_text_on(call->scratch);
    if (rest.size < 6 || memcmp(rest.data, "\\u", 2) != 0) return true;
    while (rest.size) {
        uint8_t bytes[4] = {rest.data[0]};
        uint32_t character = 0;
        bool escaped = rest.data[0] == '\\';
        size_t size =
            escaped ? weir_json_unescape(rest.data, rest.data + rest.size, &character) : 1;
        if (!size)
            return weir_scratch_fail(call->scratch, "\"%.*s\" is no escape", WEIR_EXCERPT(rest));
        weir_text_add(&text, bytes, escaped ? weir_utf8_put(bytes, character) : 1);
        rest = weir_bytes_after(rest, size);
    }
    return weir_give_text(out, &text);
}

static bool refuse_encoding(weir_scratch *scratch, weir_bytes name) {
    return weir_scratch_fail(scratch, "unknown encoding \"%.*s\"; use hex, utf8, ascii or base64",
                             WEIR_EXCERPT(name));
}

static bool read_hex(weir_text *out, weir_bytes text) {
    weir_bytes digits = text;
    bool prefixed = text.size >= 2 && text.data[0] == '0' && text.data[1] == 'x';
    if (prefixed) digits = weir_bytes_after(text, 2);
    if (text.size >= 3 && weir_is_word(weir_bytes_of(text.data, 2), "X'") &&
        text.data[text.size - 1] == '\'')
        digits = weir_bytes_of(text.data + 2, text.size - 3);
    int byte = 0;
    bool valid = prefixed || digits.size % 2 == 0;
    for (size_t i = 0; i < digits.size && valid; i++) {
        int digit = weir_hex_digit(digits.data[i]);
        valid = digit >= 0;
        byte = (byte & 15) * 16 + digit;
        if ((digits.size - i) % 2) weir_text_add_byte(out, byte);
    }
    return valid || weir_scratch_fail(out->scratch, "\"%.*s\" is not hex", WEIR_EXCERPT(text));
}

static bool to_bytes(const weir_call *call, weir_value *out) {
    weir_bytes text = call->args[0].bytes;
    weir_bytes encoding = call->args[1].bytes;
    weir_text bytes = weir_text_on(call->scratch);
    *out = call->args[0];
    if (weir_is_word(encoding, "utf8")) return true;
    if (weir_is_word(encoding, "base64"))
        return weir_base64_decode(call->scratch, text, &out->bytes);
    if (weir_is_word(encoding, "hex")) return read_hex(&bytes, text) && weir_give_text(out, &bytes);
    if (!weir_is_word(encoding, "ascii")) return refuse_encoding(call->scratch, encoding);
    for (size_t i = 0; i < text.size; i++)
        if ((text.data[i] & 0xc0) != 0x80)
            weir_text_add_byte(&bytes, text.data[i] < 0x80 ? text.data[i] : '?');
    return weir_give_text(out, &bytes);
}

static bool from_bytes(const weir_call *call, weir_value *out) {
    static const char hex[] = "0123456789ABCDEF";
    weir_bytes bytes = call->args[0].bytes;
    weir_bytes encoding = call->args[1].bytes;
    weir_text text = weir_text_on(call->scratch);
    *out = call->args[0];
    if (weir_is_word(encoding, "utf8")) return weir_utf8_repair(call->scratch, bytes, &out->bytes);
    if (weir_is_word(encoding, "base64")) {
        weir_base64_encode(&text, bytes);
    } else if (weir_is_word(encoding, "hex")) {
        for (size_t i = 0; i < bytes.size; i++)
            weir_text_add(&text, (char[]){hex[bytes.data[i] >> 4], hex[bytes.data[i] & 15]}, 2);
    } else if (weir_is_word(encoding, "ascii")) {
        for (size_t i = 0; i < bytes.size; i++)
            if (bytes.data[i] < 0x80)
                weir_text_add_byte(&text, bytes.data[i]);
            else
                weir_text_add_string(&text, "\xef\xbf\xbd");
    } else {
        return refuse_encoding(call->scratch, encoding);
    }
    return weir_give_text(out, &text);
}

/* Takes .name, [index], ["name"] or ['name']. */
static bool take_path_step(weir_bytes *path, weir_bytes *name) {
    size_t end = 1;
    if (path->data[0] == '.') {
        while (end < path->size && path->data[end] != '.' && path->data[end] != '[') end++;
        *name = weir_bytes_of(path->data + 1, end - 1);
        *path = weir_bytes_after(*path, end);
        return name->size > 0;
    }
    if (path->data[0] != '[' || path->size < 3) return false;
    size_t quoted = path->data[1] == '"' || path->data[1] == '\'';
    const uint8_t *start = path->data + 1 + quoted;
    const uint8_t *stop = memchr(start, quoted ? path->data[1] : ']', path->size - 1 - 2 * quoted);
    if (!stop || stop[quoted] != ']') return false;
    *name = weir_bytes_of(start, (size_t)(stop - start));
    *path = weir_bytes_after(*path, name->size + 2 + 2 * quoted);
    return true;
}

static const weir_json *child_named(const weir_json *parent, weir_bytes name) {
    const weir_json *found = NULL;
    int64_t index = 0;
    if (parent->kind == WEIR_JSON_ARRAY && !weir_parse_integer(name, &index)) return NULL;
    int64_t at = 0;
    for (const weir_json *child = parent->first; child; child = child->next, at++)
        if (parent->kind == WEIR_JSON_ARRAY ? at == index : weir_bytes_equal(child->name, name))
            found = child;
    return found;
}

/* Leaves `*json` at what the path names, or NULL. */
static bool follow_path(weir_scratch *scratch, weir_bytes path, const weir_json **json) {
    bool valid = path.size && path.data[0] == '$';
    weir_bytes name;
    for (weir_bytes rest = weir_bytes_after(path, valid); valid && rest.size;)
        if ((valid = take_path_step(&rest, &name)) && *json) *json = child_named(*json, name);
    return valid || weir_scratch_fail(scratch, "\"%.*s\" is not a path such as $.items[0].name",
                                      WEIR_EXCERPT(path));
}

static bool is_path(weir_scratch *scratch, weir_bytes path) {
    return follow_path(scratch, path, &(const weir_json *){NULL});
}

static bool bind_path(weir_compiler *compiler, weir_expr *node, const weir_expr *const *given) {
    (void)given;
    return weir_node_check_constant(compiler, node->args[1], is_path);
}

static bool extract_json(const weir_call *call, weir_value *out) {
    if (!weir_ascii_trim(call->args[0].bytes).size) return true;
    const weir_json *json = weir_json_parse_first(call->scratch, call->args[0].bytes);
    if (!json || !follow_path(call->scratch, call->args[1].bytes, &json)) return false;
    if (!json) return true;
    if (json->kind <= WEIR_JSON_STRING) return weir_give(out, weir_bytes_value(json->text));
    weir_text text = weir_text_on(call->scratch);
    weir_json_print(&text, json);
    return weir_give_text(out, &text);
}

const weir_function weir_encoding_functions[] = {
    {"CHR", "INTEGER code_point", "STRING", character_of_number,
     .summary = "The character with this number, or of an escape such as `\\u00e9`."},
    {"CHR", "STRING escape", "STRING", .call = character_of_escape},
    {"EXTRACTJSONFIELD", "STRING json, STRING path", "STRING", extract_json, .bind = bind_path,
     .summary = "What a path such as `$.items[0].name` names: a string's content, or else JSON."},
    {"FROM_BYTES", "BYTES bytes, STRING encoding", "STRING", from_bytes,
     .summary = "The bytes as `'hex'`, `'utf8'`, `'ascii'` or `'base64'`."},
    {"TO_BYTES", "STRING text, STRING encoding", "BYTES", to_bytes,
     .summary = "The reverse of FROM_BYTES."},
    {0}};
