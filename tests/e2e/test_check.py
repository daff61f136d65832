"""`weir check` finds each fault that is planted, and none in a healthy pipeline; `weir reset`."""

import time
from collections import Counter

import pytest

from support.kafka_job import result, source

COMPACT = {"cleanup.policy": "compact"}
NOW = int(time.time() * 1000)


def script(orders=(), customers=(), where=""):
    return (
        source("STREAM", "orders", "k STRING KEY, amount BIGINT", *orders)
        + source("TABLE", "customers", "k STRING PRIMARY KEY, tier STRING", *customers)
        + result(
            "STREAM",
            f"SELECT o.k, amount, tier FROM orders o JOIN customers c ON o.k = c.k {where}",
        )
    )


def fill(job, partitions=4, config=COMPACT, producer=None, row_time=NOW - 2000):
    job.create("orders", partitions=4)
    job.create("customers", partitions=partitions, config=config)
    job.send(*(f"customers c{i}=gold@{row_time}" for i in range(40)))
    job.send(*(f"orders c{i}={NOW}@{NOW - 1000}" for i in range(40)), config=producer)


def only_fault(job, sql, *args):
    told = job.command("check", sql, *args, status=1).stdout
    assert told.endswith("1 fault found.\n"), told
    return told[told.index("FAULT") :]


def test_a_healthy_pipeline_has_no_findings_and_gets_no_advice(job):
    fill(job)
    told = job.command("check", script()).stdout
    assert told.count("Partitioner: murmur2") == 2
    assert told.endswith("No faults found.\n")
    job.run(script())
    assert '"advice":[]' in "".join((job.folder / "ledger.json").read_text().split())


def test_a_missing_topic(job):
    job.create("orders")
    assert "does not exist" in only_fault(job, script(), "--app", job.app)


def test_unequal_partition_counts(job):
    fill(job, partitions=6)
    told = only_fault(job, script())
    assert "has 4 partitions" in told
    assert "PARTITIONER='any'" in told
    job.command("check", script(orders=["PARTITIONER='any'"]))


@pytest.mark.parametrize(
    ("theirs", "ours"), [("consistent", "crc32"), ("fnv1a", "fnv1a"), ("random", "unknown")]
)
def test_the_real_partitioner(job, theirs, ours):
    fill(job, producer={"partitioner": theirs})
    told = job.command("check", script()).stdout
    assert f"Partitioner: {ours}" in told
    assert told.endswith("No faults found.\n")


@pytest.mark.parametrize(
    ("record", "settings", "words"),
    [
        (f"orders [p3] c1=many@{NOW}", [], "do not decode, first at partition 3"),
        (f"orders c1=-5@{NOW}", ["TIMESTAMP='amount'"], "have no usable timestamp"),
        (f"orders c1=4102444800000@{NOW}", ["TIMESTAMP='amount'"], "MAX_FUTURE"),
        (f"customers ~=gold@{NOW}", [], "have no key"),
        (f'customers {{"schema":{{}},"payload":"c1"}}=gold@{NOW}', [], "KEY_FORMAT='JSON'"),
    ],
    ids=["value", "timestamp", "future", "null key", "wrapped key"],
)
def test_a_bad_record(job, record, settings, words):
    fill(job, config={})  # a compacted topic would refuse the null key
    job.send(record)
    assert words in only_fault(job, script(orders=settings))


def test_keys_that_do_not_decode(job):
    fill(job)
    told = job.command("check", script().replace("k STRING", "k BIGINT"), status=1).stdout
    assert told.count("40 of 40 sampled records do not decode") == 2


def test_a_table_whose_times_are_all_later(job):
    fill(job, row_time=NOW)
    assert "LOAD='first'" in only_fault(job, script())
    job.command("check", script(customers=["LOAD='first'"]))


@pytest.mark.parametrize(
    ("row_time", "words"),
    [(NOW - 30 * 86_400_000, "too far apart"), (NOW // 1000, "TIMESTAMP_UNIT='seconds'")],
    ids=["a month", "in seconds"],
)
def test_streams_whose_times_are_far_apart(job, row_time, words):
    fill(job, row_time=row_time)
    sql = (
        script()
        .replace("TABLE", "STREAM")
        .replace("PRIMARY ", "")
        .replace(" ON ", " WITHIN 1 HOUR ON ")
    )
    assert words in only_fault(job, sql)


@pytest.mark.parametrize(
    ("config", "settings", "words"),
    [
        ({"retention.ms": "604800000"}, [], "not updated for 7 days"),
        ({"cleanup.policy": "compact,delete", "retention.bytes": "1000000"}, [], "retention.bytes"),
        (COMPACT, ["HISTORY='1 HOUR'"], "min.compaction.lag.ms to at least 3600000"),
    ],
    ids=["retention", "size", "compaction"],
)
def test_a_topic_that_can_lose_rows(job, config, settings, words):
    fill(job, config=config)
    assert words in only_fault(job, script(customers=settings))


TOTALS = (
    "CREATE TABLE totals WITH (KAFKA_TOPIC='${T}totals') AS "
    "SELECT k, COUNT(*) FROM orders GROUP BY k;"
)


def test_an_edit_that_check_accepts_keeps_its_state(job):
    fill(job)
    job.run(script())
    edited = script(where="WHERE amount > 1") + TOTALS
    told = job.command("check", edited, "--app", job.app).stdout
    assert "store CUSTOMERS: kept" in told
    assert "store TOTALS.aggregate: added" in told

    job.send(f"orders c0=1@{NOW}", f"orders c1=2@{NOW}")
    job.run(edited)
    assert Counter(job.values()) == {f"{NOW},gold": 40, "2,gold": 1}
    totals = {(record.key, record.value) for record in job.records("totals")}
    assert totals == {(b"c0", b"1"), (b"c1", b"1")}, "a new query starts at the edit"


def test_an_edit_that_check_refuses_changes_nothing(job):
    fill(job)
    job.run(script())
    job.send(f"orders c0=1@{NOW}")
    before = job.broker.snapshot(job.prefix, job.app)
    assert before[f"{job.app}-CUSTOMERS-changelog"]

    edited = script().replace("tier STRING", "tier STRING, city STRING") + TOTALS
    told = job.command("check", edited, "--app", job.app, status=1).stdout
    assert "CUSTOMERS" in told.split("Stored state")[1]
    assert "CUSTOMERS" in job.run(edited, status=1).stderr
    assert job.broker.snapshot(job.prefix, job.app) == before

    job.run(script())
    assert Counter(job.values()) == {f"{NOW},gold": 40, "1,gold": 1}


def test_starting_over(job):
    fill(job)
    job.run(script())
    reset = "reset", "--brokers", job.broker.address, "--app", job.app
    changelog = f"{job.app}-CUSTOMERS-changelog"
    assert changelog in job.weir(*reset, input="n\n", status=1).stdout
    job.weir(*reset, "--dry-run")
    assert changelog in job.broker.topics()
    job.weir(*reset, input="yes\n")
    job.run(script())
    assert len(job.values()) == 80
