/* The journal is how a join log survives a restart. It is a list of *items*, each of which is a
 * record that the log took, or a mark that says that such a record began or ceased to wait. Items
 * are gathered into a *page*, which becomes one entry of a timed part when it is full, and at each
 * commit. The part takes it to the changelog and the disk like any other entry. A page is never
 * added to afterwards, so a commit logs only what is new. docs/stored-formats.md has the bytes.
 *   N1. A page's time is the latest timestamp in it or in any page before it. So pages sort in the
 *       order of their writing, and a mark expires no sooner than its record. */
#ifndef WEIR_OPERATORS_JOIN_JOURNAL_H
#define WEIR_OPERATORS_JOIN_JOURNAL_H
#include "base/buf.h"
#include "operators/join_record.h"
#include "state/kv.h"

enum { WEIR_JOIN_PAGE_KEY_BYTES = 16 };

typedef struct weir_join_journal {
    weir_kv *part;
    weir_buf page;       /* the items since the last page was written */
    int64_t time_ms;     /* that page's (N1) */
    int64_t page_number; /* and its number */
} weir_join_journal;

/* ---- Writing ---- */

/* Whether a record of these sizes would fit the changelog. */
bool weir_join_journal_fits(const weir_join_journal *journal, size_t key_size, size_t packed_size);
/* Notes a new entry of the log, which does not wait yet. */
weir_status weir_join_journal_add(weir_join_journal *journal, weir_join_entry *entry);
/* Notes that the entry's `is_waiting` has changed. */
weir_status weir_join_journal_mark(weir_join_journal *journal, const weir_join_entry *entry);
/* Writes the page, if it has any items. */
weir_status weir_join_journal_flush(weir_join_journal *journal);

/* ---- Reading ---- */

/* A zeroed one stands before the first page. */
typedef struct weir_join_page {
    uint8_t key[WEIR_JOIN_PAGE_KEY_BYTES];
    bool has_key;
    int64_t time_ms;
    weir_reader items; /* lent by the part */
} weir_join_page;

typedef struct weir_join_item {
    weir_bytes key;
    weir_join_place place;
    weir_bytes packed; /* null in a mark */
    bool is_waiting;
} weir_join_item;

/* Moves `page` on to the part's next one. WEIR_SKIP if there is none. */
weir_status weir_join_page_next(weir_kv *part, weir_join_page *page);
/* Reads the page's next item. There is one while `page->items.left`. */
weir_status weir_join_page_read(weir_join_page *page, weir_join_item *item);

/* Makes the pages that are written from now on sort after this one. */
void weir_join_journal_follow(weir_join_journal *journal, const weir_join_page *page);
/* Replaces the items of a stored page, and deletes it if there are none. */
weir_status weir_join_journal_replace(weir_join_journal *journal, const weir_join_page *page,
                                      weir_bytes items);
#endif
