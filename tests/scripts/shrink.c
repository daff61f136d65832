/* Tries one simplification after another, and keeps each under which the failure remains. */
#include "check.h"

/* An edit also changes the timing of a run, so a race gets a few worlds in which to show again. */
enum { WORLDS_PER_EDIT = 3 };

typedef struct shrinker {
    example *best;
    outcome *failure;
    bool has_shrunk;
} shrinker;

static bool attempt(shrinker *s, example edited) {
    script written;
    if (!weir_script_write(&written, &edited.outline)) return false;
    for (int i = 0; i < WORLDS_PER_EDIT; i++, edited.seed++) {
        outcome found = weir_check(&edited, false);
        if (found.verdict != s->failure->verdict) continue;
        *s->best = edited;
        *s->failure = found;
        return s->has_shrunk = true;
    }
    return false;
}

/* Sets one field of the example, unless it has that value already. */
#define ATTEMPT(s, field, value)                                                                   \
    do {                                                                                           \
        example edited = *(s)->best;                                                               \
        if (edited.field == (value)) break;                                                        \
        edited.field = (value);                                                                    \
        attempt(s, edited);                                                                        \
    } while (0)

static void shrink_statements(shrinker *s) {
    for (size_t i = MAX_STATEMENTS; i--;) ATTEMPT(s, outline.statements[i].kind, NULL);
    /* A statement that reads a source in place of a result may leave that result unread. */
    for (size_t i = MAX_STATEMENTS; i--;) {
        const statement *reader = &s->best->outline.statements[i];
        for (size_t side = 0; reader->kind && reader->kind->reads[side]; side++)
            for (size_t to = 0; to < reader->inputs[side] && reader->inputs[side] >= SOURCE_COUNT;
                 to++)
                ATTEMPT(s, outline.statements[i].inputs[side], to);
    }
}

static void shrink_deployment(shrinker *s) {
    ATTEMPT(s, has_faults, false);
    ATTEMPT(s, is_live, false);
    for (int32_t width = 1; width < s->best->width; width++) ATTEMPT(s, width, width);
    for (size_t i = 0; i < SOURCE_COUNT; i++) {
        ATTEMPT(s, partitioners[i], 0);
        ATTEMPT(s, outline.has_ttl[i], false);
        ATTEMPT(s, outline.is_reshuffled[i], false);
        if (s->best->outline.forms[i] == VERSIONED_TABLE) ATTEMPT(s, outline.forms[i], TABLE);
    }
}

static void shrink_rows(shrinker *s) {
    for (size_t span = (s->best->row_count + 1) / 2; span; span /= 2) {
        for (size_t at = 0; at + span <= s->best->row_count;) {
            example edited = *s->best;
            edited.row_count -= span;
            memmove(&edited.rows[at], &edited.rows[at + span],
                    (edited.row_count - at) * sizeof *edited.rows);
            if (!attempt(s, edited)) at += span;
        }
    }
    for (size_t i = 0; i < s->best->row_count; i++) {
        ATTEMPT(s, rows[i].stray, 0);
        ATTEMPT(s, rows[i].is_tombstone, false);
        ATTEMPT(s, rows[i].is_from_future, false);
        if (s->best->is_live) ATTEMPT(s, rows[i].pause_ms, 0);
    }
}

void weir_shrink(example *e, outcome *failure) {
    for (shrinker s = {e, failure, true}; s.has_shrunk;) {
        s.has_shrunk = false;
        shrink_statements(&s);
        shrink_deployment(&s);
        shrink_rows(&s);
    }
}
