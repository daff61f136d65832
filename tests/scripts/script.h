/* A generated SQL script. Its outline says which kind of statement reads what, and the text follows
 * from the outline alone, so the shrinker can edit an outline and write it out again.
 *
 * Every stream and table has the key `k`, a column `f` that holds another key, and a number `v`.
 * That lets any statement read any other. Keys that start with 'z' belong to the sentinels of
 * example.h, and every statement must pass a row on whose `k` and `f` are one such key. */
#ifndef WEIR_SCRIPTS_SCRIPT_H
#define WEIR_SCRIPTS_SCRIPT_H
#include "sim/scenario.h"

enum { MAX_STATEMENTS = MAX_SINKS, MAX_RELATIONS = SOURCE_COUNT + MAX_STATEMENTS, MAX_INPUTS = 3 };

typedef enum form {
    STREAM,
    TABLE,
    VERSIONED_TABLE, /* a source with HISTORY */
    GLOBAL_TABLE,    /* a source whose rows are all written before the run */
    WINDOWED_TABLE,
    FINAL_WINDOWS
} form;

typedef struct statement {
    const struct statement_kind *kind; /* NULL if the script has no such statement */
    size_t inputs[MAX_INPUTS];         /* indexes of earlier relations */
    uint64_t seed;                     /* for the choices that its kind makes */
} statement;

/* Relations are numbered with the sources first, and then the result of each statement. */
typedef struct outline {
    form forms[SOURCE_COUNT];
    bool is_reshuffled[SOURCE_COUNT]; /* PARTITIONER='any' */
    bool has_ttl[SOURCE_COUNT];
    statement statements[MAX_STATEMENTS];
} outline;

typedef struct relation {
    bool is_used;
    char name[4];
    form form;
    char query[700];  /* what follows AS */
    char insert[200]; /* a further query for INSERT INTO, or "" */
    const struct relation *inputs[MAX_INPUTS];
    size_t input_count;

    /* A kind sets these for what its own statement does. */
    bool is_join;
    bool holds; /* some results wait until event time has passed */

    /* These follow from the inputs. */
    uint32_t lineage; /* itself and all that it is made from, as bits by their numbers */
    int depth;        /* the most joins and holding statements on a path from a source */
    int factors;      /* how many records of streams one of its records is joined from */
    bool is_delayed;  /* it holds results, or is made from a relation that does */
} relation;

typedef struct script {
    relation relations[MAX_RELATIONS];
} script;

typedef struct statement_kind {
    const char *name;
    /* A letter for each input: S is a stream, T a table, V a versioned table, G a global table. */
    const char *reads;
    form form;
    /* Writes the query of `r`, whose inputs are set. */
    void (*write)(relation *r, dice *d);
} statement_kind;
extern const statement_kind weir_statement_kinds[];
extern const size_t weir_statement_kind_count;

void weir_outline_draw(outline *o, dice *d);
/* False if some statement reads what is missing or does not fit it, or if there is none. */
bool weir_script_write(script *s, const outline *o);
/* The SQL, which the caller frees. Every topic starts with `prefix`. An `order` of 0 keeps the
 * outline's order, and any other seeds a shuffle in which each name is defined before its use. */
char *weir_script_text(const script *s, const outline *o, const char *prefix, uint64_t order);

static inline const char *weir_topic_of(const script *s, size_t index) {
    return index < SOURCE_COUNT ? weir_source_names[index] : s->relations[index].name;
}
#endif
