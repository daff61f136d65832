"""A topic ends at its high watermark, also if another writer's open transaction lies before it."""

from support.broker import wait_until
from support.kafka_job import source

TABLES = {
    "first": ["LOAD='first'"],
    "whole": ["GLOBAL=true"],
    "moved": ["LOAD='first'", "PARTITIONER='any'"],
    "plain": [],
}


def script(name):
    stream = source("STREAM", "orders", "k STRING KEY, id STRING")
    table = source("TABLE", "customers", "k STRING PRIMARY KEY, tier STRING", *TABLES[name])
    query = "SELECT o.k, id, tier FROM orders o LEFT JOIN customers c ON o.k = c.k"
    return f"{stream}{table}CREATE STREAM out WITH (KAFKA_TOPIC='${{T}}{name}') AS {query};"


def test_a_row_behind_an_open_transaction_is_awaited(job):
    job.create("orders", "customers", *TABLES)
    writer = job.broker.producer({"transactional.id": job.prefix})
    writer.init_transactions()
    writer.begin_transaction()
    writer.produce(job.prefix + "customers", "lead", "c9")
    writer.flush()
    job.send("customers c1=gold@1000", "orders c1=o1@2000")
    runs = []
    for name in TABLES:
        job.app, job.script = job.broker.unique(name), job.folder / f"{name}.sql"
        runs.append(job.start(script(name), "--exit-at-end"))

    def have_decided():
        waiting = job.log.read_text().count("open transaction hides offsets 0 to 1")
        return waiting == len(TABLES) or any(job.records(name, settled=False) for name in TABLES)

    wait_until(have_decided, "a result, or every warning of a wait")
    writer.abort_transaction()
    assert [run.wait(90) for run in runs] == [0] * len(TABLES), job.log.read_text()
    for name in TABLES:
        assert [record.value for record in job.records(name)] == [b"o1,gold"], name
