"""A number is right, or its record is rejected. None wraps, saturates or turns into a null."""

import pytest

from support.kafka_job import result, source
from support.pipelines import declare, json_lines

COLUMNS = "k STRING KEY, i INT, l BIGINT, d DOUBLE, n DECIMAL(38, 18), s STRING"
FITS = {"k": "fits", "i": 3, "l": 3, "d": 3.0, "n": 3, "s": "3"}
INT_MIN, BIGINT_MIN = -(2**31), -(2**63)

# An expression, what it gives for FITS, and the columns that take it out of range.
CASES = [
    ("i * i", 9, {"i": 100000}),
    ("i + i", 6, {"i": 2000000000}),
    ("i - 1", 2, {"i": INT_MIN}),
    ("i / -1", -3, {"i": INT_MIN}),
    ("-i", -3, {"i": INT_MIN}),
    ("ABS(i)", 3, {"i": INT_MIN}),
    ("l + l", 6, {"l": 9 * 10**18}),
    ("l * l", 9, {"l": 2**32}),
    ("l - 1", 2, {"l": BIGINT_MIN}),
    ("l / -1", -3, {"l": BIGINT_MIN}),
    ("-l", -3, {"l": BIGINT_MIN}),
    ("ABS(l)", 3, {"l": BIGINT_MIN}),
    ("d * d", 9, {"d": 1e200}),
    ("POWER(d, 2)", 9, {"d": 1e200}),
    ("FLOOR(EXP(d))", 20, {"d": 1000}),
    ("ROUND(d)", 3, {"d": 1e19}),
    ("ROUND(d, -308)", 0, {"d": 1.7e308}),
    ("TRUNC(d)", 3, {"d": -1e19}),
    ("n * n", 9, {"n": 10**10}),
    ("n * n", 9, {"n": 1e-18}),
    ("CAST(l AS INT)", 3, {"l": 2**31}),
    ("CAST(d AS INT)", 3, {"d": 3e9}),
    ("CAST(d AS BIGINT)", 3, {"d": 2.0**63}),
    ("CAST(d AS BIGINT)", 3, {"d": "NaN"}),
    ("CAST(n AS BIGINT)", 3, {"n": 10**19}),
    ("CAST(i AS DECIMAL(3, 1))", 3, {"i": 100}),
    ("CAST(s AS INT)", 3, {"s": "2147483648"}),
    ("CAST(s AS BIGINT)", 3, {"s": "9" * 30}),
    ("CAST(s AS DOUBLE)", 3, {"s": "1e999"}),
    ("CAST(s AS DECIMAL(3, 1))", 3, {"s": "100"}),
    ("CAST(ARRAY[l] AS ARRAY<INT>)", [3], {"l": 2**31}),
    ("IFNULL(i * i, 0)", 9, {"i": 100000}),
    ("STRUCT(a := i * i)", {"A": 9}, {"i": 100000}),
    ("CASE WHEN i * i > 0 THEN 1 ELSE 0 END", 1, {"i": 50000}),
    ("EXPLODE(ARRAY[1]) + i", 4, {"i": 2**31 - 1}),
    ("UNIX_DATE(DATEADD(DAYS, l, FROM_DAYS(0)))", 3, {"l": 2**31}),
    ("UNIX_TIMESTAMP(TIMESTAMPADD(SECONDS, l, FROM_UNIXTIME(0)))", 3000, {"l": 2**62}),
    ("UNIX_DATE(CAST(FROM_UNIXTIME(l) AS DATE))", 0, {"l": 2**62}),
    ("ARRAY_LENGTH(GENERATE_SERIES(1, i))", 3, {"i": 2000000}),
]


def run(folder, query, *rows):
    folder.write("s.jsonl", json_lines(rows))
    return folder.run(declare("s", COLUMNS) + query, "--ledger", "ledger.json")


@pytest.mark.parametrize(("expression", "value", "odd"), CASES, ids=[case[0] for case in CASES])
def test_a_result_out_of_range_rejects_its_record(folder, expression, value, odd):
    done = run(folder, f"SELECT k, {expression} AS v FROM s", FITS | odd | {"k": "odd"}, FITS)
    assert done.rows == [{"K": "fits", "V": value}]
    assert folder.rejected("function failed") == 1


@pytest.mark.parametrize(
    "query",
    [
        "SELECT k, i FROM s WHERE i * i < 10",
        "SELECT i * i AS square, k FROM s PARTITION BY i * i",
        "SELECT i * i AS square, COUNT(*) FROM s GROUP BY i * i",
        "SELECT k, MAX(i * i) FROM s GROUP BY k",
    ],
)
def test_an_overflow_rejects_in_every_clause(folder, query):
    assert len(run(folder, query, FITS | {"k": "odd", "i": 50000}, FITS).rows) == 1
    assert folder.rejected("function failed") == 1


def test_only_what_has_no_value_is_null(folder):
    expressions = {
        "i / 0": None,
        "IFNULL(CAST(s AS INT), 7)": 7,
        "CAST(s AS BOOLEAN)": None,
        "CAST('1' AS BOOLEAN)": True,
        "l % -1": 0,
        "ROUND(n / 7 * 1.19, 2)": 0.51,
        "CAST(CAST('01:02:03.456' AS TIME) AS STRING)": "01:02:03.456",
    }
    query = f"SELECT {', '.join(expressions)} FROM s"
    (row,) = run(folder, query, FITS | {"l": BIGINT_MIN, "s": "maybe"}).rows
    assert list(row.values()) == list(expressions.values())


@pytest.mark.parametrize("window", ["", "WINDOW SESSION (1 HOUR)", "WINDOW TUMBLING (SIZE 1 DAY)"])
@pytest.mark.parametrize(
    ("column", "large"), [("i", 2000000000), ("l", 9 * 10**18), ("n", 9 * 10**19), ("d", 1.5e308)]
)
def test_a_rejected_record_leaves_the_aggregate_as_it_was(folder, window, column, large):
    rows = [{"k": "a", column: value} for value in (large, large, 1)]
    query = f"SELECT k, COUNT(*) AS c, SUM({column}) AS total FROM s {window} GROUP BY k"
    (row,) = run(folder, query, *rows).rows
    assert (row["C"], row["TOTAL"]) == (2, pytest.approx(large + 1, rel=1e-15))
    assert folder.rejected("function failed") == 1


def test_sums_and_products_on_kafka(job):
    job.create("sales")
    job.send(*(f"sales s1={n},{n // 20000}@1" for n in (2000000000, 2000000000, 1)))
    job.send("sales s2=1,50000@1")
    query = (
        "SELECT k, SUM(v), MAX(CAST(w AS BIGINT) * w), MAX(w % 100000 * w) FROM sales GROUP BY k"
    )
    job.run(source("STREAM", "sales", "k STRING KEY, v INT, w INT") + result("TABLE", query))
    assert job.values() == ["2000000000,10000000000,0", "2000000001,10000000000,0"]
    assert job.rejects() == [("function failed", "s1"), ("function failed", "s2")]
