/* Breaks the engine's fencing rules on its behalf, so that a test can show that the simulation
 * notices when one is missing. The engine always follows its rules. Here a client undoes the effect
 * of one, by dropping a request or by hiding what the engine looks for, so the broker sees just
 * what it would see from an engine without that rule. */
#include "base/error.h"
#include "sim/broker/internal.h"

#include <stdlib.h>

static const weir_client_ops *honest(weir_client *base) {
    return &weir_sim_client_of(base)->sim->honest_ops;
}

/* ---- WEIR_RULE_ALWAYS_SEND_OFFSETS ---- */

/* The group's offset for a partition, as far as this client knows. One that was expelled does not
 * know how far others have come since. */
static int64_t *known_offset(weir_sim_client *client, const char *topic, int32_t partition) {
    weir_sim_log *log = weir_sim_find_log(client->sim, topic, partition);
    for (size_t i = 0; i < client->known_offsets.count; i++)
        if (client->known_offsets.items[i].log == log)
            return &client->known_offsets.items[i].offset;
    weir_sim_log_offset *added = WEIR_SIM_ADD(client->sim, client->known_offsets);
    *added = (weir_sim_log_offset){.log = log, .offset = WEIR_NO_OFFSET};
    return &added->offset;
}

static weir_status open_and_note_offset(weir_client *base, const weir_topic *topic,
                                        int32_t partition, int64_t offset, weir_fetcher **fetcher,
                                        weir_error **error) {
    weir_sim_client *client = weir_sim_client_of(base);
    WEIR_TRY(honest(base)->open_fetcher(base, topic, partition, offset, fetcher, error));
    *known_offset(client, topic->name, partition) =
        weir_sim_find_log(client->sim, topic->name, partition)->group_offset;
    return WEIR_OK;
}

static weir_outcome send_changed_offsets(weir_client *base, const weir_partition_offset *offsets,
                                         size_t count, weir_error **error) {
    weir_sim_client *client = weir_sim_client_of(base);
    weir_partition_offset *changed = weir_sim_zalloc(client->sim, count * sizeof *changed);
    size_t changed_count = 0;
    for (const weir_partition_offset *at = offsets; at < offsets + count; at++)
        if (at->offset != *known_offset(client, at->topic, at->partition))
            changed[changed_count++] = *at;
    weir_outcome outcome = honest(base)->send_offsets(base, changed, changed_count, error);
    for (size_t i = 0; outcome == WEIR_OUTCOME_DONE && i < changed_count; i++)
        *known_offset(client, changed[i].topic, changed[i].partition) = changed[i].offset;
    free(changed);
    return outcome;
}

/* ---- WEIR_RULE_FRESH_GROUP ---- */

static weir_status skip_group_metadata(weir_client *base, weir_error **error) {
    (void)base, (void)error;
    return WEIR_OK;
}

/* ---- WEIR_RULE_CHECK_BEFORE_COMMIT and WEIR_RULE_CHECK_ON_ASSIGN ----
 *
 * Both checks compare the member's id with the one that it had at its last assignment. So the
 * client always shows that assignment's id as it showed it then, and a check is defeated by being
 * shown that id whatever the real one is. */

static void show_membership(weir_client *base, weir_membership *membership) {
    weir_sim_client *client = weir_sim_client_of(base);
    uint32_t waived = client->sim->options.waived_rules;
    bool is_assigning = client->member.event == WEIR_REBALANCE_ASSIGN &&
                        client->member.event_seen && !client->sender.took_group;
    honest(base)->get_membership(base, membership);
    if (is_assigning) {
        client->assigned_id = client->member.id;
        bool hides_change = waived & WEIR_RULE_CHECK_ON_ASSIGN && client->shown.member_id[0];
        if (!hides_change || !client->member.id) client->shown = *membership;
    }
    if (client->member.id == client->assigned_id)
        memcpy(membership->member_id, client->shown.member_id, sizeof membership->member_id);
    if (waived & WEIR_RULE_CHECK_BEFORE_COMMIT && client->sender.took_group)
        *membership = client->shown;
}

/* ---- WEIR_RULE_ABORT_WHEN_LOST ---- */

/* The transaction stays open at the broker, so what it holds is committed with the next one. */
static weir_outcome abort_unless_lost(weir_client *base, weir_error **error) {
    weir_sim_client *client = weir_sim_client_of(base);
    weir_sim_sender *sender = &client->sender;
    bool is_lost = client->member.event == WEIR_REBALANCE_LOST && client->member.event_seen;
    if (!is_lost || sender->doomed || sender->unfinished)
        return honest(base)->abort_transaction(base, error);
    sender->begun = false;
    return WEIR_OUTCOME_DONE;
}

void weir_sim_waive_rules(weir_client_ops *ops, uint32_t rules) {
    if (rules & WEIR_RULE_ALWAYS_SEND_OFFSETS) {
        ops->open_fetcher = open_and_note_offset;
        ops->send_offsets = send_changed_offsets;
    }
    if (rules & WEIR_RULE_FRESH_GROUP) ops->snapshot_group_metadata = skip_group_metadata;
    if (rules & (WEIR_RULE_CHECK_BEFORE_COMMIT | WEIR_RULE_CHECK_ON_ASSIGN))
        ops->get_membership = show_membership;
    if (rules & WEIR_RULE_ABORT_WHEN_LOST) ops->abort_transaction = abort_unless_lost;
}
