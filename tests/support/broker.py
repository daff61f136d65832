"""A real Kafka, and a client for it that shares no code with Weir."""

import random
import socket
import subprocess
import time
import uuid
from contextlib import ExitStack, closing
from functools import partial
from typing import NamedTuple

from confluent_kafka import Consumer, KafkaError, KafkaException, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, NewTopic

from support import ROOT

TIMEOUT_S = 90
LEADERLESS = {
    KafkaError.NOT_LEADER_FOR_PARTITION,
    KafkaError.LEADER_NOT_AVAILABLE,
    KafkaError.UNKNOWN_TOPIC_OR_PART,
    KafkaError._UNKNOWN_PARTITION,
}


class Record(NamedTuple):
    """To produce, a tuple of the first two or more fields will do; text is sent as UTF-8."""

    key: bytes | None
    value: bytes | None
    timestamp: int = 0  # 0: now
    partition: int = -1  # -1: by the key
    headers: list | None = None
    offset: int = -1


def record_of(m):
    return Record(m.key(), m.value(), m.timestamp()[1], m.partition(), m.headers(), m.offset())


def wait_until(condition, what, timeout=TIMEOUT_S):
    """Returns the first true result of `condition()`."""
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        assert time.monotonic() < deadline, f"waited {timeout} s for {what}"
        time.sleep(0.05)
    return result


def free_ports(count):
    """The first of `count` free ports in a row, below those that the kernel hands to clients."""
    while True:
        first = random.SystemRandom().randrange(12000, 32000)
        try:
            with ExitStack() as held:
                for port in range(first, first + count):
                    held.enter_context(socket.socket()).bind(("127.0.0.1", port))
        except OSError:
            continue
        return first


class Cluster:
    """Nodes run by scripts/kafka. `settings` are further arguments for its start."""

    def __init__(self, folder, *settings, nodes=1):
        self.folder = folder
        self.address = self._run(
            "start", "--port", free_ports(2 * nodes), "--nodes", nodes, *settings
        )

    def _run(self, action, *args):
        command = [ROOT / "scripts/kafka", action, "--dir", self.folder, *map(str, args)]
        return subprocess.check_output(command, text=True).strip()

    def pid(self, node=1):
        return int((self.folder / str(node) / "pid").read_text())

    def kill(self, node):
        self._run("stop", "--kill", "--node", node)

    def restart(self, node):
        self._run("start", "--node", node)

    def close(self):
        self._run("stop", "--kill")


class Broker:
    """`config` holds further librdkafka settings, such as those of a login."""

    def __init__(self, address, config=None):
        self.address = address
        self.config = {"bootstrap.servers": address, "log_level": 3, **(config or {})}
        self.admin = AdminClient(self.config)

    @staticmethod
    def unique(stem):
        """A name for a topic or an application that no other test uses."""
        return f"{stem}_{uuid.uuid4().hex[:8]}"

    def topics(self):
        return self.admin.list_topics(timeout=TIMEOUT_S).topics

    def create_topic(self, name, partitions=1, config=None):
        """Returns `name` once every partition answers."""
        topic = NewTopic(name, partitions, config=config or {})
        self.admin.create_topics([topic], operation_timeout=TIMEOUT_S)[name].result()

        def answers():
            try:
                return len(self.ends(name)) == partitions
            except KafkaException:
                return False

        wait_until(answers, f"the leaders of {name}")
        return name

    def delete_topic(self, name):
        self.admin.delete_topics([name], operation_timeout=TIMEOUT_S)[name].result()
        wait_until(lambda: name not in self.topics(), f"the deletion of {name}")

    def producer(self, config=None):
        """One that places keys as Java does."""
        ours = {"partitioner": "murmur2_random", "enable.idempotence": True}
        return Producer({**self.config, **ours, **(config or {})})

    def consumer(self, config=None):
        ours = {
            "group.id": "test-reader",
            "isolation.level": "read_committed",
            "enable.auto.commit": False,
            "enable.partition.eof": True,
            "fetch.wait.max.ms": 10,
            "fetch.queue.backoff.ms": 10,
        }
        return Consumer({**self.config, **ours, **(config or {})})

    def produce(self, topic, records, config=None):
        """Returns once all of `records` are written."""
        failures = []
        reports = {
            "delivery.report.only.error": True,
            "on_delivery": lambda error, _: failures.append(error),
        }
        producer = self.producer({**reports, **(config or {})})
        for fields in records:
            key, value, timestamp, partition, headers, _ = Record(*fields)
            while True:
                try:
                    producer.produce(
                        topic, value, key, partition, timestamp=timestamp, headers=headers
                    )
                    break
                except BufferError:
                    producer.poll(0.05)
        assert producer.flush(TIMEOUT_S) == 0 and not failures, failures[:3]

    def ends(self, topic):
        """The high watermark of each partition."""
        with closing(self.consumer({"isolation.level": "read_uncommitted"})) as probe:
            count = len(probe.list_topics(topic, TIMEOUT_S).topics[topic].partitions)

            def end(partition):
                """None while a new topic is listed but has no leader yet."""
                try:
                    return probe.get_watermark_offsets(TopicPartition(topic, partition), TIMEOUT_S)
                except KafkaException as error:
                    if error.args[0].code() not in LEADERLESS:
                        raise
                    probe.list_topics(topic, TIMEOUT_S)
                    return None

            return [wait_until(partial(end, p), f"a leader of {topic}")[1] for p in range(count)]

    def read(self, topic, settled=True):
        """The committed Records, by partition and offset. With `settled`, it waits for the
        transactions that are open at the call; without, it stops at the first of them."""
        ends = dict(enumerate(self.ends(topic)))
        assert ends, f"there is no topic {topic}"
        records = []
        deadline = time.monotonic() + TIMEOUT_S
        with closing(self.consumer()) as consumer:
            consumer.assign([TopicPartition(topic, p, -2) for p in ends])
            while ends:
                assert time.monotonic() < deadline, f"{topic} stops short of {ends}"
                for m in consumer.consume(10000, 0.02):
                    if not m.error():
                        records.append(record_of(m))
                        if len(records) % 10_000 == 0:
                            deadline = time.monotonic() + TIMEOUT_S
                    elif m.error().code() != KafkaError._PARTITION_EOF:
                        raise KafkaException(m.error())
                    elif not settled or m.offset() >= ends.get(m.partition(), 0):
                        ends.pop(m.partition(), None)
        return sorted(records, key=lambda record: (record.partition, record.offset))

    def snapshot(self, *prefixes):
        """The committed Records of every topic with one of these prefixes, by topic."""
        return {name: self.read(name) for name in self.topics() if name.startswith(prefixes)}

    def read_all(self, topics):
        """The committed Records of many topics that nothing writes to any more, by topic."""
        known, records = self.topics(), {topic: [] for topic in topics}
        unread = {(topic, p) for topic in topics for p in known[topic].partitions}
        deadline = time.monotonic() + TIMEOUT_S
        with closing(self.consumer()) as consumer:
            consumer.assign([TopicPartition(*place, -2) for place in unread])
            while unread:
                assert time.monotonic() < deadline, f"{unread} have no end"
                for m in consumer.consume(10000, 0.02):
                    if not m.error():
                        records[m.topic()].append(record_of(m))
                    elif m.error().code() == KafkaError._PARTITION_EOF:
                        unread.discard((m.topic(), m.partition()))
                    else:
                        raise KafkaException(m.error())
        return records
