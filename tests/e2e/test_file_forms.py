"""The same rows, saved in every way that people save them: the same result, or a named message."""

import csv
import gzip
import io
import json
import re
from datetime import UTC, datetime, timedelta, timezone
from itertools import zip_longest

import pytest

from support.pipelines import declare, json_lines, parse_lines

NAMES = ["id", "name", "amount", "units", "paid", "day", "seen"]
ROWS = [
    ["a1", "Zoë", 1234.5, 1200, True, datetime(2026, 3, 4), datetime(2026, 3, 4, 9, 5)],
    ["b2", 'Al "Big", Jr', -0.25, 7, False, datetime(2026, 3, 25), datetime(2026, 3, 25, 13, 0, 7)],
    ["c3", "two\nlines", 1000000.75, None, True, None, datetime(2026, 4, 1, 0, 30)],
    ["d4", None, None, 2500000, None, datetime(2026, 12, 1), datetime(2026, 12, 1, 12, 0)],
]
COLUMNS = "name STRING, amount DOUBLE, units INT, paid BOOLEAN, day DATE, seen TIMESTAMP"
SQL = (
    declare("s", f"id STRING KEY, {COLUMNS}", "TIMESTAMP='seen'")
    + declare("t", f"id STRING PRIMARY KEY, {COLUMNS}", "TIMESTAMP='seen'", kind="TABLE")
    + "CREATE STREAM s2 AS SELECT * FROM s; CREATE TABLE t2 AS SELECT * FROM t;"
)


def spell(rows=ROWS, number=str, truth=("false", "true"), day="%F", seen="%FT%T.000Z", null=""):
    """The rows as cells. A time is spelled by a function, or by a pattern of strftime."""
    times = [how if callable(how) else lambda t, how=how: t.strftime(how) for how in (day, seen)]
    spellers = [str, str, number, number, truth.__getitem__, *times]
    return [
        [
            (null if how is not str or at > 1 else "") if value is None else how(value)
            for at, (how, value) in enumerate(zip(spellers, row, strict=True))
        ]
        for row in rows
    ]


def table(rows=None, header=NAMES, edit=lambda row: row, **dialect):
    out = io.StringIO()
    writer = csv.writer(out, **{"lineterminator": "\n", **dialect})
    writer.writerows(map(edit, [header, *(rows or spell())]))
    return out.getvalue()


def objects(names=NAMES, **spelling):
    cells = spell(number=lambda n: n, truth=(False, True), null=None, **spelling)
    cells[3][1] = None
    return [dict(zip(names, row, strict=True)) for row in cells]


def grouped(thousands, point):
    return lambda n: f"{n:,}".translate({ord(","): thousands, ord("."): point})


def epoch(per_second):
    return lambda t: int(t.replace(tzinfo=UTC).timestamp()) * per_second


def shifted(minutes, pattern):
    zone = timezone(timedelta(minutes=minutes))
    return lambda t: t.replace(tzinfo=UTC).astimezone(zone).strftime(pattern)


