/* A layout: a frozen graph fitted to real topics. It names the internal ones and gives every
 * topic and stage its width. Immutable once fitted, apart from what the comments allow. */
#ifndef WEIR_TOPOLOGY_LAYOUT_H
#define WEIR_TOPOLOGY_LAYOUT_H
#include "topology/graph.h"

typedef struct weir_layout {
    weir_graph *graph;
    weir_arena arena;
    weir_topic *topics;
    size_t topic_count;
    /* By topic index, for hops and changelogs: a hash of all that their content depends on. */
    uint64_t *fingerprints;
    /* By topic index: the node that owns a hop or changelog, or first reads or writes a topic. */
    const weir_node **topic_nodes;
    const weir_topic **node_topics;     /* by node index: of a hop or a fixed sink; else NULL */
    const weir_topic **node_changelogs; /* by node index; NULL if nothing of it is logged */
    const weir_topic *progress;         /* the changelog of counters, clocks and hop positions */
    const weir_topic *rejects;
    int32_t *stage_widths;
    int32_t slot_count; /* the widest stage; slot p runs task p of every stage that has one */
} weir_layout;

/* Lists the topics, with no partition counts yet. It freezes and retains the graph. */
weir_status weir_layout_new(weir_graph *graph, const char *application, weir_layout **layout,
                            weir_error **error);
void weir_layout_free(weir_layout *layout);

/* Call once the caller has set `partition_count` on every source topic, and on those sink and
 * rejects topics that exist. Fills in the rest, or refuses sources that are joined but differ in
 * width. The caller may still set each `max_message_bytes` before any slot is made. */
weir_status weir_layout_fit(weir_layout *layout, weir_error **error);

/* How wide a sink's topic is made: as it asks, or as its leftmost source is. */
int32_t weir_layout_sink_width(const weir_layout *layout, const weir_node *node);

/* NULL if the layout has no such topic. */
const weir_topic *weir_layout_find(const weir_layout *layout, const char *name);

/* Whether records of topic `from` can cause records in topic `to`. Among hops this has no cycles;
 * a sink that is also a source may make one. */
bool weir_layout_feeds(const weir_layout *layout, const weir_topic *from, const weir_topic *to);
#endif
