/* The group member of a simulated client. Like librdkafka's, it behaves as if it had a thread of
 * its own: it joins and sends heartbeats whatever the worker is doing, and waits for the worker
 * only while a rebalance event is unfinished. */
#include "base/error.h"
#include "sim/broker/internal.h"

#include <inttypes.h>
#include <stdio.h>

enum { HEARTBEAT_MS = 1000 };

static void call_back(weir_sim_membership *self, weir_rebalance_kind kind,
                      weir_sim_partitions partitions) {
    self->phase = WEIR_SIM_CALLING_BACK;
    self->event = kind;
    self->event_partitions = partitions;
    self->event_seen = false;
}

void weir_sim_lose_partitions(weir_sim_membership *self) {
    self->must_rejoin = true;
    self->phase = WEIR_SIM_TO_JOIN;
    self->lost = self->owned != 0;
    if (self->lost) call_back(self, WEIR_REBALANCE_LOST, self->owned);
}

/* The coordinator does not know its id, or has been silent for a whole session. */
static void forget_id(weir_sim_membership *self) {
    self->id = 0;
    self->must_rejoin = true;
    if (self->phase == WEIR_SIM_STEADY || self->phase == WEIR_SIM_SYNCING)
        weir_sim_lose_partitions(self);
    else if (self->phase != WEIR_SIM_CALLING_BACK)
        self->phase = WEIR_SIM_TO_JOIN; /* S2 */
}

static void send_join(weir_sim_client *client, weir_sim_member *known) {
    weir_sim *sim = client->sim;
    weir_sim_membership *self = &client->member;
    if (known)
        sim->group.rebalancing = true;
    else
        known = weir_sim_admit(sim, client->setup->worker_id);
    known->joined = sim->group.rebalancing;
    known->heard_ms = sim->now_ms;
    known->claimed = self->owned;
    known->claimed_generation = self->owned_generation;
    self->offered_id = known->id;
    self->must_rejoin = false;
    self->phase = WEIR_SIM_JOINING;
}

static void take_assignment(weir_sim_membership *self, weir_sim_partitions assigned) {
    weir_sim_partitions revoked = self->owned & ~assigned;
    self->to_add = assigned & ~self->owned;
    self->owned_generation = self->generation;
    self->owes_assign = self->must_rejoin = revoked != 0;
    if (revoked)
        call_back(self, WEIR_REBALANCE_REVOKE, revoked);
    else
        call_back(self, WEIR_REBALANCE_ASSIGN, self->to_add);
}

/* Takes the next step that the phase calls for, given that the coordinator knows the member. */
static void talk_to_coordinator(weir_sim_client *client, weir_sim_member *known) {
    const weir_sim_group *group = &client->sim->group;
    weir_sim_membership *self = &client->member;
    bool outdated = group->rebalancing || self->generation != group->generation;
    known->heard_ms = client->sim->now_ms;
    switch (self->phase) {
    case WEIR_SIM_TO_JOIN: send_join(client, known); break;
    case WEIR_SIM_JOINING:
        if (known->joined) break;
        self->id = known->id;
        self->generation = group->generation;
        self->phase = WEIR_SIM_SYNCING;
        break;
    case WEIR_SIM_SYNCING:
        if (outdated)
            self->phase = WEIR_SIM_TO_JOIN;
        else
            take_assignment(self, known->assigned);
        break;
    case WEIR_SIM_STEADY:
        if (outdated) self->phase = WEIR_SIM_TO_JOIN;
        break;
    default: break;
    }
}

static void go_away(weir_sim_client *client) {
    weir_sim_membership *self = &client->member;
    if (self->owned) {
        call_back(self, WEIR_REBALANCE_REVOKE, self->owned);
        return;
    }
    weir_sim_member *known = weir_sim_find_member(client->sim, self->offered_id);
    if (known && !client->host->cut) weir_sim_dismiss(client->sim, known);
    *self = (weir_sim_membership){.phase = WEIR_SIM_OUTSIDE};
}

void weir_sim_run_member(weir_sim_client *client) {
    weir_sim *sim = client->sim;
    weir_sim_membership *self = &client->member;
    if (self->phase == WEIR_SIM_OUTSIDE || sim->now_ms < self->due_ms) return;
    bool steady = self->phase == WEIR_SIM_STEADY;
    weir_sim_member *known =
        weir_sim_find_member(sim, self->phase == WEIR_SIM_JOINING ? self->offered_id : self->id);
    if (!self->subscribed && self->phase != WEIR_SIM_CALLING_BACK) {
        go_away(client);
    } else if (steady && sim->now_ms - self->heard_ms > sim->options.session_timeout_ms) {
        forget_id(self);
    } else if (!client->host->cut) {
        self->heard_ms = sim->now_ms;
        if (known)
            talk_to_coordinator(client, known);
        else if (self->phase == WEIR_SIM_TO_JOIN && !self->id)
            send_join(client, NULL);
        else
            forget_id(self);
    }
    self->due_ms = weir_sim_reply_ms(sim) + (self->phase == WEIR_SIM_STEADY ? HEARTBEAT_MS : 1);
}

