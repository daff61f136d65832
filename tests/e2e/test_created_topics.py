"""The settings and the replication of the topics that Weir creates."""

import time
from contextlib import closing

import pytest
from confluent_kafka.admin import ConfigResource, NewTopic

from support.broker import TIMEOUT_S, Broker, Cluster, wait_until
from support.kafka_job import KafkaJob, result, source

DAY_MS = 86_400_000
ORDERS = source("STREAM", "orders", "k STRING KEY, v BIGINT")
COPY = "SELECT k, v FROM orders"
COUNT = "SELECT k, COUNT(*) AS n FROM orders GROUP BY k"


def settings(broker, topic):
    resource = ConfigResource("topic", topic)
    found = broker.admin.describe_configs([resource])[resource].result(TIMEOUT_S)
    return {name: entry.value for name, entry in found.items()}


def replicas(broker, topic):
    return len(broker.topics()[topic].partitions[0].replicas)


def test_a_statement_chooses_retention_and_cleanup(job):
    job.create("orders")
    asked = {
        "kept": ("STREAM", COPY, "RETENTION_MS=2592000000"),
        "compacted": ("STREAM", COPY, "CLEANUP_POLICY='compact'"),
        "logged": ("TABLE", COUNT, "CLEANUP_POLICY='DELETE', RETENTION_MS=-1"),
        "expiring": ("TABLE", COUNT, "RETENTION_MS=60000"),
    }
    script = ORDERS + "".join(
        f"CREATE {kind} {name} WITH (KAFKA_TOPIC='${{T}}{name}', {wish}) AS {query};\n"
        for name, (kind, query, wish) in asked.items()
    )
    script += source("STREAM", "typed", "k STRING KEY, v INT", "PARTITIONS=1", "RETENTION_MS=7000")
    script += "INSERT INTO typed VALUES ('a', 1);"
    job.run(script, "--topic-config", "retention.ms=1000000")
    made = {name: settings(job.broker, job.prefix + name) for name in [*asked, "typed"]}
    assert {name: (s["cleanup.policy"], s["retention.ms"]) for name, s in made.items()} == {
        "kept": ("delete", "2592000000"),
        "compacted": ("compact", "1000000"),
        "logged": ("delete", "-1"),
        "expiring": ("compact,delete", "60000"),
        "typed": ("delete", "7000"),
    }


def test_a_topic_that_exists_is_left_as_it_is_with_a_warning(job):
    job.create("orders", "out", config={"retention.ms": "5000000"})
    done = job.run(ORDERS + result("STREAM", COPY, "RETENTION_MS=9000000"))
    assert "has retention.ms=5000000, and not 9000000" in done.stderr
    assert settings(job.broker, job.prefix + "out")["retention.ms"] == "5000000"


def test_more_replicas_than_brokers_fail_until_the_statement_is_corrected(job):
    job.create("orders")
    job.send("orders a=1@1000")
    done = job.run(ORDERS + result("STREAM", COPY, "REPLICAS=3"), status=1)
    assert f"'{job.prefix}out'" in done.stderr and "fewer replicas with REPLICAS" in done.stderr
    job.run(ORDERS + result("STREAM", COPY, "REPLICAS=1"))
    assert job.values() == ["1"]


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    """Two brokers whose topics have one replica, are compacted and expire, unless they say so."""
    defaults = f"log.retention.ms={7 * DAY_MS}", "log.cleanup.policy=compact,delete"
    with closing(
        Cluster(tmp_path_factory.mktemp("pair"), "--brief", *defaults, nodes=2)
    ) as cluster:
        yield Broker(cluster.address)


@pytest.fixture
def job_on_pair(weir, pair, tmp_path):
    return KafkaJob(weir, pair, tmp_path)


@pytest.mark.kafka
def test_state_and_results_are_as_durable_as_the_sources(job_on_pair):
    job, broker = job_on_pair, job_on_pair.broker
    orders = NewTopic(job.prefix + "orders", 1, 2, config={"min.insync.replicas": "2"})
    broker.admin.create_topics([orders])[orders.topic].result(TIMEOUT_S)
    wait_until(lambda: orders.topic in broker.topics(), "the source")
    job.send("orders a=1@1000")
    script = ORDERS + result("TABLE", "SELECT v, COUNT(*) AS n FROM orders GROUP BY v")
    job.run(script + f"CREATE STREAM thin WITH (KAFKA_TOPIC='${{T}}thin', REPLICAS=1) AS {COPY};")
    durability = {
        topic: (replicas(broker, topic), settings(broker, topic)["min.insync.replicas"])
        for topic in broker.topics()
        if topic.startswith((job.app, job.prefix))
    }
    assert durability.pop(job.prefix + "thin") == (1, "1")
    assert len(durability) == 9 and set(durability.values()) == {(2, "2")}, durability


@pytest.mark.kafka
def test_results_and_rejects_are_kept_as_long_as_their_sources(job_on_pair):
    job = job_on_pair
    for name, retention_ms in {"orders": -1, "clicks": 30 * DAY_MS, "timed": DAY_MS}.items():
        job.create(name, config={"cleanup.policy": "delete", "retention.ms": retention_ms})
    job.create("users", config={"cleanup.policy": "compact"})
    job.send(f"orders a=1@{int(time.time() * 1000) - 30 * DAY_MS}")
    queries = {
        "copied": COPY,
        "enriched": "SELECT c.k, c.v FROM clicks c JOIN users u ON c.k = u.k",
        "paired": "SELECT c.k, c.v FROM clicks c JOIN orders o WITHIN 1 HOUR ON c.k = o.k",
        "backdated": "SELECT k, v FROM timed",
    }
    script = ORDERS + source("STREAM", "clicks", "k STRING KEY, v BIGINT")
    script += source("STREAM", "timed", "k STRING KEY, v BIGINT", "TIMESTAMP='v'")
    script += source("TABLE", "users", "k STRING PRIMARY KEY, v BIGINT", "TIMESTAMP='v'")
    for name, query in queries.items():
        script += f"CREATE STREAM {name} WITH (KAFKA_TOPIC='${{T}}{name}') AS {query};\n"
    assert "older than its retention" not in job.run(script).stderr
    made = {name: settings(job.broker, job.prefix + name) for name in queries}
    made["rejects"] = settings(job.broker, job.app + "-rejects")
    assert {name: (s["cleanup.policy"], int(s["retention.ms"])) for name, s in made.items()} == {
        "copied": ("delete", -1),
        "enriched": ("delete", 30 * DAY_MS),
        "paired": ("delete", -1),
        "backdated": ("delete", -1),
        "rejects": ("delete", -1),
    }
