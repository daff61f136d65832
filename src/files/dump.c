#include "files/dump.h"

#include "format/convert.h"
#include "format/value_read.h"

static bool add_header(weir_scratch *scratch, weir_buf *headers, weir_bytes name,
                       weir_bytes value) {
    weir_status status = weir_headers_append(headers, &name, &value);
    return status == WEIR_OK || weir_scratch_stop(scratch, status);
}

/* ---- kcat and rpk ---- */

/* They write bytes as a string, but what they have deserialised as JSON. */
static weir_bytes bytes_of(const weir_json *json) {
    return json && json->kind != WEIR_JSON_NULL ? json->text : WEIR_NULL;
}

/* A tool such as pandas may have added ".0". */
static bool is_whole(const weir_json *json, int64_t *out) {
    weir_value value;
    if (!json || !weir_parse_number(weir_type_of(WEIR_TYPE_BIGINT), json->text, &value))
        return false;
    *out = value.integer;
    return true;
}

static bool read_number(const weir_json *line, const char *name, int64_t most,
                        weir_scratch *scratch, int64_t *out) {
    const weir_json *json = weir_json_get(line, name);
    if (is_whole(json, out) && *out >= 0 && *out <= most) return true;
    return weir_scratch_fail(scratch, "a record of a dump needs a number from 0 as its \"%s\"",
                             name);
}

/* Releases of kcat write an array of names and values in turn, or an object. rpk writes an array of
 * objects. */
static bool read_headers(const weir_json *json, weir_scratch *scratch, weir_buf *headers) {
    for (const weir_json *item = json ? json->first : NULL; item; item = item->next) {
        const weir_json *key = json->kind == WEIR_JSON_ARRAY ? weir_json_get(item, "key") : NULL;
        weir_bytes name = key ? key->text : item->name;
        if (json->kind == WEIR_JSON_ARRAY && !key) {
            if (item->kind != WEIR_JSON_STRING || !item->next)
                return weir_scratch_fail(scratch, "\"headers\" must hold names and values in turn");
            name = item->text;
            item = item->next;
        }
        if (!add_header(scratch, headers, name,
                        bytes_of(key ? weir_json_get(item, "value") : item)))
            return false;
    }
    return true;
}

/* rpk writes the escape \ufffd for each byte that is not UTF-8, but never for that character. */
static bool has_lost_bytes(const weir_json *json) {
    if (!json || json->kind != WEIR_JSON_STRING || json->text.size + 2 == json->source.size)
        return false;
    for (size_t at = 0; at < json->source.size; at++) {
        if (json->source.data[at] != '\\') continue;
        if (weir_starts_with(weir_bytes_after(json->source, ++at), "ufffd")) return true;
    }
    return false;
}

static bool read_object(weir_bytes text, weir_scratch *scratch, weir_buf *headers,
                        weir_record *record, weir_dump_notes *notes) {
    const weir_json *json = weir_json_parse_binary(scratch, text, &notes->failed_at);
    if (!json) return false;
    int64_t partition = 0;
    int64_t offset = 0;
    if (!read_number(json, "partition", INT32_MAX, scratch, &partition)) return false;
    if (!read_number(json, "offset", INT64_MAX - 1, scratch, &offset)) return false;
    const weir_json *key = weir_json_get(json, "key");
    const weir_json *value = weir_json_get(json, "payload");
    const weir_json *time = weir_json_get(json, value ? "ts" : "timestamp");
    if (!value) { /* as from rpk, which leaves out a null value */
        value = weir_json_get(json, "value");
        if (!value && !time)
            return weir_scratch_fail(scratch,
                                     "a record of a dump needs a \"payload\" or a \"value\"");
        if (has_lost_bytes(key) || has_lost_bytes(value))
            return weir_scratch_fail(scratch, "rpk has replaced bytes that are not UTF-8; dump a "
                                              "topic with binary keys or values with kcat -J");
    }
    if (!read_headers(weir_json_get(json, "headers"), scratch, headers)) return false;
    if (!is_whole(time, &record->timestamp_ms)) record->timestamp_ms = -1;
    notes->topic = bytes_of(weir_json_get(json, "topic"));
    record->partition = (int32_t)partition;
    record->offset = offset;
    record->key = bytes_of(key);
    record->value = bytes_of(value);
    return true;
}

/* ---- The console consumer ---- */

/* It prints these in this order, then headers, key and value, with one separator between all. */
enum { CREATE_TIME, APPEND_TIME, NO_TIME, PARTITION, OFFSET, DELIVERY, EPOCH, LABEL_COUNT };
static const char *const labels[LABEL_COUNT] = {"CreateTime:", "LogAppendTime:", "NO_TIMESTAMP",
                                                "Partition:",  "Offset:",        "Delivery:",
                                                "Epoch:"};

static bool take(weir_bytes *line, const char *word) {
    if (!weir_starts_with(*line, word)) return false;
    *line = weir_bytes_after(*line, strlen(word));
    return true;
}

