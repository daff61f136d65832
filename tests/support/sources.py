"""Gives the same records to a source from a topic, from a dump and from a file of rows, so that a
test can demand one answer of all three."""

import json
from typing import NamedTuple

import pytest

from support.pipelines import json_lines, parse_lines

T = 1_700_000_000_000
TOPIC, DUMP, ROWS = pytest.param("topic", marks=pytest.mark.kafka), "dump", "rows"


class Outcome(NamedTuple):
    rows: list  # with numbers that have a fraction as text, so that no digit is lost
    rejects: list  # the detail of each
    log: str


def text_of(value):
    return value if value is None or isinstance(value, str) else json.dumps(value)


def exact(text):
    return json.loads(text, parse_float=str)


def row_of(key, value):
    """A file has the key as the field k, beside the other fields."""
    if key is None:
        return text_of(value)
    if isinstance(value, dict) and "schema" in value:
        return json.dumps({**value, "payload": {"k": key, **value["payload"]}})
    members = text_of(value).strip()[1:]
    return '{"k":' + json.dumps(key) + ("" if members == "}" else ",") + members


class Source:
    """The stream or table `s`, read by way of a "topic", a "dump" or "rows"."""

    def __init__(self, request, way):
        self.request, self.way = request, way

    def read(
        self, columns, records, *settings, kind="STREAM", query="STREAM out AS SELECT * FROM s"
    ):
        """`records` are pairs of a key and a value, each as text, or as what JSON would hold. The
        rows come back as on a topic, without the key k."""
        if not any("VALUE_FORMAT" in setting for setting in settings):
            settings = ("VALUE_FORMAT='JSON'", *settings)
        declared = (
            f"CREATE {kind} s ({columns}) WITH (KAFKA_TOPIC='${{T}}s', {', '.join(settings)});"
        )
        made = "WITH (KAFKA_TOPIC='${T}out', VALUE_FORMAT='JSON') AS"
        sql = f"{declared} CREATE {query.replace('AS', made, 1)};"
        return (self._on_kafka if self.way == "topic" else self._on_files)(sql, records)

    def _on_kafka(self, sql, records):
        job = self.request.getfixturevalue("job")
        job.create("s")
        sent = [[text and text.encode() for text in map(text_of, record)] for record in records]
        job.broker.produce(job.prefix + "s", [(*pair, T + i, 0) for i, pair in enumerate(sent)])
        log = job.run(sql).stderr
        results = job.records()
        if "CREATE TABLE out" in sql:
            results = [last for last in {r.key: r for r in results}.values() if last.value]
        rejects = job.broker.read(f"{job.app}-rejects")
        details = [dict(reject.headers)["weir.detail"].decode() for reject in rejects]
        return Outcome([exact(result.value) for result in results], details, log)

    def _on_files(self, sql, records):
        folder = self.request.getfixturevalue("folder")
        if self.way == "rows":
            folder.write("s.jsonl", "".join(row_of(*record) + "\n" for record in records))
        else:
            place = {"topic": "s", "partition": 0, "tstype": "create"}
            lines = [
                {**place, "offset": i, "ts": T + i, "key": text_of(key), "payload": text_of(value)}
                for i, (key, value) in enumerate(records)
            ]
            folder.write("s.jsonl", json_lines(lines))
        done = folder.run(sql, "--define", "T=", "--rejects", "rejects.jsonl")
        rows = [exact(line) for line in done.stdout.splitlines()]
        details = [reject["detail"] for reject in parse_lines(folder.read("rejects.jsonl"))]
        return Outcome(
            [{k: v for k, v in row.items() if k != "K"} for row in rows], details, done.stderr
        )
