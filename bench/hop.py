"""Live input through one hop on few or many partitions: latency, internal messages and idling."""

import statistics
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from typing import Any

from confluent_kafka import OFFSET_BEGINNING, TopicPartition
from engines import weir_arguments
from live import idle_percent, next_value
from sitting import Sitting, heading, row
from workloads import Workload

WIDTHS, WORKERS = (4, 16, 64, 200), (1, 2)
RATE, RECORDS, WARMING_RECORDS = 100, 1500, 8000
SQL = """
CREATE STREAM events (id STRING KEY, who STRING, n INT)
    WITH (KAFKA_TOPIC='{events}', VALUE_FORMAT='DELIMITED');
CREATE TABLE latest WITH (KAFKA_TOPIC='{out}') AS SELECT who, MAX(n) FROM events GROUP BY who;
"""


def arrivals(reader: Any, count: int) -> dict[int, float]:
    seen = {}
    for _ in range(count):
        number = int(next_value(reader))
        seen[number] = time.monotonic()
    return seen


def latencies_ms(producer: Any, reader: Any, topic: str, numbers: range) -> list[float]:
    """From handing a record to a producer, until a consumer reads its committed result."""
    sent = {}
    with ThreadPoolExecutor(1) as pool:
        reading = pool.submit(arrivals, reader, len(numbers))
        started = time.monotonic()
        for number in numbers:
            time.sleep(max(started + (number - numbers.start) / RATE - time.monotonic(), 0))
            sent[number] = time.monotonic()
            producer.produce(topic, f"u{number % 1000},{number}", f"e{number}")
            producer.poll(0)
        seen = reading.result()
    if seen.keys() != sent.keys():
        sys.exit("the results are not those of the records")
    return [(seen[number] - sent[number]) * 1000 for number in numbers]


def measure(sitting: Sitting, width: int, workers: int, settling: int) -> None:
    def internal_offsets() -> int:
        names = [name for name in broker.topics() if name.startswith(state.name + "-")]
        return sum(sum(broker.ends(name)) for name in names if name.endswith("-repartition"))

    broker = sitting.broker
    events, out = sitting.new_output(width), sitting.new_output(width)
    arguments, state = weir_arguments(broker, sitting.folder, SQL.format(events=events, out=out))
    command = [sitting.options.weir, *arguments, "--threads", str(workers)]
    producer = broker.producer({"linger.ms": 0})
    reader = broker.consumer({"enable.partition.eof": False, "fetch.wait.max.ms": 5})
    with closing(reader), subprocess.Popen(command, stderr=subprocess.DEVNULL) as weir:
        try:
            reader.assign([TopicPartition(out, p, OFFSET_BEGINNING) for p in range(width)])
            latencies_ms(producer, reader, events, range(settling))
            before = internal_offsets()
            taken = latencies_ms(producer, reader, events, range(settling, settling + RECORDS))
            messages, idle = internal_offsets() - before, idle_percent(weir.pid)
        finally:
            weir.terminate()
    median, p99 = statistics.median(taken), statistics.quantiles(taken, n=100)[98]
    row(width, workers, f"{median:.0f}", f"{p99:.0f}", f"{messages:,}", f"{idle:.1f}")


def hop(sitting: Sitting, _workloads: list[Workload]) -> None:
    columns = "Partitions", "Workers", "Median ms", "p99 ms", "Internal offsets"
    title = f"{RECORDS:,} records through one hop, at {RATE} a second"
    heading(title, *columns, "Idle, % of a core")
    # A broker takes several times as long over a commit until its JVM has warmed up.
    settling = WARMING_RECORDS
    for width in WIDTHS:
        for workers in WORKERS:
            measure(sitting, width, workers, settling)
            settling = RECORDS // 3
