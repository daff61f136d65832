#include "instance/placement.h"

#include "base/error.h"

static bool has_placement(const weir_catalog_entry *entry) {
    return entry->recorded && entry->recorded->partitioner != WEIR_NO_PARTITIONER;
}

/* The group's first store whose placement the manifest has, or NULL. */
static const weir_catalog_entry *find_placed(const weir_catalog *catalog,
                                             const weir_group_layout *group) {
    for (size_t i = 0; i < catalog->count; i++) {
        const weir_catalog_entry *entry = &catalog->entries[i];
        if (has_placement(entry) && weir_catalog_entry_group(catalog, entry) == group) return entry;
    }
    return NULL;
}

static bool has_hop(const weir_layout *layout, const weir_group_layout *group) {
    for (size_t index = 0; index < layout->graph->node_count; index++) {
        const weir_node *node = layout->graph->nodes[index];
        if (weir_is_hop_exit(node) && weir_layout_group(layout, node) == group) return true;
    }
    return false;
}

void weir_placement_recall(weir_catalog *catalog) {
    for (size_t i = 0; catalog->is_fitted && i < catalog->count; i++) {
        weir_catalog_entry *entry = &catalog->entries[i];
        weir_group_layout *group = weir_catalog_entry_group(catalog, entry);
        if (!group || !has_placement(entry)) continue;
        const weir_catalog_entry *first = find_placed(catalog, group);
        int32_t partitioner = entry->recorded->partitioner;
        group->placement.partitioner = first->recorded->partitioner;
        group->expects_strays |= entry->recorded->has_strays;
        if (partitioner != group->placement.partitioner)
            weir_fail(&entry->problem, WEIR_INCOMPATIBLE,
                      "store '%s' has its keys placed by %s and store '%s' by %s, so this "
                      "topology cannot bring equal keys of the two together; rename one of them "
                      "to start it empty, or start over with `weir reset`",
                      first->step, weir_partitioner_name(group->placement.partitioner), entry->step,
                      weir_partitioner_name(partitioner));
        else if (partitioner == WEIR_PARTITIONER_ANY && has_hop(catalog->layout, group))
            weir_fail(&entry->problem, WEIR_INCOMPATIBLE,
                      "store '%s' has its keys where a partitioner of the producers' own put "
                      "them, so a hop cannot send records to them; rename it to start it empty, or "
                      "start over with `weir reset`",
                      entry->step);
    }
}

/* Each source backs the partitioner that fits nearly all of its keys, the declared one if several
 * do. The one with the most records behind it wins. */
static int32_t most_used(const weir_sample *samples, size_t count, int32_t declared) {
    int64_t offsets[WEIR_PARTITIONER_ANY] = {0};
    for (const weir_sample *sample = samples; sample < samples + count; sample++) {
        int32_t best = declared;
        for (int32_t other = 0; other < WEIR_PARTITIONER_ANY; other++)
            if (sample->misfits[other] < sample->misfits[best]) best = other;
        if (sample->misfits[best] * 10 < sample->key_count) offsets[best] += sample->offset_count;
    }
    int32_t best = declared;
    for (int32_t other = 0; other < WEIR_PARTITIONER_ANY; other++)
        if (offsets[other] > offsets[best]) best = other;
    return best;
}

static weir_status place_group(weir_catalog *catalog, weir_transport *transport,
                               weir_group_layout *group, bool is_from_v1, weir_error **error) {
    const weir_graph *graph = catalog->layout->graph;
    weir_sample *samples = weir_arena_alloc(&catalog->arena, graph->node_count, sizeof *samples);
    if (!samples) return weir_fail_memory(error);
    for (size_t index = 0; index < graph->node_count; index++) {
        const weir_node *node = graph->nodes[index];
        if (weir_is_keyed_source(node) && weir_layout_group(catalog->layout, node) == group)
            WEIR_TRY(
                weir_sample_source(catalog, transport, node, is_from_v1, &samples[index], error));
    }
    int32_t *partitioner = &group->placement.partitioner;
    if (is_from_v1)
        WEIR_TRY(weir_placement_of_v1(catalog, transport, group, samples, error));
    else
        *partitioner = most_used(samples, graph->node_count, *partitioner);
    for (size_t index = 0; weir_is_placed(&group->placement) && index < graph->node_count; index++)
        group->expects_strays |= samples[index].misfits[*partitioner] > 0;
    return WEIR_OK;
}

weir_status weir_placement_choose(weir_catalog *catalog, weir_transport *transport,
                                  weir_error **error) {
    const weir_layout *layout = catalog->layout;
    for (int32_t number = 0; number < layout->graph->group_count; number++) {
        weir_group_layout *group = &layout->groups[number];
        bool has_store = false;
        bool is_from_v1 = false;
        for (size_t i = 0; i < catalog->count; i++) {
            const weir_catalog_entry *entry = &catalog->entries[i];
            if (weir_catalog_entry_group(catalog, entry) != group) continue;
            has_store = true;
            is_from_v1 |= entry->recorded && entry->recorded->is_v1;
        }
        if (has_store && group->partition_count > 1 && weir_is_placed(&group->placement) &&
            !find_placed(catalog, group))
            WEIR_TRY(place_group(catalog, transport, group, is_from_v1, error));
    }
    return WEIR_OK;
}

void weir_placement_describe(const weir_catalog *catalog, const weir_catalog_entry *entry,
                             weir_manifest_record *recorded) {
    const weir_group_layout *group = weir_catalog_entry_group(catalog, entry);
    recorded->partitioner = group ? group->placement.partitioner : WEIR_NO_PARTITIONER;
    recorded->has_strays = group && group->expects_strays;
}
