"""Files and topics turn text into values by the same rules, and none of those changes a value."""

import csv
import io
import json
import random
import resource

import pytest

from support.pipelines import declare, json_lines
from support.sources import DUMP, ROWS, TOPIC, Source

REJECT = object()

# A type, a value in JSON, and that value as CAST to STRING shows it.
VALUES = [
    ("INT", "12.9", REJECT),
    ("INT", '"12.9"', REJECT),
    ("INT", "-0.5", REJECT),
    ("INT", "1e-1", REJECT),
    ("INT", "2147483648", REJECT),
    ("INT", "12.0", "12"),
    ("INT", '"12.0"', "12"),
    ("INT", '" 1.2E+03 "', "1200"),
    ("INT", '"1,234"', "1234"),
    ("INT", '"NA"', None),
    ("INT", '""', None),
    ("BIGINT", "9007199254740993.5", REJECT),
    ("BIGINT", "9007199254740993.0", "9007199254740993"),
    ("DOUBLE", "1e999", REJECT),
    ("DOUBLE", '"1,234.5"', "1234.5"),
    ("DOUBLE", '"(5)"', "-5.0"),
    ("DECIMAL(4, 2)", "1.239", REJECT),
    ("DECIMAL(4, 2)", '"1.2"', "1.20"),
    ("BOOLEAN", "1", "true"),
    ("BOOLEAN", "0", "false"),
    ("BOOLEAN", '"yes"', "true"),
    ("BOOLEAN", '"TRUE"', "true"),
    ("BOOLEAN", '" true"', "true"),
    ("BOOLEAN", '"maybe"', REJECT),
    ("BOOLEAN", "2", REJECT),
    ("DATE", "19782", "2024-02-29"),
    ("DATE", "19782.5", REJECT),
    ("DATE", "20240229", "2024-02-29"),
    ("DATE", "1709210096789", "2024-02-29"),
    ("DATE", "1709210096", REJECT),
    ("DATE", '"29 Feb 2024"', "2024-02-29"),
    ("DATE", '"29/02/2024"', "2024-02-29"),
    ("TIME", '"1:05 PM"', "13:05"),
    ("TIME", "1000.5", REJECT),
    ("TIMESTAMP", '"2024-02-29 12:00:00 +0100"', "2024-02-29T11:00:00.000"),
    ("TIMESTAMP", "1709210096789", "2024-02-29T12:34:56.789"),
    ("TIMESTAMP", "1709210096.789", REJECT),
    ("TIMESTAMP", "1709210096", REJECT),
    ("TIMESTAMP", "1709210096789000", REJECT),
]
ONLY_IN_JSON = [
    ("STRING", '["a, b", 1]', '["a, b",1]'),
    ("STRING", r'"\ud83d"', REJECT),
    ("STRING", r'{"a": "\ud83d"}', REJECT),
    ("DOUBLE", '{"scale": 2, "value": "BNI="}', "12.34"),
]
TYPES = list(dict.fromkeys(kind for kind, _, _ in VALUES + ONLY_IN_JSON))


def check(outcome, cases):
    shown = {row["N"]: row["V"] for row in outcome.rows}
    read = [(kind, text, shown.get(n, REJECT)) for n, (kind, text, _) in enumerate(cases)]
    assert read == cases
    assert len(outcome.rejects) == len(cases) - len(shown)


def query(pattern="c{}"):
    casts = ", ".join(f"CAST({pattern.format(i)} AS STRING)" for i in range(len(TYPES)))
    return f"STREAM out AS SELECT n, COALESCE({casts}) AS v FROM s"


def columns(pattern="{}", suffix=""):
    return ", ".join(f"c{i} {pattern.format(kind)}{suffix}" for i, kind in enumerate(TYPES))


def member(kind, text, pattern="{}"):
    return f'"c{TYPES.index(kind)}": {pattern.format(text)}'


def cells(n, kind, text):
    cell = json.loads(text) if text.startswith('"') else text
    return [n, *(cell if kind == other else "" for other in TYPES)]


def delimited(row):
    out = io.StringIO()
    csv.writer(out, lineterminator="").writerow(row)
    return out.getvalue()


@pytest.mark.parametrize("way", [TOPIC, DUMP, ROWS])
def test_json(request, way):
    cases = VALUES + ONLY_IN_JSON
    records = [(None, f'{{"n": {n}, {member(*case[:2])}}}') for n, case in enumerate(cases)]
    check(Source(request, way).read(f"n INT, {columns()}", records, query=query()), cases)


