#include "format/connect.h"

#include "format/convert.h"
#include "format/names.h"

#include <stdio.h>

/* ---- Schemas ---- */

static bool read_scale(const weir_json *json, int32_t *scale) {
    int64_t number = 0;
    if (!json || !weir_parse_integer(json->text, &number)) return false;
    *scale = (int32_t)number;
    return number > INT16_MIN && number < INT16_MAX;
}

weir_logical_type weir_connect_logical_type(const weir_json *schema) {
    static const struct {
        const char *name;
        int32_t kind;
        weir_epoch unit;
    } known[] = {
        {"org.apache.kafka.connect.data.Decimal", WEIR_TYPE_DECIMAL, WEIR_EPOCH_UNDECLARED},
        {"org.apache.kafka.connect.data.Date", WEIR_TYPE_DATE, WEIR_EPOCH_UNDECLARED},
        {"org.apache.kafka.connect.data.Time", WEIR_TYPE_TIME, WEIR_EPOCH_MILLIS},
        {"org.apache.kafka.connect.data.Timestamp", WEIR_TYPE_TIMESTAMP, WEIR_EPOCH_MILLIS},
        {"io.debezium.time.Date", WEIR_TYPE_DATE, WEIR_EPOCH_UNDECLARED},
        {"io.debezium.time.Time", WEIR_TYPE_TIME, WEIR_EPOCH_MILLIS},
        {"io.debezium.time.MicroTime", WEIR_TYPE_TIME, WEIR_EPOCH_MICROS},
        {"io.debezium.time.NanoTime", WEIR_TYPE_TIME, WEIR_EPOCH_NANOS},
        {"io.debezium.time.Timestamp", WEIR_TYPE_TIMESTAMP, WEIR_EPOCH_MILLIS},
        {"io.debezium.time.MicroTimestamp", WEIR_TYPE_TIMESTAMP, WEIR_EPOCH_MICROS},
        {"io.debezium.time.NanoTimestamp", WEIR_TYPE_TIMESTAMP, WEIR_EPOCH_NANOS}};
    const weir_json *name = weir_json_get(schema, "name");
    for (size_t i = 0; name && i < WEIR_COUNT(known); i++) {
        weir_logical_type logical = {.kind = known[i].kind, .unit = known[i].unit};
        if (weir_bytes_equal(name->text, weir_bytes_text(known[i].name)) &&
            (logical.kind != WEIR_TYPE_DECIMAL ||
             read_scale(weir_json_get(weir_json_get(schema, "parameters"), "scale"),
                        &logical.scale)))
            return logical;
    }
    return (weir_logical_type){.kind = WEIR_TYPE_NULL};
}

static const weir_json *first_field(const weir_json *schema) {
    const weir_json *fields = weir_json_get(schema, "fields");
    return fields ? fields->first : NULL;
}

static weir_bytes name_of(const weir_json *field) {
    const weir_json *name = weir_json_get(field, "field");
    return name ? name->text : WEIR_EMPTY;
}

static const weir_json *item_schema(const weir_json *schema) {
    const weir_json *items = weir_json_get(schema, "items");
    return items ? items : weir_json_get(schema, "values");
}

const weir_json *weir_connect_member_schema(const weir_json *schema, weir_bytes name) {
    for (const weir_json *field = first_field(schema); field; field = field->next)
        if (weir_bytes_equal(name_of(field), name)) return field;
    return item_schema(schema);
}

static bool is_schema(const weir_json *json) {
    const weir_json *type = weir_json_get(json, "type");
    return json && (json->kind == WEIR_JSON_NULL || (type && type->kind == WEIR_JSON_STRING));
}

const weir_json *weir_connect_payload(const weir_json *json) {
    bool is_envelope = json && json->count == 2 && is_schema(weir_json_get(json, "schema"));
    return is_envelope ? weir_json_get(json, "payload") : NULL;
}

/* ---- Values ---- */

bool weir_connect_decimal(weir_scratch *scratch, weir_bytes base64, int32_t scale,
                          weir_bytes *out) {
    enum { ROOM = 2 * WEIR_PRINT_SIZE };
    weir_bytes bytes;
    char *text = weir_scratch_alloc(scratch, ROOM);
    if (!text || !weir_base64_decode(scratch, base64, &bytes)) return false;
    /* The bytes are a big-endian number in two's complement. */
    weir_decimal number = bytes.size && bytes.data[0] >= 0x80 ? -1 : 0;
    bool fits = bytes.size > 0;
    for (size_t i = 0; i < bytes.size && fits; i++)
        fits = !__builtin_mul_overflow(number, 256, &number) &&
               !__builtin_add_overflow(number, bytes.data[i], &number);
    if (!fits || !weir_decimal_fits(number, WEIR_DECIMAL_DIGITS))
        return weir_scratch_fail(scratch, "\"%.*s\" is no decimal of at most %d digits",
                                 WEIR_EXCERPT(base64), WEIR_DECIMAL_DIGITS);
    size_t size = weir_print_decimal(text, number, scale < 0 ? 0 : scale);
    if (scale < 0) size += (size_t)snprintf(text + size, ROOM - size, "E%d", -scale);
    *out = weir_bytes_of(text, size);
    return true;
}