def dump():
    lines = []
    for offset, row in enumerate(objects(day=lambda t: epoch(1)(t) // 86400, seen=epoch(1000))):
        place = {"topic": "t", "partition": offset % 2, "offset": offset // 2, "ts": 5}
        lines.append({**place, "key": row.pop("id"), "payload": json.dumps(row)})
    return json_lines(lines[1::2] + lines[::2])


CLEAN = table()
LINES = json_lines(objects())
EXPECTED = objects([name.upper() for name in NAMES])

SAME = {
    "clean.csv": CLEAN,
    "clean.jsonl": LINES,
    "clean.tsv": table(delimiter="\t"),
    "array.json": json.dumps(objects()),
    "indented-array.json": json.dumps(objects(), indent=2),
    "indented-objects.json": "\n".join(json.dumps(row, indent=2) for row in objects()),
    "lines.json": LINES,
    "dump.jsonl": dump(),
    "dump-as-array.json": json.dumps(parse_lines(dump()), indent=2, sort_keys=True),
    "dump-indented.json": "".join(json.dumps(row, indent=2) for row in parse_lines(dump())),
    "packed.csv.gz": gzip.compress(CLEAN.encode()),
    "packed.jsonl.gz": gzip.compress(LINES.encode()),
    "two-members.csv": b"".join(gzip.compress(part.encode()) for part in (CLEAN[:50], CLEAN[50:])),
    "csv-without-extension": CLEAN,
    "json-without-extension": LINES,
    "misnamed.json": CLEAN,
    "CAPITALS.CSV": CLEAN,
    "newest-first.csv": table(spell()[::-1]),
    "newest-first.jsonl": json_lines(objects()[::-1]),
    "bom.csv": CLEAN.encode("utf-8-sig"),
    "bom.jsonl": LINES.encode("utf-8-sig"),
    "utf-16.tsv": table(delimiter="\t").replace("\n", "\r\n").encode("utf-16"),
    "utf-16-big.csv": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "utf-16.jsonl": LINES.encode("utf-16"),
    "crlf.csv": CLEAN.replace("\n", "\r\n"),
    "crlf-between-rows.csv": table(lineterminator="\r\n"),
    "crlf.jsonl": LINES.replace("\n", "\r\n"),
    "cr.csv": CLEAN.replace("\n", "\r"),
    "cr.jsonl": LINES.replace("\n", "\r"),
    "no-last-newline.csv": CLEAN[:-1],
    "no-last-newline.jsonl": LINES[:-1],
    "blank-rows.csv": "\n" + CLEAN.replace("\nb2", "\n\n  \n,,,,,,\nb2") + "\n\n",
    "blank-rows.jsonl": "\n" + LINES.replace("}\n", "}\n \n"),
    "title.csv": "Sales, by name\n\n" + CLEAN,
    "padded-title.csv": "Sales,,,,,,\n# exported today\n,,,,,,\n" + CLEAN,
    "sep-line.csv": "sep=;\n" + table(delimiter=";"),
    "sep-line-unusual.csv": "sep=^\n" + table(delimiter="^"),
    "semicolons.csv": table(delimiter=";"),
    "tabs.csv": table(delimiter="\t"),
    "pipes.csv": table(delimiter="|"),
    "decimal-commas.csv": table(spell(number=grouped("", ",")), delimiter=";"),
    "quoted-decimal-commas.csv": table(spell(number=grouped("", ","))),
    "thousands-commas.csv": table(spell(number=grouped(",", "."))),
    "thousands-points.csv": table(spell(number=grouped(".", ",")), delimiter=";"),
    "thousands-points.tsv": table(spell(number=grouped(".", ",")), delimiter="\t"),
    "thousands-spaces.csv": table(spell(number=grouped("\u00a0", ",")), delimiter=";"),
    "thousands-apostrophes.csv": table(spell(number=grouped("'", "."))),
    "exponents.csv": table(spell(number="{:.10E}".format)),
    "whole-with-point.csv": table(spell(number=lambda n: str(float(n)))),
    "all-quoted.csv": table(quoting=csv.QUOTE_ALL),
    "quoted-numbers.jsonl": json_lines(
        {k: v and str(v) if k in ("amount", "units") else v for k, v in row.items()}
        for row in objects()
    ),
    "spaces.csv": table(delimiter="^").replace("^", "  , "),
    "header-case.csv": table(header=[name.title() + " " for name in NAMES]),
    "field-case.jsonl": json_lines(objects([name.title() for name in NAMES])),
    "column-order.csv": table(edit=lambda row: row[::-1]),
    "other-columns.csv": table(edit=lambda row: ["other", *row]),
    "trailing-columns.csv": table(edit=lambda row: [*row, "", ""]),
    "trailing-cells.csv": table([[*row, ""] for row in spell()]),
    **{f"null-{i}.csv": table(spell(null=w)) for i, w in enumerate(["NA", "N/A", "NULL", "\\N"])},
    **{
        f"booleans-{pair[1]}.csv": table(spell(truth=pair))
        for pair in [("FALSE", "TRUE"), ("0", "1"), ("No", "Yes"), ("f", "t"), ("N", "Y")]
    },
    "time-space.csv": table(spell(seen="%F %T")),
    "time-fraction.csv": table(spell(seen="%FT%T.000400")),
    "time-offset.csv": table(spell(seen=shifted(330, "%FT%T+05:30"))),
    "time-offset-compact.csv": table(spell(seen=shifted(-480, "%F %T %z"))),
    "time-offset-hours.jsonl": json_lines(objects(seen=shifted(120, "%F %T+02"))),
    "time-month-names.csv": table(spell(day="%d %b %Y", seen="%B %-d, %Y %-I:%M:%S %p")),
    "time-mail.csv": table(spell(seen="%a, %d %b %Y %T GMT")),
    "time-day-first.csv": table(spell(day="%d/%m/%Y", seen="%d.%m.%Y %T")),
    "time-month-first.csv": table(spell(day="%-m/%-d/%Y", seen="%m/%d/%Y %r")),
    "time-year-slashes.csv": table(spell(day="%Y/%m/%d", seen="%Y/%m/%d %T")),
    "time-zone-name.csv": table(spell(seen=shifted(60, "%FT%T+01:00[Europe/Paris]"))),
    "time-oracle.csv": table(spell(day="%d-%b-%y", seen="%d-%b-%y %I.%M.%S.000000 %p")),
    "time-epoch.csv": table(spell(day=lambda t: epoch(1)(t) // 86400, seen=epoch(1000))),
}

EARLY = [ROWS[0], ROWS[2], ROWS[3]]
ONLY_THOUSANDS = [["a1", "x", 1234, 1, True, None, ROWS[0][6]]]
CYRILLIC = [["a1", "Надежда", *ROWS[0][2:]]]

# The file, words of the message, the option that settles it, and then a column of the result.
AMBIGUOUS = {
    "day-or-month": (
        table(spell(EARLY, day="%d/%m/%Y")),
        ["data.csv:2:", "'04/03/2026' is ambiguous", "no day above 12", "--date-order"],
        ["--date-order", "dmy"],
        ("DAY", ["2026-03-04", None, "2026-12-01"]),
    ),
    "both-orders": (
        CLEAN.replace("2026-03-25,", "25/03/2026,")
        .replace("2026-03-04,", "03/04/2026,")
        .replace("2026-12-01,", "12/31/2026,"),
        ["data.csv:2:", "both orders", "--date-order"],
        None,
        None,
    ),
    "short-year": (
        table(spell(day="%m/%d/%y")),
        ["data.csv:2:", "two digits", "--date-order"],
        ["--date-order", "s=mdy", "--date-order", "T=mdy"],
        ("DAY", [row["DAY"] for row in EXPECTED]),
    ),
    "comma": (
        table(spell(ONLY_THOUSANDS, number=grouped(",", "."))),
        ["data.csv:2:6", "'1,234' is ambiguous", "--decimal-mark"],
        ["--decimal-mark", "point"],
        ("AMOUNT", [1234]),
    ),
    "point": (
        table(spell(ONLY_THOUSANDS, number=grouped(".", ",")), delimiter=";"),
        ["data.csv:2:6", "'1.234' is ambiguous", "--decimal-mark"],
        ["--decimal-mark", "point"],
        ("AMOUNT", [1.234]),
    ),
    "other-script": (
        table(spell(CYRILLIC)).encode("cp1251"),
        ["data.csv:2:4", "--encoding"],
        ["--encoding", "windows-1251"],
        ("NAME", ["Надежда"]),
    ),
    "utf-16-unmarked": (
        CLEAN.encode("utf-16-be"),
        ["data.csv:1", "--encoding"],
        ["--encoding", "utf-16be"],
        ("NAME", [row["NAME"] for row in EXPECTED]),
    ),
    "other-delimiter": (
        table(delimiter="^"),
        ["data.csv:1", "no column ID", "id^name"],
        ["--delimiter", "^"],
        ("ID", ["a1", "b2", "c3", "d4"]),
    ),
    "misspelt-column": (CLEAN.replace("amount", "amuont"), ["AMOUNT", "'amuont'"], None, None),
    "column-twice": (table(edit=lambda r: [*r, r[1]]), ["2 columns called NAME"], None, None),
    "all-rows-bad": (table(spell(seen="soon")), ["every row", "data.csv:2:", "soon"], None, None),
    "cut-off-gzip": (gzip.compress(CLEAN.encode())[:-12], ["data.csv", "cut off"], None, None),
    "damaged-gzip": (gzip.compress(CLEAN.encode())[:-8] + bytes(8), ["damaged"], None, None),
    "cut-off-array": (json.dumps(objects())[:-1], ["cut off"], None, None),
    "cut-off-object": (json.dumps(objects())[:-9], ["cut off"], None, None),
    "workbook": (b"PK\x03\x04" + bytes(40), ["Excel workbook"], None, None),
}


def run_both(folder, name, content, *options, **expected):
    folder.write(name, content)
    inputs = ["--in", f"s={name}", "--in", f"t={name}"]
    outputs = ["--out", "s2=s2.out", "--out", "t2=t2.out"]
    return folder.run(SQL, *inputs, *outputs, *options, **expected)


@pytest.mark.parametrize("name", SAME)
def test_gives_the_clean_files_result(folder, name, monkeypatch):
    monkeypatch.setenv("TZ", "America/New_York")
    done = run_both(folder, name, SAME[name])
    assert folder.rows("s2.out") == EXPECTED
    assert folder.rows("t2.out") == EXPECTED
    assert "warning" not in done.stderr, done.stderr


@pytest.mark.parametrize("case", AMBIGUOUS)
def test_stops_and_names_the_cause(folder, case):
    content, words, options, column = AMBIGUOUS[case]
    done = run_both(folder, "data.csv", content, status=1)
    assert [word for word in words if word not in done.stderr] == [], done.stderr
    assert done.stderr.count("error:") == 1
    assert folder.names() == {"job.sql", "data.csv"}
    if options:
        run_both(folder, "data.csv", content, *options)
        for output in ("s2.out", "t2.out"):
            assert [row[column[0]] for row in folder.rows(output)] == column[1]


def test_late_evidence_settles_earlier_values(folder):
    filler = "5\t\n" * 100_000
    folder.write("s.tsv", f"n\tday\n1.234\t03/04/2026\n{filler}2,5\t03/13/2026\n0,5\t\n")
    done = folder.run(declare("s", "n DOUBLE, day DATE") + "SELECT * FROM s WHERE n != 5;")
    assert done.rows == [
        {"N": 1234, "DAY": "2026-03-04"},
        {"N": 2.5, "DAY": "2026-03-13"},
        {"N": 0.5, "DAY": None},
    ]


def two_columns(a, b="", delimiter=","):
    """A file of the columns a and b, each given as cells with spaces between."""
    return table(list(zip_longest(a.split(), b.split())), ["a", "b"], delimiter=delimiter)


def copy_of(column_type, selected="*"):
    return declare("s", f"a {column_type}, b {column_type}") + f"SELECT {selected} FROM s;"


FEW, MARKS, ORDERS = "too few values show", "both marks", "both orders"


@pytest.mark.parametrize("source", ["s.csv", "-"])
@pytest.mark.parametrize(
    ("column_type", "a", "b", "delimiter", "cause"),
    [
        ("DOUBLE", "1.234 5.678 2,5", "", ",", "(1, from '2,5' on line 4)"),
        ("DOUBLE", "2,5 1.234", "", ",", FEW),
        ("DOUBLE", "1.234 1.234,5", "", "\t", FEW),
        ("DOUBLE", "1.234 5.678 9.012 2,5 3,5", "", ",", FEW),
        ("DOUBLE", "1.234 5.678", "1 2,5", ",", FEW),
        ("DOUBLE", "2,5 1,234", "", ",", FEW),
        ("DOUBLE", "2.5 1,234", "", ";", FEW),
        ("DOUBLE", "2.5 1.234", "", ";", FEW),
        ("DOUBLE", "2,5" + " 1.234" * 21, "", ";", FEW),
        ("DECIMAL(9, 3)", "1.234 2,5", "", ",", FEW),
        ("INT", "1.000 2,5 7", "", ",", FEW),
        ("DOUBLE", "12.5 1.234 2,5", "", ",", "('12.5' on line 2, '2,5' on line 4)"),
        ("DOUBLE", "2,5 1.234 12.5", "", ";", MARKS),
        ("DOUBLE", "2,5 3,5 1.234", "0.5", ",", MARKS),
        (
            "DATE",
            "13/02/2026 02/14/2026",
            "",
            ",",
            "'13/02/2026' on line 2, '02/14/2026' on line 3",
        ),
        ("DATE", "13/02/2026 03/04/2026 02/14/2026", "", ",", ORDERS),
        ("TIMESTAMP", "13/02/2026 03/04/2026", "02/14/2026", ",", ORDERS),
    ],
)
def test_thin_or_conflicting_evidence_stops(folder, source, column_type, a, b, delimiter, cause):
    content = two_columns(a, b, delimiter)
    folder.write("s.csv", content)
    done = folder.run(copy_of(column_type), "--in", f"s={source}", input=content, status=1)
    option = "--date-order" if "/" in a else "--decimal-mark"
    assert re.search(rf"error: (s\.csv|standard input):\d+:\d+: .*{option}", done.stderr)
    assert cause in done.stderr or (source == "-" and "but earlier numbers" in done.stderr)


@pytest.mark.parametrize(
    ("column_type", "a", "b", "delimiter", "options", "values"),
    [
        ("DOUBLE", "1.234 2,5 5.678", "", ",", "--decimal-mark point", [1.234, 5.678]),
        ("DOUBLE", "1.234 2,5", "", ",", "--decimal-mark comma", [1234, 2.5]),
        ("DOUBLE", "1.234 2,5", "", ";", "", [1234, 2.5]),
        ("DOUBLE", "1,234 2.5", "", ",", "", [1234, 2.5]),
        ("DOUBLE", "1.234 2.5 3.5 5.678 9.012", "", ";", "", [1.234, 2.5, 3.5, 5.678, 9.012]),
        ("DOUBLE", "1.234 2.5", "1 2,5", ",", "", [1.234, 2.5]),
        ("DATE", "13/02/2026 02/14/2026", "", ",", "--date-order dmy", ["2026-02-13"]),
        ("DATE", "2026-01-01 2026-01-01", "13/02/2026 02/14/2026", ",", "", ["2026-01-01"] * 2),
    ],
)
def test_sound_evidence_or_an_option_settles(folder, column_type, a, b, delimiter, options, values):
    folder.write("s.csv", two_columns(a, b, delimiter))
    done = folder.run(copy_of(column_type, "a"), *options.split(), "--ledger", "ledger.json")
    assert [row["A"] for row in done.rows] == values
    assert folder.rejected("undecodable") == len(a.split()) - len(values)


def test_spellings_of_a_time(folder):
    same = [
        "2026-01-01T10",
        "2026-01-01T10Z",
        "2026-01-01T11+01",
        "2026-01-01T11:00+01:00[Europe/Paris]",
        "2026-01-01T11:00:00+01:00[Europe/Paris][u-ca=iso8601]",
        "2026-01-01T10:00Z[UTC]",
        "2026-01-01 11:00:00 +0100 CET",
        "Thu Jan 01 2026 11:00:00 GMT+0100 (Central European Standard Time)",
        "2026-01-01 10.00.00",
        "2026-01-01-10.00.00.000000",
        "01-JAN-26 03.30.00.000000000 PM +05:30",
    ]
    bad = [
        "2026-01-01T10:",
        "2026-01-01T10.5",
        "2026-01-01T25",
        "2026-01-01 10.50",
        "2026-01-01 10.00:00",
        "2026-01-01-10:00",
        "2026-01-01T10:00[Europe/Paris]",
        "2026-01-01T10:00+01:00[Europe/Paris",
        "2026-01-01 10:00+01:00 PM",
        "2026-01-01 10:00:00+00 BC",
    ]
    folder.write("s.csv", table([[text, "13.05.07"] for text in same + bad], ["a", "b"]))
    sql = declare("s", "a TIMESTAMP, b TIME") + "SELECT a FROM s WHERE b = '13:05:07';"
    done = folder.run(sql, "--rejects", "rejects.out")
    assert done.rows == [{"A": "2026-01-01T10:00:00.000Z"}] * len(same)
    assert [reject["value"].split(",")[0] for reject in folder.rows("rejects.out")] == bad


def test_init_takes_no_version_for_a_time(folder):
    folder.write("s.csv", "version,clock\n1.10.12,10.11.12 AM\n")
    printed = folder.weir("init", "s.csv").stdout
    assert re.search(r"version +STRING", printed, re.I) and re.search(r"\bTIME\b", printed)


@pytest.mark.parametrize(
    ("flag", "hint"),
    [
        *[(flag, None) for flag in ("--bogus", "--foo", "--z", "--force", "--quiet", "--dry-run")],
        ("--otu", "--out"),
        ("--output", "--out"),
        ("--input", "--in"),
        ("--decimal", "--decimal-mark"),
        ("--date_order", "--date-order"),
    ],
)
def test_only_a_near_option_is_suggested(weir, flag, hint):
    said = weir("run", "job.sql", flag, status=2).stderr
    assert f"there is no option {flag}." in said
    assert re.findall(r"Did you mean '(.*)'", said) == ([hint] if hint else [])


@pytest.mark.parametrize(
    ("text", "values", "rejects"),
    [
        ('n\n"1,234"\n"2,000"\n', [1234, 2000], 0),
        ("n\n1.234\n2\n", [2], 1),
        ("n;x\n1.234;a\n", [1234], 0),
        ("n\n2147483648\n1.5\n12.0\n", [12], 2),
    ],
)
def test_an_integer_column_is_never_rounded(folder, text, values, rejects):
    folder.write("s.csv", text)
    done = folder.run(declare("s", "n INT") + "SELECT * FROM s;", "--ledger", "ledger.json")
    assert [row["N"] for row in done.rows] == values
    assert folder.rejected("undecodable") == rejects


@pytest.mark.parametrize("column_type", ["TIMESTAMP", "BIGINT"])
def test_epoch_seconds_need_their_unit(folder, column_type):
    folder.write("s.csv", "ts\n1772618400\n1772618401\n")
    sql = declare("s", f"ts {column_type}", "TIMESTAMP='ts'") + "SELECT ROWTIME AS t FROM s;"
    said = folder.run(sql, status=1).stderr
    assert "looks like epoch seconds" in said and "--epoch" in said
    settled = folder.run(sql, "--epoch", "seconds")
    assert settled.rows[0] == {"T": 1772618400000} and "warning" not in settled.stderr


def test_epoch_seconds_in_a_dump_need_their_unit(folder):
    folder.write("s.jsonl", json_lines({**line, "ts": 1772618400} for line in parse_lines(dump())))
    sql = declare("s", "units INT") + "SELECT ROWTIME AS t FROM s;"
    assert "looks like epoch seconds" in folder.run(sql, status=1).stderr
    assert folder.run(sql, "--epoch", "seconds").rows == [{"T": 1772618400000}] * len(ROWS)


def test_null_words_stay_text_in_a_string_column(folder):
    folder.write("s.csv", 'a,b\nNA,1\n\\N,2\n,3\n"",4\n007,5\n')
    done = folder.run(declare("s", "a STRING, b INT") + "SELECT a FROM s;")
    assert [row["A"] for row in done.rows] == ["NA", "\\N", None, "", "007"]


def test_an_exact_name_outranks_another_case(folder):
    sql = declare("s", "`id` INT, `ID` INT, `Unit Price` INT") + "SELECT * FROM s;"
    folder.write("a.csv", "ID,id,unit price\n1,2,3\n")
    folder.write("a.jsonl", '{"ID": 1, "id": 2, "unit price": 3}')
    for name in ("a.csv", "a.jsonl"):
        assert folder.run(sql, "--in", name).rows == [{"id": 2, "ID": 1, "Unit Price": 3}]


def test_warns_of_a_field_that_no_json_row_has(folder):
    folder.write("s.jsonl", '{"a": 1, "amuont": 2}\n')
    done = folder.run(declare("s", "a INT, amount INT") + "SELECT * FROM s;")
    assert done.rows == [{"A": 1, "AMOUNT": None}]
    assert "AMOUNT" in done.stderr and "Did you mean 'amuont'?" in done.stderr


BAD_ROWS = {
    "s.jsonl": (
        '{"n": 1}\n{"n": 2\n\n{"n": "x"}\n[3]\n{"n": 4} x\n{"n": 5}\n',
        [(1, "2:8"), (2, "4:"), (3, "5:1"), (4, "6:10")],
    ),
    "s.csv": (
        't,n\n"a\nb",1\né,x\nc\nd,2,3\n"e,3\n"f"g,4\nt,n\nh,5\n',
        [(1, "4:3"), (2, "5:2"), (3, "6:5"), (4, "7:1"), (5, "8:1"), (6, "9:1")],
    ),
    "s.json": ('[{"n": 1},\n {"n": 2.5}, {"n": x},\n {"n": 5}]', [(1, "2:"), (2, "2:")]),
}


@pytest.mark.parametrize("name", BAD_ROWS)
def test_a_bad_row_is_rejected_with_its_place(folder, name):
    content, places = BAD_ROWS[name]
    folder.write(name, content)
    sql = declare("s", "n INT") + "SELECT * FROM s;"
    done = folder.run(sql, "--rejects", "rejects.out", "--ledger", "ledger.json")
    assert done.rows == [{"N": 1}, {"N": 5}]
    assert folder.steps()[0]["in"] == len(places) + 2
    assert f'rejected {len(places)} as "undecodable"' in done.stderr
    for reject, (offset, place) in zip(folder.rows("rejects.out"), places, strict=True):
        assert (reject["reason"], reject["topic"], reject["offset"]) == ("undecodable", "s", offset)
        assert reject["detail"].startswith(f"{name}:{place}"), reject
        assert reject["value"] in content


@pytest.mark.parametrize(
    ("name", "row", "reason"),
    [
        ("s.jsonl", lambda: '{"t": "' + "x" * (17 << 20) + '"}', "too large"),
        ("s.jsonl", lambda: '{"t": ' + "[" * 100_000 + "]" * 100_000 + "}", "undecodable"),
        ("s.csv", lambda: "x" * (17 << 20) + ",2", "too large"),
        ("s.csv", lambda: "x," * 20_000, "undecodable"),
    ],
)
def test_a_row_past_a_limit_is_refused_alone(folder, name, row, reason):
    first, last = ("t,n\n", "a,1\n") if name == "s.csv" else ("", '{"n": 1}\n')
    folder.write(name, f"{first}{last}{row()}\n{last}")
    done = folder.run(declare("s", "n INT") + "SELECT * FROM s;", "--rejects", "rejects.out")
    assert done.rows == [{"N": 1}] * 2
    assert [reject["reason"] for reject in folder.rows("rejects.out")] == [reason]
