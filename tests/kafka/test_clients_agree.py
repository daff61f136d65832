"""The native client, librdkafka and Java agree on every record that any of them writes.

records.c describes the lines that stand for records here.
"""

import random
import subprocess
import time
from contextlib import closing
from functools import cache
from pathlib import Path

import pytest

from support.broker import TIMEOUT_S, Broker, Cluster, wait_until
from support.java import java_command

CODECS = ["none", "gzip", "snappy", "lz4", "zstd"]
AMPLE, SCARCE = 64 << 20, 256 << 10


def word(data):
    return "-" if data is None else "x" + data.hex()


def line(offset, timestamp, key, value, headers):
    words = [key, value, *(part for name, data in headers or [] for part in (name.encode(), data))]
    return " ".join([str(offset), str(timestamp), *map(word, words)])


@cache
def sample():
    """Lines to write, and those of them that are committed. Each has the offset that it gets."""
    rng, lines, committed = random.Random(1), [], []

    def field(*sizes):
        size = rng.choice([None, 0, *sizes])
        return size if size is None else (rng.randbytes(16) * 5 + b"-" * size)[:size]

    for count, ending in [(1, "abort"), (700, "commit"), (300, "abort"), (3, "abort")] * 2:
        for _ in range(count):
            names = rng.choices(["a", "é", "n" * 70], k=rng.choice([0, 0, 1, 3]))
            headers = [(name, field(5, 64)) for name in names]
            value = field(1, 63, 64, 200, 1000)
            if len(lines) == 400:  # more than a fetch asks for, and than a block of any codec
                value = rng.randbytes(200_000) * 2
            timestamp = int(time.time() * 1000) - rng.choice([0, 100, 100_000, 10**8])
            lines.append(line(len(lines), timestamp, field(8, 130), value, headers))
            committed += lines[-1:] * (ending == "commit")
        lines.append(ending)
    return lines, committed