/* Takes a label and its number, which is -1 if there is none. */
static bool take_labelled(weir_bytes *line, int label, int64_t *number) {
    weir_bytes rest = *line;
    *number = -1;
    if (!take(&rest, labels[label])) return false;
    if (label != NO_TIME && !take(&rest, "NOT_PRESENT")) {
        size_t size = weir_starts_with(rest, "-");
        while (size < rest.size && weir_is_digit(rest.data[size])) size++;
        if (!weir_parse_integer(weir_bytes_of(rest.data, size), number)) return false;
        rest = weir_bytes_after(rest, size);
    }
    *line = rest;
    return true;
}

bool weir_has_console_label(weir_bytes line) {
    for (int label = 0; label <= OFFSET; label++)
        if (take_labelled(&line, label, &(int64_t){0})) return true;
    return false;
}

/* It is a tab, unless key.separator chose a mark, such as "|", "::" or " - ". */
static weir_bytes separator_at(weir_bytes line) {
    if (line.size == 0 || *line.data == '\t') return weir_bytes_text("\t");
    size_t size = 0;
    while (size < line.size && line.data[size] == ' ') size++;
    if (size == line.size || line.data[size] == 0 || !strchr("|:,;=-#~^", line.data[size]))
        return weir_bytes_of(line.data, size ? size : 1);
    uint8_t mark = line.data[size++];
    while (size < line.size && mark != '-' && line.data[size] == mark) size++;
    size += size < line.size && line.data[size] == '>';
    while (size < line.size && line.data[size] == ' ') size++;
    return weir_bytes_of(line.data, size);
}

/* Takes the text before the separator. It has no data if there is no separator. */
static weir_bytes take_part(weir_bytes *line, weir_bytes separator) {
    const uint8_t *end = memmem(line->data, line->size, separator.data, separator.size);
    if (!end) return WEIR_NULL;
    weir_bytes part = weir_bytes_between(line->data, end);
    *line = weir_bytes_after(*line, part.size + separator.size);
    return part;
}

static weir_bytes unless_null(weir_bytes text) {
    return weir_bytes_equal(text, weir_bytes_text("null")) ? WEIR_NULL : text;
}

/* Headers are NAME:VALUE with commas between, and nothing is escaped. So a comma that no other name
 * follows belongs to a value. */
static bool split_headers(weir_bytes text, weir_scratch *scratch, weir_buf *headers) {
    for (weir_bytes name; (name = take_part(&text, weir_bytes_text(":"))).data;) {
        const uint8_t *comma = NULL;
        const uint8_t *end = text.data + text.size;
        const uint8_t *at = text.data;
        for (; at < end && !(comma && *at == ':'); at++)
            if (*at == ',') comma = at;
        weir_bytes value = at < end ? weir_bytes_between(text.data, comma) : text;
        if (!add_header(scratch, headers, name, unless_null(value))) return false;
        text = weir_bytes_after(text, value.size + (at < end));
    }
    return true;
}

static bool read_console_line(weir_bytes line, weir_scratch *scratch, weir_buf *headers,
                              weir_record *record, weir_dump_notes *notes) {
    weir_bytes separator = {0};
    notes->lacks_partition = notes->lacks_time = true;
    record->timestamp_ms = -1;
    for (int label = 0; label < LABEL_COUNT; label++) {
        int64_t number = 0;
        if (!take_labelled(&line, label, &number)) continue;
        if (!separator.data) separator = separator_at(line);
        weir_bytes before = take_part(&line, separator);
        if (!before.data || before.size ||
            (label == PARTITION && (number < 0 || number > INT32_MAX)))
            return weir_scratch_fail(scratch, "the line is damaged or cut off after %s",
                                     labels[label]);
        if (label <= NO_TIME) record->timestamp_ms = number;
        if (label <= NO_TIME) notes->lacks_time = false;
        if (label == PARTITION) record->partition = (int32_t)number;
        if (label == PARTITION) notes->lacks_partition = false;
        if (label == OFFSET) record->offset = number;
    }
    bool is_labelled = separator.data != NULL;
    if (!is_labelled) separator = weir_bytes_text("\t");
    weir_bytes first = take_part(&line, separator);
    if (!first.data && !is_labelled)
        return weir_scratch_fail(scratch, "the console consumer starts no record like this; a "
                                          "value of several lines needs kcat -J");
    /* Headers need a key after them to be told from one, and a value may hold any mark but a tab.
     */
    bool has_headers = weir_bytes_equal(first, weir_bytes_text("NO_HEADERS")) ||
                       (first.data && *separator.data == '\t' && !strchr("{[\"", *first.data) &&
                        memchr(first.data, ':', first.size) && memchr(line.data, '\t', line.size));
    if (has_headers && !split_headers(first, scratch, headers)) return false;
    record->key = unless_null(has_headers ? take_part(&line, separator) : first);
    record->value = unless_null(line);
    return true;
}

bool weir_dump_read(weir_file_kind kind, weir_bytes text, weir_scratch *scratch, weir_buf *headers,
                    weir_record *record, weir_dump_notes *notes) {
    *notes = (weir_dump_notes){0};
    weir_buf_clear(headers);
    if (!(kind == WEIR_FILE_CONSOLE ? read_console_line : read_object)(text, scratch, headers,
                                                                       record, notes))
        return false;
    record->headers = weir_buf_size(headers) ? weir_buf_bytes(headers) : WEIR_NULL;
    return true;
}
