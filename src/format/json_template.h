/* Most producers write every JSON record in the same way, so that only the values differ. A
 * template holds the literal bytes between the values, such as `,"amount":`, and the column that
 * each value goes to. Reading by it compares those bytes, and neither parses nor looks up a name.
 *
 * It is learnt from a record that the scanner (json_row.h) has accepted. At the first literal that
 * differs it stops, and the scanner carries on from there, so no value is read twice.
 *   T1. A record that matches has the names of the one that it was learnt from, in that order. So
 *       whatever the scanner concluded from those names, or noted about them, holds for it too.
 *   T2. A template that keeps missing is dropped, and the next is learnt after a pause that doubles
 *       each time. So irregular input pays next to nothing for the attempts. */
#ifndef WEIR_FORMAT_JSON_TEMPLATE_H
#define WEIR_FORMAT_JSON_TEMPLATE_H
#include "format/format.h"
#include "format/json_scan.h"

/* Start it as {.codec = ...}. Its memory comes from the codec's pool. */
typedef struct weir_json_template {
    weir_codec *codec;
    struct weir_template_member *members;
    size_t count;       /* 0 while there is no template */
    bool is_whole;      /* one more member follows them, whose literal is the rest of the record */
    size_t hits;        /* since it was learnt */
    size_t misses;      /* since the last hit */
    size_t pause;       /* how many records the last pause let pass */
    size_t wait;        /* how many more this one will */
    uint8_t *qualities; /* per column, while it learns: of the best member so far */
    weir_value ignored; /* receives the values that no column takes */
} weir_json_template;

typedef enum weir_template_outcome {
    WEIR_TEMPLATE_READ,    /* the whole record */
    WEIR_TEMPLATE_STOPPED, /* the scanner must read the rest */
    WEIR_TEMPLATE_FAILED   /* on a value, just as the scanner would have */
} weir_template_outcome;

weir_template_outcome weir_json_template_match(weir_json_template *template, weir_scan *scan,
                                               size_t *matched);

/* Reads the record at which `scan` starts into the codec's values. If it stops, it has read
 * `*matched` members, which starts as 0, and leaves the scanner after the last of them. */
static inline weir_template_outcome weir_json_template_read(weir_json_template *template,
                                                            weir_scan *scan, size_t *matched) {
    return template->count ? weir_json_template_match(template, scan, matched)
                           : WEIR_TEMPLATE_STOPPED;
}

/* For each column that one of the first `matched` members went to, sets how well its name matched.
 */
void weir_json_template_qualities(const weir_json_template *template, size_t matched,
                                  uint8_t *qualities);

/* Without the memory for a template, it learns nothing. */
void weir_json_template_learn(weir_json_template *template, weir_bytes record);

/* Offers an object that the scanner has accepted, to be learnt if it is time for that (T2). */
static inline void weir_json_template_offer(weir_json_template *template, weir_bytes record) {
    if (template->wait)
        template->wait--;
    else if (!template->count)
        weir_json_template_learn(template, record);
}
#endif
