#include "cli/why/story.h"

#include "cli/steps.h"
#include "format/convert.h"

#include <stdio.h>
#include <stdlib.h>

bool weir_story_start(weir_story *story) {
    weir_pool_reset(&story->pool);
    *story = (weir_story){.builder = story->builder, .wanted = story->wanted, .pool = story->pool};
    story->events = WEIR_POOL_NEW(&story->pool, weir_story_event, WEIR_MOST_EVENTS);
    story->misses = WEIR_POOL_NEW(&story->pool, weir_story_miss, WEIR_MOST_MISSES);
    return story->events && story->misses;
}

/* Values that are not text, such as a join's own messages, are left out. */
static void copy_text(char *out, size_t size, weir_bytes text) {
    bool is_cut = text.size > size - 4;
    out[0] = 0;
    if (!text.data || (text.size && memchr(text.data, 0, text.size))) return;
    if (is_cut) text.size = size - 4;
    (void)snprintf(out, size, "%.*s%s", (int)weir_utf8_prefix(text), text.data,
                   is_cut ? "..." : "");
}

static weir_story_event copy_event(const weir_story *story, const weir_event *event) {
    const weir_record *record = event->record;
    weir_story_event seen = {.step = event->step,
                             .number = story->seen,
                             .topic = record->topic,
                             .offset = record->offset,
                             .timestamp_ms = record->timestamp_ms,
                             .window_start_ms = record->window_start_ms,
                             .window_end_ms = record->window_end_ms,
                             .origin_partition = record->partition,
                             .task_partition = (int32_t)event->partition,
                             .fate = event->fate,
                             .reason = event->reason,
                             .input = record->input,
                             .is_windowed = record->flags & WEIR_RECORD_WINDOWED,
                             .is_delete = !record->value.data,
                             .is_miss = event->missed_key.data != NULL,
                             .key = weir_key_words(record->key)};
    copy_text(seen.value, sizeof seen.value, event->rendered->value);
    copy_text(seen.detail, sizeof seen.detail, weir_bytes_text(event->detail));
    return seen;
}

/* When a source cannot decode a row, its key is unknown, so this looks for the key in the row's
 * text. */
static bool may_have_key(const weir_event *event, weir_bytes key) {
    return event->step->kind == WEIR_STEP_SOURCE && event->fate == WEIR_FATE_REJECTED &&
           !(event->step->is_table && event->record->key.data) &&
           weir_mentions_key(event->rendered->value, key);
}

/* A key is named as it is rendered, with or without the quotes of a string. */
static bool is_wanted(const weir_story *story, const weir_event *event) {
    weir_bytes shown = event->rendered->key;
    if (weir_same_key(event->record->key, story->wanted) || weir_same_key(shown, story->wanted) ||
        may_have_key(event, story->wanted))
        return true;
    return shown.size >= 2 && shown.data[0] == '"' &&
           weir_same_key((weir_bytes){shown.data + 1, shown.size - 2}, story->wanted);
}

/* A closing window carries the origin of the record that closed it, whatever that one's key. */
static bool is_followed(const weir_story *story, const weir_record *record) {
    bool same_origin = false;
    bool known_key = !(record->flags & WEIR_RECORD_WINDOWED);
    weir_words key = known_key ? (weir_words){""} : weir_key_words(record->key);
    for (const weir_story_event *told = story->events; told < story->events + story->event_count;
         told++) {
        same_origin |= record->topic && told->topic == record->topic &&
                       told->offset == record->offset &&
                       told->origin_partition == record->partition;
        known_key = known_key || strcmp(told->key.text, key.text) == 0;
    }
    return same_origin && known_key;
}

static weir_status note_miss(weir_story *story, const weir_event *event) {
    weir_story_miss *miss = &story->misses[story->miss_count];
    size_t other = event->step->parent_count == 2 ? 1 - event->record->input : 0;
    *miss = (weir_story_miss){
        .at = copy_event(story, event),
        .key = {(uint8_t *)weir_pool_text(&story->pool, event->missed_key.data,
                                          event->missed_key.size),
                event->missed_key.size},
        .upstream = weir_steps_upstream(story->builder, event->step->parents[other], &story->pool)};
    miss->has_history =
        weir_builder_step(story->builder, event->step->parents[other])->history_ms >= 0;
    if (!miss->key.data || !miss->upstream) return WEIR_NO_MEMORY;
    story->miss_count++;
    return WEIR_OK;
}

weir_status weir_story_follow(void *user, const weir_event *event) {
    weir_story *story = user;
    story->seen++;
    if (!is_wanted(story, event) && !is_followed(story, event->record)) {
        if (story->similar.step || story->event_count) return WEIR_OK;
        story->difference = weir_near_miss(event->record->key, story->wanted);
        if (story->difference) story->similar = copy_event(story, event);
        return WEIR_OK;
    }
    if (story->event_count < WEIR_MOST_EVENTS)
        story->events[story->event_count++] = copy_event(story, event);
    else
        story->untold++;
    return event->missed_key.data && story->miss_count < WEIR_MOST_MISSES ? note_miss(story, event)
                                                                          : WEIR_OK;
}

void weir_story_start_search(weir_story *story) {
    story->seen = 0;
}

static void weigh_partner(const weir_story *story, weir_story_miss *miss, const weir_event *event) {
    weir_story_event seen = copy_event(story, event);

    if (seen.number < miss->at.number) miss->before = seen;
    if (seen.is_delete) return;
    if (seen.number > miss->at.number && !miss->after.step) miss->after = seen;
    int64_t time_ms = miss->at.timestamp_ms;
    if (!miss->nearest.step ||
        llabs(seen.timestamp_ms - time_ms) < llabs(miss->nearest.timestamp_ms - time_ms))
        miss->nearest = seen;
}

static bool is_upstream(const weir_story *story, const weir_story_miss *miss,
                        const weir_event *event) {
    return miss->upstream[weir_step_index(story->builder, event->step)];
}

static void search_for(const weir_story *story, weir_story_miss *miss, const weir_event *event) {
    const weir_record *record = event->record;
    const weir_step_info *join = miss->at.step;
    const weir_step_info *other =
        weir_builder_step(story->builder, join->parents[join->parent_count - 1]);
    bool is_partner = other->is_global ? event->step == other
                                       : event->step == join && record->input != miss->at.input;
    if (may_have_key(event, miss->key) && is_upstream(story, miss, event))
        miss->unreadable = copy_event(story, event);
    if (!weir_same_key(record->key, miss->key)) {
        if (!is_partner || miss->similar.step || !record->value.data) return;
        miss->difference = weir_near_miss(record->key, miss->key);
        if (miss->difference) miss->similar = copy_event(story, event);
    } else if (is_partner) {
        weigh_partner(story, miss, event);
    } else if (record->value.data && is_upstream(story, miss, event) &&
               (event->fate == WEIR_FATE_REJECTED || event->fate == WEIR_FATE_ABSORBED)) {
        miss->dropped = copy_event(story, event);
    }
}

weir_status weir_story_search(void *user, const weir_event *event) {
    weir_story *story = user;
    story->seen++;
    for (size_t i = 0; i < story->miss_count; i++) search_for(story, &story->misses[i], event);
    return WEIR_OK;
}
