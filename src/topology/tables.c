#include "topology/tables.h"

#include "operators/table.h"

weir_node *weir_graph_table(weir_graph *graph, weir_node *from, const weir_builder_call *call,
                            const char *suffix, const weir_table_plan *plan) {
    if (!from) return NULL;
    bool versioned = plan->history_ms >= 0;
    if (versioned && plan->ttl_ms)
        return weir_graph_fail(graph, call->name, "a table has a history or a TTL, not both");
    if (versioned && from->is_global)
        return weir_graph_fail(graph, call->name, "a global table cannot have a history");
    weir_table_config config = {plan->ttl_ms, plan->newest_wins && !versioned};
    weir_builder_call plain = weir_call_without_callbacks(call);
    weir_node *table = weir_graph_add(
        graph, &(weir_node_spec){versioned ? &weir_versioned_table_operator : &weir_table_operator,
                                 &plain, suffix, &from, 1, &config, sizeof config, true});
    if (!table) return NULL;
    table->output.is_table = table->traits.is_keyed = true;
    table->output.old_source = WEIR_OLD_FROM_STORE;
    table->output.is_versioned = versioned;
    table->output.history_ms = versioned ? plan->history_ms : 0;
    table->traits.follows_task_time = table->traits.expires_rows = plan->ttl_ms > 0;
    table->state.name = plan->state_name;
    if (plan->stored || versioned || plan->ttl_ms || plan->newest_wins || table->is_global)
        weir_graph_store(graph, table);
    if (versioned || plan->ttl_ms)
        weir_graph_add_part(graph, table,
                            (weir_kv_spec){.ordered = true, .escaped_stem = versioned});
    return table;
}

void weir_graph_store(weir_graph *graph, weir_node *table) {
    if (!table || table->table.is_stored) return;
    if (table->state.part_count == 0) weir_graph_add_part(graph, table, (weir_kv_spec){0});
    table->table.is_stored = true;
}

/* Asks for old values, and returns whether they will come. */
static bool offer_old(weir_graph *graph, weir_node *table, bool may_store) {
    if (table->output.old_source == WEIR_OLD_FROM_SIDES && !table->table.sends_old) {
        for (size_t i = 0; i < 2; i++) offer_old(graph, table->parents[i], true);
        return table->table.sends_old = true;
    }
    if (table->table.sends_old || table->table.is_stored ||
        table->output.old_source == WEIR_OLD_KNOWN)
        return table->table.sends_old = true;
    if (table->output.old_source == WEIR_OLD_FROM_PARENT)
        return table->table.sends_old = offer_old(graph, table->parents[0], may_store);
    if (may_store) weir_graph_store(graph, table);
    return table->table.sends_old = may_store;
}

void weir_graph_need_old(weir_graph *graph, weir_node *table) {
    if (table) offer_old(graph, table, true);
}

void weir_graph_inherit_old(weir_graph *graph, weir_node *table) {
    if (table) table->table.sends_old = offer_old(graph, table->parents[0], false);
}

void weir_graph_need_lookup(weir_graph *graph, weir_node *table) {
    if (!table || table->table.is_looked_up) return;
    table->table.is_looked_up = true;
    if (table->table.is_stored) return;
    if (table->output.old_source == WEIR_OLD_FROM_STORE)
        weir_graph_store(graph, table);
    else
        for (size_t i = 0; i < table->parent_count; i++)
            weir_graph_need_lookup(graph, table->parents[i]);
}