def run(*command, lines=()):
    text = "".join(f"{line}\n" for line in lines)
    done = subprocess.run(
        list(map(str, command)), input=text, capture_output=True, text=True, timeout=TIMEOUT_S
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()


class Clients:
    def __init__(self, build, broker):
        self.program, self.broker = build / "tests/kafka/kafka_records", broker

    def topic(self, stem, config=None):
        return self.broker.create_topic(self.broker.unique(stem), config=config)

    def write(self, client, topic, lines, codec):
        settings = f"weir.client={client}", f"compression.type={codec}"
        run(self.program, "write", self.broker.address, topic, AMPLE, topic, *settings, lines=lines)
        self.await_markers(topic, len(lines))

    def await_markers(self, topic, end):
        """A producer hears that its transaction has ended before the partition does."""
        wait_until(lambda: self.broker.ends(topic) == [end], "the last marker")

    def read_with(self, client, topic, offset=0, memory=AMPLE):
        where = self.broker.address, topic, memory, offset
        return run(self.program, "read", *where, f"weir.client={client}")

    def read(self, topic, offset=0):
        """What both of Weir's readers give."""
        lines = self.read_with("librdkafka", topic, offset)
        assert self.read_with("native", topic, offset) == lines
        assert self.read_with("native", topic, offset, SCARCE) == lines
        return lines

    def assert_holds_sample(self, topic):
        lines, committed = sample()
        assert self.read(topic) == [*committed, f"end {len(lines)} {len(lines)}"]


@pytest.fixture
def clients(build, broker):
    return Clients(build, broker)


@pytest.fixture(scope="module")
def java(tmp_path_factory):
    classes = tmp_path_factory.mktemp("java") / "classes"
    return [*java_command(Path(__file__).parent / "java", classes), "Records"]


def test_both_readers_get_what_java_wrote(clients, java):
    topics, (lines, _) = [clients.topic(codec) for codec in CODECS], sample()
    run(*java, "write", clients.broker.address, *topics, lines=lines)
    for topic in topics:
        clients.await_markers(topic, len(lines))
        clients.assert_holds_sample(topic)


@pytest.mark.parametrize("codec", CODECS)
def test_both_readers_get_what_librdkafka_wrote(clients, codec):
    topic = clients.topic(codec)
    clients.write("librdkafka", topic, sample()[0], codec)
    clients.assert_holds_sample(topic)


def test_every_reader_gets_what_the_native_client_wrote(clients, java):
    topics, (lines, committed) = [clients.topic(codec) for codec in CODECS], sample()
    for topic, codec in zip(topics, CODECS, strict=True):
        clients.write("native", topic, lines, codec)
        clients.assert_holds_sample(topic)
    assert run(*java, "read", clients.broker.address, *topics) == committed * len(topics)


def test_reading_may_start_anywhere(clients):
    topic, (lines, committed) = clients.topic("anywhere"), sample()
    clients.write("native", topic, lines, "lz4")
    end = len(lines)
    # In a committed batch, at its marker, in an aborted batch, at its marker, and at the end.
    for offset in 350, 702, 800, 1003, end:
        rest = [line for line in committed if int(line.split()[0]) >= offset]
        assert clients.read(topic, offset) == [*rest, f"end {end} {end}"]
    assert clients.read(topic, end + 1) == ["out of range"]


def test_the_broker_may_set_the_times_and_change_the_codec(clients):
    config = {"message.timestamp.type": "LogAppendTime", "compression.type": "snappy"}
    topic, (lines, committed) = clients.topic("restamped", config), sample()
    before_ms = int(time.time() * 1000)
    clients.write("native", topic, lines, "zstd")
    found = [line.split() for line in clients.read(topic)[:-1]]
    assert all(int(words[1]) >= before_ms for words in found)
    assert [words[2:] for words in found] == [line.split()[2:] for line in committed]


def test_transactions_that_overlap_and_stay_open(clients):
    topic = clients.topic("overlapping")
    a, b, c = (clients.broker.producer({"transactional.id": topic + name}) for name in "abc")
    plain = clients.broker.producer()

    def send(*producers):
        for producer in producers:
            producer.produce(topic, "v")
            assert producer.flush(TIMEOUT_S) == 0

    def offsets(end):
        clients.await_markers(topic, end)
        *lines, last = clients.read(topic)
        return [int(line.split()[0]) for line in lines], last

    for producer in a, b, c:
        producer.init_transactions(TIMEOUT_S)
        producer.begin_transaction()
    send(plain, a, b, plain, a, c, b)
    assert offsets(7) == ([0], "end 1 7")
    a.abort_transaction(TIMEOUT_S)
    assert offsets(8) == ([0], "end 2 8")
    b.commit_transaction(TIMEOUT_S)
    assert offsets(9) == ([0, 2, 3], "end 5 9")
    a.begin_transaction()
    send(a, c)
    a.commit_transaction(TIMEOUT_S)
    c.abort_transaction(TIMEOUT_S)
    assert offsets(13) == ([0, 2, 3, 6, 9], "end 13 13")


@pytest.mark.kafka
def test_a_compacted_log(build, tmp_path):
    settings = "--brief", "log.cleaner.backoff.ms=50", "log.initial.task.delay.ms=0"
    eager = {
        "cleanup.policy": "compact",
        "min.cleanable.dirty.ratio": 0,
        "segment.ms": 1000,
        "delete.retention.ms": 1,
    }
    now, lines = int(time.time() * 1000), []
    for keys, ending in [("abcd", "commit"), ("be", "abort"), ("ad", "commit"), ("ad", "commit")]:
        for key in keys * 20:
            lines.append(line(len(lines), now - len(lines), key.encode(), b"v" * 50, []))
        lines.append(ending)
    kept = [lines[offset] for offset in (77, 78, len(lines) - 3, len(lines) - 2)]
    with closing(Cluster(tmp_path, *settings)) as cluster:
        clients = Clients(build, Broker(cluster.address))
        topic = clients.topic("compacted", eager)
        clients.write("native", topic, lines, "lz4")
        # Only closed segments are compacted, and a later time closes this one.
        later = int(time.time() * 1000) + 10_000
        clients.broker.produce(topic, [("z", "v", later)])
        wait_until(lambda: len(clients.broker.read(topic)) == len(kept) + 1, "the cleaner")
        end = len(lines) + 1
        rest = [line(len(lines), later, b"z", b"v", []), f"end {end} {end}"]
        assert clients.read(topic) == kept + rest
        assert clients.read(topic, 79) == kept[2:] + rest
