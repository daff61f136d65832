"""An application in mid-run, as files: its topics, its offsets and its state folder."""

import json
import lzma
import re
import tarfile
from contextlib import closing, contextmanager
from itertools import groupby, zip_longest
from pathlib import Path
from tempfile import TemporaryDirectory

from confluent_kafka import TopicPartition
from confluent_kafka.admin import ConfigResource, NewTopic, OffsetSpec

from support.broker import TIMEOUT_S, Broker, Cluster, Record, wait_until

HERE = Path(__file__).parent
APP = "kept"
SETTINGS = ["cleanup.policy", "retention.ms", "retention.bytes", "delete.retention.ms"]
# Nothing may be compacted or refused for its age, whatever the clock says today.
BROKER_SETTINGS = [f"log.cleaner.backoff.ms={2**40}", f"log.message.timestamp.after.max.ms={2**62}"]


@contextmanager
def new_broker():
    """The application's names are fixed, so each run of it needs a cluster of its own."""
    with (
        TemporaryDirectory() as folder,
        closing(Cluster(folder, "--brief", *BROKER_SETTINGS)) as cluster,
    ):
        yield Broker(cluster.address)


def run(every_store, broker, state, *more, **options):
    return every_store(broker.address, state, HERE / "every_store.sql", *more, **options)


def as_text(data):
    """Latin-1 keeps every byte, and leaves text readable."""
    return None if data is None else data.decode("latin-1")


def as_bytes(text):
    return None if text is None else text.encode("latin-1")


def own_topics(broker):
    topics = broker.topics().items()
    return {name: len(t.partitions) for name, t in sorted(topics) if not name.startswith("__")}


def answer(broker):
    """What the application has written: a table's last values, and a stream's records, sorted."""
    names = [n for n in own_topics(broker) if n.startswith(("table.", "stream.", f"{APP}-rej"))]
    results = {}
    for name, records in broker.read_all(names).items():
        rows = [[as_text(record.key), as_text(record.value)] for record in records]
        if name.startswith("table."):
            rows = [[key, value] for key, value in dict(rows).items() if value is not None]
        results[name] = sorted(rows, key=repr)
    return results


def dump(broker, app=APP, prefix=""):
    """The topics that start with `prefix`, and the application's offsets in them."""
    widths = {name: n for name, n in own_topics(broker).items() if name.startswith(prefix)}
    records = broker.read_all(widths)
    described = broker.admin.describe_configs([ConfigResource("topic", name) for name in widths])
    topics = {}
    with closing(broker.consumer({"group.id": app})) as group:
        for resource, settings in described.items():
            name, partitions = resource.name, []
            places = [TopicPartition(name, p) for p in range(widths[name])]
            for place in group.committed(places, TIMEOUT_S):
                low, high = group.get_watermark_offsets(place, TIMEOUT_S)
                messages = [
                    [r.offset, r.timestamp, as_text(r.key), as_text(r.value)]
                    + [[header, as_text(value)] for header, value in r.headers or []]
                    for r in records[name]
                    if r.partition == place.partition
                ]
                partitions.append(
                    {"low": low, "high": high, "committed": place.offset, "messages": messages}
                )
            chosen = {key: settings.result()[key].value for key in SETTINGS}
            topics[name] = {"settings": chosen, "partitions": partitions}
    return topics


def idle_topics(topics):
    """The changelogs that are empty, and the hops with no record that is still to be read."""
    idle = []
    for name, topic in topics.items():
        unread = [m for p in topic["partitions"] for m in p["messages"] if m[0] >= p["committed"]]
        if name.endswith("-repartition") and "weir.anchor" not in name:
            unread = [message for message in unread if re.search(r"k\d", message[3])]
        elif not name.endswith("-changelog"):
            continue
        idle += [] if unread else [name]
    return idle