@pytest.mark.parametrize("way", [DUMP, ROWS])
@pytest.mark.parametrize(
    ("kind", "value", "item"),
    [
        ("ARRAY<{}>", "[{}]", "c{}[1]"),
        ("MAP<STRING, {}>", '{{"a": {}}}', "c{}['a']"),
        ("STRUCT<a {}>", '{{"a": {}}}', "c{}->a"),
    ],
)
def test_nested_json(request, way, kind, value, item):
    cases = VALUES + ONLY_IN_JSON
    records = [(None, f'{{"n": {n}, {member(*case[:2], value)}}}') for n, case in enumerate(cases)]
    check(Source(request, way).read(f"n INT, {columns(kind)}", records, query=query(item)), cases)


@pytest.mark.parametrize("way", [TOPIC, DUMP])
def test_delimited(request, way):
    records = [(None, delimited(cells(n, *case[:2]))) for n, case in enumerate(VALUES)]
    settings = "VALUE_FORMAT='DELIMITED'"
    check(
        Source(request, way).read(f"n INT, {columns()}", records, settings, query=query()), VALUES
    )


def test_csv(folder):
    header = ["n", *(f"c{i}" for i in range(len(TYPES)))]
    rows = [header, *(cells(n, *case[:2]) for n, case in enumerate(VALUES))]
    folder.write("s.csv", "\n".join(map(delimited, rows)))
    done = folder.run(declare("s", f"n INT, {columns()}") + f"CREATE {query()};", "--rejects", "r")
    done.rejects = folder.rows("r")
    check(done, VALUES)


@pytest.mark.parametrize("key_format", ["JSON", "DELIMITED"])
def test_keys(request, key_format):
    def key(kind, text):
        in_json = f"{{{member(kind, text)}}}"
        return in_json if key_format == "JSON" else delimited(cells(0, kind, text)[1:])

    records = [(key(*case[:2]), {"n": n}) for n, case in enumerate(VALUES)]
    declared = f"{columns(suffix=' KEY')}, n INT"
    keyed = query().replace("SELECT", "SELECT " + "".join(f"c{i}, " for i in range(len(TYPES))))
    settings = f"KEY_FORMAT='{key_format}'"
    check(Source(request, DUMP).read(declared, records, settings, query=keyed), VALUES)


def test_a_topic_has_no_evidence_to_settle_ambiguous_text(request):
    texts = [{"x": "1,234"}, {"n": "2,000"}, {"d": "03/04/2026"}, {"n": 1, "unread": "1,234"}]
    outcome = Source(request, DUMP).read(
        "x DOUBLE, n INT, d DATE, unread DOUBLE",
        [(None, text) for text in texts],
        query="STREAM out AS SELECT x, n, d FROM s",
    )
    assert outcome.rows == [{"X": None, "N": 1, "D": None}]
    assert ["is ambiguous" in detail for detail in outcome.rejects] == [True] * 3


@pytest.mark.parametrize("way", [DUMP, ROWS])
def test_names_match_in_any_case(request, way):
    records = [(None, {"n": 1, "unit price": 2, "p": {"ANNÉE": 3}})]
    outcome = Source(request, way).read("n INT, `Unit Price` INT, p STRUCT<`Année` INT>", records)
    assert outcome.rows == [{"N": 1, "Unit Price": 2, "P": {"Année": 3}}]


@pytest.mark.parametrize("nested", [False, True])
def test_shuffled_fields_cost_no_square(folder, nested):
    """It compares the work of two runs that read as many fields, in rows of two widths."""
    r = random.Random(1)

    def work(width):
        names = [f"field_{i}" for i in range(width)]
        rows = [
            {name: int(name[6:]) for name in r.sample(names, width)}
            for _ in range(200_000 // width)
        ]
        declared = ", ".join(f"{name} INT" for name in names)
        folder.write("s.jsonl", json_lines({"p": row} if nested else row for row in rows))
        sql = declare("s", f"p STRUCT<{declared}>" if nested else declared)
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        done = folder.run(sql + f"SELECT {'p->' * nested}field_7 AS v FROM s;")
        assert done.rows == [{"V": 7}] * len(rows)
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before

    assert work(2000) < 4 * work(20)
