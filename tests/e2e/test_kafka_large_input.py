"""Input that is slow to get past, or too large to prefetch for every partition at once."""

import json
import random
import re
import subprocess
import time
from pathlib import Path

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
    peaks_kib = []
    # The peak that wait4 gives would include this process's, from before the exec.
    while process.poll() is None:
        peaks_kib += re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())
        time.sleep(0.02)
    assert process.returncode == 0, job.log.read_text()
    if "libasan" not in subprocess.check_output(["ldd", job.weir], text=True):
        assert int(peaks_kib[-1]) / 1024 < 1.15 * mebibytes


def noise(size):
    return random.Random(size).randbytes(size // 2).hex()


def test_many_partitions_of_large_records(job):
    job.create("orders", partitions=96)
    value = noise(900_000)
    job.broker.produce(job.prefix + "orders", [(str(p), value, 0, p) for p in range(96)])
    run_within(job, COPY, 128)
    results = sorted((int(r.key), len(r.value)) for r in job.records())
    assert results == [(p, 900_000) for p in range(96)]


def test_many_partitions_of_large_batches(job):
    """The ledger shows that no record is lost or repeated when partitions take turns."""
    job.create("orders", partitions=24)
    records = (("k", f"{n:020}", 0, p) for p in range(24) for n in range(25_000))
    batching = {"linger.ms": 1000, "batch.num.messages": 25_000}
    job.broker.produce(
        job.prefix + "orders", records, batching | {"queue.buffering.max.messages": 0}
    )
    query = "SELECT k, v FROM orders WHERE v LIKE '%000'"
    run_within(job, ORDERS + result("STREAM", query), 128)
    assert sorted(map(int, job.values())) == sorted([*range(0, 25_000, 1000)] * 24)
    assert json.loads((job.folder / "ledger.json").read_text())["steps"][0]["in"] == 600_000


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
