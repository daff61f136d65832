"""What `weir init` makes of dumps and odd files. Whatever it prints must run."""

import json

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
    "seconds": ("n,sent_at\n1,1772619300\n", "", "run with --epoch seconds", [[1, 1772619300]]),
    "a duration is no time": ("n,time\n1,90\n", "", "VALUE_FORMAT='JSON');", [[1, 90]]),
    "too long for BIGINT": (f"n\n{2**64}\n", "", "(n STRING)", [[str(2**64)]]),
    "thousands or a fraction": (
        "n\tx\n1,234\ta\n2,5\tb\n3,5\tc\n",
        "",
        "(n DOUBLE,",
        [[1.234, "a"], [2.5, "b"], [3.5, "c"]],
    ),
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
