"""Kafka compacts a table's tombstones away while the application is stopped."""

import time
from contextlib import closing

import pytest
from confluent_kafka import TopicPartition

from support.broker import Broker, Cluster, wait_until
from support.kafka_job import KafkaJob, result, source

pytestmark = pytest.mark.kafka

EAGER = {
    "cleanup.policy": "compact",
    "delete.retention.ms": "100",
    "segment.ms": "100",
    "min.cleanable.dirty.ratio": "0",
}
TABLES = {"plain": (), "moved": ("PARTITIONER='any'",), "versioned": ("HISTORY='1 HOUR'",)}
SCRIPT = source("STREAM", "orders", "k STRING KEY, id INT") + "".join(
    source("TABLE", "users", "k STRING PRIMARY KEY, tier STRING", *more).replace(" users", f" {t}")
    + f"CREATE TABLE {t}_n WITH (KAFKA_TOPIC='${{T}}{t}_n') AS"
    f" SELECT tier, COUNT(*) AS n FROM {t} GROUP BY tier;\n"
    f"CREATE STREAM {t}_j WITH (KAFKA_TOPIC='${{T}}{t}_j') AS"
    f" SELECT o.k, id, tier FROM orders o LEFT JOIN {t} u ON o.k = u.k;\n"
    for t, more in TABLES.items()
)


@pytest.fixture(scope="module")
def cleaning(tmp_path_factory):
    settings = "--brief", "log.cleaner.backoff.ms=50", "log.initial.task.delay.ms=0"
    with closing(Cluster(tmp_path_factory.mktemp("cleaning"), *settings)) as cluster:
        yield Broker(cluster.address)


def await_no_tombstones(broker, topic, partitions):
    """Only closed segments are compacted, so it writes a row with ever later times."""

    def are_gone():
        now = int(time.time() * 1000)
        broker.produce(topic, [(f"filler{p}", "tin", now, p) for p in range(partitions)])
        return all(record.value is not None for record in broker.read(topic))

    wait_until(are_gone, "the cleaner")


def test_rows_whose_tombstones_have_gone_are_deleted_before_any_input(weir, cleaning, tmp_path):
    job = KafkaJob(weir, cleaning, tmp_path)
    job.create("orders", partitions=2)
    job.create("users", partitions=2, config=EAGER)
    job.send(*(f"users u{n}=gold@1000" for n in range(20)))
    job.run(SCRIPT)

    job.send(*(f"users u{n}=~@2000" for n in range(8)), "users u0=silver@3000")
    job.send("users u8=silver@2000", *(f"orders u{n}={n}@4000" for n in (0, 1, 8, 9)))
    await_no_tombstones(cleaning, job.prefix + "users", 2)
    log = job.run(SCRIPT).stderr
    for table in TABLES:
        counts = {r.key.decode(): r.value for r in job.records(f"{table}_n")}
        assert (counts["gold"], counts["silver"]) == (b"11", b"2"), table
        joined = sorted(r.value.decode() for r in job.records(f"{table}_j"))
        assert joined == ["0,silver", "1,", "8,silver", "9,gold"], table
    assert "they are deleted now" in log
    assert "they are deleted now" not in job.run(SCRIPT).stderr


def test_it_stops_only_if_it_may_have_missed_one_and_cannot_tell_which(weir, cleaning, tmp_path):
    job = KafkaJob(weir, cleaning, tmp_path)
    script = source("TABLE", "users", "k STRING PRIMARY KEY, tier STRING")
    script += result("TABLE", "SELECT * FROM users")
    users = job.prefix + "users"
    job.create("users", config={**EAGER, "cleanup.policy": "compact,delete"})
    job.send("users expired=gold@1000", "users ada=gold@1000")
    job.run(script)
    for done in cleaning.admin.delete_records([TopicPartition(users, 0, 1)]).values():
        done.result()
    job.send("users bob=gold@2000")
    job.run(script)
    assert job.values() == ["gold"] * 3

    job.send("users ada=~@3000")
    await_no_tombstones(cleaning, users, 1)
    message = job.run(script, status=1).stderr
    assert "may have missed deletes" in message and "--accept-gaps" in message
    assert job.values() == ["gold"] * 3
    job.run(script, "--accept-gaps")
    assert job.values()[-1] == "tin"
