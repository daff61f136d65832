"""Aggregates are exact, whatever the order, the size of a group, or the rows that have left it."""

import math
import random
import statistics
from collections import Counter
from fractions import Fraction

import pytest

from support.kafka_job import result, source
from support.pipelines import declare, json_lines

LEDGER = "--ledger", "ledger.json"
METERS = "id STRING PRIMARY KEY, g STRING, v {}"


def on_table(folder, kind, aggregates, updates, *arguments):
    """`updates` are (id, value), or (id, value, group). The value `...` deletes the row."""
    rows = [
        {"id": key, "g": "".join(group) or "g"} | ({"__deleted": True} if v is ... else {"v": v})
        for key, v, *group in updates
    ]
    folder.write("meters.jsonl", json_lines(rows))
    sql = declare("meters", METERS.format(kind), kind="TABLE")
    done = folder.run(f"{sql} SELECT g, {aggregates} FROM meters GROUP BY g", *LEDGER, *arguments)
    return [list(row.values())[1:] for row in done.rows]


def on_stream(folder, kind, select, records, *arguments):
    """`records` are (key, value, time)."""
    folder.write("s.jsonl", json_lines({"k": k, "v": v, "at": at} for k, v, at in records))
    sql = declare("s", f"k STRING KEY, v {kind}, at BIGINT", "TIMESTAMP='at'")
    return folder.run(sql + select, *LEDGER, *arguments).rows


T = 1700000000000


# ---- Sums and means ----


@pytest.mark.parametrize("odd", ["NaN", "Infinity", "-Infinity", 1e300, 5e-324])
def test_a_corrected_reading_leaves_no_trace(folder, odd):
    updates = [("m1", 2.5), ("m2", odd), ("m3", odd), ("m2", 4.0), ("m3", ...)]
    rows = on_table(folder, "DOUBLE", "SUM(v), AVG(v), STDDEV_SAMPLE(v)", updates)
    assert rows == [[6.5, 3.25, math.sqrt(1.125)]]


def test_what_is_not_finite_counts_while_it_is_there(folder):
    updates = [("a", 1.0), ("b", "Infinity"), ("c", "-Infinity"), ("b", 2.0), ("c", 3.0)]
    rows = on_table(folder, "DOUBLE", "SUM(v), STDDEV_SAMPLE(v)", updates, "--changes")
    sums = [1, "Infinity", "NaN", "-Infinity", 6]
    assert [row[:2] for row in rows] == [*map(list, zip(sums, [0, *["NaN"] * 3, 1], strict=True))]


def test_totals_of_doubles_are_the_nearest_to_the_truth(folder):
    dice = random.Random(1)
    groups, updates = {}, []
    for _ in range(3000):
        key = dice.randrange(400)
        reach = [1, 20, 300][key % 3]
        value = dice.uniform(-1, 1) * 10.0 ** dice.randint(-reach - 20 * (reach > 99), reach)
        groups.setdefault(f"g{key % 60}", {})[key] = value
        updates.append((key, value, f"g{key % 60}"))
    rows = on_table(folder, "DOUBLE", "AS_VALUE(g), SUM(v), AVG(v), STDDEV_SAMPLE(v)", updates)
    assert len(rows) == len(groups)
    for group, total, mean, deviation in rows:
        values = list(groups[group].values())
        exact = sum(map(Fraction, values))
        assert (total, mean) == (float(exact), float(exact / len(values)))
        assert deviation == pytest.approx(statistics.stdev(values), rel=3e-16, abs=0)


@pytest.mark.parametrize(
    ("kind", "values", "expected"),
    [
        ("BIGINT", [9 * 10**18 + n for n in (1, 2, 3)], [9e18, 1]),
        ("DECIMAL(5, 1)", [0.1, 0.2, 0.3], [0.2, 0.1]),
        ("DOUBLE", [1e9 + n for n in (4, 7, 10)], [1e9 + 7, 3]),
        ("DOUBLE", [1.5e308, 1.5e308], [1.5e308, 0]),
        ("INT", [None, None], [None, None]),
        ("DOUBLE", [None], [None, None]),
    ],
)
def test_means_and_deviations(folder, kind, values, expected):
    select = "SELECT k, AVG(v), STDDEV_SAMPLE(v) FROM s GROUP BY k"
    (row,) = on_stream(folder, kind, select, [("a", v, T) for v in values])
    assert list(row.values())[1:] == expected


def test_an_emptied_group_has_no_mean(folder):
    assert on_table(folder, "INT", "AVG(v), COUNT(*)", [("a", 5), ("a", ...)]) == [[None, 0]]


