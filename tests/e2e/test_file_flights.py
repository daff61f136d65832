"""Real files, which are not in time order: the tables of nycflights13, against DuckDB."""

import duckdb
import pytest

from support.pipelines import declare

FLIGHTS = "origin STRING, tailnum STRING, flight INT, distance BIGINT, time_hour TIMESTAMP"
WEATHER = "origin STRING, wind_dir BIGINT, temp DOUBLE, time_hour TIMESTAMP"
TABLES = {"flights": (FLIGHTS, "distance"), "weather": (WEATHER, "wind_dir")}
HOUR = 3_600_000


@pytest.fixture
def query(nycflights):
    with duckdb.connect(config={"threads": 1}) as db:

        def run(sql, *tables):
            for name in tables:
                path = nycflights / f"{name}.csv"
                db.execute(
                    f"CREATE TABLE IF NOT EXISTS {name} AS "
                    "FROM read_csv(?, nullstr='NA', all_varchar=true)",
                    [str(path)],
                )
            return db.execute(sql).fetchall()

        yield run


def timed(name, value):
    return (
        f"WITH e AS (SELECT rowid AS n, origin, {value}::BIGINT AS v, "
        f"epoch_ms(time_hour::TIMESTAMP) AS t FROM {name})"
    )


def aggregate(folder, nycflights, name, window, *options):
    columns, value = TABLES[name]
    sql = declare(name, columns, "TIMESTAMP='time_hour'") + (
        f"CREATE TABLE totals AS SELECT origin, COUNT(*) AS n, SUM({value}) AS total FROM {name} "
        f"WINDOW {window} GROUP BY origin EMIT FINAL;"
    )
    source = f"{name}={nycflights / name}.csv"
    rows = folder.run(sql, "--in", source, "--ledger", "ledger.json", *options).rows
    return sorted((r["ORIGIN"], r["WINDOWSTART"], r["WINDOWEND"], r["N"], r["TOTAL"]) for r in rows)


@pytest.mark.parametrize(("join", "count", "misses"), [("", 284_170, 52_606), ("LEFT", 336_776, 0)])
def test_flights_join_planes(folder, nycflights, query, join, count, misses):
    sql = (
        declare("flights", FLIGHTS)
        + declare("planes", "tailnum STRING PRIMARY KEY, seats INT", kind="TABLE")
        + f"CREATE STREAM seated AS SELECT f.tailnum AS tailnum, flight, seats "
        f"FROM flights f {join} JOIN planes p ON f.tailnum = p.tailnum;"
    )
    inputs = [f"--in={name}={nycflights / name}.csv" for name in ("flights", "planes")]
    done = folder.run(sql, *inputs, "--ledger", "ledger.json", "--rejects", "rejects.jsonl")
    assert len(done.rows) == count
    assert folder.rejected("no match") == folder.read("rejects.jsonl").count("\n") == misses
    expected = query(
        f"SELECT flight::INT, seats::INT FROM flights {join} JOIN planes USING (tailnum) "
        "ORDER BY flights.rowid",
        "flights",
        "planes",
    )
    assert [(row["FLIGHT"], row["SEATS"]) for row in done.rows] == expected


@pytest.mark.parametrize("name", TABLES)
def test_hourly_totals_equal_duckdbs(folder, nycflights, query, name):
    window = "TUMBLING (SIZE 1 HOUR, GRACE PERIOD 0 SECONDS)"
    rows = aggregate(folder, nycflights, name, window, "--memory", "32MiB")
    assert rows == query(
        f"{timed(name, TABLES[name][1])} SELECT origin, t, t + {HOUR}, count(*), "
        "coalesce(sum(v), 0) FROM e GROUP BY origin, t ORDER BY ALL",
        name,
    )
    assert folder.rejected("late") == 0


@pytest.mark.parametrize("name", TABLES)
def test_sliding_totals_equal_duckdbs(folder, nycflights, query, name):
    """A sliding window ends at each record, and another starts just after each."""
    size = 2 * HOUR
    rows = aggregate(folder, nycflights, name, "SLIDING (SIZE 2 HOURS, GRACE PERIOD 0 SECONDS)")
    assert rows == query(
        f"""{timed(name, TABLES[name][1])},
        h AS (SELECT origin, t, count(*) AS n, coalesce(sum(v), 0) AS v FROM e GROUP BY ALL),
        w AS (SELECT origin, t - {size} AS s FROM h UNION SELECT origin, t + 1 FROM h)
        SELECT w.origin, s, s + {size}, sum(n), sum(v)
        FROM w, UNNEST([0, 1, 2]) AS ahead(hours), h
        WHERE h.origin = w.origin AND t = ((s + {HOUR - 1}) // {HOUR} + hours) * {HOUR}
            AND t <= s + {size}
        GROUP BY w.origin, s ORDER BY ALL""",
        name,
    )
    assert folder.rejected("late") == 0


@pytest.mark.parametrize("name", TABLES)
def test_in_file_order_every_late_row_is_counted(folder, nycflights, query, name):
    window = "TUMBLING (SIZE 1 HOUR, GRACE PERIOD 0 SECONDS)"
    rows = aggregate(folder, nycflights, name, window, "--order", "file")
    [(late, total)] = query(
        f"{timed(name, TABLES[name][1])} SELECT count(*) FILTER (t + {HOUR} <= clock), count(*) "
        "FROM (SELECT t, max(t) OVER (ORDER BY n ROWS UNBOUNDED PRECEDING) AS clock FROM e)",
        name,
    )
    assert folder.rejected("late") == late > 0
    assert sum(row[3] for row in rows) == total - late