def transactions(index, partition):
    """Lists of records that fill the partition's offsets, if they are committed and aborted by
    turns: each also takes an offset for its marker. What was trimmed or aborted is made up."""
    filler = Record(b"filler", b"", 1, index)
    records = dict.fromkeys(range(partition["low"]), filler)
    for offset, timestamp, key, value, *headers in partition["messages"]:
        headers = [(name, as_bytes(content)) for name, content in headers]
        records[offset] = Record(as_bytes(key), as_bytes(value), timestamp, index, headers)
    turns = [] if 0 in records else [[]]
    for is_record, run in groupby(range(partition["high"]), records.__contains__):
        markers = 0 if is_record else 2 if turns[-1] else 1
        turns.append([records.get(offset, filler) for offset in run][markers:])
    return turns


def write(broker, topics):
    """Every message gets the offset that it had."""
    plain, rounds = broker.producer({"linger.ms": 20}), []
    places = [(n, i, p) for n, t in topics.items() for i, p in enumerate(t["partitions"])]
    for name, index, partition in places:
        runs = [[(name, record) for record in run] for run in transactions(index, partition)]
        is_plain = len(runs[0]) == partition["high"]
        fits = is_plain or sum(len(run) + 1 for run in runs if run) == partition["high"]
        assert fits, f"{name} has a marker of an empty transaction; record the fixture again"
        rounds.append([] if is_plain else runs)
        send(plain, runs if is_plain else [])
    assert plain.flush(TIMEOUT_S) == 0
    producer = broker.producer({"transactional.id": "fixture", "linger.ms": 20})
    producer.init_transactions(TIMEOUT_S)
    for turn, runs in enumerate(zip_longest(*rounds, fillvalue=[])):
        producer.begin_transaction()
        send(producer, runs)
        assert producer.flush(TIMEOUT_S) == 0
        (producer.abort_transaction if turn % 2 else producer.commit_transaction)(TIMEOUT_S)

    def is_written():
        """Markers are written after their transaction has ended."""
        asked = {TopicPartition(name, index): OffsetSpec.latest() for name, index, _ in places}
        ends = {
            (at.topic, at.partition): end.result().offset
            for at, end in broker.admin.list_offsets(asked).items()
        }
        return all(ends[name, index] == p["high"] for name, index, p in places)

    wait_until(is_written, "the offsets of the dump")
    trims = [TopicPartition(name, index, p["low"]) for name, index, p in places if p["low"]]
    for done in broker.admin.delete_records(trims).values() if trims else []:
        done.result()


def send(producer, runs):
    for name, r in (pair for run in runs for pair in run):
        producer.produce(
            name, r.value, r.key, r.partition, timestamp=r.timestamp, headers=r.headers
        )


def create(broker, topics):
    for made in broker.admin.create_topics(topics, operation_timeout=TIMEOUT_S).values():
        made.result()
    wait_until(lambda: {t.topic for t in topics} <= set(own_topics(broker)), "the topics")


def load(broker, topics, app=APP):
    create(
        broker, [NewTopic(n, len(t["partitions"]), config=t["settings"]) for n, t in topics.items()]
    )
    write(broker, topics)
    offsets = [
        TopicPartition(name, index, partition["committed"])
        for name, topic in topics.items()
        for index, partition in enumerate(topic["partitions"])
        if partition["committed"] >= 0
    ]
    with closing(broker.consumer({"group.id": app})) as group:
        group.commit(offsets=offsets, asynchronous=False)


def produce(broker, inputs):
    producer = broker.producer()
    send(producer, [[(topic, Record(*r)) for r in records] for topic, records in inputs.items()])
    assert producer.flush(TIMEOUT_S) == 0


class Fixture:
    """`topics` is a dump; `inputs` come after it, and `answer` is what all the input must give."""

    def __init__(self, release):
        self.folder = HERE / "releases" / release

    def save(self, state, **parts):
        self.folder.mkdir(parents=True, exist_ok=True)
        (self.folder / "kafka.json.xz").write_bytes(lzma.compress(json.dumps(parts).encode()))
        with tarfile.open(self.folder / "state.tar.xz", "w:xz") as archive:
            # RocksDB's diary is no part of the state.
            archive.add(state / APP, APP, filter=lambda m: None if "/LOG" in m.name else m)

    def read(self):
        return json.loads(lzma.decompress((self.folder / "kafka.json.xz").read_bytes()))

    def unpack_state(self, state):
        with tarfile.open(self.folder / "state.tar.xz") as archive:
            archive.extractall(state)
