"""Text is UTF-8 unless something says otherwise, and a reader changes none of it."""

import json

import pytest

from support.pipelines import declare
from support.sources import T

COPY = declare("s", "city STRING") + "SELECT * FROM s;"


def saved(name, texts):
    if name == "s.csv":
        return "city\n" + "".join(text + "\n" for text in texts)
    lines = [json.dumps({"city": text}, ensure_ascii=False) for text in texts]
    return "\n" + "\n".join(lines) if name == "s.jsonl" else "[\n" + ",\n".join(lines) + "]"


@pytest.mark.parametrize("name", ["s.csv", "s.jsonl", "s.json"])
def test_a_damaged_character_costs_only_its_row(folder, name):
    texts = ["Zürich", *["Bern"] * 3000]
    folder.write(name, saved(name, [*texts, "€"]).encode().replace("€".encode(), b"\xe2\x82"))
    done = folder.run(COPY, "--rejects", "rejects.out")
    assert [row["CITY"] for row in done.rows] == texts
    [reject] = folder.rows("rejects.out")
    assert reject["detail"].startswith(f"{name}:3003:") and "--encoding" in reject["detail"]
    said = folder.weir("init", name).stderr
    assert f"{name}:3003:" in said and "--encoding" in said


@pytest.mark.parametrize("name", ["s.csv", "s.jsonl"])
def test_no_encoding_is_guessed(folder, name):
    folder.write(name, saved(name, ["Łódź"]).encode("cp1250"))
    for done in (folder.run(COPY, status=1), folder.weir("init", name, status=1)):
        assert f"{name}:2:" in done.stderr and "--encoding" in done.stderr and done.stdout == ""
    assert folder.run(COPY, "--encoding", "windows-1250").rows == [{"CITY": "Łódź"}]


def test_a_header_must_be_text_too(folder):
    folder.write("s.csv", "city,größe\nBern,1\n".encode("cp1252"))
    said = folder.run(COPY, status=1).stderr
    assert "s.csv:1:8: cannot read the header" in said and "--encoding" in said


def test_a_byte_order_mark_outranks_the_option(folder):
    for codec in ("utf-8-sig", "utf-16", "utf-32"):
        folder.write("s.csv", saved("s.csv", ["Zürich"]).encode(codec))
        assert folder.run(COPY, "--encoding", "latin1").rows == [{"CITY": "Zürich"}]


def test_apostrophes_stay(folder):
    texts = ["'=x", "'-5 degrees", "'-5", "'s-Hertogenbosch", "''@a", "'+A1"]
    folder.write("s.csv", "'=city\n" + "\n".join(texts) + '\n"\'=1,2"\n')
    done = folder.run(declare("s", "`'=city` STRING") + "SELECT * FROM s;")
    assert [row["'=city"] for row in done.rows] == [*texts, "'=1,2"]


def test_invalid_text_on_a_topic_is_rejected_wherever_it_is(job):
    job.create("s")
    good = (b"k", b'{"v":"Z\xc3\xbcrich"}', T, 0)
    bad = [(b"\xff", good[1]), (b"k", b'{"v":"\xe2\x82"}'), (b"k", rb'{"v":"\ud83d"}')]
    job.broker.produce(job.prefix + "s", [*((*pair, T, 0) for pair in bad), good])
    job.run(
        "CREATE STREAM s (k STRING KEY, v STRING) WITH (KAFKA_TOPIC='${T}s', VALUE_FORMAT='JSON');"
        "CREATE STREAM out WITH (KAFKA_TOPIC='${T}out') AS SELECT * FROM s;"
    )
    assert job.values() == ['{"V":"Zürich"}']
    assert [reason for reason, _ in job.rejects()] == ["undecodable"] * 3
