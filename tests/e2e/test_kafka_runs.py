"""Applications on a healthy broker."""

import shutil
from contextlib import closing

import pytest
from confluent_kafka import TopicPartition
from confluent_kafka.admin import OffsetSpec

from e2e.shop import QUICK_FAILOVER, START_MS, USERS, order, text
from support.broker import wait_until

LATEST, TIME, GROUP = 1, 2, 3
COUNT, PER_MILLION = 1, 2


def test_runs_carry_on_from_each_other(shop):
    shop.create("enriched,counts", partitions=3).order(500).run(threads=2)
    kept = shop.order(300).run()
    shutil.rmtree(shop.folder / "state")
    rebuilt = shop.order(200).run()

    markers = 3 * 3  # one may end each partition of each changelog
    assert kept["report"]["restored"] <= markers < rebuilt["report"]["restored"]
    assert rebuilt["ledger"]["orders"]["in"] == 1000
    assert rebuilt["ledger"]["enriched"]["rejected"] == 100
    shop.check_enriched()
    shop.check_counts()
    assert len(shop.broker.ends(shop.topic("counts"))) == 3

    hop = TopicPartition(f"{shop.app}-counts.hop-repartition", 0)
    assert shop.broker.admin.list_offsets({hop: OffsetSpec.earliest()})[hop].result().offset > 0


def test_records_pass_unchanged(shop):
    headers = [("a", b"1"), ("empty", b""), ("null", None), ("a", b"2")]
    records = [(b"k", b"", 5, 0, headers), (b"", None, 6, 0, None), (None, b"\0v", 7, 0, None)]
    fields = None, b"", b"\0", b"\0" * 64, b"\2" * 9000
    kinds = None, headers, [("", None)], [("h", b"\0")] * 64
    records += [(k, v, 8, 0, h) for k in fields for v in fields for h in kinds for _ in range(2)]
    shop.create("copies", partitions=1).write("orders", records)
    shop.run()
    assert [r[:5] for r in shop.read("copies")] == records


def test_aborted_input_is_skipped_and_an_open_transaction_awaited(shop):
    shop.create("copies")
    producer = shop.broker.producer({"transactional.id": shop.app})
    producer.init_transactions()
    for value in ("aborted", "committed"):
        producer.begin_transaction()
        producer.produce(shop.topic("orders"), value, "k")
        producer.flush()
        if value == "aborted":
            producer.abort_transaction()
    instance = shop.start(exit_at_end=1)
    wait_until(lambda: "partition 1 is restored" in instance.log, "the start")
    instance.assert_alive()
    producer.commit_transaction()
    instance.wait()
    assert text(shop.read("copies")) == [("k", "committed")]


@pytest.mark.parametrize("start", [LATEST, TIME, GROUP])
def test_streams_start_where_asked_and_tables_at_their_beginning(shop, start):
    shop.create("enriched", partitions=1).order(20)
    options = {LATEST: {}, TIME: {"from_time_ms": START_MS + 12}, GROUP: {"from_group": "old"}}
    if start == GROUP:
        with closing(shop.broker.consumer({"group.id": "old"})) as old:
            old.commit(offsets=[TopicPartition(shop.topic("orders"), 0, 15)], asynchronous=False)
    shop.run(start=start, **options[start])
    ledger = shop.order(3).run(start=start, **options[start])["ledger"]
    assert ledger["orders"]["in"] == {LATEST: 3, TIME: 11, GROUP: 8}[start]
    assert ledger["users"]["in"] == 90


def test_a_global_table_is_whole_before_any_order(shop):
    ledger = (
        shop.create("enriched", partitions=3).order(200).run(threads=2, **{"global": 1})["ledger"]
    )
    assert (ledger["users"]["in"], ledger["enriched"]["rejected"]) == (90, 20)
    assert len(shop.read("enriched")) == 180


def test_computed_topics(shop):
    east = shop.broker.create_topic(shop.topic("east"), 3)
    shop.create("routes").write("orders", [("a", f"{east},1"), ("b", f"{shop.topic('west')},2")])
    assert shop.run()["ledger"]["routes"]["rejected"] == 1
    assert text(shop.read("east")) == [("a", f"{east},1")]


def test_idle_time_closes_the_last_window(shop):
    shop.create("closed", partitions=1).write("orders", [("k", "v", START_MS)])
    instance = shop.start(idle_ms=300).wait_for(phase="running")
    wait_until(lambda: shop.read("closed"), "the window to close")
    instance.stop()


def test_at_least_once_loses_nothing_to_a_kill(shop):
    shop.create("copies").order(300)
    instance = shop.start(at_least_once=1).wait_for(phase="running", lag=0)
    shop.order(300)
    instance.kill()
    shop.run(at_least_once=1)
    assert set(text(shop.read("copies"))) == {order(n)[:2] for n in range(600)}


@pytest.mark.parametrize("parts", ["counts", "closed", "paid", "enriched"])
def test_at_least_once_is_refused_where_it_could_corrupt_state(shop, parts):
    assert "--at-least-once is only for" in shop.refusal(status=2, parts=parts, at_least_once=1)


def test_at_least_once_may_look_up_a_global_table(shop):
    shop.create("enriched").order(300).run(at_least_once=1, **{"global": 1})
    assert len(shop.read("enriched")) == sum(
        int(order(n)[1].split(",")[0][1:]) < USERS for n in range(300)
    )


