"""Live input keeps its order through a hop while processes pause, die and freeze.

`tests/e2e/soak` runs the long form of the first test.
"""

import json
import os
import random
import signal
import threading
import time
import urllib.request
from collections import Counter
from contextlib import contextmanager

import pytest

from support.broker import free_ports, wait_until
from support.kafka_job import as_text, result, source

FAULTS = int(os.environ.get("WEIR_FAULTS", "3"))
SEED = int(os.environ.get("WEIR_SEED", "1"))
SESSION_S = 3
QUICK_FAILOVER = [
    *("-X", f"session.timeout.ms={SESSION_S}000"),
    *("-X", "heartbeat.interval.ms=300"),
    *("-X", "transaction.timeout.ms=5000"),
]
START_MS = 1_700_000_000_000
FOR_EVER = {"retention.ms": "-1"}

EVENTS = source("STREAM", "events", "k STRING KEY, who STRING, n BIGINT")
JOIN = (
    EVENTS
    + source("TABLE", "users", "who STRING PRIMARY KEY, version BIGINT")
    + result("STREAM", "SELECT e.who, n, version FROM events e LEFT JOIN users u ON e.who = u.who")
)
WINDOWS = """CREATE TABLE counts WITH (KAFKA_TOPIC='${T}counts') AS SELECT who, COUNT(*) FROM events
    WINDOW TUMBLING (SIZE 2 SECONDS, GRACE PERIOD 0 SECONDS) GROUP BY who;\n"""


class SlowInput:
    """Writes in timestamp order, a second of event time apart, and knows the right answers."""

    def __init__(self, job, rng):
        self.job, self.rng = job, rng
        self.producer = job.broker.producer({"linger.ms": 0})
        self.versions, self.joined, self.counts = {}, [], Counter()
        self.number = 0

    def write(self):
        self.number += 1
        n, who = self.number, f"u{self.rng.randrange(6)}"
        if self.rng.random() < 0.3:
            topic, key, value = "users", who, str(n)
            self.versions[who] = n
        else:
            topic, key, value = "events", f"e{n}", f"{who},{n}"
            self.joined.append(f"{n},{self.versions.get(who, '')}")
            self.counts[who, n // 2] += 1
        self.producer.produce(self.job.prefix + topic, value, key, timestamp=START_MS + 1000 * n)
        assert self.producer.flush(30) == 0

    @contextmanager
    def flowing(self):
        """Yields a lock. The input pauses while it is held."""
        ended, pause = threading.Event(), threading.Lock()

        def flow():
            while not ended.wait(0.04):
                with pause:
                    self.write()

        thread = threading.Thread(target=flow)
        thread.start()
        try:
            yield pause
        finally:
            ended.set()
            thread.join()


def start(job, sql, name, *args):
    return job.start(sql, "--state-dir", job.folder / name, *QUICK_FAILOVER, *args)


def await_more_results(job):
    before = len(job.records(settled=False))
    wait_until(lambda: len(job.records(settled=False)) > before, "more results", timeout=120)


@pytest.mark.timeout(300 + 40 * FAULTS)
def test_kills_and_freezes_after_a_pause_make_no_record_late_and_change_no_join(job):
    rng = random.Random(SEED)
    job.create("events", "users", "out", "counts", partitions=4, config=FOR_EVER)
    processes = [start(job, JOIN + WINDOWS, f"state{n}") for n in range(2)]
    written = SlowInput(job, random.Random(SEED))
    with written.flowing() as pause:
        for number in range(FAULTS):
            await_more_results(job)
            time.sleep(rng.uniform(0.5, 2))
            n, is_kill = rng.randrange(2), number % 2 == 0
            with pause:
                time.sleep(2 if number < 2 else rng.choice([0, 2]))
                processes[n].send_signal(signal.SIGKILL if is_kill else signal.SIGSTOP)
            time.sleep(rng.choice([1, SESSION_S + 2]))
            if is_kill:
                processes[n].wait()
                processes[n] = start(job, JOIN + WINDOWS, f"state{n}")
            else:
                processes[n].send_signal(signal.SIGCONT)
    job.await_results(len(written.joined))
    assert sorted(job.values()) == sorted(written.joined)

    def counts():
        return {
            (as_text(r.key[:-8]), (int.from_bytes(r.key[-8:]) - START_MS) // 2000): int(r.value)
            for r in job.records("counts", settled=False)
        }

    wait_until(lambda: sum(counts().values()) + len(job.rejects()) >= len(written.joined), "counts")
    assert job.rejects() == []
    assert counts() == written.counts
    print(f"{FAULTS} faults, {written.number} records: none late, and every join right")


def test_the_status_names_the_partition_that_records_wait_for(job):
    def awaited():
        with urllib.request.urlopen(f"http://127.0.0.1:{port}/status.json") as reply:
            inputs = json.load(reply)["inputs"]
        return {(i["topic"], i["awaited_partition"]) for i in inputs if i["awaited_ms"]}

    def has_all_partitions():
        return job.log.read_text().count("is restored") >= 3

    port = free_ports(1)
    job.create("events", "users", "out", partitions=2, config=FOR_EVER)
    watched = job.start(JOIN, "--http", f"127.0.0.1:{port}", "-X", "session.timeout.ms=60000")
    wait_until(lambda: job.log.read_text().count("is restored") == 2, "the first process")
    frozen = job.start(JOIN, "--state-dir", job.folder / "other", "-X", "session.timeout.ms=60000")
    wait_until(has_all_partitions, "the second process")
    time.sleep(1)
    frozen.send_signal(signal.SIGSTOP)
    job.send(*(f"users u{n}={n}@{START_MS + n}" for n in range(8)))
    ((topic, partition),) = wait_until(awaited, "a wait in the status")
    assert topic.endswith("-repartition") and partition in (0, 1)
    frozen.send_signal(signal.SIGCONT)
    wait_until(lambda: not awaited(), "the end of the wait")
    assert watched.poll() is None


def internal_messages(job, partitions, records=200):
    """How many offsets the hop and the frontiers topic gain from the same live input."""

    def offsets():
        names = [n for n in job.broker.topics() if n.startswith(job.app)]
        carriers = [n for n in names if n.endswith("-repartition")]
        return sum(sum(job.broker.ends(name)) for name in carriers)

    job.create("events", "users", "out", partitions=partitions, config=FOR_EVER)
    process = job.start(JOIN, "--threads", 2)
    written = SlowInput(job, random.Random(SEED))
    while not written.joined:
        written.write()
    job.await_results(1)
    before = offsets()
    for _ in range(records):
        written.write()
        time.sleep(0.01)
    job.await_results(len(written.joined))
    assert sorted(job.values()) == sorted(written.joined)
    process.terminate()
    process.wait()
    return offsets() - before


def test_internal_messages_do_not_grow_with_the_square_of_the_partitions(job):
    few = internal_messages(job, 8)
    job.prefix, job.app = job.prefix + "wide_", job.broker.unique("app")
    job.lose_disk()
    assert internal_messages(job, 32) <= 4.5 * few
