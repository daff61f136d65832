"""Topics as rpk and Kafka's console consumer print them."""

import json

import pytest

from support.pipelines import declare, json_lines
from support.sources import T

RECORDS = [("c1", '{"value":5}'), ("c2", '{"value": 7, "note": "a, b: c"}'), ("c1", None)]
STREAM = declare("s", "k STRING KEY, value INT") + "SELECT k, value, ROWTIME AS t FROM s;"
TABLE = declare("s", "k STRING PRIMARY KEY, value INT", kind="TABLE") + "SELECT * FROM s;"


def rpk(records=RECORDS, indent=2, **more):
    objects = [
        {"topic": "s", "key": key, "value": value, "timestamp": T + i, "partition": 0, "offset": i}
        for i, (key, value) in enumerate(records)
    ]
    without_nulls = [{k: v for k, v in (o | more).items() if v is not None} for o in objects]
    return "".join(json.dumps(o, indent=indent) + "\n" for o in without_nulls)


def console(*labels, separator="\t"):
    return "".join(
        separator.join([*(label.format(t=T + i, i=i) for label in labels), key, value or "null"])
        + "\n"
        for i, (key, value) in enumerate(RECORDS)
    )


FORMS = {
    "rpk": rpk(),
    "rpk on one line": rpk(indent=None),
    "rpk by way of pandas": rpk(partition=0.0),
    "console": console("CreateTime:{t}"),
    "console with its last words": console("CreateTime:{t}") + "Processed a total of 3 messages\n",
    "console with everything": console(
        "LogAppendTime:{t}", "Partition:1", "Offset:{i}", "NO_HEADERS"
    ),
    "console with headers": console("CreateTime:{t}", "Delivery:NOT_PRESENT", "Epoch:0", "h:v"),
    "console with bars": console("CreateTime:{t}", "Partition:0", separator=" | "),
    "console with colons": console("CreateTime:{t}", separator=":"),
    "console with hyphens": console("CreateTime:{t}", separator="-"),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_dump_gives_its_records(folder, form):
    folder.write("s.json", FORMS[form])
    done = folder.run(STREAM, "--max-rejects", 0)
    assert done.rows[:2] == [{"K": "c1", "VALUE": 5, "T": T}, {"K": "c2", "VALUE": 7, "T": T + 1}]
    assert folder.run(TABLE, "--max-rejects", 0).rows == [{"K": "c2", "VALUE": 7}]
    printed = " ".join(folder.weir("init", "s.json").stdout.split())
    assert "( rowkey STRING KEY, value BIGINT, note STRING )" in printed


def test_keys_and_values_alone(folder):
    folder.write("s.json", console())
    assert folder.run(TABLE, "--max-rejects", 0).rows == [{"K": "c2", "VALUE": 7}]
    folder.write("s.json", "c1\t5\nc2\t7\nc1\tnull\n")
    done = folder.run(TABLE.replace("JSON", "DELIMITED"), "--in-format", "dump")
    assert done.rows == [{"K": "c2", "VALUE": 7}]


def test_lines_that_name_no_partition_are_sorted_by_time(folder):
    folder.write("s.json", "".join(f'CreateTime:{T + n}\t{{"value":{n}}}\n' for n in (2, 3, 1)))
    assert folder.run(STREAM).rows == [{"K": None, "VALUE": n, "T": T + n} for n in (1, 2, 3)]


@pytest.mark.parametrize(
    "content",
    [
        rpk(RECORDS[:1], headers=[{"key": "g", "value": "1"}, {"key": "h", "value": "a,b"}]),
        f'CreateTime:{T}\tg:1,h:a,b,i:null\tc1\t{{"value":5}}\n',
    ],
    ids=["rpk", "console"],
)
def test_headers(folder, content):
    folder.write("s.json", content)
    sql = declare("s", "value INT, h BYTES HEADER('h')") + "SELECT FROM_BYTES(h, 'utf8') h FROM s;"
    assert folder.run(sql).rows == [{"H": "a,b"}]


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (rpk([RECORDS[0], ("\ufffd", "{}")]), "rpk has replaced bytes"),
        (f'CreateTime:{T}\tc1\t{{"value":5}}\nCreateTime:17', "cut off after CreateTime:"),
        (f'CreateTime:{T}\tc1\t{{"value":5}}\nthe rest of a value', "several lines"),
    ],
    ids=["binary key", "cut off", "two lines"],
)
def test_a_record_that_the_dump_has_spoilt_is_rejected(folder, content, words):
    folder.write("s.json", content)
    assert len(folder.run(STREAM, "--rejects", "rejects.jsonl").rows) == 1
    assert [words in reject["detail"] for reject in folder.rows("rejects.jsonl")] == [True]


def test_rows_may_have_the_names_of_a_dump(folder):
    folder.write("s.json", rpk([("c1", "5")]))
    sql = declare("s", "topic STRING, `offset` INT, value INT") + "SELECT * FROM s;"
    assert folder.run(sql).rows == [{"TOPIC": "s", "offset": 0, "VALUE": 5}]


def test_a_record_of_kcat_may_have_a_field_called_payload(folder):
    line = {"topic": "s", "partition": 0, "offset": 0, "tstype": "create", "ts": T}
    folder.write("s.json", json_lines([{**line, "payload": '{"id":1,"payload":"event"}'}]))
    sql = declare("s", "id INT, payload STRING") + "SELECT * FROM s;"
    assert folder.run(sql).rows == [{"ID": 1, "PAYLOAD": "event"}]


def test_of_several_topics_a_source_reads_its_own(folder):
    def dump(topics):
        return "".join(rpk([("c1", f'{{"value":{i}}}')], topic=t) for i, t in enumerate(topics))

    for topics, values in [("aasbs", [2, 4]), ("sas", [0, 2]), ("aa", [0, 1])]:
        folder.write("s.json", dump(topics))
        assert [row["VALUE"] for row in folder.run(STREAM).rows] == values
    folder.write("s.json", dump("ab"))
    assert "several topics, such as 'a', but none is 's'" in folder.run(STREAM, status=1).stderr
    said = folder.run(STREAM, "--in", "-", input=dump("as"), status=1).stderr
    assert "holds the topics 'a' and 's'" in said
