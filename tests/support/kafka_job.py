"""Runs a SQL script on a real broker, with topics of its own and records written as short text.

A record is `topic key=value@timestamp`, with `~` for null and `[p3]` after the topic for a
partition. `${T}` in the script is the prefix of its topics.
"""

import json
import re
import shutil

from support.broker import wait_until

RECORD = re.compile(r"(\w+) (?:\[p(\d+)\] )?([^=]*)=(.*)@(\d+)")


def source(kind, name, columns, *settings):
    listed = ", ".join([f"KAFKA_TOPIC='${{T}}{name}'", "VALUE_FORMAT='DELIMITED'", *settings])
    return f"CREATE {kind} {name} ({columns}) WITH ({listed});\n"


def result(kind, query, *settings):
    listed = ", ".join(["KAFKA_TOPIC='${T}out'", *settings])
    return f"CREATE {kind} out WITH ({listed}) AS {query};\n"


def as_bytes(text):
    return None if text == "~" else text.encode()


def as_text(data):
    return "~" if data is None else data.decode(errors="backslashreplace")


class KafkaJob:
    def __init__(self, weir, broker, folder):
        self.weir, self.broker, self.folder = weir, broker, folder
        self.prefix = broker.unique("t") + "_"
        self.app = broker.unique("app")
        self.script = folder / "job.sql"
        self.log = folder / "log"

    def create(self, *names, partitions=1, config=None):
        for name in names:
            self.broker.create_topic(self.prefix + name, partitions, config)

    def send(self, *records, config=None):
        by_topic = {}
        for record in records:
            topic, partition, key, value, time = RECORD.fullmatch(record).groups()
            fields = as_bytes(key), as_bytes(value), int(time), int(partition or -1)
            by_topic.setdefault(topic, []).append(fields)
        for topic, fields in by_topic.items():
            self.broker.produce(self.prefix + topic, fields, config)

    def arguments(self, command, sql):
        self.script.write_text(sql)
        where = "--brokers", self.broker.address, "--define", f"T={self.prefix}"
        if command != "run":
            return command, self.script, *where
        state = "--state-dir", self.folder / "state", "--ledger", self.folder / "ledger.json"
        return command, self.script, *where, "--app", self.app, *state

    def command(self, command, sql, *args, **options):
        return self.weir(*self.arguments(command, sql), *args, **options)

    def run(self, sql, *args, **options):
        """Runs to the end of the input."""
        return self.command("run", sql, "--exit-at-end", *args, **options)

    def start(self, sql, *args):
        with self.log.open("a") as log:
            return self.weir.start(*self.arguments("run", sql), *args, stderr=log)

    def lose_disk(self):
        shutil.rmtree(self.folder / "state")

    def records(self, topic="out", settled=True):
        return self.broker.read(self.prefix + topic, settled)

    def values(self):
        return [as_text(record.value) for record in self.records()]

    def await_results(self, count):
        def enough():
            exists = self.prefix + "out" in self.broker.topics()
            return exists and len(self.records(settled=False)) >= count

        wait_until(enough, f"{count} results")

    def rejects(self):
        """(reason, key) of each."""
        records = self.broker.read(f"{self.app}-rejects")
        return [(dict(r.headers)["weir.reason"].decode(), as_text(r.key)) for r in records]

    def total(self, field):
        steps = json.loads((self.folder / "ledger.json").read_text())["steps"]
        return sum(step[field] for step in steps)
