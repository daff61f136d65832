/* Turns a scenario's steps into a topology, through the public API alone. */
#ifndef ORACLE_PLAN_H
#define ORACLE_PLAN_H
#include "script.h"

enum { MAX_STEPS = 128 };

typedef struct node {
    weir_stream *stream;
    weir_table *table;
    bool global;
} node;

typedef struct plan {
    weir_builder *builder;
    step steps[MAX_STEPS];
    node nodes[MAX_STEPS];
    weir_stream *branches[MAX_STEPS][2];
    size_t count;
} plan;

/* Adds the step on that line. */
void plan_add(plan *plan, const char *text);
/* Frees what the plan holds, and leaves it empty. */
void plan_clear(plan *plan);

weir_stream *add_processor(weir_builder *builder, step *step, weir_stream *input);
#endif
