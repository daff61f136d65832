"""Equal keys meet however their producers place them, and well-placed input moves nowhere."""

import json
import random
import time

import pytest

from support.broker import wait_until
from support.kafka_job import as_text, result, source

PRODUCERS = {
    "murmur2": {},
    "crc32": {"partitioner": "consistent"},
    "fnv1a": {"partitioner": "fnv1a"},
    "none": {"partitioner": "random", "sticky.partitioning.linger.ms": 0},
}
KEYS = [f"c{i}" for i in range(100)]
JOINED = sorted(f"o-{key},t-{key}" for key in KEYS)


def enrich(*settings):
    return (
        source("STREAM", "orders", "k STRING KEY, item STRING")
        + source("TABLE", "customers", "k STRING PRIMARY KEY, tier STRING", *settings)
        + result(
            "STREAM", "SELECT o.k, item, tier FROM orders o LEFT JOIN customers c ON o.k = c.k"
        )
    )


def fill(job, orders, customers, orders_at=2000):
    job.send(*(f"customers {k}=t-{k}@1000" for k in KEYS), config=PRODUCERS[customers])
    job.send(*(f"orders {k}=o-{k}@{orders_at}" for k in KEYS), config=PRODUCERS[orders])


def moved(job):
    """How many offsets the internal topics that carry records have."""
    names = [n for n in job.broker.topics() if n.startswith(job.app)]
    carriers = [n for n in names if n.endswith("-repartition")]
    return sum(sum(job.broker.ends(name)) for name in carriers)


@pytest.mark.parametrize(
    ("orders", "customers", "threads"),
    [("crc32", "murmur2", 1), ("murmur2", "fnv1a", 2), ("none", "none", 2)],
)
def test_producers_that_differ_join_fully(job, orders, customers, threads):
    job.create("orders", "customers", partitions=4)
    fill(job, orders, customers)
    job.run(enrich(), "--threads", threads)
    assert sorted(job.values()) == JOINED
    job.lose_disk()
    job.send(*(f"orders {k}=o-{k}@3000" for k in KEYS), config=PRODUCERS["none"])
    job.run(enrich(), "--threads", threads)
    assert sorted(job.values()) == sorted(2 * JOINED)


@pytest.mark.parametrize("producer", ["murmur2", "crc32"])
def test_well_placed_input_stays_where_it_is(job, producer):
    job.create("orders", "customers", partitions=4)
    fill(job, producer, producer)
    job.run(enrich())
    assert sorted(job.values()) == JOINED
    assert moved(job) == 0


def test_strays_that_begin_while_it_runs(job):
    job.create("orders", "customers", partitions=4)
    job.start(enrich())
    job.send("orders first=o@1")
    job.await_results(1)
    fill(job, "murmur2", "crc32")
    job.await_results(1 + len(KEYS))
    assert sorted(job.values()) == sorted(["o,", *JOINED])


def test_a_live_record_waits_for_a_stray_of_another_worker(job):
    job.create("orders", "customers", partitions=4)
    fill(job, "murmur2", "crc32")
    job.start(enrich(), "--threads", 2)
    job.await_results(len(KEYS))
    rows, orders = job.broker.producer(PRODUCERS["crc32"]), job.broker.producer()
    for turn, key in enumerate(KEYS[:4], 1):
        time.sleep(1.5)  # every partition falls quiet
        for producer, topic in (rows, "customers"), (orders, "orders"):
            producer.produce(job.prefix + topic, "new", key)
            assert producer.flush(30) == 0
        job.await_results(len(KEYS) + turn)
    assert job.values().count("new,new") == 4


def test_one_stray_deep_in_a_backlog_arrives_in_time(job):
    """The sample reads only the ends of partitions."""
    job.create("orders", "customers", partitions=4)
    noise = random.Random(1)
    rows = [f"customers n{i}={noise.randbytes(100).hex()}@{i + 1}" for i in range(20000)]
    job.send(*rows[:10000], "customers [p0] c1=gold@10000", *rows[10000:])
    job.send("orders c1=o1@10001")
    job.run(enrich())
    assert job.values() == ["o1,gold"]


@pytest.mark.parametrize("settings", [[], ["LOAD='first'"], ["GLOBAL=true"]])
def test_updates_of_a_key_in_several_partitions_apply_in_order_of_time(job, settings):
    job.create("orders", "customers", partitions=4)
    updates = []
    for i, key in enumerate(KEYS[:12]):
        updates.append(f"customers [p{i % 4}] {key}=old@1000")
        updates.append(f"customers [p{(i + 1 + i // 4) % 4}] {key}={'~' if i % 2 else 'new'}@2000")
    job.send(*updates)
    job.send(*(f"orders {key}=o@{500 if settings else 3000}" for key in KEYS[:12]))
    job.run(enrich(*settings))
    got = {as_text(r.key): as_text(r.value) for r in job.records()}
    assert got == {key: "o," if i % 2 else "o,new" for i, key in enumerate(KEYS[:12])}


def test_a_json_key_that_another_writer_spelt(job):
    job.create("orders", "customers", partitions=4)
    job.send(*(f'customers {{"id":{i}}}=t{i}@1000' for i in range(20)))
    job.send(*(f"orders o{i}={i}@2000" for i in range(20)))
    job.run(
        source("STREAM", "orders", "k STRING KEY, customer INT")
        + source(
            "TABLE", "customers", "k STRUCT<id INT> PRIMARY KEY, tier STRING", "KEY_FORMAT='JSON'"
        )
        + result(
            "STREAM",
            "SELECT c.k, customer, tier FROM orders o JOIN customers c "
            "ON STRUCT(id := o.customer) = c.k",
            "KEY_FORMAT='JSON'",
        ),
        "--threads",
        2,
    )
    assert sorted(job.values()) == sorted(f"{i},t{i}" for i in range(20))


def test_windows_over_scattered_keys_count_once_across_a_kill(job):
    job.create("orders", partitions=4)
    now = int(time.time() * 1000) - 600000
    now -= now % 1000
    orders = [f"orders c{i % 7}=o@{now + i}" for i in range(14000)]
    sql = source("STREAM", "orders", "k STRING KEY, item STRING") + result(
        "TABLE",
        "SELECT k, COUNT(*) FROM orders WINDOW TUMBLING (SIZE 7 SECONDS, GRACE PERIOD 0 SECONDS) "
        "GROUP BY k",
    )
    job.send(*orders, config=PRODUCERS["none"])
    process = job.start(sql)
    job.await_results(1)
    process.kill()
    wait_until(lambda: process.poll() is not None, "the end of the process")
    job.run(sql)
    assert sum({r.key: int(r.value) for r in job.records()}.values()) == len(orders)
    assert job.rejects() == []
    source_step = json.loads((job.folder / "ledger.json").read_text())["steps"][0]
    assert source_step["in"] == len(orders)


def test_the_order_of_writing_decides_what_a_time_column_cannot(job):
    job.create("customers", partitions=4)
    for i in range(4):
        one, other = f"customers [p{i}]", f"customers [p{(i + 1) % 4}]"
        job.send(
            *(f"{one} tie{i}=old,1000@5000", f"{other} tie{i}=new,1000@6000"),
            *(f"{one} back{i}=old,1000@5000", f"{one} back{i}=~@6000"),
            f"{other} back{i}=new,3000@8000",
        )
    job.run(
        source("TABLE", "customers", "k STRING PRIMARY KEY, v STRING, ts BIGINT", "TIMESTAMP='ts'")
        + result("TABLE", "SELECT k, v FROM customers")
    )
    assert list({r.key: r.value for r in job.records()}.values()) == [b"new"] * 8
