"""A deleted row leaves its table's changelog within the time that the topic's settings give."""

import time

import pytest

from support.broker import wait_until
from support.kafka_job import result, source

SCRIPT = source("TABLE", "people", "id STRING PRIMARY KEY, name STRING")
SCRIPT += source("STREAM", "visits", "id STRING KEY, page INT")
SCRIPT += result("STREAM", "SELECT v.id, name FROM visits v LEFT JOIN people p ON v.id = p.id")


def changelog(job):
    return b"".join(record.value for record in job.broker.read(f"{job.app}-PEOPLE-changelog"))


@pytest.mark.parametrize("others", [0, 1000])
def test_the_next_run_removes_a_row_that_is_overdue(job, others):
    job.create("people", "visits")
    job.send("people ada=Lovelace@1", *(f"people p{n}={n:0500}@1" for n in range(others)))
    job.run(SCRIPT, "--topic-config", "delete.retention.ms=1000")
    job.send("people ada=~@2")
    job.run(SCRIPT)
    time.sleep(1)  # the setting's time has to pass
    job.lose_disk()
    job.run(SCRIPT)
    assert b"Lovelace" not in changelog(job)

    job.lose_disk()
    job.send("visits ada=1@3", *(f"visits p{n}=1@3" for n in range(others)))
    job.run(SCRIPT)
    assert job.values() == ["", *(f"{n:0500}" for n in range(others))]


def test_a_quiet_application_keeps_the_limit_of_its_source(job):
    job.create("people", config={"cleanup.policy": "compact", "max.compaction.lag.ms": "2000"})
    job.create("visits")
    job.send("people ada=Lovelace@1", "people bob=Babbage@1")
    job.run(SCRIPT)
    job.send("people ada=~@2")
    run = job.start(SCRIPT)
    wait_until(lambda: b"Lovelace" not in changelog(job), "the row to go", timeout=40)
    assert b"Babbage" in changelog(job) and run.poll() is None
