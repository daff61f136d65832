"""A misspelt column, or a topic that holds something else, never gives nulls in silence."""

import signal

import pytest

from support.broker import wait_until
from support.pipelines import declare
from support.sources import DUMP, ROWS, TOPIC, Source, T

EVERY_WAY = pytest.mark.parametrize("way", [TOPIC, DUMP, ROWS])
SQL = declare("s", "n INT, amount INT").replace("'s'", "'${T}s'") + (
    "CREATE STREAM out WITH (KAFKA_TOPIC='${T}out') AS SELECT * FROM s;"
)


@EVERY_WAY
def test_a_record_with_no_declared_field_is_rejected(request, way):
    values = [{"cent": 1, "x": 0}, {"id": 9, "cents": 5}, {}, {"cent": None}, {"k": "c1"}]
    outcome = Source(request, way).read("k STRING KEY, cent INT", [("c1", v) for v in values])
    assert [row["CENT"] for row in outcome.rows] == [1, None, None, None]
    [detail] = outcome.rejects
    assert "none of its fields is declared" in detail and "'cents'" in detail and "CENT" in detail


@pytest.mark.parametrize(
    ("columns", "good"),
    [("k STRUCT<id INT> KEY", {"id": None}), ("id INT KEY, b INT KEY", {"b": 1})],
)
def test_so_is_such_a_key(request, columns, good):
    records = [({"ident": 1}, {"n": 1}), (good, {"n": 2})]
    outcome = Source(request, DUMP).read(f"{columns}, n INT", records, "KEY_FORMAT='JSON'")
    assert [row["N"] for row in outcome.rows] == [2]
    assert "in the key: none of its fields" in outcome.rejects[0]


@EVERY_WAY
def test_a_field_that_no_record_has_is_a_warning(request, way):
    values = [{"n": 1, "amuont": 2, "p": {"x": 1, "citty": "a"}}, {"rare": None, "unset": None}]
    columns = "n INT, amount INT, rare INT, p STRUCT<x INT, city STRING>, unset STRUCT<y INT>"
    log = Source(request, way).read(columns, [(None, value) for value in values]).log
    assert [
        line.split("has the field ")[1] for line in log.splitlines() if "always null" in line
    ] == [
        "AMOUNT, so it is always null. Did you mean 'amuont'?",
        "P->CITY, so it is always null. Did you mean 'citty'?",
    ]


def test_check_finds_it_and_a_running_pipeline_says_so_once(job):
    job.create("s", partitions=2)
    job.send(f's [p0] a={{"n":1,"amuont":2}}@{T}', f's [p1] a={{"amuont":3,"n":1}}@{T}')
    said = job.command("check", SQL, status=1).stdout
    assert "FAULT: no sampled record has the field AMOUNT" in said and "'amuont'" in said
    process = job.start(SQL)
    wait_until(lambda: "has the field AMOUNT" in job.log.read_text(), "the warning")
    process.send_signal(signal.SIGTERM)
    assert process.wait() == 0 and job.log.read_text().count("has the field") == 1
    job.send(f's [p1] a={{"amount":null}}@{T}')
    assert "No faults found." in job.command("check", SQL).stdout
