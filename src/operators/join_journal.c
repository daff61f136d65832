#include "operators/join_journal.h"

#include "base/checks.h"
#include "base/record.h"
#include "base/times.h"

enum { IS_WAITING = 1, IS_MARK = 2 }; /* an item's flags */
enum {
    PAGE_BYTES = 8000,
    ITEM_LEAD_BYTES = 1 + WEIR_VARINT_MAX + 2 + 2 /* at most: flags, a number and two sizes */
};

/* ---- Writing ---- */

static bool fits(const weir_join_journal *journal, size_t page_size) {
    return page_size <= PAGE_BYTES &&
           weir_kv_fits(journal->part, WEIR_JOIN_PAGE_KEY_BYTES, page_size);
}

bool weir_join_journal_fits(const weir_join_journal *journal, size_t key_size, size_t packed_size) {
    return fits(journal, ITEM_LEAD_BYTES + key_size + packed_size);
}

weir_status weir_join_journal_flush(weir_join_journal *journal) {
    if (!journal->page.size) return WEIR_OK;
    weir_bytes items = weir_buf_bytes(&journal->page);
    uint8_t key[WEIR_JOIN_PAGE_KEY_BYTES];
    weir_put_i64(key, journal->time_ms);
    weir_put_i64(key + 8, journal->page_number++);
    WEIR_TRY(weir_kv_put(journal->part, weir_bytes_of(key, sizeof key), items, WEIR_NULL));
    weir_buf_reset(&journal->page);
    return WEIR_OK;
}

static weir_status append(weir_join_journal *journal, uint8_t flags, const weir_join_entry *entry,
                          weir_bytes body, uint16_t *page_at) {
    size_t size = ITEM_LEAD_BYTES + entry->key_size + body.size;
    if (!fits(journal, journal->page.size + size)) WEIR_TRY(weir_join_journal_flush(journal));
    uint8_t *at = weir_buf_reserve(&journal->page, size);
    if (!at) return WEIR_NO_MEMORY;
    *page_at = (uint16_t)journal->page.size;
    at[0] = flags;
    at = weir_put_varint(at + 1, (uint64_t)entry->place.number);
    at = weir_put_sized(at, weir_join_entry_key(entry));
    weir_buf_wrote(&journal->page, weir_put_sized(at, body));
    journal->time_ms = weir_max(journal->time_ms, entry->place.timestamp_ms);
    return WEIR_OK;
}

weir_status weir_join_journal_add(weir_join_journal *journal, weir_join_entry *entry) {
    WEIR_TRY(append(journal, 0, entry, weir_join_entry_packed(entry), &entry->page_at));
    entry->page_number = journal->page_number;
    return WEIR_OK;
}

/* A record that is still in the unwritten page is changed there, and needs no mark. */
weir_status weir_join_journal_mark(weir_join_journal *journal, const weir_join_entry *entry) {
    uint8_t flags = entry->is_waiting ? IS_WAITING : 0;
    if (entry->page_number == journal->page_number) {
        journal->page.own[entry->page_at] = flags;
        return WEIR_OK;
    }
    uint8_t time[8];
    uint16_t page_at;
    weir_put_i64(time, entry->place.timestamp_ms);
    return append(journal, flags | IS_MARK, entry, weir_bytes_of(time, sizeof time), &page_at);
}

/* ---- Reading ---- */

static weir_bytes key_of(const weir_join_page *page) {
    return page->has_key ? weir_bytes_of(page->key, sizeof page->key) : WEIR_NULL;
}

static int64_t number_of(const weir_join_page *page) {
    return weir_get_i64(page->key + 8);
}

weir_status weir_join_page_next(weir_kv *part, weir_join_page *page) {
    weir_entry entry;
    WEIR_TRY(weir_kv_seek(part, WEIR_AFTER, key_of(page), WEIR_EMPTY, &entry));
    if (!entry.key.data) return WEIR_SKIP;
    if (entry.key.size != sizeof page->key) return WEIR_CORRUPT;
    memcpy(page->key, entry.key.data, sizeof page->key);
    page->has_key = true;
    page->time_ms = weir_get_i64(page->key);
    page->items = weir_reader_of(entry.value);
    return number_of(page) >= 0 && number_of(page) < INT64_MAX / 2 ? WEIR_OK : WEIR_CORRUPT;
}

weir_status weir_join_page_read(weir_join_page *page, weir_join_item *item) {
    weir_reader *reader = &page->items;
    uint8_t flags = weir_read_u8(reader);
    item->place.number = (int64_t)weir_read_varint(reader);
    item->key = weir_read_sized(reader);
    weir_bytes body = weir_read_sized(reader);
    bool is_mark = flags & IS_MARK;
    if (reader->bad || flags > (IS_MARK | IS_WAITING) || item->key.size < 2 ||
        (is_mark ? body.size != 8 : body.size < WEIR_PACKED_MIN_BYTES))
        return WEIR_CORRUPT;
    item->place.timestamp_ms = is_mark ? weir_get_i64(body.data) : weir_packed_timestamp(body);
    item->packed = is_mark ? WEIR_NULL : body;
    item->is_waiting = flags & IS_WAITING;
    return item->place.timestamp_ms >= 0 && item->place.timestamp_ms <= page->time_ms /* N1 */
               ? WEIR_OK
               : WEIR_CORRUPT;
}

void weir_join_journal_follow(weir_join_journal *journal, const weir_join_page *page) {
    assert(!journal->page.size);
    journal->time_ms = page->time_ms;
    journal->page_number = number_of(page) + 1;
}

weir_status weir_join_journal_replace(weir_join_journal *journal, const weir_join_page *page,
                                      weir_bytes items) {
    return items.size ? weir_kv_put(journal->part, key_of(page), items, WEIR_NULL)
                      : weir_kv_delete(journal->part, key_of(page));
}
