"""Promptness: the first committed output, latency under a light load, and the cost of idling."""

import json
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from confluent_kafka import OFFSET_BEGINNING, TopicPartition
from engines import PARTITIONS, cpu_seconds, load, weir_arguments
from sitting import LABELS, ROCKSDB, WEIR, Sitting, heading, row, spread
from workloads import WORKLOADS, Row, Shop, Workload

RATE, SECONDS, SETTLING_SECONDS, IDLE_SECONDS, PATIENCE_SECONDS = 1000, 20, 5, 20, 60
FILTER, ENRICH = WORKLOADS[:2]


@contextmanager
def running(sitting: Sitting, engine: str, job: Workload, prefix: str, out: str) -> Iterator[int]:
    """Gives the process's id. The peer is warm, and Weir only just started."""
    if engine == ROCKSDB:
        with closing(sitting.warm_peer(job, engine)) as peer:
            peer.start(job.name, prefix, out)
            yield peer.process.pid
        return
    arguments, _ = weir_arguments(sitting.broker, sitting.folder, job.sql(prefix, out))
    with subprocess.Popen([sitting.options.weir, *arguments], stderr=subprocess.DEVNULL) as weir:
        try:
            yield weir.pid
        finally:
            weir.terminate()


def reader_of(sitting: Sitting, output: str) -> Any:
    reader = sitting.broker.consumer({"enable.partition.eof": False, "fetch.wait.max.ms": 5})
    reader.assign([TopicPartition(output, p, OFFSET_BEGINNING) for p in range(PARTITIONS)])
    reader.poll(0.5)
    return reader


def next_value(reader: Any) -> bytes:
    message = reader.poll(PATIENCE_SECONDS)
    if not message or message.error():
        sys.exit("no more output came")
    return bytes(message.value())


def first_output_seconds(sitting: Sitting) -> float:
    """Of a new application, which must first create its internal topics."""
    prefix, output = sitting.input(FILTER, 0.25).prefix, sitting.new_output()
    with closing(reader_of(sitting, output)) as reader:
        started = time.monotonic()
        with running(sitting, WEIR, FILTER, prefix, output):
            next_value(reader)
            return time.monotonic() - started


def arrivals(reader: Any, count: int) -> dict[str, float]:
    seen = {}
    for _ in range(count):
        result = json.loads(next_value(reader))
        seen[result.get("id") or result["ID"]] = time.monotonic()
    return seen


def latencies_ms(sitting: Sitting, shop: Shop, topic: str, output: str) -> list[float]:
    """From handing a purchase to a producer, until a consumer reads its committed result."""
    producer = sitting.broker.producer()
    count, sent = RATE * (SETTLING_SECONDS + SECONDS), {}
    with closing(reader_of(sitting, output)) as reader, ThreadPoolExecutor(1) as pool:
        reading = pool.submit(arrivals, reader, count)
        started = time.monotonic()
        for number in range(count):
            time.sleep(max(started + number / RATE - time.monotonic(), 0))
            purchase: Row = shop.purchase(number, shop.zipf_buyer(), time.time_ns() // 10**6)
            sent[purchase["id"]] = time.monotonic()
            producer.produce(topic, json.dumps(purchase), purchase["id"], timestamp=purchase["ts"])
            producer.poll(0)
        seen = reading.result()
    if seen.keys() != sent.keys():
        sys.exit("the results are not those of the purchases")
    return [(seen[key] - sent[key]) * 1000 for key in sent][RATE * SETTLING_SECONDS :]


def idle_percent(pid: int) -> float:
    time.sleep(SETTLING_SECONDS)
    before = cpu_seconds(Path(f"/proc/{pid}/stat"))
    time.sleep(IDLE_SECONDS)
    return (cpu_seconds(Path(f"/proc/{pid}/stat")) - before) / IDLE_SECONDS * 100


def live(sitting: Sitting, _workloads: list[Workload]) -> None:
    starts = [first_output_seconds(sitting) for _ in range(sitting.options.repeats)]
    print(f"\nFirst committed output of filter: {spread(starts, 2)} s after the start")
    title = f"enrich at {RATE} records a second"
    heading(title, "Engine", "Median ms", "p99 ms", "Idle, % of a core")
    for engine in WEIR, ROCKSDB:
        users = load(sitting.broker, ENRICH.topics, PARTITIONS, lambda e: Shop(0.01, e).users())
        prefix, output = users[0], sitting.new_output()
        with running(sitting, engine, ENRICH, prefix, output) as pid:
            time.sleep(SETTLING_SECONDS)
            shop = Shop(0.01, lambda *_: None)
            taken = latencies_ms(sitting, shop, prefix + ENRICH.topics[0], output)
            idle = idle_percent(pid)
        median, p99 = statistics.median(taken), statistics.quantiles(taken, n=100)[98]
        row(LABELS.get(engine, engine), f"{median:.0f}", f"{p99:.0f}", f"{idle:.1f}")
