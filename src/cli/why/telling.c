/* Prints what story.c has collected about a key, as sentences that explain each step and each
 * miss. */
#include "cli/steps.h"
#include "cli/why/story.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

typedef struct place {
    char text[400];
} place;

static place place_of(const weir_story_event *seen) {
    place at = {"a timer or an expiry"};
    if (seen->topic)
        (void)snprintf(at.text, sizeof at.text, "%s, partition %d, offset %" PRId64, seen->topic,
                       seen->origin_partition, seen->offset);
    return at;
}

static const char *fate_words(const weir_story_event *seen) {
    if (seen->fate == WEIR_FATE_WAITING) return "waiting";
    if (seen->fate == WEIR_FATE_ABSORBED)
        return seen->is_miss ? "no partner, so no result" : "absorbed";
    if (seen->is_miss) return "passed without a partner";
    return seen->step->kind == WEIR_STEP_SINK ? "written" : "passed";
}

static bool same_record(const weir_story_event *a, const weir_story_event *b) {
    return a->topic == b->topic && a->origin_partition == b->origin_partition &&
           a->offset == b->offset;
}

static void print_event(const weir_story_event *seen, const weir_story_event *previous) {
    bool is_new = !previous || !same_record(seen, previous);
    if (is_new) {
        if (previous) putchar('\n');
        weir_print_line("From %s, at %s:", place_of(seen).text,
                        weir_time_words(seen->timestamp_ms).text);
    }
    weir_print_plain("  ", seen->step->name);
    if (seen->fate == WEIR_FATE_REJECTED) {
        printf(": rejected as %s", weir_reason_name(seen->reason));
        if (*seen->detail) weir_print_plain(": ", seen->detail);
    } else {
        printf(": %s", fate_words(seen));
    }
    if (is_new || strcmp(seen->key.text, previous->key.text) != 0)
        weir_print_plain("  key ", seen->key.text);
    if (seen->is_windowed)
        printf("  window %s to %s", weir_time_words(seen->window_start_ms).text,
               weir_time_words(seen->window_end_ms).text);
    if (seen->is_delete && (is_new || !previous->is_delete)) (void)fputs("  null value", stdout);
    if (*seen->value && (is_new || strcmp(seen->value, previous->value) != 0))
        weir_print_plain("  ", seen->value);
    putchar('\n');
}

static weir_words apart(const weir_story_event *a, const weir_story_event *b) {
    return weir_duration_words(llabs(a->timestamp_ms - b->timestamp_ms));
}

static void explain_delete(const weir_story_miss *miss) {
    const weir_story_event *removal = &miss->before;
    place cause = removal->topic ? place_of(removal) : (place){"its TTL"};
    if (removal->timestamp_ms <= miss->at.timestamp_ms)
        weir_print_line("  The row was deleted %s earlier, by %s.", apart(removal, &miss->at).text,
                        cause.text);
    else
        weir_print_line("  The row was deleted %s later, by %s, but that came first. "
                        "To join the row as it was, give the table a HISTORY.",
                        apart(removal, &miss->at).text, cause.text);
}

static void explain_window(const weir_story_miss *miss) {
    const weir_story_event *partner = &miss->nearest;
    weir_print_line(
        "  The nearest record with that key is %s %s (%s). %s", apart(partner, &miss->at).text,
        partner->timestamp_ms < miss->at.timestamp_ms ? "earlier" : "later", place_of(partner).text,
        miss->at.reason == WEIR_REASON_LATE || partner->reason == WEIR_REASON_LATE
            ? "One of the two came late: lengthen the GRACE PERIOD."
            : "If that should match, widen WITHIN; if it is inside, lengthen the GRACE PERIOD.");
}

static void explain_later_row(const weir_story_miss *miss, const weir_story_event *row,
                              bool left_is_table) {
    const char *cure =
        left_is_table ? "The join sent its result then."
        : (miss->before.step && !miss->before.is_delete) ||
                (miss->has_history && row->timestamp_ms > miss->at.timestamp_ms)
            ? "The table has a HISTORY, so a record sees only the rows of its own time."
            : "A WAIT that long on the join would match it; so would LOAD='first' on the table.";
    if (row->timestamp_ms > miss->at.timestamp_ms)
        weir_print_line("  The row came %s later (%s). %s", apart(row, &miss->at).text,
                        place_of(row).text, cure);
    else
        weir_print_line(
            "  The row came later in its topic, although its timestamp is not later (%s). %s",
            place_of(row).text, cure);
}

static void explain(const weir_story_miss *miss) {
    const weir_story_event *at = &miss->at;
    int32_t sides = at->step->join_sides;
    weir_print_line("%s found no partner under the key %s for the record from %s.", at->step->name,
                    weir_key_words(miss->key).text, place_of(at).text);
    if (at->reason == WEIR_REASON_HISTORY_EXPIRED)
        weir_print_line(
            "  The record is older than the kept history. Lengthen the table's HISTORY.");
    else if (sides == WEIR_SIDES_STREAMS && miss->nearest.step)
        explain_window(miss);
    else if (miss->before.step && miss->before.is_delete && miss->nearest.step &&
             miss->nearest.number < at->number)
        explain_delete(miss);
    else if (miss->after.step || miss->nearest.step)
        explain_later_row(miss,
                          miss->after.step && !(miss->before.step && !miss->before.is_delete)
                              ? &miss->after
                              : &miss->nearest,
                          sides == WEIR_SIDES_TABLES || sides == WEIR_SIDES_FOREIGN_KEY);
    else if (miss->dropped.step && miss->dropped.fate == WEIR_FATE_REJECTED)
        weir_print_line("  Its partner (%s) was rejected by %s as %s. %s",
                        place_of(&miss->dropped).text, miss->dropped.step->name,
                        weir_reason_name(miss->dropped.reason), miss->dropped.detail);
    else if (miss->dropped.step)
        weir_print_line("  Its partner (%s) was filtered out by %s.", place_of(&miss->dropped).text,
                        miss->dropped.step->name);
    else if (miss->similar.step)
        weir_print_line("  The other side has the key %s (%s), which differs only in %s.",
                        miss->similar.key.text, place_of(&miss->similar).text, miss->difference);
    else if (miss->unreadable.step)
        weir_print_line("  A record that mentions that key (%s) was rejected by %s as %s. %s",
                        place_of(&miss->unreadable).text, miss->unreadable.step->name,
                        weir_reason_name(miss->unreadable.reason), miss->unreadable.detail);
    else
        weir_print_line("  That key never existed on the other side.");
}

void weir_story_print(const weir_story *story) {
    if (story->event_count == 0) {
        weir_print_line("No record has the key %s at any step.",
                        weir_key_words(story->wanted).text);
        if (story->similar.step)
            weir_print_line("The key %s (%s) differs only in %s.", story->similar.key.text,
                            place_of(&story->similar).text, story->difference);
    }
    for (size_t i = 0; i < story->event_count; i++)
        print_event(&story->events[i], i ? &story->events[i - 1] : NULL);
    if (story->untold) printf("\n%" PRId64 " later events are left out.\n", story->untold);
    for (size_t i = 0; i < story->miss_count; i++) {
        putchar('\n');
        explain(&story->misses[i]);
    }
}
