"""The broker's refusal of one record rejects that record, once, and its neighbours flow."""

import json
import random
import time
from collections import Counter

import pytest
from confluent_kafka.admin import AlterConfigOpType, ConfigEntry, ConfigResource

from support.broker import wait_until
from support.kafka_job import result, source

MINUTE, DAY = 60_000, 86_400_000
ORDERS = source("STREAM", "orders", "k STRING KEY, v STRING")
COPY = ORDERS + result("STREAM", "SELECT k, v FROM orders")
COMPACT = {"cleanup.policy": "compact"}
TIMELY = {"message.timestamp.before.max.ms": DAY, "message.timestamp.after.max.ms": MINUTE}


def now_ms():
    return int(time.time() * 1000)


def headers_of_rejects(job):
    return [dict(r.headers) for r in job.broker.read(f"{job.app}-rejects")]


def counted(job):
    steps = json.loads((job.folder / "ledger.json").read_text())["steps"]
    return sum(sum(step["rejected"].values()) for step in steps)


def change(broker, topic, name, value):
    """Weir reads a topic's settings only when it starts, so it cannot foresee this."""
    entry = ConfigEntry(name, value, incremental_operation=AlterConfigOpType.SET)
    resource = ConfigResource("topic", topic, incremental_configs=[entry])
    broker.admin.incremental_alter_configs([resource])[resource].result()

    def shown():
        return broker.admin.describe_configs([resource])[resource].result()[name]

    wait_until(lambda: shown().value == value, f"the new {name}")


@pytest.mark.parametrize(
    ("config", "key", "shift_ms", "reason"),
    [
        (COMPACT, None, 0, "null key"),
        (TIMELY, "odd", -3 * DAY, "bad timestamp"),
        (TIMELY, "odd", 30 * MINUTE, "future timestamp"),
    ],
)
def test_one_refused_record(job, config, key, shift_ms, reason):
    job.create("orders")
    job.create("out", config=config)
    odd = key, "odd", now_ms() + shift_ms
    job.broker.produce(job.prefix + "orders", [("a", "first"), odd, ("b", "last")])
    job.run(COPY)
    assert job.values() == ["first", "last"]
    assert job.rejects() == [(reason, key or "~")]
    assert counted(job) == 1
    assert headers_of_rejects(job)[0]["weir.offset"] == b"1"


def test_thousands_of_refused_records_take_few_transactions(job):
    job.create("orders", partitions=2)
    job.create("out", partitions=2, config=COMPACT | TIMELY)
    kinds = ["bad timestamp"] * 3000 + ["null key"] * 3000
    kinds += random.Random(1).choices(["", "null key", "bad timestamp", "future timestamp"], k=6000)
    start, shifts = now_ms(), {"bad timestamp": -3 * DAY, "future timestamp": 30 * MINUTE}
    records = [
        (None if kind == "null key" else f"k{n}", str(n), start + shifts.get(kind, 0) + n, n % 2)
        for n, kind in enumerate(kinds)
    ]
    job.broker.produce(job.prefix + "orders", records)
    job.run(COPY, timeout=90)
    assert sorted(map(int, job.values())) == [n for n, kind in enumerate(kinds) if not kind]
    assert Counter(reason for reason, _ in job.rejects()) == Counter(filter(None, kinds))
    assert counted(job) == sum(map(bool, kinds))
    # Each transaction leaves a marker, and each aborted record an offset.
    assert sum(job.broker.ends(job.prefix + "out")) < len(kinds)


def test_results_that_differ_on_each_run_and_state_beside_them(job):
    job.create("orders", partitions=2)
    job.create("out", config=COMPACT)
    records = [(None if n % 10 == 0 else "k", f"v{n % 3}") for n in range(300)]
    job.broker.produce(job.prefix + "orders", records)
    counts = "CREATE TABLE counts WITH (KAFKA_TOPIC='${T}counts') AS "
    counts += "SELECT v, COUNT(*) FROM orders GROUP BY v;"
    job.run(ORDERS + result("STREAM", "SELECT k, UNIX_TIMESTAMP() FROM orders") + counts)
    assert len(job.values()) == 270 and job.rejects() == [("null key", "~")] * 30
    assert {r.key: r.value for r in job.records("counts")} == {b"v%d" % n: b"100" for n in range(3)}


def test_limits_on_size_that_were_not_foreseen(job):
    """The result, its batch, its reject and the blocks of a hop and a changelog are all refused."""
    job.create("orders")
    counts = "CREATE TABLE counts WITH (KAFKA_TOPIC='${T}counts') AS "
    process = job.start(COPY + counts + "SELECT v, COUNT(*) FROM orders GROUP BY v;")
    job.broker.produce(job.prefix + "orders", [("k", "first")])
    job.await_results(1)
    own = [name for name in job.broker.topics() if name.startswith(job.app)]
    for topic in job.prefix + "out", *own:
        change(job.broker, topic, "max.message.bytes", "10000")
    small = [("k", f"{n:0200}") for n in range(100)]
    job.broker.produce(job.prefix + "orders", [*small[:50], ("big", "x" * 20_000), *small[50:]])
    wait_until(lambda: process.poll() or len(job.records("counts", False)) > 100, "the counts")
    process.terminate()
    assert process.wait(60) == 0, job.log.read_text()
    assert job.values() == ["first", *(value for _, value in small)]
    assert [r.value for r in job.records("counts")] == [b"1"] * 101
    rejects = headers_of_rejects(job)
    assert [(r["weir.reason"], r["weir.offset"]) for r in rejects] == [(b"too large", b"51")] * 2
    assert all("weir.cut" in r for r in rejects) and counted(job) == 2


