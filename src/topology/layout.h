/* A layout is a frozen graph fitted to the topics of one application. It lists every topic, names
 * the internal ones, and gives each topic and stage its width, which is its partition count. Once
 * it is fitted it does not change, except where a comment below says so. */
#ifndef WEIR_TOPOLOGY_LAYOUT_H
#define WEIR_TOPOLOGY_LAYOUT_H
#include "topology/graph.h"

/* A co-partition group is the sources and hops whose records meet at some join, table or aggregate,
 * and the steps between them. They must all have each key in the same partition, which is called
 * the home of that key. A stray is a record that was read from another partition. */
typedef struct weir_group_layout {
    /* As declared, until an application has looked at its input and its stored state. With
     * WEIR_PARTITIONER_ANY, records stay where they are. */
    weir_placement placement;
    int32_t partition_count;
    bool expects_strays; /* some of its input is known not to be in its home partition */
} weir_group_layout;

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
    const weir_topic *strays;    /* carries input to its home partition; NULL if none has a home */
    const weir_topic *frontiers; /* has the workers' reports; NULL if no task sends to another */
    weir_group_layout *groups;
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

/* The group whose placement decides which task has a key of the node's state; NULL for none. */
weir_group_layout *weir_layout_group(const weir_layout *layout, const weir_node *node);
/* Where the keys belong that a source or a hop sends. */
weir_placement weir_layout_placement(const weir_layout *layout, const weir_node *node);

/* NULL if the layout has no such topic. */
const weir_topic *weir_layout_find(const weir_layout *layout, const char *name);

/* Whether records of topic `from` can cause records in topic `to`. Among hops this has no cycles;
 * a sink that is also a source may make one. */
bool weir_layout_feeds(const weir_layout *layout, const weir_topic *from, const weir_topic *to);
#endif
