/* Builds a weir_json tree from what the scanner reads. json.h and json_scan.h declare these
 * functions. */
#include "format/json_scan.h"

static bool read_children(weir_scan *scan, weir_json *parent) {
    uint8_t closer = parent->kind == WEIR_JSON_OBJECT ? '}' : ']';
    const weir_json **link = &parent->first;
    bool more = false;
    if (!weir_scan_open(scan, closer, &more)) return false;
    while (more) {
        weir_bytes name = {0};
        if (closer == '}' && !weir_scan_name(scan, &name)) return false;
        weir_json *child = weir_scan_tree(scan);
        if (!child || !weir_scan_next(scan, closer, &more)) return false;
        child->name = name;
        *link = child;
        link = &child->next;
        parent->count++;
    }
    return true;
}

weir_json *weir_scan_tree(weir_scan *scan) {
    weir_json *json = weir_scratch_alloc(scan->scratch, sizeof *json);
    if (!json) return NULL;
    uint8_t first = weir_scan_peek(scan);
    const uint8_t *start = scan->at;
    bool nests = first == '{' || first == '[';
    *json = (weir_json){.kind = first == '{' ? WEIR_JSON_OBJECT : WEIR_JSON_ARRAY};
    if (nests ? !read_children(scan, json) : !weir_scan_scalar(scan, &json->kind, &json->text))
        return NULL;
    json->source = weir_bytes_of(start, (size_t)(scan->at - start));
    if (nests) json->text = json->source;
    return json;
}

static const weir_json *parse_whole(weir_scan scan, size_t *failed_at) {
    const uint8_t *start = scan.at;
    const weir_json *json = weir_scan_tree(&scan);
    if (json && weir_scan_finish(&scan)) return json;
    if (failed_at) *failed_at = (size_t)(scan.at - start);
    return NULL;
}

const weir_json *weir_json_parse(weir_scratch *scratch, weir_bytes text, size_t *failed_at) {
    return parse_whole(weir_scan_on(scratch, text), failed_at);
}

const weir_json *weir_json_parse_binary(weir_scratch *scratch, weir_bytes text, size_t *failed_at) {
    weir_scan scan = weir_scan_on(scratch, text);
    scan.binary = true;
    return parse_whole(scan, failed_at);
}

const weir_json *weir_json_parse_first(weir_scratch *scratch, weir_bytes text) {
    weir_scan scan = weir_scan_on(scratch, text);
    return weir_scan_tree(&scan);
}

const weir_json *weir_json_get(const weir_json *object, const char *name) {
    const weir_json *found = NULL;
    if (!object || object->kind != WEIR_JSON_OBJECT) return NULL;
    for (const weir_json *member = object->first; member; member = member->next)
        if (weir_bytes_equal(member->name, weir_bytes_text(name))) found = member;
    return found;
}
