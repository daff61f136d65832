"""Stopping while the group's leader has not yet handed out the partitions."""

import socket
import struct
import time
from contextlib import closing

from confluent_kafka import TopicPartition

from support.broker import wait_until
from support.kafka_job import result, source

COPY = source("STREAM", "clicks", "k STRING KEY, v BIGINT") + result(
    "STREAM", "SELECT * FROM clicks"
)
JOIN_GROUP, VERSION, TIMEOUT_MS = 11, 2, 20_000


def sized(data, form=">h"):
    return struct.pack(form, len(data)) + data


class SilentLeader:
    """Joins a group, and never sends an assignment, which no real client can be made to do."""

    def __init__(self, connection, group):
        self.connection, self.group, self.member = connection, group.encode(), b""

    def read(self, form):
        data = self.connection.recv(struct.calcsize(form), socket.MSG_WAITALL)
        return struct.unpack(form, data)

    def join(self):
        """How many members the leader is told of."""
        request = struct.pack(">hhi", JOIN_GROUP, VERSION, 0) + sized(b"") + sized(self.group)
        request += struct.pack(">ii", TIMEOUT_MS, TIMEOUT_MS) + sized(self.member)
        request += sized(b"consumer") + struct.pack(">i", 1) + sized(b"cooperative-sticky")
        no_topics = struct.pack(">hii", 0, 0, -1)
        self.connection.sendall(sized(request + sized(no_topics, ">i"), ">i"))

        size, _correlation, _throttle, _error, _generation = self.read(">iiihi")
        (rest,) = self.read(f"{size - 14}s")
        for _field in "protocol", "leader", "member":
            end = 2 + int.from_bytes(rest[:2])
            self.member, rest = rest[2:end], rest[end:]
        return int.from_bytes(rest[:4])


def test_a_stop_before_the_first_assignment_is_clean(job):
    job.create("clicks")
    job.send("clicks a=1@1000")
    host, port = job.broker.address.split(":")
    # Asking for a group's offsets has a new broker make the topic that groups need.
    with closing(job.broker.consumer()) as consumer:
        consumer.committed([TopicPartition(job.prefix + "clicks", 0)])
    with socket.create_connection((host, int(port))) as connection:
        leader = SilentLeader(connection, job.app)
        wait_until(lambda: leader.join() == 1, "the leader to join")
        process = job.start(COPY)
        wait_until(lambda: leader.join() == 2, "Weir to join")
        time.sleep(0.5)  # for it to read the broker's answer
        process.terminate()
        assert process.wait() == 0, job.log.read_text()
    assert job.records() == []
