"""Global tables: their rejects, and their topics read as streams too."""

from support.kafka_job import result, source

ORDERS = source("STREAM", "orders", "k STRING KEY, buyer STRING")
BUYERS = source("TABLE", "buyers", "id STRING PRIMARY KEY, age INT", "GLOBAL=true")
JOIN = result("STREAM", "SELECT o.buyer, age FROM orders o JOIN buyers b ON o.buyer = b.id")


def test_each_reject_is_copied_once_whoever_reads_the_table_and_however_often(job):
    job.create("orders", partitions=2)
    job.create("buyers", partitions=3)
    job.send("buyers ada=36@1", "buyers [p2] bob=old@1", "buyers [p2] ~=5@1", "orders o1=ada@2")
    job.run(ORDERS + BUYERS + JOIN, "--threads", 2)
    assert job.rejects() == [("undecodable", "bob"), ("null key", "~")]
    assert job.broker.read(f"{job.app}-rejects")[0].value == b"old"

    job.lose_disk()
    job.send(*(f"buyers [p0] b{n}=young@3" for n in range(600)))
    job.run(ORDERS + BUYERS + JOIN)
    assert job.rejects()[2:] == [("undecodable", f"b{n}") for n in range(600)]
    assert job.values() == ["36"]


def test_its_rejects_count_towards_the_limit(job):
    job.create("orders", "buyers")
    job.send("buyers bob=old@1")
    assert (
        "too many rejects" in job.run(ORDERS + BUYERS + JOIN, "--max-rejects", 0, status=1).stderr
    )


def test_one_topic_is_both_a_global_table_and_a_stream(job):
    job.create("orders", "buyers", partitions=2)
    changes = source("STREAM", "buyers", "id STRING KEY, age INT").replace(" buyers", " changes")
    script = ORDERS + BUYERS + JOIN + changes
    script += "CREATE STREAM seen WITH (KAFKA_TOPIC='${T}seen') AS SELECT * FROM changes;"
    for ages in (range(10), range(10, 20)):
        job.send(*(f"buyers b{n}={n}@1" for n in ages), *(f"orders o{n}=b{n}@2" for n in ages))
        job.run(script)
    assert sorted(map(int, job.values())) == list(range(20))
    assert sorted(int(record.value) for record in job.records("seen")) == list(range(20))
