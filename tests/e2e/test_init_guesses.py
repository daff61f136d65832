"""What `weir init` makes of dumps and odd files. Whatever it prints must run."""

import json
from decimal import Decimal

import pytest

from support.pipelines import json_lines


def dump(*records):
    return json_lines(
        {"topic": "s", "partition": 0, "offset": offset, "ts": 5, "key": key, "payload": payload}
        for offset, (key, payload) in enumerate(records)
    )


def one(**fields):
    return json.dumps(fields)


KEYED = dump(("a", one(n=1)), ("b", one(n=2)), ("a", None))
FILES = {
    "dump": (dump((None, one(n=1, v=[1.5]))), "", "(n BIGINT, v ARRAY<DOUBLE>)", [[1, [1.5]]]),
    "dump with keys": (dump(("a", one(n=1))), "", "(rowkey STRING KEY, n BIGINT)", [["a", 1]]),
    "dump as a table": (KEYED, "--as table", "(rowkey STRING PRIMARY KEY, n BIGINT)", [["b", 2]]),
    "a tombstone is readable": (KEYED, "--as table", "s.txt: 3 rows.", [["b", 2]]),
    "bad payload": (dump((None, "{"), (None, one(n=1))), "", "1 of them unreadable", [[1]]),
    "a field named as the key": (
        dump(("a", one(rowKey=1, rowkey_=2))),
        "",
        "(rowkey__ STRING KEY, rowKey BIGINT, rowkey_ BIGINT)",
        [["a", 1, 2]],
    ),
    "ragged": ("a,b\n1,2\n3\n4,5,6\n", "", "3 rows, 2 of them unreadable", [[1, 2]]),
    "milliseconds": ("n,ts\n1,1772619300000\n", "", "TIMESTAMP='ts'", [[1, 1772619300000]]),
    "seconds": ("n,sent_at\n1,1772619300\n", "", "TIMESTAMP_UNIT='seconds'", [[1, 1772619300]]),
    "microseconds": ("ts\n1772619300000000\n", "", "UNIT='micros'", [[1772619300000000]]),
    "the future is no event time": (
        "ends_at\n2999-01-01T00:00:00.000Z\n",
        "",
        "VALUE_FORMAT='JSON');",
        [["2999-01-01T00:00:00.000Z"]],
    ),
    "a duration is no time": ("n,time\n1,90\n", "", "VALUE_FORMAT='JSON');", [[1, 90]]),
    "too long for BIGINT": (f"n\n{2**64}\n", "", "(n STRING)", [[str(2**64)]]),
    "thousands or a fraction": (
        "n\tx\n1,234\ta\n2,5\tb\n3,5\tc\n",
        "",
        "(n DOUBLE,",
        [[1.234, "a"], [2.5, "b"], [3.5, "c"]],
    ),
    "thousands commas": (
        "n\tx\n1,200\ta\n2,500,000\tb\n",
        "",
        "(n BIGINT,",
        [[1200, "a"], [2500000, "b"]],
    ),
    "thousands points": (
        "n;x\n1.200;a\n2.500.000;b\n",
        "",
        "(n BIGINT,",
        [[1200, "a"], [2500000, "b"]],
    ),
    "three decimals": ("n\n1.200\n7\n", "", "(n DOUBLE)", [[1.2], [7]]),
    "a row of units": (
        "n\nkg\n1\n2\n",
        "",
        "s.txt:2: n is a STRING only because of text such as 'kg'",
        [["kg"], ["1"], ["2"]],
    ),
    "prices": ("n\n$5\n", "", "such as '$5'", [["$5"]]),
    "serial dates": ("day\n46085\n", "", "--epoch spreadsheet", [[46085]]),
    "a column with no name": (",n\n0,7\n1,8\n2,9\n", "", "(n BIGINT)", [[7], [8], [9]]),
    "a title": ("Sales,\na,n\nx,7\ny,8\n", "", "(a STRING, n BIGINT)", [["x", 7], ["y", 8]]),
    "a repeated name": ("a,a,n\n1,2,3\n", "", "left out the column 'a'", [[3]]),
}


@pytest.mark.parametrize("name", FILES)
def test_the_statement_fits(folder, name):
    content, flags, words, rows = FILES[name]
    folder.write("s.txt", content)
    done = folder.weir("init", "s.txt", *flags.split())
    said = " ".join((done.stdout + done.stderr).split()).replace("( ", "(").replace(" )", ")")
    assert words in said
    read = folder.run(done.stdout + "SELECT * FROM s;", "--in", "s.txt").rows
    assert [list(row.values()) for row in read] == rows


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("", "s.txt has no header and no JSON object"),
        (dump(("a", "plain text")), "s.txt is a dump with no JSON object as a payload"),
        ("a,a\n1,2\n", "s.txt has no column that SQL can name"),
    ],
    ids=["empty", "dump of text", "only repeated names"],
)
def test_a_file_with_no_columns_is_refused(folder, content, words):
    folder.write("s.txt", content)
    done = folder.weir("init", "s.txt", status=1)
    assert words in done.stderr and done.stdout == ""


def test_it_says_when_it_has_not_seen_every_field(folder):
    folder.write(
        "s.jsonl", json_lines([{"n": 1, "v": {f"f{i}": i for i in range(2100)}}, {"v": 1}])
    )
    assert "judged in part" in folder.weir("init", "s.jsonl").stdout


@pytest.mark.parametrize("name", ["s.csv", "s.jsonl"])
@pytest.mark.parametrize(
    ("numbers", "kind"),
    [
        (["9007199254740993", "1.5"], "DECIMAL(38, 1)"),
        (["-0.25", "-9223372036854775807"], "DECIMAL(38, 2)"),
        (["0.1234567890123456789", "7"], "DECIMAL(38, 19)"),
        (["12345678901234567.89"], "DECIMAL(38, 2)"),
        (["9007199254740993", "1e300"], "STRING"),
        (["1e999", "1.5"], "STRING"),
        (["9007199254740992", "0.30000000000000004", "1e300"], "DOUBLE"),
    ],
)
def test_the_type_holds_every_number(folder, name, numbers, kind):
    lines = ["n", *numbers] if name == "s.csv" else [f'{{"n": {n}}}' for n in numbers]
    folder.write(name, "\n".join(lines))
    sql = folder.weir("init", name).stdout
    assert f"n {kind}\n" in sql
    printed = folder.run(sql + "SELECT * FROM s;").stdout.splitlines()
    read = [Decimal(json.loads(line, parse_float=Decimal)["N"]) for line in printed]
    assert read == [Decimal(number) for number in numbers]
