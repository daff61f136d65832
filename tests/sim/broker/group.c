/* The simulated group coordinator. It expels members that miss their heartbeats, and ends a
 * rebalance once all have rejoined, assigning partitions as the cooperative sticky assignor does.
 */
#include "sim/broker/internal.h"

#include <assert.h>
#include <inttypes.h>

weir_sim_member *weir_sim_find_member(weir_sim *sim, uint64_t id) {
    for (size_t i = 0; i < sim->group.member_count; i++)
        if (sim->group.members[i].id == id) return &sim->group.members[i];
    return NULL;
}

weir_sim_member *weir_sim_admit(weir_sim *sim, const char *instance_id) {
    weir_sim_group *group = &sim->group;
    weir_sim_member *member = group->members, *end = member + group->member_count;
    while (member < end && strcmp(member->instance_id, instance_id) != 0) member++;
    if (member == end) { /* S4 */
        assert(group->member_count < WEIR_SIM_MAX_MEMBERS);
        group->member_count++;
        *member = (weir_sim_member){.instance_id = weir_sim_keep_text(sim, instance_id)};
        group->rebalancing = true;
    }
    member->id = ++sim->serial;
    return member;
}

void weir_sim_dismiss(weir_sim *sim, weir_sim_member *member) {
    weir_sim_note(sim, member->instance_id, "is out of the group");
    *member = sim->group.members[--sim->group.member_count];
    sim->group.rebalancing = true;
}

size_t weir_sim_list_partitions(weir_sim_partitions partitions, int32_t *numbers) {
    size_t count = 0;
    for (; partitions; partitions &= partitions - 1) numbers[count++] = __builtin_ctzll(partitions);
    return count;
}

static int count_of(weir_sim_partitions partitions) {
    return __builtin_popcountll(partitions);
}

/* Of several that claim a partition, the one that got it last. NULL if none does. */
static weir_sim_member *owner_of(weir_sim_group *group, weir_sim_partitions partition) {
    weir_sim_member *owner = NULL;
    for (size_t i = 0; i < group->member_count; i++) {
        weir_sim_member *member = &group->members[i];
        if (!(member->claimed & partition)) continue;
        if (!owner || member->claimed_generation > owner->claimed_generation) owner = member;
    }
    return owner;
}

/* The member with the fewest partitions, or with the most. */
static weir_sim_member *extreme(weir_sim_group *group, int sign) {
    weir_sim_member *found = group->members;
    for (size_t i = 1; i < group->member_count; i++)
        if (sign * count_of(group->members[i].assigned) > sign * count_of(found->assigned))
            found = &group->members[i];
    return found;
}

static void assign(weir_sim_group *group) {
    weir_sim_partitions unowned = 0, moving = 0;
    for (size_t i = 0; i < group->member_count; i++) group->members[i].assigned = 0;
    for (int32_t number = 0; number < group->partition_count; number++) {
        weir_sim_partitions partition = (weir_sim_partitions)1 << number;
        weir_sim_member *owner = owner_of(group, partition);
        *(owner ? &owner->assigned : &unowned) |= partition;
    }
    for (weir_sim_partitions left = unowned; left; left &= left - 1)
        extreme(group, -1)->assigned |= left & -left;
    for (;;) {
        weir_sim_member *rich = extreme(group, 1), *poor = extreme(group, -1);
        if (count_of(rich->assigned) <= count_of(poor->assigned) + 1) break;
        weir_sim_partitions partition = rich->assigned & -rich->assigned;
        rich->assigned ^= partition;
        poor->assigned |= partition;
        moving |= partition & ~unowned;
    }
    /* A partition moves in two rounds: its owner gives it up, and then asks for the second. */
    for (size_t i = 0; i < group->member_count; i++) group->members[i].assigned &= ~moving;
}

static void end_rebalance(weir_sim *sim) {
    weir_sim_group *group = &sim->group;
    group->rebalancing = false;
    group->generation++;
    sim->figures.rebalances++;
    if (group->member_count) assign(group);
    for (size_t i = 0; i < group->member_count; i++) {
        weir_sim_member *member = &group->members[i];
        member->joined = false;
        member->heard_ms = sim->now_ms;
        weir_sim_note(sim, member->instance_id, "generation %" PRId64 " gives it slots %#" PRIx64,
                      group->generation, member->assigned);
    }
}

void weir_sim_run_group(weir_sim *sim) {
    weir_sim_group *group = &sim->group;
    bool all_joined = true;
    for (size_t i = group->member_count; i-- > 0;) {
        weir_sim_member *member = &group->members[i];
        if (member->joined) continue;
        if (sim->now_ms - member->heard_ms <= sim->options.session_timeout_ms) {
            all_joined = false;
            continue;
        }
        sim->figures.expulsions++;
        weir_sim_dismiss(sim, member);
    }
    if (group->rebalancing && all_joined) end_rebalance(sim);
}

bool weir_sim_is_balanced(const weir_sim *sim) {
    int owned = 0;
    for (const weir_sim_client *client = sim->clients; client; client = client->next) {
        const weir_sim_membership *member = &client->member;
        if (member->phase != WEIR_SIM_STEADY || member->generation != sim->group.generation)
            return false;
        owned += count_of(member->owned);
    }
    return !sim->group.rebalancing && owned && owned == sim->group.partition_count;
}