static weir_status subscribe(weir_client *base, weir_error **error) {
    weir_sim_client *client = weir_sim_client_of(base);
    weir_sim *sim = client->sim;
    const weir_sim_topic *anchor = weir_sim_find_topic(sim, client->setup->anchor);
    if (!anchor || anchor->partition_count > WEIR_SIM_MAX_PARTITIONS)
        return weir_fail(error, WEIR_BROKER, "the anchor %s is missing or too wide",
                         client->setup->anchor);
    if (!sim->group.name) sim->group.name = weir_sim_keep_text(sim, client->setup->group);
    sim->group.partition_count = anchor->partition_count;
    client->member.subscribed = true;
    if (client->member.phase == WEIR_SIM_OUTSIDE) client->member.phase = WEIR_SIM_TO_JOIN;
    return WEIR_OK;
}

static void unsubscribe(weir_client *base) {
    weir_sim_client *client = weir_sim_client_of(base);
    client->member.subscribed = false;
    client->member.due_ms = 0;
    weir_sim_run_member(client);
}

static weir_status poll_events(weir_client *base, weir_rebalance *event, weir_error **error) {
    (void)error;
    static const char *const words[] = {"", "assigned", "revoked", "lost"};
    weir_sim_client *client = weir_sim_client_of(base);
    weir_sim_membership *self = &client->member;
    *event = (weir_rebalance){.kind = self->event, .partitions = self->partitions};
    if (!self->event) return WEIR_OK;
    if (self->event_seen) weir_sim_violate(client->sim, "a poll before the last event's answer");
    self->event_seen = true;
    event->partition_count = weir_sim_list_partitions(self->event_partitions, self->partitions);
    weir_sim_note(client->sim, client->setup->worker_id,
                  "hears of %s slots %#" PRIx64 " as %" PRIu64, words[self->event],
                  self->event_partitions, self->id);
    return WEIR_OK;
}

static void finish_rebalance(weir_client *base) {
    weir_sim_client *client = weir_sim_client_of(base);
    weir_sim_membership *self = &client->member;
    if (!self->event || !self->event_seen) {
        weir_sim_violate(client->sim, "an answer with no event");
        return;
    }
    bool adds = self->event == WEIR_REBALANCE_ASSIGN;
    client->host->calls |= adds ? WEIR_SIM_ASSIGNED : WEIR_SIM_REVOKED;
    self->owned =
        adds ? self->owned | self->event_partitions : self->owned & ~self->event_partitions;
    self->event = WEIR_REBALANCE_NONE;
    self->lost = false;
    self->phase = self->must_rejoin ? WEIR_SIM_TO_JOIN : WEIR_SIM_STEADY;
    if (!self->subscribed)
        go_away(client);
    else if (self->owes_assign)
        call_back(self, WEIR_REBALANCE_ASSIGN, self->to_add);
    self->owes_assign = false;
}

static void get_membership(weir_client *base, weir_membership *membership) {
    const weir_sim_membership *self = &weir_sim_client_of(base)->member;
    membership->lost = self->lost;
    membership->member_id[0] = '\0';
    if (self->id)
        snprintf(membership->member_id, sizeof membership->member_id, "%" PRIu64, self->id);
}

static weir_status snapshot_group_metadata(weir_client *base, weir_error **error) {
    (void)error;
    weir_sim_client *client = weir_sim_client_of(base);
    client->host->calls |= WEIR_SIM_TOOK_GROUP;
    client->sender.took_group = true;
    client->sender.member_id = client->member.id;
    client->sender.generation = client->member.generation;
    /* It wakes the member's thread, which may then race the commit. */
    if (!weir_sim_chance(client->sim, 300)) return WEIR_OK;
    client->member.due_ms = 0;
    weir_sim_run_member(client);
    return WEIR_OK;
}

void weir_sim_member_ops(weir_client_ops *ops) {
    ops->subscribe = subscribe;
    ops->unsubscribe = unsubscribe;
    ops->poll = poll_events;
    ops->finish_rebalance = finish_rebalance;
    ops->get_membership = get_membership;
    ops->snapshot_group_metadata = snapshot_group_metadata;
}
