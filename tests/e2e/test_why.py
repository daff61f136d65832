"""`weir why` names each cause of a miss that is planted."""

import struct

import pytest

from support.kafka_job import result, source
from support.pipelines import declare, json_lines

ORDERS = declare("orders", "id STRING KEY, customer STRING, ts BIGINT", "TIMESTAMP='ts'")
JOIN = "SELECT id, c.k, tier FROM orders {} customers c {} ON customer = c.k;"


def customers(*settings):
    columns = "k STRING PRIMARY KEY, tier STRING, ts BIGINT"
    return declare("customers", columns, "TIMESTAMP='ts'", *settings, kind="TABLE")


def row(key, time, **more):
    return {"k": key, "tier": "gold", "ts": time, **more}


def why(folder, sql, rows, key="o1", **options):
    folder.write("job.sql", sql)
    folder.write("orders.jsonl", json_lines([{"id": "o1", "customer": "c1", "ts": 10000}]))
    folder.write("customers.jsonl", json_lines(rows))
    before = folder.names()
    told = folder.weir("why", "job.sql", "--key", key, **options).stdout
    assert folder.names() == before
    return told


CAUSES = {
    "The row came 3 s later (customers, partition 0, offset 0)": ([], [row("c1", 13000)]),
    "The row was deleted 2 s earlier": ([], [row("c1", 1000), row("c1", 8000, __deleted=True)]),
    "The row was deleted 5 s later": (
        ["LOAD='first'"],
        [row("c1", 1000), row("c1", 15000, __deleted=True)],
    ),
    "by its TTL": (["TTL='5 SECONDS'"], [row("c1", 1000), row("c2", 9000)]),
    "differs only in letter case": ([], [row("C1", 1000)]),
    "differs only in spaces": ([], [row("c1 ", 1000)]),
    "never existed": ([], [row("c2", 1000)]),
}


@pytest.mark.parametrize("join", ["JOIN", "LEFT JOIN"])
@pytest.mark.parametrize("cause", CAUSES)
def test_the_cause_of_a_miss(folder, cause, join):
    settings, rows = CAUSES[cause]
    told = why(folder, ORDERS + customers(*settings) + JOIN.format(join, ""), rows)
    assert [named for named in CAUSES if named in told] == [cause]
    assert ("rejected as no match" if join == "JOIN" else "passed without a partner") in told


def test_a_files_warning_is_given_once(folder):
    why(folder, ORDERS + customers() + JOIN.format("JOIN", ""), [])
    assert folder.weir("why", "job.sql", "--key", "o1").stderr.count("has no rows") == 1


def test_no_wait_is_suggested_for_a_version_from_after_the_record(folder):
    sql = ORDERS + customers("HISTORY='1 HOUR'") + JOIN.format("JOIN", "")
    told = why(folder, sql, [row("c1", 13000)])
    assert "sees only the rows of its own time" in told and "WAIT" not in told


def test_a_record_is_followed_through_its_new_key(folder):
    told = why(folder, ORDERS + customers() + JOIN.format("JOIN", ""), [row("c1", 1000)])
    assert told.startswith("From orders, partition 0, offset 0, at 1970-01-01T00:00:10.000Z:")
    assert told.index("key 'o1'") < told.index("key 'c1'") < told.index(": written")
    assert "no partner" not in told


def test_a_row_that_a_query_filters_out(folder):
    sql = ORDERS + customers() + "CREATE TABLE best AS SELECT * FROM customers WHERE tier = 'x';"
    sql += JOIN.format("JOIN", "").replace("customers", "best")
    assert "was filtered out by BEST" in why(folder, sql, [row("c1", 1000)])


@pytest.mark.parametrize(
    ("settings", "partner", "reason"),
    [
        (["MAX_FUTURE='1 HOUR'"], row("c1", 4102444800000), "future timestamp"),
        ([], row("c1", None), "bad timestamp"),
        ([], row("c1", "noon"), "undecodable"),
    ],
)
def test_a_partner_that_was_rejected_upstream(folder, settings, partner, reason):
    sql = ORDERS + customers(*settings) + JOIN.format("JOIN", "")
    told = why(folder, sql, [row("c2", 1000), partner])
    place = "customers, partition 0, offset 1"
    assert f"({place}) was rejected by CUSTOMERS as {reason}." in told
    assert ("Its partner" if settings else "A record that mentions that key") in told
    assert f"CUSTOMERS: rejected as {reason}" in why(folder, sql, [row("c2", 1), partner], key="c1")


def test_an_unreadable_row_with_a_longer_key_is_no_partner(folder):
    sql = ORDERS + customers() + JOIN.format("JOIN", "")
    assert "never existed" in why(folder, sql, [row("c2", 1), row("c12", None), row("abc1", None)])


def test_a_partner_outside_the_window(folder):
    others = declare("customers", "k STRING KEY, tier STRING, ts BIGINT", "TIMESTAMP='ts'")
    sql = ORDERS + others + JOIN.format("JOIN", "WITHIN 1 SECOND GRACE PERIOD 0 SECONDS")
    told = why(folder, sql, [row("c1", 1000), row("c1", 14000)])
    assert "The nearest record with that key is 4 s later" in told


def test_a_foreign_key_join_and_a_global_table(folder):
    table = ORDERS.replace("STREAM", "TABLE").replace("id STRING KEY", "id STRING PRIMARY KEY")
    for sql in table + customers(), ORDERS + customers("GLOBAL=true"):
        told = why(folder, sql + JOIN.format("JOIN", ""), [row("C1", 1000)])
        assert "differs only in letter case" in told


def test_a_key_that_no_record_has(folder):
    told = why(folder, ORDERS + customers() + JOIN.format("JOIN", ""), [row("c1", 1)], key="O1")
    assert "No record has the key 'O1'" in told
    assert "The key 'o1'" in told


def test_a_key_cannot_drive_the_terminal(folder):
    key = "\x1b[2J"
    told = why(folder, ORDERS + customers() + JOIN.format("JOIN", ""), [row(key, 1)], key=key)
    assert "absorbed" in told
    assert "\x1b" not in told


def test_it_needs_a_key(folder):
    assert "--key" in folder.weir("why", "job.sql", status=2).stderr


def on_kafka(*settings):
    return (
        source("STREAM", "orders", "k STRING KEY, item STRING")
        + source("TABLE", "customers", "k STRING PRIMARY KEY, tier STRING", *settings)
        + result("STREAM", "SELECT o.k, item, tier FROM orders o JOIN customers c ON o.k = c.k")
    )


def test_causes_on_kafka(job):
    job.create("orders", "customers", partitions=4)
    job.send("customers c1=gold@1000", "orders [p1] c1=o1@2000")
    job.send("customers h=a@1000", "customers h=b@90000", "orders h=o@91000", "orders h=o@2000")
    job.broker.produce(job.prefix + "customers", [(struct.pack(">i", 42), "gold", 1000)])
    job.send("orders 42=o2@2000")
    job.send("customers bad=too,many@1000", "orders bad=o3@2000")
    topics = set(job.broker.topics())
    for key, cause in {
        "c1": "OUT.sink: written",
        "h": "older than the kept history",
        "bad": "was rejected by CUSTOMERS as undecodable",
        "42": "the key 42 (4 bytes)",
    }.items():
        assert cause in job.command("why", on_kafka("HISTORY='10 SECONDS'"), "--key", key).stdout
    assert not {name for name in job.broker.topics() if job.prefix in name} - topics
