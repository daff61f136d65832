/* Migration from release 0.1, which processed each record in the partition where it lay. Its state
 * is therefore placed as the producers of its input placed their keys, whatever was declared. There
 * are two witnesses to how that was: a sample of the input, which retention may have emptied, and
 * the ledger's counts of misplaced keys. */
#include "base/error.h"
#include "instance/placement.h"

#include <stdlib.h>

/* ---- The counts, from version 1 of the changelog message and of the progress ---- */

enum { FATES, REASONS, WARNINGS, CLUES, LIST_COUNT };

typedef struct misplaced {
    int64_t count;
    int64_t fits[WEIR_PARTITIONER_ANY]; /* those that each partitioner would have put there */
} misplaced;

typedef struct counting {
    const weir_graph *graph;
    misplaced *by_node; /* the latest of one partition */
} counting;

static misplaced read_counts(weir_bytes progress) {
    misplaced counts = {0};
    weir_reader reader = weir_reader_of(progress);
    (void)weir_read_u8(&reader);
    for (int list = 0; list < LIST_COUNT; list++) {
        uint64_t length = weir_read_varint(&reader);
        for (uint64_t i = 0; i < length && !reader.bad; i++) {
            int64_t number = weir_unzigzag(weir_read_varint(&reader));
            if (list == WARNINGS && i == WEIR_WARNING_MISPLACED_KEY) counts.count = number;
            if (list == CLUES && i <= WEIR_CLUE_FITS_FNV1A) counts.fits[i] = number;
        }
    }
    return counts;
}

static weir_status note_counts(void *user, const weir_message *messages, size_t count) {
    const counting *c = user;
    for (size_t i = 0; i < count; i++) {
        for (weir_reader reader = weir_reader_of(messages[i].value); reader.left && !reader.bad;) {
            weir_bytes name = weir_read_sized(&reader);
            weir_bytes progress = weir_read_sized(&reader);
            for (size_t index = 0; !reader.bad && index < c->graph->node_count; index++)
                if (weir_bytes_equal(name, weir_bytes_text(c->graph->nodes[index]->name)))
                    c->by_node[index] = read_counts(progress);
        }
    }
    return WEIR_OK;
}

/* Adds what the ledger knows to the samples' misfits. */
static weir_status add_counted(weir_catalog *catalog, weir_transport *transport,
                               const weir_group_layout *group, weir_sample *samples,
                               weir_error **error) {
    const weir_layout *layout = catalog->layout;
    size_t node_count = layout->graph->node_count;
    for (int32_t partition = 0; partition < group->partition_count; partition++) {
        counting c = {layout->graph,
                      weir_arena_alloc(&catalog->arena, node_count, sizeof(misplaced))};
        if (!c.by_node) return weir_fail_memory(error);
        WEIR_TRY(
            weir_read_whole(transport, layout->progress->name, partition, note_counts, &c, error));
        for (size_t index = 0; index < node_count; index++) {
            if (weir_layout_group(layout, layout->graph->nodes[index]) != group) continue;
            for (size_t i = 0; i < WEIR_PARTITIONER_ANY; i++)
                samples[index].misfits[i] +=
                    (size_t)(c.by_node[index].count - c.by_node[index].fits[i]);
        }
    }
    return WEIR_OK;
}

/* ---- The verdict ---- */

/* Marks the sources and hops whose records reached a store of the group. */
static void mark_stored_inputs(const weir_catalog *catalog, const weir_group_layout *group,
                               bool *is_stored) {
    const weir_graph *graph = catalog->layout->graph;
    bool upstream[WEIR_MAX_NODES];
    for (size_t i = 0; i < catalog->count; i++) {
        const weir_catalog_entry *entry = &catalog->entries[i];
        if (!entry->recorded || weir_catalog_entry_group(catalog, entry) != group) continue;
        const weir_node *store = catalog->layout->topic_nodes[entry->topic->index];
        weir_graph_mark_upstream(graph, store, false, upstream);
        /* A processor's store has no inputs of its own, so any of the group's may have fed it. */
        for (size_t index = 0; index < graph->node_count; index++)
            is_stored[index] |= (upstream[index] || !store->parent_count) &&
                                weir_layout_group(catalog->layout, graph->nodes[index]) == group;
    }
}

/* The partitioners that fit, as a set of bits. */
static unsigned fitting(const weir_sample *sample) {
    unsigned set = 0;
    for (unsigned i = 0; i < WEIR_PARTITIONER_ANY; i++) set |= (unsigned)!sample->misfits[i] << i;
    return set;
}

static int by_hash(const void *left, const void *right) {
    uint64_t a = ((const weir_sampled_key *)left)->hash;
    uint64_t b = ((const weir_sampled_key *)right)->hash;
    return (a > b) - (a < b);
}

static weir_status find_split_key(weir_arena *arena, const weir_sample *samples, size_t count,
                                  bool *is_split) {
    size_t total = 0;
    for (size_t i = 0; i < count; i++) total += samples[i].key_count;
    weir_sampled_key *keys = weir_arena_alloc(arena, total + 1, sizeof *keys);
    if (!keys) return WEIR_NO_MEMORY;
    total = 0;
    for (size_t i = 0; i < count; i++)
        for (size_t k = 0; k < samples[i].key_count; k++) keys[total++] = samples[i].keys[k];
    qsort(keys, total, sizeof *keys, by_hash);
    for (size_t i = 1; i < total; i++)
        *is_split |= keys[i].hash == keys[i - 1].hash && keys[i].partition != keys[i - 1].partition;
    return WEIR_OK;
}

weir_status weir_placement_of_v1(weir_catalog *catalog, weir_transport *transport,
                                 weir_group_layout *group, weir_sample *samples,
                                 weir_error **error) {
    const weir_graph *graph = catalog->layout->graph;
    int32_t *partitioner = &group->placement.partitioner;
    bool is_stored[WEIR_MAX_NODES] = {false};
    mark_stored_inputs(catalog, group, is_stored);
    WEIR_TRY(add_counted(catalog, transport, group, samples, error));

    const weir_node *last_source = NULL;
    unsigned common = ~0U;
    unsigned known = ~0U; /* the same, among the inputs that some partitioner fits */
    bool is_split = false;
    for (size_t index = 0; index < graph->node_count; index++) {
        const weir_node *node = graph->nodes[index];
        bool is_hop = weir_is_hop_exit(node);
        is_split |= is_hop && weir_layout_group(catalog->layout, node) == group;
        if (!is_stored[index] || !(is_hop || weir_is_keyed_source(node))) continue;
        unsigned set = is_hop ? 1U << *partitioner : fitting(&samples[index]);
        if (!(set >> *partitioner & 1)) last_source = node;
        common &= set;
        known &= set ? set : ~0U;
    }
    if (!last_source) return WEIR_OK;
    if (common) {
        *partitioner = __builtin_ctz(common);
        return WEIR_OK;
    }

    /* Producers that share a partitioner of their own left sound state, which only they can find.
     */
    is_split |= !known;
    if (find_split_key(&catalog->arena, samples, graph->node_count, &is_split) != WEIR_OK)
        return weir_fail_memory(error);
    *partitioner = WEIR_PARTITIONER_ANY;
    if (!is_split) return WEIR_OK;
    return weir_fail_at(error, WEIR_INCOMPATIBLE, last_source->name,
                        "release 0.1 stored equal keys in different partitions, since the keys of "
                        "topic '%s' do not lie with their partners. Results from that state would "
                        "be wrong. Start over with `weir reset`, and this release will bring equal "
                        "keys together",
                        last_source->endpoint.topics[0]);
}