# ---- Rejected updates of a table ----

BIG = 2000000000


@pytest.mark.parametrize(
    ("updates", "expected"),
    [
        ([("a", BIG), ("b", BIG)], [BIG, 1]),
        ([("a", BIG), ("b", BIG), ("b", 1)], [BIG + 1, 2]),
        ([("a", BIG), ("b", BIG), ("b", ...)], [BIG, 1]),
        ([("a", BIG), ("b", BIG), ("a", ...)], [BIG, 1]),
        ([("a", BIG), ("b", 5), ("b", BIG + 1)], [BIG + 5, 2]),
        ([("a", BIG), ("b", 5), ("b", BIG + 1), ("b", 7)], [BIG + 7, 2]),
        ([("a", BIG), ("b", 5), ("b", BIG + 1), ("b", ...)], [BIG, 1]),
        # The delete takes the sum out of range, so its result is rejected, but the row has left.
        ([("a", BIG), ("b", -BIG), ("c", BIG), ("b", ...), ("c", 1)], [BIG + 1, 2]),
    ],
)
def test_only_what_was_added_is_subtracted(folder, updates, expected):
    assert on_table(folder, "INT", "SUM(v), COUNT(*)", updates) == [expected]
    assert folder.rejected("function failed") == 1


def test_a_table_that_is_mended_has_its_true_totals(folder):
    dice = random.Random(2)
    values = [BIG, -BIG, BIG // 2, 50000, 1, ...]
    updates = [(dice.randrange(9), dice.choice(values), dice.choice("gh")) for _ in range(500)]
    updates += [(key, ...) for key in range(9)] + [(key, key, "gh"[key % 2]) for key in range(9)]
    rows = on_table(folder, "INT", "SUM(v), SUM(v % 100000 * v), COUNT(*)", updates)
    assert sorted(rows) == [[16, 84, 4], [20, 120, 5]]
    assert folder.rejected("function failed") > 50


def test_a_rejected_update_is_remembered_across_a_restore(job):
    sql = source("TABLE", "m", METERS.format("INT"))
    sql += result("TABLE", "SELECT g, SUM(v), COUNT(*) FROM m GROUP BY g")
    job.create("m")
    job.send(f"m a=g,{BIG}@1", "m b=g,5@2", f"m b=g,{BIG}@3")
    job.run(sql)
    job.lose_disk()
    job.send("m b=g,7@4")
    job.run(sql)
    assert job.values() == [f"{BIG},1", f"{BIG + 5},2", f"{BIG + 7},2"]
    assert job.rejects() == [("function failed", "g")]


# ---- Distinct values ----


def test_distinct_values_are_counted_exactly(folder):
    records = [("a", n % 50000, T) for n in range(60000)]
    select = "SELECT k, COUNT_DISTINCT(v) AS n, COUNT_DISTINCT(v / 10) AS tens FROM s GROUP BY k"
    assert on_stream(folder, "INT", select, records) == [{"K": "a", "N": 50000, "TENS": 5000}]


def test_distinct_values_outgrow_a_changelog_message_and_are_restored(job):
    sql = source("STREAM", "s", "k STRING KEY, v INT")
    sql += result(
        "TABLE", "SELECT k, COUNT_DISTINCT(LPAD(CAST(v AS STRING), 300, '.')) FROM s GROUP BY k"
    )
    job.create("s")
    for start in (0, 3000):
        job.send(*(f"s a={n}@1" for n in range(start, start + 5000)))
        job.run(sql, "--coalesce")
        job.lose_disk()
    assert job.values()[-1] == "8000"
    assert job.rejects() == []


WINDOWS = {
    "tumbling": "TUMBLING (SIZE 700 MILLISECONDS, GRACE PERIOD 300 MILLISECONDS)",
    "hopping": "HOPPING (SIZE 1 SECOND, ADVANCE BY 300 MILLISECONDS, GRACE PERIOD 1 SECOND)",
    "sliding": "SLIDING (SIZE 9 MILLISECONDS, GRACE PERIOD 1 SECOND)",
    "session": "SESSION (9 MILLISECONDS, GRACE PERIOD 1 SECOND)",
}


def unordered(count, values):
    """Records of two keys, in bursts, of which a few come late and so join sessions up."""
    dice, time, records = random.Random(3), T, []
    for _ in range(count):
        time += 12 if dice.random() < 0.004 else dice.randrange(2)
        delay = dice.randrange(200) if dice.random() < 0.1 else 0
        records.append((dice.choice("aab"), dice.randrange(values), time - delay))
    return records


@pytest.mark.parametrize("emit", ["CHANGES", "FINAL"])
@pytest.mark.parametrize("window", WINDOWS)
def test_distinct_values_follow_their_windows(folder, window, emit):
    records = unordered(1000 if window == "sliding" else 5000, 12 if window == "sliding" else 300)
    # The sum overflows for every record whose value is 7, after the set has been given that value.
    select = (
        "SELECT k, COUNT_DISTINCT(v) AS n, SUM(CASE WHEN v = 7 THEN v * 1000000000 END) AS x "
        f"FROM s WINDOW {WINDOWS[window]} GROUP BY k EMIT {emit}"
    )
    rows = on_stream(folder, "INT", select, records, "--order", "file")
    assert len(rows) > 5
    for row in rows:
        start, end = row["WINDOWSTART"], row["WINDOWEND"] + (window in ("sliding", "session"))
        inside = {v for k, v, at in records if k == row["K"] and start <= at < end}
        assert row["N"] == len(inside - {7}), row


# ---- Collections ----

COLLECTIONS = (
    "COLLECT_LIST(v) AS list, COLLECT_SET(v) AS seen, TOPK(v, 2000) AS top, "
    "TOPKDISTINCT(v, 2000) AS kinds, TOPK(v / 100, v, 90) AS pairs, "
    "HISTOGRAM(CAST(v AS STRING)) AS counts, EARLIEST_BY_OFFSET(v, 900) AS head, "
    "LATEST_BY_OFFSET(v, 900) AS tail"
)


def updates_sent(folder):
    return next(step["out"] for step in folder.steps() if step["name"].endswith(".aggregate"))


@pytest.mark.parametrize(
    "window", ["", "WINDOW TUMBLING (SIZE 1 DAY)", "WINDOW SESSION (1 SECOND)"]
)
def test_a_large_group_is_not_written_out_for_each_record(folder, window):
    dice = random.Random(4)
    values = [dice.randrange(3000) for _ in range(6000)]
    select = f"SELECT k, {COLLECTIONS} FROM s {window} GROUP BY k HAVING COUNT(*) > 99"
    (row,) = on_stream(folder, "INT", select, [("a", v, T + i) for i, v in enumerate(values)])
    assert row["LIST"] == values
    assert row["SEEN"] == list(dict.fromkeys(values))
    assert row["TOP"] == sorted(values, reverse=True)[:2000]
    assert row["KINDS"] == sorted(set(values), reverse=True)[:2000]
    assert [p["col0"] for p in row["PAIRS"]] == sorted(values, key=lambda v: -(v // 100))[:90]
    assert row["COUNTS"] == Counter(map(str, values))
    assert (row["HEAD"], row["TAIL"]) == (values[:900], values[-900:])
    assert updates_sent(folder) < 100


@pytest.mark.parametrize("emit", ["CHANGES", "FINAL"])
@pytest.mark.parametrize("window", ["hopping", "session"])
def test_last_rows_are_those_that_all_the_changes_lead_to(folder, window, emit):
    select = (
        "SELECT k, COLLECT_LIST(v) AS list, COLLECT_SET(v) AS seen, LATEST_BY_OFFSET(v, 70) AS tail"
        f" FROM s WINDOW {WINDOWS[window]} GROUP BY k HAVING COUNT(*) % 5 > 0 EMIT {emit}"
    )
    records = unordered(2000, 100)
    changes = on_stream(folder, "INT", select, records, "--order", "file", "--changes")
    last = {(row["K"], row["WINDOWSTART"], row["WINDOWEND"]): row for row in changes}
    expected = {at: [r["LIST"], r["SEEN"], r["TAIL"]] for at, r in last.items() if r.get("LIST")}
    rows = on_stream(folder, "INT", select, records, "--order", "file")
    assert max(len(row["LIST"]) for row in rows) > 200
    assert {
        (r["K"], r["WINDOWSTART"], r["WINDOWEND"]): [r["LIST"], r["SEEN"], r["TAIL"]] for r in rows
    } == expected


def test_rows_leave_a_large_collection(folder):
    dice = random.Random(5)
    updates = [(dice.randrange(2500), dice.choice([*range(2000), ...])) for _ in range(6000)]
    table, expected = {}, []
    for key, value in updates:
        if key in table:
            del expected[-1 - expected[::-1].index(table.pop(key))]
        if value is not ...:
            table[key] = value
            expected.append(value)
    rows = on_table(folder, "INT", "COLLECT_LIST(v), HISTOGRAM(CAST(v AS STRING))", updates)
    assert rows == [[expected, Counter(map(str, expected))]]
    assert updates_sent(folder) < 100
