"""What the benchmarks of a running application share: its process, and input that keeps coming."""

import json
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

from confluent_kafka import TopicPartition
from workloads import Row


class Process:
    """An application in a consumer group, which reads one topic and logs to a file."""

    def __init__(self, command: list[Any], broker: Any, app: str, topic: str, log: Path) -> None:
        self.command, self.topic, self.log = list(map(str, command)), topic, log
        self.probe = broker.consumer({"group.id": app, "isolation.level": "read_uncommitted"})
        self.start()

    def start(self) -> None:
        with self.log.open("w") as log:
            self.child = subprocess.Popen(self.command, stdin=subprocess.DEVNULL, stderr=log)

    def kill(self) -> None:
        self.child.kill()
        self.child.wait()

    def close(self) -> None:
        self.kill()
        self.probe.close()

    def await_commit(self, offsets: list[int]) -> None:
        """Until the group has committed at least these offsets, by partition."""
        places = [TopicPartition(self.topic, number) for number in range(len(offsets))]
        while any(p.offset < offsets[p.partition] for p in self.probe.committed(places, 60)):
            if self.child.poll() is not None:
                sys.exit(f"it ended by itself:\n{self.log.read_text()}")
            time.sleep(0.02)


class Feeder:
    """Writes rows to one topic, and knows where that ends."""

    def __init__(self, broker: Any, topic: str, partitions: int) -> None:
        self.topic = broker.create_topic(topic, partitions)
        settings = {"compression.type": "lz4", "linger.ms": 100, "on_delivery": self.note}
        self.producer = broker.producer(settings)
        self.ends = [0] * partitions

    def note(self, error: Any, message: Any) -> None:
        if error:
            sys.exit(f"the input was not written: {error}")
        self.ends[message.partition()] = message.offset() + 1

    def emit(self, key: str, row: Row) -> None:
        while len(self.producer) > 20_000:
            self.producer.poll(0.01)
        self.producer.produce(self.topic, json.dumps(row), key, timestamp=row["ts"])

    def flush(self) -> list[int]:
        self.producer.flush()
        return list(self.ends)


def folder_mb(*folders: Path) -> float:
    """Files may come and go meanwhile, which `du` takes in its stride."""
    done = subprocess.run(["du", "-sbc", *folders], capture_output=True, text=True, check=False)
    return int(done.stdout.split()[-2]) / 1e6
