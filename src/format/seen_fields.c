#include "format/seen_fields.h"

#include "format/distance.h"

#include <stdio.h>

weir_seen_fields *weir_seen_fields_new(weir_pool *pool, const weir_type *columns) {
    return weir_pool_array(pool, 1, sizeof(weir_seen_fields) + columns->parts + 1);
}

void weir_seen_fields_add_undeclared(weir_seen_fields *seen_fields, weir_bytes name) {
    if (!seen_fields || seen_fields->undeclared_count == WEIR_UNDECLARED_NAME_LIMIT ||
        name.size >= WEIR_UNDECLARED_NAME_SIZE)
        return;
    for (size_t i = 0; i < seen_fields->undeclared_count; i++)
        if (weir_bytes_equal(weir_bytes_text(seen_fields->undeclared[i]), name)) return;
    memcpy(seen_fields->undeclared[seen_fields->undeclared_count++], name.data, name.size);
    seen_fields->changes++;
}

void weir_seen_fields_merge(weir_seen_fields *into, const weir_seen_fields *from,
                            const weir_type *columns) {
    for (size_t part = 0; part <= columns->parts; part++) into->marks[part] |= from->marks[part];
    for (size_t i = 0; i < from->undeclared_count; i++)
        weir_seen_fields_add_undeclared(into, weir_bytes_text(from->undeclared[i]));
}

typedef struct walk {
    weir_seen_fields *seen_fields;
    bool once;
    weir_missing_fn report;
    void *user;
    char path[200];
} walk;

static void report_field(const walk *w, const weir_field *field) {
    char hint[WEIR_UNDECLARED_NAME_SIZE + 20] = "";
    weir_bytes wanted = weir_bytes_text(field->name);
    size_t least = SIZE_MAX;
    for (size_t i = 0; i < w->seen_fields->undeclared_count; i++) {
        const char *name = w->seen_fields->undeclared[i];
        size_t distance = weir_slip_distance(wanted, weir_bytes_text(name));
        if (distance >= least) continue;
        least = distance;
        (void)snprintf(hint, sizeof hint, " Did you mean '%s'?", name);
    }
    w->report(w->user, w->path, hint);
}

static void visit(walk *w, const weir_type *type, size_t part) {
    if (type->item) visit(w, type->item, weir_item_part(type, part));
    if (!(w->seen_fields->marks[part] & WEIR_FIELD_ENTERED)) return;
    size_t size = strlen(w->path);
    for (const weir_field *field = type->fields; field < type->fields + type->field_count;
         field++) {
        size_t own = part + field->part;
        (void)snprintf(w->path + size, sizeof w->path - size, "%s%s", size ? "->" : "",
                       field->name);
        if (w->seen_fields->marks[own] & WEIR_FIELD_SEEN)
            visit(w, field->type, own);
        else if (!w->once || weir_seen_fields_mark(w->seen_fields, own, WEIR_FIELD_REPORTED))
            report_field(w, field);
    }
    w->path[size] = '\0';
}

void weir_seen_fields_report(weir_seen_fields *seen_fields, const weir_type *columns, bool once,
                             weir_missing_fn report, void *user) {
    visit(&(walk){seen_fields, once, report, user, ""}, columns, 0);
}
