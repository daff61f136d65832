"""Applications that release 0.1 ran on misplaced keys, or on a timestamp from the future.

To record them again: PYTHONPATH=tests python -m formats.mishaps PATH-OF-WEIR-0.1
"""

import json
import lzma
import sys
from tempfile import TemporaryDirectory

from confluent_kafka import TopicPartition

from formats import fixture
from support.broker import Record
from support.command import Command

RECORDED = fixture.HERE / "releases/0.1/mishaps.json.xz"
T = 1700000040000
Y2099 = 4070908800000
KEYS = range(24)

SOURCES = """
CREATE STREAM orders (k STRING KEY, ts BIGINT)
    WITH (KAFKA_TOPIC='${A}-orders', VALUE_FORMAT='DELIMITED', TIMESTAMP='ts');
CREATE TABLE users (k STRING PRIMARY KEY, ts BIGINT)
    WITH (KAFKA_TOPIC='${A}-users', VALUE_FORMAT='DELIMITED', TIMESTAMP='ts');
"""
COUNT = "CREATE TABLE n WITH (KAFKA_TOPIC='${A}-n') AS SELECT k, COUNT(*) FROM orders GROUP BY k;"
JOIN = """CREATE STREAM j WITH (KAFKA_TOPIC='${A}-j') AS
    SELECT o.k, o.ts, u.ts FROM orders o LEFT JOIN users u ON o.k = u.k;"""
WINDOW = """CREATE TABLE w WITH (KAFKA_TOPIC='${A}-w') AS SELECT k, COUNT(*) FROM orders
    WINDOW TUMBLING (SIZE 1 MINUTE, GRACE PERIOD 10 SECONDS) GROUP BY k;"""

# Each application's queries, and how its orders and its users were placed.
APPS = {
    "crc32": (COUNT + JOIN, "crc32", "crc32"),
    "expired": (COUNT, "crc32", "crc32"),
    "custom": (COUNT + JOIN, "by number", "by number"),
    "mixed": (JOIN, "murmur2", "crc32"),
    "split": (COUNT, "by time", "murmur2"),
    "frozen": (COUNT + WINDOW, "murmur2", "murmur2"),
}


def send(broker, topic, placement, time):
    """One record of each key."""
    partition_of = {"by number": lambda k: k % 4, "by time": lambda k: (k + time) % 4}
    place = partition_of.get(placement, lambda _: -1)
    records = [Record(b"%d" % k, b"%d" % time, T, place(k)) for k in KEYS]
    broker.produce(topic, records, {"partitioner": "consistent"} if placement == "crc32" else None)


def run(weir, broker, app, folder, **options):
    with open(script := f"{folder}/{app}.sql", "w") as file:
        file.write(SOURCES + APPS[app][0])
    where = "--brokers", broker.address, "--app", app, "--state-dir", folder
    return weir("run", script, *where, "--define", f"A={app}", "--exit-at-end", **options)


def record(weir, broker, app, folder):
    _, orders, users = APPS[app]
    for name in ("orders", "users"):
        broker.create_topic(f"{app}-{name}", 4, {"retention.ms": "-1"})
    send(broker, f"{app}-users", users, T)
    for time in (T + 1, Y2099 if app == "frozen" else T + 2):
        send(broker, f"{app}-orders", orders, time)
        run(weir, broker, app, folder)
    if app == "expired":
        ends = enumerate(broker.ends(f"{app}-orders"))
        trims = [TopicPartition(f"{app}-orders", p, end) for p, end in ends]
        for done in broker.admin.delete_records(trims).values():
            done.result()
    return fixture.dump(broker, app, f"{app}-")


if __name__ == "__main__":
    with fixture.new_broker() as own_broker, TemporaryDirectory() as state:
        dumps = {name: record(Command(sys.argv[1]), own_broker, name, state) for name in APPS}
    RECORDED.write_bytes(lzma.compress(json.dumps(dumps).encode()))
