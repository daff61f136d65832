#include "topology/tables.h"

#include "operators/table.h"

weir_node *weir_graph_table(weir_graph *graph, weir_node *from, const weir_owner *owner,
                            const char *suffix, const weir_table_plan *plan) {
    if (!from) return NULL;
    bool versioned = plan->history_ms >= 0;
    if (versioned && plan->ttl_ms)
        return weir_graph_fail(graph, owner->name, "a table has a history or a TTL, not both");
    if (versioned && from->is_global)
        return weir_graph_fail(graph, owner->name, "a global table cannot have a history");
    weir_table_config config = {plan->ttl_ms, plan->newest_wins && !versioned};
    weir_owner plain = weir_owner_without_callbacks(owner);
    weir_node *table = weir_graph_add(
        graph, &(weir_node_spec){versioned ? &weir_versioned_table_operator : &weir_table_operator,
                                 &plain, suffix, &from, 1, &config, sizeof config, true});
    if (!table) return NULL;
    table->is_table = table->is_keyed = true;
    table->old_source = WEIR_OLD_FROM_STORE;
    table->is_versioned = versioned;
    table->history_ms = versioned ? plan->history_ms : 0;
    table->follows_task_time = table->expires_rows = plan->ttl_ms > 0;
    table->state.name = plan->state_name;
    if (plan->stored || versioned || plan->ttl_ms || plan->newest_wins || table->is_global)
        weir_graph_store(graph, table);
    if (versioned || plan->ttl_ms)
        weir_graph_add_part(graph, table,
                            (weir_kv_spec){.ordered = true, .escaped_stem = versioned});
    return table;
}
