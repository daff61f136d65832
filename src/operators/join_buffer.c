#include "operators/join_buffer.h"

#include "base/checks.h"
#include "base/times.h"

/* ---- Records ---- */

static weir_join_entry *add_to_log(weir_join_buffer *buffer, weir_join_key key,
                                   weir_join_place place, weir_bytes packed) {
    if (!weir_join_journal_fits(&buffer->journal, key.bytes.size, packed.size)) return NULL;
    return weir_join_log_add(&buffer->log, key, place, packed);
}

weir_status weir_join_buffer_add(weir_join_buffer *buffer, weir_join_key key, weir_join_place place,
                                 weir_bytes packed) {
    buffer->added_number = place.number;
    buffer->added = add_to_log(buffer, key, place, packed);
    if (!buffer->added) return weir_join_overflow_add(&buffer->overflow, key, place, packed);
    return weir_join_journal_add(&buffer->journal, buffer->added);
}

/* The log's answers to a search, which are passed on between those of the overflow. */
typedef struct merging {
    weir_join_visitor visit;
    void *user;
    weir_join_entry **next;
    weir_join_entry **end;
} merging;

static weir_status visit_next_entry(merging *merge) {
    weir_join_entry *entry = *merge->next++;
    const weir_join_partner partner = {entry->place, weir_join_entry_packed(entry), entry};
    return merge->visit(merge->user, &partner);
}

static weir_status visit_from_overflow(void *user, const weir_join_partner *partner) {
    merging *merge = user;
    while (merge->next < merge->end &&
           weir_join_place_is_before((*merge->next)->place, partner->place))
        WEIR_TRY(visit_next_entry(merge));
    return merge->visit(merge->user, partner);
}

weir_status weir_join_buffer_visit(weir_join_buffer *buffer, const weir_join_search *search,
                                   weir_join_visitor visit, void *user) {
    weir_join_entry *found[WEIR_JOIN_MAX_CHAIN];
    size_t count = weir_join_log_search(&buffer->log, search, found);
    merging merge = {visit, user, found, found + count};
    if (weir_join_overflow_may_have(&buffer->overflow, search))
        WEIR_TRY(weir_join_overflow_visit(&buffer->overflow, search, visit_from_overflow, &merge));
    while (merge.next < merge.end) WEIR_TRY(visit_next_entry(&merge));
    return WEIR_OK;
}

void weir_join_buffer_trim(weir_join_buffer *buffer, int64_t time_ms) {
    const weir_join_entry *first = weir_join_queue_first(&buffer->queue); /* Q1 */
    assert(!first || first->place.timestamp_ms >= time_ms);
    weir_join_log_expire(&buffer->log, time_ms);
}

weir_status weir_join_buffer_expire(weir_join_buffer *buffer, int64_t time_ms) {
    WEIR_TRY(weir_kv_expire(buffer->journal.part, time_ms));
    return weir_join_overflow_expire(&buffer->overflow, time_ms);
}

/* ---- Waiting ---- */

weir_status weir_join_buffer_wait(weir_join_buffer *buffer, weir_join_key key,
                                  weir_join_place place) {
    weir_join_entry *entry = place.number == buffer->added_number
                                 ? buffer->added
                                 : weir_join_log_find(&buffer->log, key, place);
    if (!entry) return weir_join_overflow_wait(&buffer->overflow, key.bytes, place);
    weir_join_queue_set_waiting(&buffer->queue, entry, true);
    return weir_join_journal_mark(&buffer->journal, entry);
}

weir_status weir_join_buffer_settle(weir_join_buffer *buffer, weir_bytes key,
                                    const weir_join_partner *partner, bool *was_waiting) {
    weir_join_entry *entry = partner->entry;
    if (!entry)
        return weir_join_overflow_settle(&buffer->overflow, key, partner->place, was_waiting);
    *was_waiting = entry->is_waiting;
    if (!entry->is_waiting) return WEIR_OK;
    weir_join_queue_set_waiting(&buffer->queue, entry, false);
    return weir_join_journal_mark(&buffer->journal, entry);
}

/* Takes the earlier of the log's next waiting record and the overflow's, and returns its time. */
static int64_t choose_closing(weir_join_buffer *buffer) {
    weir_join_entry *entry = buffer->closing = weir_join_queue_first(&buffer->queue);
    weir_bytes key;
    weir_join_place place;
    if (!weir_join_overflow_closing(&buffer->overflow, &key, &place))
        return entry ? entry->place.timestamp_ms : WEIR_END_OF_TIME;
    if (entry && weir_join_closes_before(entry->place, weir_join_entry_key(entry), place, key))
        return entry->place.timestamp_ms;
    buffer->closing = NULL;
    return place.timestamp_ms;
}

weir_status weir_join_buffer_first_waiting(weir_join_buffer *buffer, int64_t *timestamp_ms) {
    WEIR_TRY(weir_join_overflow_step_closing(&buffer->overflow, true));
    *timestamp_ms = choose_closing(buffer);
    return WEIR_OK;
}

weir_status weir_join_buffer_get_closing(weir_join_buffer *buffer, weir_bytes *packed) {
    if (buffer->closing) {
        *packed = weir_join_entry_packed(buffer->closing);
        return WEIR_OK;
    }
    weir_bytes key;
    weir_join_place place;
    if (!weir_join_overflow_closing(&buffer->overflow, &key, &place)) return WEIR_CORRUPT;
    return weir_join_overflow_get(&buffer->overflow, key, place, packed);
}

