"""What `weir` says and does on Kafka when an option, a topic or a group is not as it should be."""

import os
import pty
import re
import time
from contextlib import closing, suppress

import pytest
from confluent_kafka import KafkaException, TopicPartition

from support.broker import wait_until
from support.kafka_job import result, source

CLICKS = source("STREAM", "clicks", "k STRING KEY, v BIGINT")
EVERYTHING = result("STREAM", "SELECT * FROM clicks")
COPY = CLICKS + EVERYTHING
COUNT = CLICKS + result("TABLE", "SELECT v, COUNT(*) AS n FROM clicks GROUP BY v")


@pytest.fixture
def job(job):
    job.create("clicks")
    return job


def error_of(done):
    (line,) = re.findall(r"^error: (.*)", done.stderr, re.MULTILINE)
    return line


def commit(job, group, offset):
    with closing(job.broker.consumer({"group.id": group})) as consumer:
        place = TopicPartition(job.prefix + "clicks", 0, offset)

        def is_committed():
            with suppress(KafkaException):  # a new broker's coordinator may still be loading
                return not consumer.commit(offsets=[place], asynchronous=False)[0].error

        wait_until(is_committed, "the commit")


def test_options_out_of_range_create_nothing(job):
    for options, status, words in [
        ("--memory 16MiB", 2, "at least 32 MiB"),
        ("--threads 1025", 2, "--threads takes at most 1024"),
        ("--replication-factor 32768", 2, "--replication-factor takes at most 32767"),
        ("--replication-factor 99", 1, "replication factor of 99"),
        ("--topic-config retension.ms=1", 1, "retension.ms"),
    ]:
        assert words in error_of(job.run(COPY, *options.split(), status=status))
    assert not [name for name in job.broker.topics() if name.startswith(job.app)]
    reset = job.weir("reset", "--brokers", job.broker.address, "--app", job.app, "--yes", status=1)
    assert f"no application '{job.app}'; check its id" in error_of(reset)


def test_the_memory_that_a_refusal_asks_for_is_enough(job):
    job.send("clicks a=1@1000")
    refusal = error_of(job.run(COUNT, "--threads", 8, "--memory", "32MiB", status=1))
    needed = re.search(r"8 threads; give it at least (\d+) MiB", refusal)[1]
    job.run(COUNT, "--threads", 8, "--memory", f"{needed}MiB")
    assert job.values() == ["1"]


def test_timeouts_that_the_broker_refuses(job):
    session = "-X", "session.timeout.ms=90", "-X", "heartbeat.interval.ms=30"
    assert "group.min.session.timeout.ms" in error_of(job.run(COPY, *session, status=1))
    refusal = error_of(job.run(COPY, "-X", "transaction.timeout.ms=1000000", status=1))
    assert "shorten the commit interval or transaction.timeout.ms" in refusal


def test_a_group_that_another_program_is_using(job):
    with closing(job.broker.consumer({"group.id": job.app})) as other:
        other.subscribe([job.prefix + "clicks"])
        wait_until(lambda: other.consume(1, 0.05) and other.assignment(), "the other to join")
        refusal = error_of(job.run(COPY, status=1))
    assert f"another kind of application is running in group '{job.app}'" in refusal


@pytest.mark.parametrize(("client", "zero"), [("native", 0), ("librdkafka", 1)])
def test_results_older_than_the_retention_are_warned_of_once(job, client, zero):
    """The first of the batch is recent, and must not hide the others."""
    job.create("out", config={"retention.ms": "86400000"})
    job.send(f"clicks a={int(time.time() * 1000)}@1000", "clicks b=0@1000", "clicks c=0@1000")
    timed = source("STREAM", "clicks", "k STRING KEY, v BIGINT", "TIMESTAMP='v'")
    log = job.run(timed + EVERYTHING, f"-Xweir.client={client}").stderr
    assert log.count(f"'{job.prefix}out' have timestamps older than its retention") == 1
    assert log.count("with timestamp 1, since librdkafka cannot write 0") == zero
    assert [record.timestamp for record in job.records()][1:] == [zero, zero]


def test_an_offset_past_the_end_stops_the_run(job):
    job.send("clicks a=1@1000")
    commit(job, job.app, 5)
    refusal = error_of(job.run(COPY, status=1))
    assert f"'{job.prefix}clicks' ends at offset 1, but was read up to 5" in refusal
    assert "weir reset" in refusal


@pytest.mark.parametrize(
    "start, values",
    [("2020-01-01T00:00:00Z", ["2"]), ("2021-01-01T00:00:00Z", []), ("group:absent", ["1", "2"])],
)
def test_where_a_stream_starts(job, start, values):
    job.send("clicks a=1@1577836799999", "clicks b=2@1577836800000")
    log = job.run(COPY, "--from", start).stderr
    assert job.values() == values
    assert ("has no offset for partition 0" in log) == start.startswith("group:")


def test_internal_topics_with_risky_settings_are_warned_of(job):
    hop, log = f"{job.app}-OUT.aggregate.hop-repartition", f"{job.app}-OUT.aggregate-changelog"
    job.broker.create_topic(hop, config={"retention.ms": "86400000"})
    job.broker.create_topic(log, config={"cleanup.policy": "compact"})
    job.send("clicks a=1@1000")
    said = job.run(COUNT).stderr
    assert f"'{hop}' may expire before it is read" in said and f"'{log}' cannot be trimmed" in said
    assert job.values() == ["1"]


def test_a_newer_manifest_is_neither_run_nor_reset(job):
    manifest = f"{job.app}-weir.manifest-changelog"
    job.broker.create_topic(manifest, config={"cleanup.policy": "compact"})
    job.broker.produce(manifest, [("topic", b"\xff" + bytes(40))])
    reset = job.weir("reset", "--brokers", job.broker.address, "--app", job.app, "--yes", status=1)
    for done in reset, job.run(COPY, status=1):
        assert f"'{manifest}' was not written by this release" in error_of(done)
    assert len(job.broker.read(manifest)) == 1


def test_a_reject_keeps_the_users_headers_and_only_its_latest_reason(job):
    headers = [("trace", b"7"), ("weir.reason", b"stale"), ("null", None), ("trace", b"")]
    job.broker.produce(job.prefix + "clicks", [("a", "many", 0, -1, headers)])
    job.run(COPY)
    (reject,) = job.broker.read(f"{job.app}-rejects")
    assert reject.headers[:4] == [headers[0], *headers[2:], ("weir.reason", b"undecodable")]


def test_a_terminal_shows_progress_and_state_goes_under_home(job, tmp_path):
    job.send("clicks a=1@1000")
    env = os.environ | {"TERM": "xterm", "HOME": str(tmp_path), "XDG_STATE_HOME": ""}
    arguments = "run", *job.arguments("check", COPY)[1:], "--app", job.app
    ours, theirs = pty.openpty()
    with open(ours, "rb", buffering=0) as terminal:
        process = job.weir.start(*arguments, stderr=theirs, env=env)
        os.close(theirs)
        shown = b""
        while not re.search(rb"\r\d+ records .*, lag 0", shown):
            shown += terminal.read(4096)
        process.terminate()
        assert process.wait() == 0
    assert (tmp_path / ".local/state/weir" / job.app).is_dir()