@pytest.mark.parametrize(("limit", "most"), [(COUNT, 99), (PER_MILLION, 50_000)])
def test_too_many_rejects_commit_nothing_further(shop, limit, most):
    shop.create("enriched").order(1000)
    assert "too many rejects" in shop.refusal(reject_limit=limit, max_rejects=most)
    assert len(shop.broker.read(f"{shop.app}-rejects")) < 100
    shop.run(reject_limit=PER_MILLION, max_rejects=1_000_000)
    shop.check_enriched()


def test_two_instances_share_the_work_and_answer_for_their_part(shop):
    shop.create("counts", partitions=4).order(400)
    options = {"query": "counts", "X": QUICK_FAILOVER}
    first = shop.start(state="a", address="a:1", **options).wait_for(owned=4)
    second = shop.start(state="b", address="b:2", **options)
    for instance in first, second:
        instance.wait_for(phase="running", owned=2)
    shop.order(100)

    def agree():
        answers = [i.printed.get("query", {"total": 0, "owner": None}) for i in (first, second)]
        totals = [answer["total"] for answer in answers]
        return sum(totals) == 500 and all(totals) and answers[0]["owner"] == answers[1]["owner"]

    wait_until(agree, "the two instances' counts to add up")
    first.stop()
    second.wait_for(phase="running", owned=4)
    wait_until(lambda: second.printed["query"] == {"total": 500, "owner": "b:2"}, "all the counts")
    second.stop()
    shop.check_counts()


def test_a_reset_deletes_only_its_own_and_only_when_stopped(shop):
    shop.create("counts").order(100)
    neighbour = f"{shop.app}-2"
    shop.run(app=neighbour, parts="copies")
    instance = shop.start().wait_for(phase="running", lag=0)
    assert "is running" in shop.refusal(reset=1)
    instance.stop()

    def topics():
        return {name for name in shop.broker.topics() if name.startswith(shop.app)}

    before = topics()
    doomed = set(shop.run(reset=1, confirm=0)["resources"]) - {shop.app}
    assert topics() == before
    assert f"{shop.app}-counts-changelog" in doomed
    assert all(name.endswith(("-changelog", "-repartition")) for name in doomed)
    assert not any(name.startswith(f"{neighbour}-") for name in doomed)
    shop.run(reset=1)
    wait_until(lambda: topics() == before - doomed, "the topics to go")

    shop.broker.delete_topic(shop.topic("counts"))
    assert shop.run()["ledger"]["orders"]["in"] == 100
    shop.check_counts()


def test_an_edit_keeps_the_state_that_still_fits(shop):
    shop.create("counts").order(100).run()
    changelog = f"{shop.app}-counts-changelog"

    def fits(**options):
        return {name: r["fit"] for name, r in shop.run(resources=1, **options)["resources"].items()}

    # Neither asking nor being refused changes anything, although there is new input.
    before = shop.order(100).broker.snapshot(shop.app)
    assert before[changelog]
    added = fits(parts="counts,closed")
    assert (added[changelog], added[f"{shop.app}-closed-changelog"]) == ("kept", "added")
    assert fits(parts="copies")[changelog] == "unused"
    assert fits(window_ms=1000)[changelog] == "refused"
    assert "store 'counts' was written by a different topology" in shop.refusal(window_ms=1000)
    assert shop.broker.snapshot(shop.app) == before

    # The counts go on from where they were, out of the state on disk.
    edited = shop.run(parts="counts,closed")
    markers = 2 * 2  # one may end each partition of each earlier changelog
    assert edited["report"]["restored"] <= markers
    assert edited["ledger"]["orders"]["in"] == 200
    shop.check_counts()


@pytest.mark.parametrize(
    ("name", "parts"), [("log", "copies,log,enriched"), ("users", "copies,enriched")]
)
def test_a_table_added_on_a_topic_that_was_read_loads_from_its_beginning(shop, name, parts):
    shop.create("enriched").run(parts="copies,log", log_name=name)
    assert "read again" in shop.order(200).run(parts=parts)["log"]
    assert "read again" not in shop.order(100).run(parts=parts)["log"]
    shop.check_enriched()
    assert len(shop.read("log")) == USERS


def test_a_table_that_was_left_out_for_a_while_catches_up(shop):
    shop.create("enriched,log").run()
    shop.write("users", [("u0", "renamed", 2)])
    shop.run(parts="log")
    shop.order(1).run()
    assert text(shop.read("enriched")) == [("u0", "u0,0,renamed")]
    assert len(shop.read("log")) == USERS + 1


def test_a_table_that_was_not_stored_cannot_be_joined_later(shop):
    shop.create("enriched").run(parts="log", log_name="users", log_table=1)
    assert "table 'users' now needs its rows" in shop.order(1).refusal()


def test_state_beyond_the_budget_is_rebuilt_within_it(shop):
    """Compression lets a single fetch bring far more than the budget."""
    shop.defaults |= {"memory": 32 << 20, "X": "compression.type=lz4"}
    wide = ((f"wide{n}", "x" * 20_000, 1) for n in range(3000))
    shop.create("enriched", partitions=1).write("users", wide, {"compression.type": "lz4"})
    shop.order(100).run()
    shutil.rmtree(shop.folder / "state")
    shop.order(100).run()
    shop.check_enriched()
