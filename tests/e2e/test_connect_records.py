"""Records as Kafka Connect and Debezium write them."""

import base64

import pytest

from support.pipelines import json_lines
from support.sources import DUMP, ROWS, TOPIC, Source, T

EVERY_WAY = pytest.mark.parametrize("way", [TOPIC, DUMP, ROWS])
CONNECT, DEBEZIUM = "org.apache.kafka.connect.data.", "io.debezium.time."


def struct(**fields):
    listed = [{**schema, "field": name} for name, schema in fields.items()]
    return {"type": "struct", "fields": listed, "optional": False}


def plain(kind="int64"):
    return {"type": kind}


def named(name):
    return {"type": "int64", "name": name}


def decimal(scale):
    return {"type": "bytes", "name": CONNECT + "Decimal", "parameters": {"scale": str(scale)}}


def unscaled(number):
    return base64.b64encode(
        number.to_bytes(number.bit_length() // 8 + 1, "big", signed=True)
    ).decode()


def wrapped(schema, payload):
    return {"schema": schema, "payload": payload}


@EVERY_WAY
def test_an_envelope_is_opened(request, way):
    schema = struct(cents=plain())
    values = [
        wrapped(schema, {"cents": 5}),
        {"payload": {"cents": 7}, "schema": schema},
        wrapped(None, {"cents": 100}),
        {"cents": 1000},
    ]
    query = "TABLE out AS SELECT k, SUM(cents) AS total FROM s GROUP BY k"
    records = [("c1", value) for value in values]
    outcome = Source(request, way).read("k STRING KEY, cents BIGINT", records, query=query)
    assert outcome.rows == [{"TOTAL": 1112}] and "always null" not in outcome.log


@EVERY_WAY
def test_the_schema_tells_scales_and_units(request, way):
    # A column's type, the field's schema, its value, and that value as CAST to STRING shows it.
    cases = [
        ("DECIMAL(9, 3)", decimal(2), unscaled(1234), "12.340"),
        ("DECIMAL(38, 2)", decimal(2), unscaled(1 - 10**38), "-" + "9" * 36 + ".99"),
        ("DECIMAL(9, 0)", decimal(0), "1234", "-2658824"),
        ("DECIMAL(9, 2)", decimal(2), 12.34, "12.34"),
        ("DOUBLE", decimal(1), unscaled(-128), "-12.8"),
        ("BIGINT", decimal(-2), unscaled(128), "12800"),
        ("STRING", decimal(2), unscaled(5), "0.05"),
        ("DATE", named(CONNECT + "Date"), 47481, "2099-12-31"),
        ("TIMESTAMP", named(DEBEZIUM + "Date"), 1, "1970-01-02T00:00:00.000"),
        ("TIMESTAMP", named(CONNECT + "Timestamp"), 1_700_000_000, "1970-01-20T16:13:20.000"),
        (
            "TIMESTAMP",
            named(DEBEZIUM + "MicroTimestamp"),
            T * 1000 + 5000,
            "2023-11-14T22:13:20.005",
        ),
        ("TIMESTAMP", named(DEBEZIUM + "NanoTimestamp"), T * 10**6, "2023-11-14T22:13:20.000"),
        ("TIME", named(DEBEZIUM + "MicroTime"), 61_000_000, "00:01:01"),
        ("BIGINT", named(DEBEZIUM + "MicroTimestamp"), T * 1000, str(T * 1000)),
    ]
    names = [f"c{i}" for i in range(len(cases))]
    kinds, schemas, values, shown = (
        dict(zip(names, part, strict=True)) for part in zip(*cases, strict=True)
    )
    schema = struct(**schemas, p=struct(a={"type": "array", "items": decimal(1)}))
    value = wrapped(schema, {**values, "p": {"a": [None, unscaled(25)]}})
    columns = ", ".join(f"{name} {kind}" for name, kind in kinds.items())
    casts = ", ".join(f"CAST({name} AS STRING) AS `{name}`" for name in names)
    outcome = Source(request, way).read(
        f"{columns}, p STRUCT<a ARRAY<DOUBLE>>",
        [(None, value)],
        query=f"STREAM out AS SELECT {casts}, p->a AS a FROM s",
    )
    assert outcome.rows == [{**shown, "A": [None, "2.5"]}]


@EVERY_WAY
def test_a_decimal_is_read_only_where_its_scale_is_known(request, way):
    values = [
        wrapped(struct(v=decimal(2)), {"v": "BNI="}),
        wrapped(struct(v=decimal(1)), {"v": "BNI="}),
        {"v": {"scale": 0, "value": "BNI="}},
        {"v": "BNI="},
        wrapped(struct(v=decimal(3)), {"v": "BNI="}),
        {"v": {"scale": 0, "value": unscaled(10**40)}},
    ]
    outcome = Source(request, way).read("v DECIMAL(9, 2)", [(None, value) for value in values])
    assert [row["V"] for row in outcome.rows] == ["12.34", "123.40", "1234.00"]
    no_scale, rounded, long = outcome.rejects
    assert "base64 needs its scale" in no_scale and "decimal.handling.mode=string" in no_scale
    assert '"1.234" is not a valid DECIMAL(9, 2)' in rounded and "38 digits" in long


@pytest.mark.parametrize(
    ("kind", "key", "shown"),
    [
        ("STRING", wrapped(plain("string"), "c1"), "c1"),
        ("INT", wrapped(plain("int32"), 7), 7),
        ("STRUCT<id INT>", wrapped(struct(id=plain("int32")), {"id": 7}), {"ID": 7}),
    ],
)
def test_keys_and_tombstones_have_envelopes_too(request, kind, key, shown):
    other = {**key, "payload": {"id": 8} if "STRUCT" in kind else 8}
    records = [(key, {"v": 1}), (other, {"v": 2}), (other, wrapped(None, None))]
    query = "TABLE out AS SELECT k, AS_VALUE(k) AS copy FROM s"
    outcome = Source(request, DUMP).read(
        f"k {kind} PRIMARY KEY, v INT", records, "KEY_FORMAT='JSON'", kind="TABLE", query=query
    )
    assert outcome.rows == [{"COPY": shown}]


@pytest.mark.parametrize("way", [DUMP, ROWS])
@pytest.mark.parametrize(
    ("columns", "row"),
    [
        ("payload STRUCT<id INT>", {"PAYLOAD": {"ID": 1}}),
        ("id INT, payload STRING", {"ID": 1, "PAYLOAD": "event"}),
    ],
)
def test_a_column_may_be_called_payload(request, way, columns, row):
    value = wrapped(struct(id=plain(), payload=plain("string")), {"id": 1, "payload": "event"})
    assert Source(request, way).read(columns, [(None, value)]).rows == [row]


@pytest.mark.parametrize(
    ("way", "flag"),
    [
        pytest.param("topic", "", marks=pytest.mark.kafka),
        *((way, flag) for way in (DUMP, ROWS) for flag in ("", "BOOLEAN", "STRING")),
    ],
)
def test_a_flag_deletes_a_row(request, way, flag):
    records = [
        *((key, {"v": "gold", "__deleted": "false"}) for key in ("c1", "c2", "c3", "c4")),
        ("c1", {"v": "gold", "__deleted": "true"}),
        ("c3", {"__deleted": True}),
        ("c4", wrapped(struct(v=plain("string")), {"v": None, "__deleted": "true"})),
    ]
    columns = "k STRING PRIMARY KEY, v STRING" + (flag and f", __deleted {flag}")
    query = "TABLE out AS SELECT v AS k, COUNT(*) AS n FROM s GROUP BY v"
    outcome = Source(request, way).read(columns, records, kind="TABLE", query=query)
    assert (outcome.rows, outcome.rejects) == ([{"N": 1}], [])


def test_a_delete_whose_time_was_filled_with_zero_follows_its_row(folder):
    rows = [{"k": k, "ts": 1700000000000} for k in "ab"] + [{"k": "a", "ts": 0, "__deleted": True}]
    folder.write("s.jsonl", json_lines(rows))
    table = "CREATE TABLE s (k STRING PRIMARY KEY, ts BIGINT) WITH (TIMESTAMP='ts');"
    assert [row["K"] for row in folder.run(table + "SELECT * FROM s;").rows] == ["b"]


def test_a_declared_flag_deletes_in_delimited_text(request):
    records = [("c1", "gold,false"), ("c2", "gold,false"), ("c1", "gold,true")]
    outcome = Source(request, DUMP).read(
        "k STRING PRIMARY KEY, v STRING, __deleted BOOLEAN",
        records,
        "VALUE_FORMAT='DELIMITED'",
        kind="TABLE",
        query="TABLE out AS SELECT k, v FROM s",
    )
    assert outcome.rows == [{"V": "gold"}]


def test_init_declares_the_payload(folder):
    schema = struct(price=decimal(2), at=named(DEBEZIUM + "MicroTimestamp"), n=plain())
    folder.write(
        "s.jsonl", json_lines([wrapped(schema, {"price": "BNI=", "at": T * 1000, "n": 1})])
    )
    done = folder.run(folder.weir("init", "s.jsonl").stdout + "SELECT * FROM s;")
    assert done.stdout == '{"PRICE":12.34,"AT":"2023-11-14T22:13:20.000Z","N":1}\n'
