/* Steps that must see equal keys in the same partition form a co-partitioned group. This chooses
 * the partitioner for each such group, which gives every key its home partition. It is chosen once,
 * to suit most of the input, so that few records have to move. The manifest then keeps it with each
 * of the group's stores, since their keys lie where it put them. */
#ifndef WEIR_INSTANCE_PLACEMENT_H
#define WEIR_INSTANCE_PLACEMENT_H
#include "instance/sample.h"

/* Places each group as its stores are. A store that does not fit gets a problem. */
void weir_placement_recall(weir_catalog *catalog);
/* Places each group that has stores, and that the manifest says nothing of. */
weir_status weir_placement_choose(weir_catalog *catalog, weir_transport *transport,
                                  weir_error **error);
/* Fills in the placement of a topic's record in the manifest. */
void weir_placement_describe(const weir_catalog *catalog, const weir_catalog_entry *entry,
                             weir_manifest_record *recorded);

/* The group of the store whose changelog is listed. NULL for any other topic, and for a store
 * whose keys a callback places. */
static inline weir_group_layout *weir_catalog_entry_group(const weir_catalog *catalog,
                                                          const weir_catalog_entry *entry) {
    if (entry->kind != WEIR_RESOURCE_CHANGELOG) return NULL;
    const weir_node *node = catalog->layout->topic_nodes[entry->topic->index];
    weir_group_layout *group = node ? weir_layout_group(catalog->layout, node) : NULL;
    return group && !group->placement.partition ? group : NULL;
}

/* placement_v1.c: finds where release 0.1 left the keys of a group's stores. `samples` is by node,
 * and has what that release read of each of the group's sources. */
weir_status weir_placement_of_v1(weir_catalog *catalog, weir_transport *transport,
                                 weir_group_layout *group, weir_sample *samples,
                                 weir_error **error);
#endif
