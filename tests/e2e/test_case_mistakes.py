"""`weir test` fails a case that is badly written, and says what is wrong with it."""

import json

from support.pipelines import declare

SQL = declare("s", "k INT KEY, n INT") + "CREATE STREAM o AS SELECT * FROM s;"


def given(**fields):
    return {"inputs": [{"topic": "s", "key": 1, "value": {"n": 1}, **fields}]}


MISTAKES = [
    ({"finish": "yes"}, "in a case, 'finish' must be true or false"),
    (given(timestamp="5"), "in a record, 'timestamp' must be a number"),
    (given(timestamp=1.5), "a timestamp is a whole number of milliseconds"),
    ({"inputs": [{"key": 1}]}, "a record in 'inputs' has no topic"),
    ({"sql": "job.sql"}, "either 'statements', or a file in 'sql'"),
    (given(key="one"), 'the input "one" is not a KAFKA INT'),
    (given(key=2**31), "the input 2147483648 is not a KAFKA INT"),
    (given(window={"start": 0, "type": "time"}), "a window needs a start, an end and a type"),
    (given(window={"start": 0, "end": 1, "type": "sesion"}), "'time' or 'session'"),
    (given(headers=[{"value": "YQ=="}]), "a header needs a key"),
    (given(headers=[{"key": "h", "value": "!"}]), "a value in base64 or null"),
    ({"inputs": given()["inputs"] * 8}, "and 3 more"),
]


def test_each_mistake_is_named(folder):
    base = {"statements": [SQL], "outputs": []}
    cases = [{"id": f"case {i}", **base, **fields} for i, (fields, _) in enumerate(MISTAKES)]
    folder.write("cases.jsonl", "".join(json.dumps(case) + "\n" for case in cases))
    report = folder.weir("test", "cases.jsonl", status=1).stdout
    parts = report.split("FAIL ")[1:]
    assert report.endswith(f"0 passed, {len(MISTAKES)} failed\n")
    assert [
        part for part, (_, words) in zip(parts, MISTAKES, strict=True) if words not in part
    ] == []