def test_a_rejects_topic_that_needs_keys(job):
    job.create("orders")
    job.create("out", config=COMPACT)
    job.start(COPY)
    job.broker.produce(job.prefix + "orders", [("a", "first")])
    job.await_results(1)
    change(job.broker, f"{job.app}-rejects", "cleanup.policy", "compact")
    job.broker.produce(job.prefix + "orders", [(None, "odd"), ("b", "last")])
    job.await_results(2)
    assert job.values() == ["first", "last"]
    assert job.rejects() == [("null key", f"{job.prefix}orders/0/1")]


def test_a_rejects_topic_that_takes_nothing(job):
    job.create("orders")
    job.create("out", config=COMPACT)
    job.broker.create_topic(f"{job.app}-rejects", 1, {"max.message.bytes": 100})
    job.broker.produce(job.prefix + "orders", [("a", "first"), (None, "odd"), ("b", "last")])
    assert f"{job.prefix}orders/0/1 is counted as 'null key'" in job.run(COPY).stderr
    assert job.values() == ["first", "last"] and counted(job) == 1


def test_without_transactions(job):
    job.create("orders")
    job.create("out", config=COMPACT)
    job.broker.produce(job.prefix + "orders", [("a", "first"), (None, "odd"), ("b", "last")])
    job.run(COPY, "--at-least-once")
    assert set(job.values()) == {"first", "last"} and set(job.rejects()) == {("null key", "~")}


def test_many_headers(shop):
    """A value of 64 to 126 bytes takes one byte more on the wire than in Weir's own packing."""
    shop.create("copies", partitions=1, config={"max.message.bytes": 3_000_000})
    shop.broker.create_topic(shop.topic("copies"), 1, {"max.message.bytes": 100_000})
    records = [
        ("a", "first"),
        ("over", "v", 0, 0, [("h", "x" * 64)] * 1485),
        ("unreadable", "v", 0, 0, [("h", "")] * 100_001),
        ("b", "last", 0, 0, [("h", "x")] * 1000),
    ]
    shop.write("orders", records)
    shop.run()
    assert [(r.key, len(r.headers or ())) for r in shop.read("copies")] == [(b"a", 0), (b"b", 1000)]
    rejects = shop.broker.read(f"{shop.app}-rejects")
    assert {r.key: dict(r.headers)["weir.reason"] for r in rejects} == {
        b"over": b"too large",
        b"unreadable": b"undecodable",
    }


def test_computed_topics(shop):
    shop.create("routes", partitions=1)
    small = shop.broker.create_topic(shop.topic("small"), 1, {"max.message.bytes": 10_000})
    keyed = shop.broker.create_topic(shop.topic("keyed"), 1, COMPACT)
    records = [(f"k{n}", f"{small},{n:0500}") for n in range(100)]
    odd = [
        ("big", f"{small},{'x' * 20_000}"),
        (None, f"{keyed},v"),
        ("internal", "__consumer_offsets,v"),
    ]
    shop.write("orders", [*records[:50], *odd, ("k", f"{keyed},v"), *records[50:]])
    shop.run()
    assert [r.key.decode() for r in shop.read("small")] == [key for key, _ in records]
    assert [r.key for r in shop.read("keyed")] == [b"k"]
    rejects = shop.broker.read(f"{shop.app}-rejects")
    assert Counter((r.key, dict(r.headers)["weir.reason"]) for r in rejects) == Counter(
        [(b"big", b"too large"), (None, b"null key"), (b"internal", b"refused")]
    )


def test_a_computed_topic_that_takes_more_than_the_others(shop):
    large = shop.broker.create_topic(shop.topic("large"), 1, {"max.message.bytes": 5_000_000})
    shop.create("routes", partitions=1, config={"max.message.bytes": 5_000_000})
    shop.write("orders", [("k", f"{large},{'x' * 3_000_000}")], {"message.max.bytes": 5_000_000})
    shop.run(T="max.message.bytes=1000000")
    assert [r.key for r in shop.read("large")] == [b"k"]


def test_an_inserted_row_is_the_scripts_fault(job):
    job.create("orders", config=COMPACT)
    done = job.run(COPY + "INSERT INTO orders (v) VALUES ('no key');", status=1)
    assert f"topic '{job.prefix}orders'" in done.stderr and "null keys" in done.stderr
