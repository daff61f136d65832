/* Looks up streams and tables by name. One that was dropped or replaced stays in the planner's
 * list, because earlier queries refer to it, but its name no longer finds it. */
#include "sql/plan/planner.h"

weir_relation *weir_plan_find_relation(const weir_planner *p, const char *name) {
    for (size_t i = 0; i < p->relation_count; i++)
        if (weir_relation_is_current(p->relations[i]) &&
            weir_same(p->relations[i]->info.name, name))
            return p->relations[i];
    return NULL;
}

weir_relation *weir_plan_relation_named(weir_planner *p, weir_name name) {
    weir_relation *found = weir_plan_find_relation(p, name.text);
    if (found) return found;
    weir_nearest nearest = {.wanted = name.text};
    for (size_t i = 0; i < p->relation_count; i++)
        if (weir_relation_is_current(p->relations[i]))
            weir_nearest_offer(&nearest, p->relations[i]->info.name);
    weir_refuse_name(p->cx, name.span, &nearest,
                     "declare it first, with CREATE STREAM or CREATE TABLE",
                     "unknown stream or table %s", name.text);
}
