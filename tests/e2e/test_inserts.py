"""On Kafka, an application writes each row of INSERT ... VALUES once."""

import subprocess
import time
import zlib

from support.kafka_job import as_text, result, source

JOIN = "SELECT o.k, item, tier FROM orders o JOIN customers c ON o.k = c.k"


def shop(*rows, width="PARTITIONS=4", more=""):
    return (
        source("STREAM", "orders", f"k STRING KEY, item STRING{more}", width)
        + source("TABLE", "customers", "k STRING PRIMARY KEY, tier STRING", width)
        + "INSERT INTO customers VALUES ('c1', 'gold');\n"
        + "".join(f"INSERT INTO orders (k, item) VALUES ('c1', {row});\n" for row in rows)
        + result("STREAM", JOIN)
    )


def written(job, topic="orders"):
    return [as_text(record.value) for record in job.records(topic)]


def test_rows_are_written_once_through_restarts_edits_and_resets(job):
    clock = "CAST(UNIX_TIMESTAMP() AS STRING)"
    assert "inserted 4 records" in job.run(shop("'tea'", "'tea'", clock)).stderr
    first = written(job)
    assert job.values() == [f"{item},gold" for item in first] and first[:2] == ["tea", "tea"]
    assert {record.partition for record in job.records("orders")} == {3}

    job.lose_disk()
    assert "inserted" not in job.run(shop(clock, "'tea'", "('tea')", more=", n INT")).stderr
    job.run(shop("'pot'", "'tea'", "'tea'", "'tea'"))
    assert written(job) == [*first, "pot", "tea"]
    assert len(job.values()) == 5

    job.weir("reset", "--brokers", job.broker.address, "--app", job.app, "--yes")
    job.broker.delete_topic(job.prefix + "customers")
    assert "inserted 1 record," in job.run(shop("'pot'", clock)).stderr
    assert (written(job), written(job, "customers")) == ([*first, "pot", "tea"], ["gold"])


def test_processes_that_start_together(job):
    rows = [f"'{n}'" for n in range(2000)]
    arguments = job.arguments("run", shop(*rows))
    processes = [
        job.weir.start(
            *arguments, "--exit-at-end", "--state-dir", job.folder / name, stderr=subprocess.PIPE
        )
        for name in "abc"
    ]
    logs = [process.communicate(timeout=120)[1] for process in processes]
    assert [process.returncode for process in processes] == [0, 0, 0], logs
    assert written(job) == [str(n) for n in range(2000)]
    assert len(job.values()) == 2000


def test_a_writer_that_died_before_its_commit(job):
    job.run(shop("'tea'"))
    receipts = f"{job.app}-weir.seeds-changelog"
    dying = job.broker.producer({"transactional.id": f"{job.app}-weir.seeds"})
    dying.init_transactions()
    dying.begin_transaction()
    dying.produce(job.prefix + "orders", "pot", "c1")
    for receipt in job.broker.read(receipts):
        dying.produce(receipts, None, receipt.key)
    dying.flush()
    job.run(shop("'tea'", "'pot'"))
    assert job.values() == ["tea,gold", "pot,gold"]


def test_all_rows_or_none(job):
    job.create("orders", "customers", config={"max.message.bytes": 2000})
    sql = shop("'tea'", f"'{'x' * 3000}'", width="PARTITIONS=1")
    refusal = job.run(sql, "-X", "compression.type=none", status=1).stderr
    assert f"refused a record for topic '{job.prefix}orders'" in refusal
    assert written(job) == written(job, "customers") == []


def test_a_missing_topic_is_created_only_if_its_width_is_declared(job):
    sql = shop("'tea'", width="KEY_FORMAT='KAFKA'")
    assert "declare its PARTITIONS" in job.run(sql, status=1).stderr
    assert "does not exist." in job.command("check", sql, status=1).stdout
    assert "No faults" in job.command("check", shop("'tea'"), "--app", job.app).stdout


def test_rows_for_a_result_and_for_a_topic_that_no_query_reads(job):
    job.create("orders", partitions=2)
    job.send("orders a=tea@1000")
    before_ms = time.time() * 1000 - 1
    job.run(
        source("STREAM", "orders", "k STRING KEY, item STRING")
        + source("STREAM", "notes", "k STRING KEY, v STRING", "PARTITIONS=4", "PARTITIONER='crc32'")
        + "CREATE STREAM more WITH (KAFKA_TOPIC='${T}more') AS SELECT * FROM orders;"
        + "INSERT INTO more (ROWTIME, k, item) VALUES (2000, 'a', 'pot');"
        + "INSERT INTO notes VALUES ('c1', 'hello');"
        + result("STREAM", "SELECT * FROM more"),
        "--at-least-once",
    )
    assert {r.value: r.timestamp for r in job.records()} == {b"pot": 2000, b"tea": 1000}
    (note,) = job.records("notes")
    assert note.partition == zlib.crc32(b"c1") % 4 and note.timestamp >= before_ms
    assert len(job.broker.ends(job.prefix + "more")) == 2
