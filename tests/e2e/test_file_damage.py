"""Damage costs only the row that has it, or else stops the run at a named place."""

import json

import pytest

from support.pipelines import declare, json_lines

COPY = declare("s", "n INT, t STRING") + "SELECT * FROM s;"


def read(folder, content, *flags, name="s.txt", **options):
    folder.write(name, content)
    return folder.run(COPY, "--in", name, "--rejects", "rejects.jsonl", *flags, **options)


def assert_only_row_2_is_lost(folder, done, place, words):
    assert [row["N"] for row in done.rows] == [1, 3]
    [reject] = folder.rows("rejects.jsonl")
    assert reject["detail"].startswith(place) and words in reject["detail"]


@pytest.mark.parametrize(
    ("codec", "bad", "name"),
    [
        ("shift-jis", b"\xff", "shift-jis"),
        ("utf-16-le", b"\x00\xdc", None),
        ("utf-16-be", b"\xd8\x00", None),
        ("utf-16-le", b"\x00\xdc", "utf16le"),
        ("utf-16-be", b"\xdc\x00", "ucs-2be"),
        ("utf-32-le", b"\x00\x00\x11\x00", None),
        ("utf-32-be", b"\x00\x11\x00\x00", None),
        ("utf-32-le", b"\x00\x00\x11\x00", "utf32le"),
    ],
)
def test_bytes_that_are_no_character(folder, codec, bad, name):
    mark = "" if name else "\ufeff"
    content = f"{mark}Sales\nn,t\n1,日\n2,".encode(codec) + bad + "x\n3,本\n".encode(codec)
    done = read(folder, content, *(["--encoding", name] if name else []), status=1)
    assert "error: s.txt:4: " in done.stderr and "with --encoding" in done.stderr
    assert done.stdout == ""


@pytest.mark.parametrize(("codec", "text"), [("cp1255", "שלום"), ("cp1258", "Hanoi")])
def test_the_last_letter_of_a_file_is_kept(folder, codec, text):
    done = read(folder, f"n,t\n1,{text}".encode(codec), "--encoding", codec)
    assert done.rows == [{"N": 1, "T": text}]


def record(n, **changes):
    payload = json.dumps({"n": n})
    return {"topic": "s", "partition": 0, "offset": n, "ts": 5, "payload": payload, **changes}


ROWS = ('{"n":1}', '{"n":3}')
DUMP = (json.dumps(record(1)), json.dumps(record(3)))


@pytest.mark.parametrize(
    ("good", "bad", "words"),
    [
        (ROWS, "null", "a row is a JSON object, not null"),
        (ROWS, '{"n":2,\0"t":"x"}', ""),
        (DUMP, json.dumps(record(2, offset=-1)), 'a number from 0 as its "offset"'),
        (DUMP, json.dumps(record(2, partition=2**31)), 'a number from 0 as its "partition"'),
        (DUMP, json.dumps(record(2, headers=["name"])), "names and values in turn"),
        (DUMP, json.dumps(record(2, headers=[1, "v"])), "names and values in turn"),
        (DUMP, DUMP[0][:30], ""),
    ],
    ids=["null", "zero byte", "offset", "partition", "odd headers", "header name", "cut off"],
)
def test_a_bad_line(folder, good, bad, words):
    done = read(folder, f"{good[0]}\n{bad}\n{good[1]}\n")
    assert_only_row_2_is_lost(folder, done, "s.txt:2:", words)


@pytest.mark.parametrize(
    "content",
    [
        '\ufeff{"n":1}\n\ufeff{"n":3}\n',
        '// exported\n# today\n[{"n":1},\n{"n":3}]\n',
        '```json\n[{"n":1},{"n":3}]\n',
    ],
    ids=["joined by cat", "comments", "fence"],
)
def test_what_is_no_row_is_passed_over(folder, content):
    assert [row["N"] for row in read(folder, content).rows] == [1, 3]
    assert folder.read("rejects.jsonl") == ""


def test_an_array_that_starts_with_no_object(folder):
    done = read(folder, '[7,\n{"n":1},\n{"n":3}]\n', name="s.json")
    assert_only_row_2_is_lost(folder, done, "s.json:1:2", "")


@pytest.mark.parametrize("source", ["s.txt", "-"])
def test_a_last_row_of_totals_is_rejected(folder, source):
    content = "t,n\na,1\nTotal,2\nb,3\nGrand total:,6\n,\n\n"
    folder.write("s.txt", content)
    done = folder.run(COPY, "--in", source, "--rejects", "rejects.jsonl", input=content)
    assert [row["N"] for row in done.rows] == [1, 2, 3]
    [reject] = folder.rows("rejects.jsonl")
    assert ":5:1: the last row looks like totals" in reject["detail"]


FATAL = {
    "s.txt:1:1: cannot read the header": '"n,t\n',
}


@pytest.mark.parametrize("words", FATAL)
def test_damage_that_stops_the_run(folder, words):
    done = read(folder, FATAL[words], status=1)
    assert words in done.stderr and done.stdout == ""
    assert folder.names() == {"job.sql", "s.txt"}


def test_the_log_defuses_control_characters(folder):
    done = read(folder, json_lines([{"n": 1}, {"n": "\x9b2J£"}]))
    assert "\\xc2\\x9b2J£" in done.stderr and "\x9b" not in done.stderr