weir_status weir_join_buffer_close_one(weir_join_buffer *buffer, int64_t *timestamp_ms) {
    weir_join_entry *entry = buffer->closing;
    if (entry) {
        weir_join_queue_remove_first(&buffer->queue);
        weir_join_entry *last = buffer->closed;
        entry->next = last && last->place.timestamp_ms == entry->place.timestamp_ms ? last : NULL;
        buffer->closed = entry;
    } else {
        WEIR_TRY(weir_join_overflow_step_closing(&buffer->overflow, false));
    }
    *timestamp_ms = choose_closing(buffer);
    return WEIR_OK;
}

weir_status weir_join_buffer_forget_closed(weir_join_buffer *buffer, int64_t time_ms,
                                           bool is_cut_short) {
    const weir_join_entry *entry = buffer->closed;
    buffer->closed = NULL;
    WEIR_TRY(weir_kv_expire(buffer->overflow.unmatched, time_ms));
    if (!is_cut_short) return WEIR_OK;
    for (; entry && entry->place.timestamp_ms == time_ms; entry = entry->next)
        WEIR_TRY(weir_join_journal_mark(&buffer->journal, entry));
    return weir_join_overflow_delete_closed(&buffer->overflow);
}

/* ---- Opening and restoring ---- */

weir_status weir_join_buffer_open(weir_join_buffer *buffer, const weir_join_buffer_setup *setup) {
    *buffer =
        (weir_join_buffer){.setup = *setup,
                           .log = {.owner = setup->journal},
                           .journal = {.part = setup->journal, .page = weir_buf_on(setup->heap)},
                           .overflow = {.firsts = setup->firsts,
                                        .others = setup->others,
                                        .unmatched = setup->unmatched,
                                        .segment_ms = setup->segment_ms},
                           .added_number = -1,
                           .is_restoring = true,
                           .kept = weir_buf_on(setup->heap)};
    WEIR_TRY(weir_kv_expire(setup->unmatched, setup->closed_below_ms));
    WEIR_TRY(weir_join_buffer_expire(buffer, setup->dropped_below_ms));
    return weir_join_overflow_open(&buffer->overflow, setup->heap);
}

void weir_join_buffer_release(weir_join_buffer *buffer) {
    weir_join_log_release(&buffer->log);
    weir_join_overflow_release(&buffer->overflow);
    weir_buf_release(&buffer->journal.page);
    weir_buf_release(&buffer->kept);
}

weir_status weir_join_buffer_flush(weir_join_buffer *buffer) {
    return weir_join_journal_flush(&buffer->journal);
}

/* A page from the future is emptied and deleted, or no page after it could expire (N1). */
static bool is_page_ahead(const weir_join_buffer *buffer) {
    return buffer->restored.time_ms > buffer->setup.max_timestamp_ms;
}

/* These two set `*has_moved` if the item now lies elsewhere, and must leave its page. */
static weir_status restore_record(weir_join_buffer *buffer, const weir_join_item *item,
                                  bool *has_moved) {
    weir_join_key key = weir_join_key_of(item->key);
    bool is_waiting = item->is_waiting && item->place.timestamp_ms >= buffer->setup.closed_below_ms;
    weir_join_entry *entry =
        is_page_ahead(buffer) ? NULL : add_to_log(buffer, key, item->place, item->packed);
    if (entry) {
        weir_join_queue_set_waiting(&buffer->queue, entry, is_waiting);
        return WEIR_OK;
    }
    *has_moved = true;
    WEIR_TRY(weir_join_overflow_add(&buffer->overflow, key, item->place, item->packed));
    return is_waiting ? weir_join_overflow_wait(&buffer->overflow, item->key, item->place)
                      : WEIR_OK;
}

static weir_status restore_mark(weir_join_buffer *buffer, const weir_join_item *item,
                                bool *has_moved) {
    if (item->place.timestamp_ms < buffer->setup.closed_below_ms) return WEIR_OK;
    weir_join_entry *entry =
        weir_join_log_find(&buffer->log, weir_join_key_of(item->key), item->place);
    if (entry) {
        weir_join_queue_set_waiting(&buffer->queue, entry, item->is_waiting);
        return is_page_ahead(buffer) ? weir_join_journal_mark(&buffer->journal, entry) : WEIR_OK;
    }
    *has_moved = true;
    if (item->is_waiting) return weir_join_overflow_wait(&buffer->overflow, item->key, item->place);
    bool was_waiting;
    return weir_join_overflow_settle(&buffer->overflow, item->key, item->place, &was_waiting);
}

weir_status weir_join_buffer_restore_page(weir_join_buffer *buffer) {
    weir_join_page *page = &buffer->restored;
    weir_status status = weir_join_page_next(buffer->journal.part, page);
    if (status == WEIR_SKIP) {
        buffer->is_restoring = false;
        weir_buf_release(&buffer->kept);
        return WEIR_OK;
    }
    WEIR_TRY(status);
    size_t page_size = page->items.left;
    weir_buf_reset(&buffer->kept);
    while (page->items.left) {
        const uint8_t *start = page->items.at;
        weir_join_item item;
        bool has_moved = false;
        WEIR_TRY(weir_join_page_read(page, &item));
        if (item.place.timestamp_ms >= buffer->setup.dropped_below_ms)
            WEIR_TRY(item.packed.data ? restore_record(buffer, &item, &has_moved)
                                      : restore_mark(buffer, &item, &has_moved));
        if (!has_moved)
            WEIR_TRY(weir_buf_add(&buffer->kept, weir_bytes_between(start, page->items.at)));
    }
    if (is_page_ahead(buffer)) return weir_join_journal_replace(&buffer->journal, page, WEIR_EMPTY);
    weir_join_journal_follow(&buffer->journal, page);
    if (buffer->kept.size == page_size) return WEIR_OK;
    return weir_join_journal_replace(&buffer->journal, page, weir_buf_bytes(&buffer->kept));
}
