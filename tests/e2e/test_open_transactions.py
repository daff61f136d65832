"""A topic ends at its high watermark, also if another writer's open transaction lies before it."""

import pytest

from support.broker import wait_until
from support.kafka_job import result, source


@pytest.mark.parametrize(
    "setting", ["LOAD='first'", "GLOBAL=true", "LOAD='first', PARTITIONER='any'"]
)
def test_a_row_behind_an_open_transaction_is_awaited(job, setting):
    job.create("orders", "customers")
    writer = job.broker.producer({"transactional.id": job.prefix})
    writer.init_transactions()
    writer.begin_transaction()
    writer.produce(job.prefix + "customers", "lead", "c9")
    writer.flush()
    job.send("customers c1=gold@1000", "orders c1=o1@2000")
    script = source("STREAM", "orders", "k STRING KEY, id STRING")
    script += source("TABLE", "customers", "k STRING PRIMARY KEY, tier STRING", setting)
    query = "SELECT o.k, id, tier FROM orders o LEFT JOIN customers c ON o.k = c.k"
    run = job.start(script + result("STREAM", query), "--exit-at-end")

    def has_decided():
        has_result = job.prefix + "out" in job.broker.topics() and job.records(settled=False)
        return has_result or "open transaction hides offsets 0 to 1" in job.log.read_text()

    wait_until(has_decided, "a result, or the warning of a wait")
    writer.abort_transaction()
    assert run.wait(90) == 0, job.log.read_text()
    assert job.values() == ["o1,gold"]