bool weir_connect_is_scaled(const weir_json *json, weir_bytes *base64, int32_t *scale) {
    const weir_json *value = weir_json_get(json, "value");
    if (!value || value->kind != WEIR_JSON_STRING || json->count != 2) return false;
    *base64 = value->text;
    return read_scale(weir_json_get(json, "scale"), scale);
}

bool weir_connect_time(weir_logical_type logical, int64_t number, int32_t kind, int64_t *out) {
    if ((logical.kind == WEIR_TYPE_TIME) != (kind == WEIR_TYPE_TIME)) return false;
    if (!(logical.kind == WEIR_TYPE_DATE ? weir_join_time(number, 0, out)
                                         : weir_epoch_scale(logical.unit, number, out)))
        return false;
    if (kind == WEIR_TYPE_DATE) *out = weir_floor_divide(*out, WEIR_DAY_MS);
    return weir_integer_fits(kind, *out);
}

/* ---- Envelopes ---- */

static void note_logical_types(weir_logical_type *types, const weir_json *schema,
                               const weir_type *type, size_t part) {
    if (!schema) return;
    types[part] = weir_connect_logical_type(schema);
    if (type->item)
        note_logical_types(types, item_schema(schema), type->item, weir_item_part(type, part));
    for (const weir_json *field = first_field(schema); field && type->field_count;
         field = field->next) {
        size_t i = 0;
        if (weir_type_match(type, name_of(field), &i))
            note_logical_types(types, field, type->fields[i].type, part + type->fields[i].part);
    }
}

/* Decides whether to unwrap the envelope. A script may want the envelope itself, which it shows by
 * declaring a STRING, or a column called PAYLOAD or SCHEMA. But a payload can have columns of those
 * names too, and in that case its schema lists what the script declares. */
static bool wants_payload(const weir_type *type, const weir_json *schema) {
    size_t payload = SIZE_MAX;
    size_t i = 0;
    if (type->kind == WEIR_TYPE_STRING) return !first_field(schema) && !item_schema(schema);
    if (type->kind != WEIR_TYPE_STRUCT) return true;
    if (!weir_type_match(type, weir_bytes_text("payload"), &payload) &&
        !weir_type_match(type, weir_bytes_text("schema"), &i))
        return true;
    for (const weir_json *field = first_field(schema); field; field = field->next)
        if (weir_type_match(type, name_of(field), &i) &&
            (i != payload || type->fields[i].type->kind != WEIR_TYPE_STRUCT))
            return true;
    return false;
}

static bool learn_schema(weir_envelopes *e, weir_scratch *scratch, weir_bytes text) {
    weir_pool_reset(&e->pool);
    e->schema = WEIR_NULL;
    const weir_json *schema = weir_json_parse(scratch, text, NULL);
    const char *copy = weir_pool_text(&e->pool, text.data, text.size);
    e->logical_types = WEIR_POOL_NEW(&e->pool, weir_logical_type, e->part + e->type->parts + 1);
    if (!copy || !e->logical_types) return weir_scratch_stop(scratch, WEIR_NO_MEMORY);
    if (!schema) return false;
    e->schema = weir_bytes_of(copy, text.size);
    e->unwraps = is_schema(schema) && wants_payload(e->type, schema);
    note_logical_types(e->logical_types, schema, e->type, e->part);
    return true;
}

/* False unless the object has exactly these two members. */
static bool split(const weir_envelopes *e, weir_scan scan, weir_bytes *schema,
                  weir_bytes *payload) {
    bool more = false;
    if (!weir_scan_open(&scan, '}', &more)) return false;
    while (more) {
        weir_bytes name;
        if (!weir_scan_name(&scan, &name)) return false;
        weir_bytes *member = weir_bytes_equal(name, weir_bytes_text("schema")) ? schema : payload;
        if (member->data ||
            (member == payload && !weir_bytes_equal(name, weir_bytes_text("payload"))))
            return false;
        weir_scan_peek(&scan);
        const uint8_t *start = scan.at;
        bool is_known = member == schema && e->schema.size &&
                        e->schema.size <= (size_t)(scan.end - start) &&
                        weir_bytes_equal(e->schema, weir_bytes_of(start, e->schema.size));
        if (is_known) scan.at += e->schema.size;
        if (!is_known && !weir_scan_skip(&scan)) return false;
        *member = weir_bytes_of(start, (size_t)(scan.at - start));
        if (!weir_scan_next(&scan, '}', &more)) return false;
    }
    return schema->data && payload->data && weir_scan_finish(&scan);
}

bool weir_envelopes_open(weir_envelopes *envelopes, weir_scan *scan,
                         const weir_logical_type **logical_types) {
    weir_bytes schema = {0};
    weir_bytes payload = {0};
    if (split(envelopes, *scan, &schema, &payload) &&
        (weir_bytes_equal(schema, envelopes->schema) ||
         learn_schema(envelopes, scan->scratch, schema)) &&
        envelopes->unwraps) {
        scan->at = payload.data;
        scan->end = payload.data + payload.size;
        *logical_types = envelopes->logical_types;
    }
    /* Any other failure is dropped here, because the caller meets it again when it reads the
     * text. */
    if (scan->scratch->status == WEIR_NO_MEMORY) return false;
    scan->scratch->status = WEIR_OK;
    return true;
}
