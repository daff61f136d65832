#include "format/sightings.h"

#include "format/distance.h"

#include <stdio.h>

weir_sightings *weir_sightings_new(weir_pool *pool, const weir_type *columns) {
    return weir_pool_array(pool, 1, sizeof(weir_sightings) + columns->parts + 1);
}

void weir_sightings_add_stray(weir_sightings *sightings, weir_bytes name) {
    if (!sightings || sightings->stray_count == WEIR_STRAY_NAME_LIMIT ||
        name.size >= WEIR_STRAY_NAME_SIZE)
        return;
    for (size_t i = 0; i < sightings->stray_count; i++)
        if (weir_bytes_equal(weir_bytes_text(sightings->strays[i]), name)) return;
    memcpy(sightings->strays[sightings->stray_count++], name.data, name.size);
    sightings->changes++;
}

void weir_sightings_merge(weir_sightings *into, const weir_sightings *from,
                          const weir_type *columns) {
    for (size_t part = 0; part <= columns->parts; part++) into->marks[part] |= from->marks[part];
    for (size_t i = 0; i < from->stray_count; i++)
        weir_sightings_add_stray(into, weir_bytes_text(from->strays[i]));
}

typedef struct walk {
    weir_sightings *sightings;
    bool once;
    weir_missing_fn report;
    void *user;
    char path[200];
} walk;

static void report_field(const walk *w, const weir_field *field) {
    char hint[WEIR_STRAY_NAME_SIZE + 20] = "";
    weir_bytes wanted = weir_bytes_text(field->name);
    size_t least = SIZE_MAX;
    for (size_t i = 0; i < w->sightings->stray_count; i++) {
        const char *stray = w->sightings->strays[i];
        size_t distance = weir_slip_distance(wanted, weir_bytes_text(stray));
        if (distance >= least) continue;
        least = distance;
        (void)snprintf(hint, sizeof hint, " Did you mean '%s'?", stray);
    }
    w->report(w->user, w->path, hint);
}

static void visit(walk *w, const weir_type *type, size_t part) {
    if (type->item) visit(w, type->item, weir_item_part(type, part));
    if (!(w->sightings->marks[part] & WEIR_ENTERED)) return;
    size_t size = strlen(w->path);
    for (const weir_field *field = type->fields; field < type->fields + type->field_count;
         field++) {
        size_t own = part + field->part;
        (void)snprintf(w->path + size, sizeof w->path - size, "%s%s", size ? "->" : "",
                       field->name);
        if (w->sightings->marks[own] & WEIR_SIGHTED)
            visit(w, field->type, own);
        else if (!w->once || weir_sightings_mark(w->sightings, own, WEIR_REPORTED))
            report_field(w, field);
    }
    w->path[size] = '\0';
}

void weir_sightings_report(weir_sightings *sightings, const weir_type *columns, bool once,
                           weir_missing_fn report, void *user) {
    visit(&(walk){sightings, once, report, user, ""}, columns, 0);
}
