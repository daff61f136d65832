"""Input that is slow to get past, or too large to prefetch for every partition at once."""

import os
import random
import subprocess

import pytest

from support import ROOT
from support.kafka_job import result, source

ORDERS = source("STREAM", "orders", "k STRING KEY, v STRING")
COPY = ORDERS + result("STREAM", "SELECT k, v FROM orders")


def test_a_long_aborted_transaction_is_no_stall(job, e2e_app):
    """The worker's feed and a plain read both get past it, side by side under one quota."""
    tool = ROOT / "scripts/kafka", "tool", "ConfigCommand", "--bootstrap-server"
    quota = "--alter", "--add-config", "consumer_byte_rate=400000"
    entity = "--entity-type", "clients", "--entity-name", job.app
    subprocess.run([*tool, job.broker.address, *quota, *entity], check=True)
    job.create("orders", config={"internal.segment.bytes": 100_000})
    job.send("orders a=o1@1000")
    producer = job.broker.producer({"transactional.id": job.prefix, "batch.size": 50_000})
    producer.init_transactions()
    producer.begin_transaction()
    for _ in range(1000):
        producer.produce(job.prefix + "orders", "x" * 10_000, "k")
    producer.flush()
    producer.abort_transaction()
    job.send("orders b=o2@2000")

    reading = f"look_at={job.prefix}orders", f"X=client.id={job.app}", "app=reader"
    reader = e2e_app.start(f"brokers={job.broker.address}", *reading, stdout=subprocess.PIPE)
    done = job.run(COPY, "-X", f"client.id={job.app}", timeout=150)
    assert job.values() == ["o1", "o2"] and "replacing its connections" not in done.stderr
    assert reader.communicate(timeout=60)[0].startswith("o1 o2 |")


def run_within(job, sql, mebibytes):
    """A sanitizer's own memory hides the program's, so then only the end of the run is checked."""
    process = job.start(sql, "--exit-at-end", "--memory", f"{mebibytes}MiB")
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, job.log.read_text()
    if "libasan" not in subprocess.check_output(["ldd", job.weir], text=True):
        assert usage.ru_maxrss / 1024 < 1.15 * mebibytes


def noise(size):
    return random.Random(size).randbytes(size // 2).hex()


@pytest.mark.parametrize(("partitions", "count", "size"), [(96, 1, 900_000), (16, 9000, 100)])
def test_many_partitions_of_large_batches(job, partitions, count, size):
    job.create("orders", partitions=partitions)
    value = noise(size)
    records = ((f"{p}-{n}", value, 0, p) for p in range(partitions) for n in range(count))
    job.broker.produce(
        job.prefix + "orders", records, {"linger.ms": 500, "queue.buffering.max.messages": 10**6}
    )
    run_within(job, COPY, 128)
    keys = [r.key.decode() for r in job.records()]
    assert sorted(keys) == sorted(f"{p}-{n}" for p in range(partitions) for n in range(count))


def test_a_join_of_many_partitions_of_large_records(job):
    """Each partition's next record of one input waits in memory for the other input."""
    partitions, value = 48, noise(900_000)
    job.create("orders", "customers", partitions=partitions)
    keys = [f"k{n}" for n in range(partitions)]
    for topic, first_ms in ("customers", 1000), ("orders", 1001):
        records = [(key, value, first_ms) for key in keys]
        job.broker.produce(job.prefix + topic, records)
    sql = ORDERS + source("TABLE", "customers", "k STRING PRIMARY KEY, v STRING")
    query = "SELECT o.k, LEN(o.v) + LEN(c.v) FROM orders o JOIN customers c ON o.k = c.k"
    run_within(job, sql + result("STREAM", query), 128)
    assert job.values() == ["1800000"] * partitions
