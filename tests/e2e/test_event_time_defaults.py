"""By default a timestamp from the future harms no other record, and an outer join waits."""

import time

import pytest

from support.kafka_job import as_text, result, source
from support.pipelines import declare, json_lines

Y2099 = 4070908800000
T = int(time.time()) // 60 * 60000 - 600000
TIMED = "TIMESTAMP='ts'"
READINGS = [("s1", T), ("s1", Y2099), ("s2", Y2099), ("s1", T + 1000), ("s1", T + 2000)]
WINDOW = "WINDOW TUMBLING (SIZE 1 MINUTE, GRACE PERIOD 10 SECONDS)"


@pytest.mark.parametrize("window", ["", WINDOW])
def test_a_count_goes_on(job, window):
    job.create("readings")
    job.send(*(f"readings {key}={at}@{T}" for key, at in READINGS))
    job.run(
        source("STREAM", "readings", "k STRING KEY, ts BIGINT", TIMED)
        + result("TABLE", f"SELECT k, COUNT(*) FROM readings {window} GROUP BY k")
    )
    assert job.values()[-1] == "3"
    assert job.rejects() == [("future timestamp", "s1"), ("future timestamp", "s2")]


@pytest.mark.parametrize("window", ["", "WINDOW TUMBLING (SIZE 10000 DAYS)"])
def test_a_time_that_the_result_topic_refuses_does_not_stick_to_its_key(job, window):
    job.create("readings")
    job.create("out", config={"message.timestamp.after.max.ms": "60000"})
    job.send(*(f"readings s1={at}@{T}" for at in (T, T + 3000000, T + 1, T + 2)))
    job.run(
        source("STREAM", "readings", "k STRING KEY, ts BIGINT", TIMED)
        + result("TABLE", f"SELECT k, COUNT(*) FROM readings {window} GROUP BY k")
    )
    assert job.values() == ["1", "3", "4"]


@pytest.mark.parametrize("odd_time", [Y2099, T + 3000000])
def test_a_table_goes_on(job, odd_time):
    job.create("orders", "customers")
    tiers = [("bronze", T), ("silver", odd_time), ("gold", T + 1000)]
    job.send(*(f"customers c1={tier},{at}@{T}" for tier, at in tiers), f"orders c1={T + 5000}@{T}")
    job.run(
        source("STREAM", "orders", "k STRING KEY, ts BIGINT", TIMED)
        + source("TABLE", "customers", "k STRING PRIMARY KEY, tier STRING, ts BIGINT", TIMED)
        + result("STREAM", "SELECT o.k, tier FROM orders o JOIN customers c ON o.k = c.k")
    )
    assert job.values() == ["gold"]


@pytest.mark.parametrize(
    ("settings", "counts"), [([], [3]), (["MAX_FUTURE='unlimited'"], [1, 1, 3])]
)
def test_files_have_the_same_limit(folder, settings, counts):
    folder.write("readings.jsonl", json_lines({"k": k, "ts": at} for k, at in READINGS))
    done = folder.run(
        declare("readings", "k STRING KEY, ts BIGINT", TIMED, *settings)
        + f"SELECT k, COUNT(*) AS n FROM readings {WINDOW} GROUP BY k EMIT FINAL;"
    )
    assert sorted(row["N"] for row in done.rows) == counts


def test_a_time_that_a_query_takes_from_a_column_has_the_limit_too(folder):
    folder.write("readings.jsonl", json_lines({"k": k, "ts": T, "due": at} for k, at in READINGS))
    done = folder.run(
        declare("readings", "k STRING KEY, ts BIGINT, due BIGINT", TIMED)
        + "CREATE STREAM due WITH (TIMESTAMP='due') AS SELECT * FROM readings;"
        + f"SELECT k, COUNT(*) AS n FROM due {WINDOW} GROUP BY k EMIT FINAL;"
    )
    assert [row["N"] for row in done.rows] == [3]


def test_clocks_and_keys_come_back_when_the_limit_is_lowered(job):
    def script(*settings):
        return (
            source("STREAM", "readings", "k STRING KEY, ts BIGINT", TIMED, *settings)
            + result("TABLE", f"SELECT k, COUNT(*) FROM readings {WINDOW} GROUP BY k")
            + "CREATE TABLE totals WITH (KAFKA_TOPIC='${T}totals') AS "
            + "SELECT k, COUNT(*) FROM readings GROUP BY k;"
        )

    job.create("readings")
    for at in (T, Y2099):
        job.send(f"readings s1={at}@{T}")
        job.run(script("MAX_FUTURE='unlimited'"))
    job.lose_disk()
    job.send(*(f"readings s1={at}@{T}" for at in (T + 1000, T + 60000, T + 61000)))
    job.run(script())
    # The first window was closed, and its count must not start again.
    assert job.values() == ["1", "1", "2"]
    assert as_text(job.records("totals")[-1].value) == "5"


def test_an_outer_join_without_a_grace_period_waits(folder):
    folder.write(
        "orders.jsonl",
        json_lines([{"k": "k1", "v": "o1", "ts": T}, {"k": "k2", "v": "o2", "ts": T + 1}]),
    )
    folder.write("payments.jsonl", json_lines([{"k": "k1", "v": "p1", "ts": T + 2000}]))
    done = folder.run(
        declare("orders", "k STRING KEY, v STRING, ts BIGINT", TIMED)
        + declare("payments", "k STRING KEY, v STRING, ts BIGINT", TIMED)
        + "SELECT o.v AS o, p.v AS p FROM orders o LEFT JOIN payments p "
        "WITHIN 10 SECONDS ON o.k = p.k;"
    )
    assert [(row["O"], row["P"]) for row in done.rows] == [("o1", "p1"), ("o2", None)]
    assert "GRACE PERIOD" in done.stderr


@pytest.mark.parametrize("settings", [[], ["HISTORY='1 MINUTE'"], ["PARTITIONER='any'"]])
def test_a_tombstone_in_a_backfill_does_not_outrun_the_rows_after_it(job, settings):
    job.create("orders", "customers")
    now = T + 600000
    job.send(
        *(f"customers {row}@{now}" for row in (f"a=old,{T}", f"c=old,{T}", "a=~", "c=~")),
        *(f"customers {key}=new,{T + 1000}@{now}" for key in "ab"),
        *(f"orders {key}={T + 5000}@{now}" for key in "abc"),
    )
    job.run(
        source("STREAM", "orders", "k STRING KEY, ts BIGINT", TIMED)
        + source(
            "TABLE", "customers", "k STRING PRIMARY KEY, v STRING, ts BIGINT", TIMED, *settings
        )
        + result("STREAM", "SELECT o.k, o.ts, v FROM orders o LEFT JOIN customers c ON o.k = c.k")
    )
    assert [value.split(",")[1] for value in job.values()] == ["new", "new", ""]
