#include "files/dump.h"

#include "format/convert.h"
#include "format/json.h"

/* kcat writes bytes as a string, but what it has deserialised as JSON. */
static weir_bytes bytes_of(const weir_json *json) {
    return json && json->kind != WEIR_JSON_NULL ? json->text : (weir_bytes){0};
}

static bool read_number(const weir_json *line, const char *name, int64_t most,
                        weir_scratch *scratch, int64_t *out) {
    const weir_json *json = weir_json_get(line, name);
    if (json && weir_parse_integer(json->text, out) && *out >= 0 && *out <= most) return true;
    return weir_scratch_fail(scratch, "a record of a dump needs a number from 0 as its \"%s\"",
                             name);
}

/* Releases of kcat write an array of names and values in turn, or an object. */
static bool read_headers(const weir_json *json, weir_scratch *scratch, weir_buf *headers) {
    weir_buf_clear(headers);
    for (const weir_json *item = json ? json->first : NULL; item; item = item->next) {
        weir_bytes name = item->name;
        if (json->kind == WEIR_JSON_ARRAY) {
            if (item->kind != WEIR_JSON_STRING || !item->next)
                return weir_scratch_fail(scratch, "\"headers\" must hold names and values in turn");
            name = item->text;
            item = item->next;
        }
        weir_bytes value = bytes_of(item);
        weir_status status = weir_headers_append(headers, &name, &value);
        if (status != WEIR_OK) return weir_scratch_stop(scratch, status);
    }
    return true;
}

bool weir_dump_read(weir_bytes line, weir_scratch *scratch, weir_buf *headers, weir_record *record,
                    weir_bytes *topic, size_t *failed_at) {
    *failed_at = 0;
    const weir_json *json = weir_json_parse_binary(scratch, line, failed_at);
    if (!json) return false;
    int64_t partition = 0;
    int64_t offset = 0;
    if (!read_number(json, "partition", INT32_MAX, scratch, &partition)) return false;
    if (!read_number(json, "offset", INT64_MAX - 1, scratch, &offset)) return false;
    const weir_json *payload = weir_json_get(json, "payload");
    if (!payload) return weir_scratch_fail(scratch, "a record of a dump needs a \"payload\"");
    if (!read_headers(weir_json_get(json, "headers"), scratch, headers)) return false;
    const weir_json *time = weir_json_get(json, "ts");
    if (!time || !weir_parse_integer(time->text, &record->timestamp_ms)) record->timestamp_ms = -1;
    *topic = bytes_of(weir_json_get(json, "topic"));
    record->partition = (int32_t)partition;
    record->offset = offset;
    record->key = bytes_of(weir_json_get(json, "key"));
    record->value = bytes_of(payload);
    record->headers = weir_buf_size(headers) ? weir_buf_view(headers) : (weir_bytes){0};
    return true;
}
