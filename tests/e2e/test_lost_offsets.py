"""A group's offsets are deleted or expire, while the application's state is intact."""

import subprocess

import pytest
from confluent_kafka.admin import NewPartitions

from support import ROOT
from support.broker import TIMEOUT_S, wait_until
from support.kafka_job import result, source

COLUMNS = "k STRING KEY, v INT"
TOTALS = "".join(
    source("STREAM", name, COLUMNS) + f"CREATE TABLE {name}_n WITH (KAFKA_TOPIC='${{T}}{name}_n')"
    f" AS SELECT v, COUNT(*) AS n FROM {name} GROUP BY v;\n"
    for name in ("orders", "refunds")
)
COPY = source("STREAM", "orders", COLUMNS) + result("STREAM", "SELECT k, v FROM orders")


def send_hundreds(job):
    job.send(*(f"{t} k{n}={n % 7}@{1000 + n}" for t in ("orders", "refunds") for n in range(100)))


def totals(job):
    tables = ({r.key: int(r.value) for r in job.records(t)} for t in ("orders_n", "refunds_n"))
    return [sum(table.values()) for table in tables]


def delete_group(job):
    job.broker.admin.delete_consumer_groups([job.app])[job.app].result(TIMEOUT_S)


def delete_refund_offsets(job):
    tool = [ROOT / "scripts/kafka", "tool", "consumer.group.ConsumerGroupCommand"]
    where = ["--bootstrap-server", job.broker.address, "--group", job.app]
    what = ["--delete-offsets", "--topic", job.prefix + "refunds"]
    assert "Successful" in subprocess.check_output([*tool, *where, *what], text=True)


@pytest.mark.parametrize("start", ["earliest", "latest"])
def test_lost_offsets_neither_repeat_nor_skip_records(job, start):
    job.create("orders", "refunds", partitions=2)
    if start == "latest":
        job.run(TOTALS, "--from", start)
    send_hundreds(job)
    job.run(TOTALS, "--from", start)

    delete_refund_offsets(job)
    job.lose_disk()
    send_hundreds(job)
    log = job.run(TOTALS, "--from", start).stderr
    assert totals(job) == [200, 200]
    assert f"'{job.prefix}refunds' was deleted or has expired" in log
    assert f"'{job.prefix}orders' was deleted" not in log


def test_a_deleted_group_carries_on_in_its_sources_and_its_hops(job):
    job.create("orders", "refunds")
    send_hundreds(job)
    job.run(TOTALS)
    delete_group(job)
    send_hundreds(job)
    job.run(TOTALS)
    assert totals(job) == [200, 200]


def test_a_stream_that_started_at_the_end_and_was_renamed_keeps_its_place(job):
    job.create("orders")
    job.send("orders old=1@1000")
    job.run(COPY, "--from", "latest")
    delete_group(job)
    job.send("orders new=2@2000")
    job.run(COPY.replace(" orders", " renamed"), "--from", "latest")
    assert job.values() == ["2"]


def test_a_partition_that_was_added_while_it_was_stopped_is_read_whole(job):
    job.create("orders")
    job.run(COPY, "--from", "latest")
    for topic in [t for t in job.broker.topics() if job.app in t or job.prefix in t]:
        if topic.endswith(("orders", "progress-changelog", "anchor-repartition")):
            job.broker.admin.create_partitions([NewPartitions(topic, 2)])[topic].result(TIMEOUT_S)
            wait_until(lambda topic=topic: len(job.broker.ends(topic)) == 2, "a second partition")
    job.send("orders [p1] a=1@1000")
    job.run(COPY, "--from", "latest")
    assert job.values() == ["1"]


def test_a_recreated_topic_is_not_taken_for_one_that_lost_its_offsets(job):
    job.create("orders", "refunds")
    send_hundreds(job)
    job.run(TOTALS)
    job.broker.delete_topic(job.prefix + "refunds")
    job.create("refunds")
    job.send(*(f"refunds other=1@{5000 + n}" for n in range(150)))
    assert "refunds' was deleted and recreated" in job.run(TOTALS, status=1).stderr
    assert totals(job) == [100, 100]
