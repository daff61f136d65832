#include "api/options.h"

#include "base/error.h"

#include <stdbool.h>
#include <string.h>
#include <weir/weir.h>

enum { LARGEST_SIZE = 4096, SIZE_STEP = 8 };

#define END_OF(type, field) (offsetof(type, field) + sizeof((type){0}.field))
#define ENDED_WITH(kind, field)                                                                    \
    { #kind, END_OF(weir_##kind##_options, field) }

/* The field that each struct ended with when it was first released. These lines never change. */
static const struct {
    const char *kind;
    size_t size;
} first_releases[] = {
    ENDED_WITH(aggregate, retention_ms),
    ENDED_WITH(app, verbose),
    ENDED_WITH(branch, choose),
    ENDED_WITH(coalesce, step),
    ENDED_WITH(driver, hop_delay_seed),
    ENDED_WITH(filter, stored),
    ENDED_WITH(flat_map, map),
    ENDED_WITH(join, eager),
    ENDED_WITH(map, map),
    ENDED_WITH(map_values, tombstones),
    ENDED_WITH(merge, step),
    ENDED_WITH(peek, visit),
    ENDED_WITH(process, by_key),
    ENDED_WITH(query, after),
    ENDED_WITH(repartition, partition_count),
    ENDED_WITH(reset, confirm),
    ENDED_WITH(seed, compacted),
    ENDED_WITH(select_key, keep_placement),
    ENDED_WITH(sink, partition_count),
    ENDED_WITH(source, ttl_ms),
    ENDED_WITH(step, rejects),
    ENDED_WITH(store, unlogged),
    ENDED_WITH(suppress, when_full),
    ENDED_WITH(timer, clock),
    ENDED_WITH(to_table, stored),
};

/* Whether some release may have had a struct of that size. */
static bool is_possible(const char *kind, size_t given_size, size_t size) {
    if (given_size % SIZE_STEP || given_size > LARGEST_SIZE) return false;
    if (given_size >= size) return true;
    for (size_t i = 0; i < sizeof first_releases / sizeof *first_releases; i++)
        if (strcmp(first_releases[i].kind, kind) == 0) return given_size >= first_releases[i].size;
    return false;
}

weir_status weir_options_read(const void *given, void *out, size_t size, const char *kind,
                              weir_error **error) {
    memset(out, 0, size);
    if (!given) return WEIR_OK;
    size_t given_size;
    memcpy(&given_size, given, sizeof given_size);
    if (!is_possible(kind, given_size, size))
        return weir_fail(error, WEIR_INVALID,
                         "weir_%s_options has a struct_size of %zu; set it to the size of the "
                         "struct, or use WEIR_OPTIONS",
                         kind, given_size);
    for (size_t i = size; i < given_size; i++)
        if (((const uint8_t *)given)[i])
            return weir_fail(error, WEIR_INVALID,
                             "weir_%s_options sets an option that Weir %s does not know; upgrade "
                             "the library",
                             kind, weir_version());
    memcpy(out, given, given_size < size ? given_size : size);
    return WEIR_OK;
}
