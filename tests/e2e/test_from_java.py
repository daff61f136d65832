"""Weir takes over from a Kafka Streams application, and Java reads what Weir writes."""

import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Event

import pytest

from support.broker import TIMEOUT_S, wait_until
from support.java import java_command
from support.kafka_job import as_text, result, source

CUSTOMERS = 20
ENRICH = (
    source("STREAM", "orders", "k STRING KEY, item STRING")
    + source("TABLE", "customers", "k STRING PRIMARY KEY, tier STRING")
    + result("STREAM", "SELECT o.k, item, tier FROM orders o JOIN customers c ON o.k = c.k")
)


@pytest.fixture(scope="module")
def java(tmp_path_factory):
    return java_command(Path(__file__).parent / "java", tmp_path_factory.mktemp("java") / "classes")


def order(job, enough):
    """Sends numbered orders until told to stop, and returns how many."""
    producer, count = job.broker.producer(), 0
    while not enough.wait(0.02):
        for number in range(count, count + 7):
            producer.produce(job.prefix + "orders", str(number), f"c{number % CUSTOMERS}")
        count += 7
    assert producer.flush(TIMEOUT_S) == 0
    return count


def partitions_with_results(job):
    return {record.partition for record in job.records(settled=False)}


def test_weir_continues_where_kafka_streams_stopped(job, java):
    job.create("orders", "customers", "out", partitions=4)
    job.send(*(f"customers c{i}=tier{i}@1000" for i in range(CUSTOMERS)))
    group, enough = job.broker.unique("streams"), Event()
    command = [*java, "Enricher", job.broker.address, group, job.prefix, job.folder / "java"]
    with ThreadPoolExecutor() as pool:
        ordering = pool.submit(order, job, enough)
        try:
            with subprocess.Popen(command, stdin=subprocess.PIPE) as streams:
                wait_until(lambda: len(partitions_with_results(job)) == 4, "Kafka Streams")
            assert streams.returncode == 0
            by_java = len(job.records())
            process = job.start(ENRICH, "--from", f"group:{group}")
            job.await_results(by_java + 500)
            process.terminate()
            assert process.wait(TIMEOUT_S) == 0
        finally:
            enough.set()
    job.run(ENRICH, "--from", f"group:{group}")  # its own offsets now come first

    found = {f"c{i}": [] for i in range(CUSTOMERS)}
    for record in job.records():
        found[as_text(record.key)].append(as_text(record.value))
    assert found == {
        f"c{i}": [f"{number},tier{i}" for number in range(i, ordering.result(), CUSTOMERS)]
        for i in range(CUSTOMERS)
    }
    assert "no offset" not in job.log.read_text()


def test_java_reads_windowed_keys_with_its_own_serdes(job, java):
    job.create("clicks", partitions=2)
    job.send(
        *(f"clicks {k}=1@{t}" for k, t in [("a", 1000), ("a", 1900), ("b", 2500), ("a", 1400)])
    )
    sql = source("STREAM", "clicks", "k STRING KEY, page INT")
    for name, window in {
        "hops": "HOPPING (SIZE 2 SECONDS, ADVANCE BY 1 SECOND)",
        "visits": "SESSION (600 MILLISECONDS)",
    }.items():
        sql += f"""CREATE TABLE {name} WITH (KAFKA_TOPIC='${{T}}{name}', VALUE_FORMAT='KAFKA')
            AS SELECT k, COUNT(*) FROM clicks WINDOW {window} GROUP BY k;"""
    job.run(sql)
    arguments = job.broker.address, job.prefix + "hops", "2000", job.prefix + "visits"
    printed = subprocess.check_output([*java, "WindowReader", *arguments], text=True)
    assert dict(line.removeprefix(job.prefix).rsplit(" ", 1) for line in printed.splitlines()) == {
        "hops a 0 2000": "3",
        "hops a 1000 3000": "3",
        "hops b 1000 3000": "1",
        "hops b 2000 4000": "1",
        "visits a 1000 1000": "null",
        "visits a 1900 1900": "null",
        "visits a 1000 1900": "3",
        "visits b 2500 2500": "1",
    }
