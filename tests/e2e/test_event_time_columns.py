"""Event times in other units than milliseconds, and in nested fields."""

import pytest

from support.pipelines import declare
from support.sources import DUMP, ROWS, TOPIC, Source, T

EVERY_WAY = pytest.mark.parametrize("way", [TOPIC, DUMP, ROWS])
TIMES = "STREAM out AS SELECT ROWTIME AS t FROM s"
SECONDS = T // 1000


def times_of(outcome):
    return [row["T"] for row in outcome.rows]


@EVERY_WAY
def test_seconds_fall_in_their_own_windows(request, way):
    records = [("s1", {"at": SECONDS + 600 * i}) for i in range(3)]
    query = (
        "TABLE out AS SELECT k, COUNT(*) AS n, MAX(at) AS at FROM s "
        "WINDOW TUMBLING (SIZE 1 MINUTE) GROUP BY k"
    )
    settings = "TIMESTAMP='at'", "TIMESTAMP_UNIT='seconds'"
    outcome = Source(request, way).read("k STRING KEY, at BIGINT", records, *settings, query=query)
    assert [(row["N"], row["AT"]) for row in outcome.rows] == [(1, v["at"]) for _, v in records]


@EVERY_WAY
def test_a_time_in_an_undeclared_unit_is_rejected(request, way):
    records = [(None, {"at": at}) for at in (5, SECONDS, T * 1000, T * 10**6, 20231114221320, T)]
    outcome = Source(request, way).read("at BIGINT", records, "TIMESTAMP='at'", query=TIMES)
    assert times_of(outcome) == [5, T]
    for detail, unit in zip(outcome.rejects, ["seconds", "micros", "nanos", "millis"], strict=True):
        assert f"TIMESTAMP_UNIT='{unit}'" in detail


@pytest.mark.parametrize("way", [DUMP, ROWS])
@pytest.mark.parametrize(
    ("kind", "unit", "at", "time"),
    [
        ("INT", "seconds", SECONDS, T),
        ("DOUBLE", "seconds", SECONDS + 0.123, T + 123),
        ("TIMESTAMP", "SECONDS", SECONDS + 0.25, T + 250),
        ("TIMESTAMP", "seconds", "2023-11-14T22:13:20Z", T),
        ("BIGINT", "millis", SECONDS, SECONDS),
        ("TIMESTAMP", "microseconds", T * 1000 + 1999, T + 1),
        ("BIGINT", "nanos", T * 10**6, T),
    ],
)
def test_units(request, way, kind, unit, at, time):
    settings = "TIMESTAMP='p->at'", f"TIMESTAMP_UNIT='{unit}'"
    records = [(None, {"p": {"at": at}})]
    outcome = Source(request, way).read(f"p STRUCT<at {kind}>", records, *settings, query=TIMES)
    assert times_of(outcome) == [time]


@pytest.mark.parametrize("unit", ["", ", TIMESTAMP_UNIT='seconds'"])
def test_a_records_own_timestamp_in_seconds(job, unit):
    job.create("s", config={"retention.ms": "-1"})
    job.send(f"s a=1@{SECONDS}", f"s b=2@{T + 1}")
    job.run(
        f"CREATE STREAM s (n INT) WITH (KAFKA_TOPIC='${{T}}s', VALUE_FORMAT='DELIMITED'{unit});"
        "CREATE STREAM out WITH (KAFKA_TOPIC='${T}out') AS SELECT ROWTIME AS t FROM s;"
    )
    assert job.values() == [str(T)] * bool(unit) + [str(T + 1)]
    assert job.rejects() == [("bad timestamp", "a")] * (not unit)


@EVERY_WAY
def test_a_nested_field(request, way):
    values = [{"source": {"db": "a", "ts_ms": T - 5}}, {"source": {"db": "a"}}, {"source": None}]
    outcome = Source(request, way).read(
        "source STRUCT<db STRING, ts_ms BIGINT>",
        [(None, value) for value in values],
        "TIMESTAMP='source->ts_ms'",
        query=TIMES,
    )
    assert times_of(outcome) == [T - 5]
    assert ["SOURCE->TS_MS is null" in detail for detail in outcome.rejects] == [True, True]


def test_a_result_takes_its_time_from_a_deep_field(folder):
    folder.write("s.jsonl", '{"a->b": {"b": {"Sent At": "14.11.2023"}}}')
    settings = "TIMESTAMP='`a->b` -> b->`Sent At`', TIMESTAMP_FORMAT='dd.MM.yyyy'"
    done = folder.run(
        declare("s", "`a->b` STRUCT<b STRUCT<`Sent At` STRING>>")
        + f"CREATE STREAM timed WITH ({settings}) AS SELECT * FROM s; SELECT ROWTIME t FROM timed;"
    )
    assert done.rows == [{"T": T - T % 86_400_000}]


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ("TIMESTAMP='p->att'", "did you mean AT?"),
        ("TIMESTAMP='p->at->x'", "P->AT has no field X: it is TIMESTAMP"),
        ("TIMESTAMP='p.at'", "column->field"),
        ("TIMESTAMP='p'", "the TIMESTAMP column P is STRUCT"),
        ("TIMESTAMP='`->'", "does not exist"),
        ("TIMESTAMP_UNIT='days'", "TIMESTAMP_UNIT must be 'seconds', 'millis'"),
        ("TIMESTAMP_UNIT='seconds'", "a TIMESTAMP is written in milliseconds"),
    ],
)
def test_mistakes(folder, settings, words):
    sql = declare("s", "p STRUCT<at TIMESTAMP>", settings) + "INSERT INTO s VALUES (NULL);"
    assert words in folder.run(sql + "SELECT * FROM s;", status=2).stderr
