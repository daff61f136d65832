"""Weir reads back whatever it writes, for every type and every kind of output."""

import base64
import csv
import gzip
import json
import random
import struct
from datetime import datetime, timedelta
from decimal import Decimal

import pytest

from support.pipelines import declare

PIECES = [
    "",
    " ",
    ",",
    ";",
    "|",
    "\t",
    '"',
    "'",
    "\n",
    "\r",
    "\r\n",
    "=",
    "+",
    "-",
    "@",
    "\\",
    "\0",
]
PIECES += ["NA", "null", "\\N", "sep=;", "1", "1,234", "é", "\u00a0", "\ufeff", "😀", "{", "[", "#"]


def text(r):
    return "".join(r.choices(PIECES, k=r.randrange(4)))


def whole(bits):
    most = 2 ** (bits - 1)
    return lambda r: r.choice([-most, most - 1, 0, r.randrange(-most, most), r.randrange(10_000)])


def double(r):
    number = struct.unpack("d", r.randbytes(8))[0]
    finite = number if number - number == 0 else 0.0
    return r.choice([finite, r.randrange(999_999) / 1000, 1.234, 5e-324, "NaN", "-Infinity"])


def moment(r):
    return datetime(1, 1, 1) + timedelta(milliseconds=r.randrange(315_537_897_600_000))


def maybe(make):
    return lambda r: None if r.random() < 0.15 else make(r)


def timestamp(r):
    return moment(r).isoformat(timespec="milliseconds") + "Z"


def binary(r):
    return base64.b64encode(r.choice([r.randbytes(r.randrange(5)), b"\xf8", b"5B\xcb"])).decode()


TYPES = {
    "STRING": text,
    "BOOLEAN": lambda r: r.random() < 0.5,
    "INT": whole(32),
    "BIGINT": whole(64),
    "DOUBLE": double,
    "DECIMAL(30, 3)": lambda r: Decimal(f"{r.choice([whole(90)(r), r.randrange(999_999)])}e-3"),
    "DATE": lambda r: moment(r).date().isoformat(),
    "TIME": lambda r: moment(r).time().isoformat(timespec="milliseconds"),
    "TIMESTAMP": timestamp,
    "BYTES": binary,
    "ARRAY<STRING>": lambda r: [maybe(text)(r) for _ in range(r.randrange(3))],
    "MAP<STRING, DOUBLE>": lambda r: {text(r): maybe(double)(r) for _ in range(r.randrange(3))},
    "STRUCT<T TIMESTAMP, B ARRAY<BYTES>>": lambda r: {"T": maybe(timestamp)(r), "B": [binary(r)]},
}
NAMES = [f"C{i}" for i in range(len(TYPES))]
COLUMNS = ", ".join(f"{name} {kind}" for name, kind in zip(NAMES, TYPES, strict=True))


def exact(lines):
    return [json.loads(line, parse_float=Decimal) for line in lines.split("\n") if line]


def same(a, b):
    """Doubles are equal as doubles, however many digits spell them."""
    if isinstance(a, dict) and isinstance(b, dict):
        return a.keys() == b.keys() and all(same(a[key], b[key]) for key in a)
    return a == (float(b) if isinstance(a, float) else b)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("name", ["out.jsonl", "out.csv", "out.tsv", "out.csv.gz"])
def test_reads_back_what_it_writes(folder, name, seed):
    r = random.Random(seed)
    rows = [
        {column: maybe(make)(r) for column, make in zip(NAMES, TYPES.values(), strict=True)}
        for _ in range(400)
    ]
    rows.append(dict.fromkeys(NAMES))
    folder.write("s.jsonl", "".join(json.dumps(row, default=str) + "\n" for row in rows))
    sql = declare("s", COLUMNS) + "SELECT * FROM s;"
    folder.run(sql, "--out", name, "--max-rejects", 0, "--decimal-mark", "point", "--raw-csv")
    back = exact(folder.run(sql, "--in", name, "--max-rejects", 0).stdout)
    assert [pair for pair in zip(rows, back, strict=True) if not same(*pair)] == []
    if name.endswith(".gz"):
        assert gzip.decompress((folder.path / name).read_bytes()).startswith(b"C0,C1,")


@pytest.mark.parametrize("name", ["changes.jsonl", "changes.csv"])
def test_changes_read_back_as_the_final_rows(folder, name):
    r = random.Random(1)
    final, lines = {}, ["k,v,__deleted"]
    for value in range(300):
        key, deleted = r.randrange(20), r.random() < 0.3
        final[key] = None if deleted else value
        lines.append(f"{key},{value},{deleted}")
    folder.write("t.csv", "\n".join(lines))
    sql = declare("t", "k INT PRIMARY KEY, v INT", kind="TABLE") + "SELECT * FROM t;"
    folder.run(sql, "--changes", "--out", name)
    for source in ("t.csv", name):
        rows = sorted((row["K"], row["V"]) for row in folder.run(sql, "--in", source).rows)
        assert rows == sorted(item for item in final.items() if item[1] is not None)


def test_formulas_stay_text_unless_asked(folder):
    texts = ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\t=1", " =1", "'=1", "-5", "a=b"]
    folder.write("s.jsonl", "".join(json.dumps({"=t": t, "n": -1}) + "\n" for t in texts))
    sql = declare("s", "`=t` STRING, n INT") + "SELECT * FROM s;"
    for options, guard in [([], "'"), (["--raw-csv"], "")]:
        folder.run(sql, "--out", "out.csv", *options)
        cells = [guard + t for t in texts[:-3]] + texts[-3:]
        written = list(csv.reader(folder.read("out.csv").splitlines()))
        assert written == [[guard + "=t", "N"], *([cell, "-1"] for cell in cells)]


def test_bytes_that_need_a_guard_read_back(folder):
    folder.write("s.jsonl", '{"b": "+A=="}')
    sql = declare("s", "b BYTES") + "SELECT * FROM s;"
    folder.run(sql, "--out", "out.csv")
    assert folder.read("out.csv") == "B\n'+A==\n"
    assert folder.run(sql, "--in", "out.csv").rows == [{"B": "+A=="}]
