"""Situations in which stream processors are known to lose or corrupt results, on a real broker."""

import random
import signal
import struct
import time
from collections import Counter

import pytest

from support.broker import wait_until
from support.kafka_job import as_text, result, source

CRC32 = {"partitioner": "consistent"}


def enrich(orders=(), customers=(), join="JOIN customers c"):
    return (
        source("STREAM", "orders", "k STRING KEY, item STRING", *orders)
        + source("TABLE", "customers", "k STRING PRIMARY KEY, tier STRING", *customers)
        + result("STREAM", f"SELECT o.k, item, tier FROM orders o {join} ON o.k = c.k")
    )


def pair(join, within, *settings):
    return (
        source("STREAM", "orders", "k STRING KEY, item STRING", *settings)
        + source("STREAM", "payments", "k STRING KEY, paid STRING", *settings)
        + result(
            "STREAM",
            f"SELECT {'ROWKEY' if 'FULL' in join else 'o.k'}, item, paid FROM orders o {join} "
            f"payments p WITHIN {within} GRACE PERIOD 0 SECONDS ON o.k = p.k",
        )
    )


def by_foreign_key(join="JOIN"):
    return (
        source("TABLE", "orders", "k STRING PRIMARY KEY, item STRING, customer STRING")
        + source("TABLE", "customers", "k STRING PRIMARY KEY, tier STRING")
        + result(
            "TABLE", f"SELECT o.k, item, tier FROM orders o {join} customers c ON customer = c.k"
        )
    )


def count(window, *settings, emit="FINAL"):
    return source("STREAM", "readings", "k STRING KEY, v INT", *settings) + result(
        "TABLE", f"SELECT k, COUNT(*) FROM readings WINDOW {window} GROUP BY k EMIT {emit}"
    )


def stop(process):
    process.send_signal(signal.SIGTERM)
    assert process.wait(60) == 0


@pytest.mark.parametrize("load_first", [False, True])
def test_a_table_loaded_after_the_events(job, load_first):
    job.create("orders", "customers")
    job.send("customers c1=gold@5000", "orders c1=o1@1000")
    done = job.run(enrich(customers=["LOAD='first'"] * load_first))
    assert job.values() == ["o1,gold"] * load_first
    assert job.rejects() == ([] if load_first else [("no match", "c1")])
    assert ("LOAD='first'" in done.stderr) != load_first


@pytest.mark.parametrize(("time", "join"), [(1000, ""), (999, "WAIT 1 SECOND")])
def test_a_row_with_its_events_own_time(job, time, join):
    job.create("orders", "customers")
    job.send("customers k1=ctx@1000", f"orders k1=op@{time}")
    job.run(enrich(join=f"JOIN customers c {join}"))
    assert job.values() == ["op,ctx"]


def test_starting_from_latest_still_loads_the_table(job):
    job.create("orders", "customers")
    job.send("customers c1=gold@1000", "orders c1=old@1500")
    job.run(enrich(), "--from", "latest")
    job.send("orders c1=o1@2000")
    job.run(enrich(), "--from", "latest")
    assert job.values() == ["o1,gold"]


@pytest.mark.parametrize("declared", [None, "crc32", "any"])
def test_a_producer_that_hashes_with_crc32(job, declared):
    job.create("orders", "customers", partitions=4)
    job.send("customers c1=gold@1000", "customers c3=silver@1000")
    job.send("orders c1=o1@2000", "orders c3=o3@2000", config=CRC32)
    done = job.run(enrich(orders=[f"PARTITIONER='{declared}'"] if declared else []))
    assert sorted(job.values()) == ["o1,gold", "o3,silver"]
    assert "PARTITIONER" not in done.stderr


def test_a_new_key_is_placed_on_a_wider_topic(job):
    job.create("clicks")
    job.create("out", partitions=4)
    job.send("clicks x=c1@1000", "clicks x=c2@1001")
    sql = source("STREAM", "clicks", "k STRING KEY, v STRING")
    job.run(sql + result("STREAM", "SELECT v, k FROM clicks PARTITION BY v"))
    assert {r.key: r.partition for r in job.records()} == {b"c1": 3, b"c2": 1}


def test_keys_of_different_types(job):
    job.create("orders", "customers", partitions=4)
    job.broker.produce(job.prefix + "customers", [(struct.pack(">i", 42), "gold", 1000)])
    job.broker.produce(job.prefix + "orders", [("42", "o1", 2000)])
    sql = enrich().replace("k STRING PRIMARY", "k INT PRIMARY")
    assert "CAST(" in job.run(sql, status=2).stderr
    job.run(sql.replace("ON o.k", "ON CAST(o.k AS INT)").replace("SELECT o.k", "SELECT c.k"))
    assert job.values() == ["o1,gold"]


@pytest.mark.parametrize(("order_key", "customer_key"), [("BIGINT", "INT"), ("INT", "BIGINT")])
def test_an_int_key_meets_a_bigint_key(job, order_key, customer_key):
    job.create("orders", "customers", partitions=4)
    forms, keys = {"INT": ">i", "BIGINT": ">q"}, [42, -42, 0, 7, 2**31 - 1]
    for topic, form, time_ms in ("customers", customer_key, 1000), ("orders", order_key, 2000):
        records = [(struct.pack(forms[form], key), f"n{key}", time_ms) for key in keys]
        if form == "BIGINT":
            records.append((struct.pack(">q", 2**32 + 42), "not 42", time_ms))
        job.broker.produce(job.prefix + topic, records)
    sql = enrich().replace("k STRING KEY", f"k {order_key} KEY")
    job.run(sql.replace("k STRING PRIMARY", f"k {customer_key} PRIMARY"))
    assert sorted(job.values()) == sorted(f"n{key},n{key}" for key in keys)
    assert [reason for reason, _ in job.rejects()] == ["no match"] * (order_key == "BIGINT")


def test_a_left_row_that_is_not_where_its_key_hashes(job):
    job.create("orders", "customers", partitions=4)
    job.send("customers s1=north@1000", "orders [p1] key=x,s1@2000")
    job.run(by_foreign_key())
    assert job.values() == ["x,north"]


@pytest.mark.parametrize("join", ["JOIN", "LEFT JOIN"])
def test_a_null_key(job, join):
    job.create("orders", "customers")
    job.send("customers c1=gold@1000", "orders ~=o1@2000")
    job.run(enrich(join=f"{join} customers c"))
    expected = ([], [("null key", "~")]) if join == "JOIN" else (["o1,"], [])
    assert (job.values(), job.rejects()) == expected


@pytest.mark.parametrize(
    ("join", "expected"), [("JOIN", ["o1,gold", "~"]), ("LEFT JOIN", ["o1,", "o1,gold", "o1,"])]
)
def test_a_foreign_key_goes_to_and_from_null(job, join, expected):
    job.create("orders", "customers")
    job.send("customers c1=gold@1000")
    for record in "orders k=o1,@2000", "orders k=o1,c1@3000", "orders k=o1,@4000":
        job.send(record)
        job.run(by_foreign_key(join))
    job.send("customers c1=silver@5000")
    job.run(by_foreign_key(join))
    assert job.values() == expected


def test_a_left_join_on_a_quiet_topic(job):
    job.create("orders", "payments")
    job.send("orders k1=o1@1000")
    job.run(pair("LEFT JOIN", "1 SECOND"))
    assert (job.values(), job.total("waiting")) == ([], 1)
    process = job.start(pair("LEFT JOIN", "1 SECOND", "IDLE='1 SECOND'"))
    job.await_results(1)
    stop(process)
    assert (job.values(), job.total("waiting")) == (["o1,"], 0)


def test_idle_time_does_not_pass_while_input_is_unread(job):
    job.create("orders", "payments")
    job.send("orders k1=o1@1000")
    producer = job.broker.producer({"transactional.id": job.prefix})
    producer.init_transactions()
    producer.begin_transaction()
    producer.produce(job.prefix + "payments", "p1", "k1", timestamp=1050)
    producer.flush()
    process = job.start(pair("LEFT JOIN", "100 MILLISECONDS", "IDLE='100 MILLISECONDS'"))
    wait_until(lambda: job.prefix + "out" in job.broker.topics(), "the start")
    time.sleep(3)
    producer.commit_transaction()
    job.await_results(1)
    stop(process)
    assert job.values() == ["o1,p1"]


def test_results_held_by_a_quiet_input_are_advised_on(job):
    job.create("readings")
    job.send("readings s1=5@1000")
    process = job.start(count("TUMBLING (SIZE 10 SECONDS)"))
    wait_until(lambda: "IDLE=" in job.log.read_text(), "the advice")
    stop(process)


def test_a_partner_that_is_two_seconds_behind(job):
    job.create("orders", "payments")
    job.send("orders k1=o1@1000")
    job.run(pair("LEFT JOIN", "3 SECONDS"))
    job.send("payments k1=i1@3000", "payments k2=i2@9000")
    job.run(pair("LEFT JOIN", "3 SECONDS"))
    assert job.values() == ["o1,i1"]


def test_a_one_sided_window(job):
    job.create("orders", "payments")
    job.send("orders k1=o1@1000", "payments k3=p3@1010", "orders k2=o2@1050")
    sql = pair("FULL JOIN", "(0 MILLISECONDS, 100 MILLISECONDS)")
    job.run(sql)
    assert job.values() == [",p3"]
    job.send("payments k1=p1@1090")
    job.run(sql)
    assert (job.values(), job.total("waiting")) == ([",p3", "o1,p1"], 1)


def test_duplicates_across_a_restore(job):
    job.create("orders", "payments")
    job.send("orders k1=o1@1000", "orders k1=o2@1000")
    job.run(pair("JOIN", "10 SECONDS"))
    job.lose_disk()
    job.send("orders k1=o3@1000", "payments k1=p1@2000")
    job.run(pair("JOIN", "10 SECONDS"))
    assert job.values() == ["o1,p1", "o2,p1", "o3,p1"]


@pytest.mark.parametrize("from_disk", [False, True])
def test_keys_that_share_a_prefix_and_times_that_cross_a_byte(job, from_disk):
    job.create("orders", "payments")
    job.send("orders a=o1@256", "orders aa=o2@257")
    if from_disk:
        job.run(pair("JOIN", "10 MILLISECONDS"))
    job.send("payments a=p1@260")
    job.run(pair("JOIN", "10 MILLISECONDS"))
    assert job.values() == ["o1,p1"]


def test_final_results_on_a_quiet_topic(job):
    job.create("readings")
    job.send("readings s1=5@7000", "readings s1=7@8000")
    sql = count("TUMBLING (SIZE 10 SECONDS)", "IDLE='1 SECOND'")
    process = job.start(sql)
    job.await_results(1)
    stop(process)
    job.send("readings s1=9@9000")
    job.run(sql)
    assert (job.values(), job.rejects()) == (["2"], [("late", "s1")])


@pytest.mark.parametrize("position", [0, 1])
def test_one_clock_is_wrong(job, position):
    job.create("readings", config={"message.timestamp.after.max.ms": str(2**62)})
    records = ["readings s1=1@1000", "readings s1=1@2000", f"readings s1=1@{7 * 86400000}"]
    records.insert(position, "readings s2=1@4102444800000")
    job.send(*records)
    job.run(count("TUMBLING (SIZE 60 SECONDS)", "MAX_FUTURE='1 HOUR'"))
    assert (job.values(), job.rejects()) == (["2"], [("future timestamp", "s2")])


@pytest.mark.parametrize(("third", "expected"), [(1010, ["2"]), (1011, ["1", "1"])])
def test_a_session_that_ends_exactly_at_the_gap(job, third, expected):
    job.create("readings")
    job.send("readings a=1@1000", "readings b=1@1005", f"readings a=1@{third}", "readings b=1@1100")
    job.run(count("SESSION (10 MILLISECONDS)"))
    assert [as_text(r.value) for r in job.records() if r.key[:1] == b"a"] == expected


def test_a_total_does_not_dip_on_an_update(job):
    job.create("items")
    job.send("items i1=s,1@1000", "items i2=s,2@1001", "items i1=s,8@1002")
    sql = source("TABLE", "items", "k STRING PRIMARY KEY, shop STRING, price INT")
    job.run(sql + result("TABLE", "SELECT shop, SUM(price) FROM items GROUP BY shop"))
    assert job.values() == ["1", "3", "10"]


def test_a_crash_between_store_and_commit(job):
    job.create("customers")
    sql = source("TABLE", "customers", "k STRING PRIMARY KEY, tier STRING")
    sql += result("TABLE", "SELECT * FROM customers")
    job.send(*(f"customers c{i}=gold@{1000 + i}" for i in range(20000)))
    process = job.start(sql)
    wait_until(
        lambda: (
            job.prefix + "out" in job.broker.topics() and job.broker.ends(job.prefix + "out")[0]
        ),
        "the first write",
    )
    process.kill()
    process.wait()
    job.run(sql)
    assert Counter(r.key for r in job.records()) == {f"c{i}".encode(): 1 for i in range(20000)}


def test_a_backfill_through_a_hop(job):
    chance = random.Random(20)
    job.create("orders", "customers", partitions=7)
    tiers, records, expected = {}, [], Counter()
    for time_ms in range(10000, 40000):
        customer = f"c{chance.randrange(50)}"
        if customer not in tiers or chance.random() < 0.1:
            tiers[customer] = f"tier{chance.randrange(5)}"
            records.append(f"customers {customer}={tiers[customer]}@{time_ms}")
        else:
            records.append(f"orders o{time_ms}={customer}@{time_ms}")
            expected[tiers[customer].encode() + struct.pack(">q", time_ms // 1000 * 1000)] += 1
    job.send(*records)
    job.run(
        source("STREAM", "orders", "k STRING KEY, customer STRING")
        + source("TABLE", "customers", "k STRING PRIMARY KEY, tier STRING")
        + result(
            "TABLE",
            "SELECT tier, COUNT(*) FROM orders JOIN customers c ON customer = c.k "
            "WINDOW TUMBLING (SIZE 1 SECOND, GRACE PERIOD 0 SECONDS) GROUP BY tier",
        )
    )
    assert job.rejects() == []
    assert {r.key: int(r.value) for r in job.records()} == expected


def test_rejects_can_be_fed_back_in(job):
    job.create("orders", "customers")
    job.send("orders c1=o1@1000")
    job.run(enrich())
    job.send("customers c1=gold@2000")
    for reject in job.broker.read(f"{job.app}-rejects"):
        story = {name: as_text(value) for name, value in reject.headers}
        origin = int(story["weir.partition"]), int(story["weir.offset"])
        original = next(
            r for r in job.broker.read(story["weir.topic"]) if (r.partition, r.offset) == origin
        )
        job.broker.produce(story["weir.topic"], [(original.key, original.value, 3000)])
    job.run(enrich())
    assert job.values() == ["o1,gold"]


def test_a_wait_outlasts_a_lagging_table_and_a_kill(job):
    """Half of the customers' rows reach Kafka, in a transaction, 20 s of event time late."""
    job.create("orders", "customers", partitions=4)
    job.send(*(f"customers c{n}=gold@1000" for n in range(0, 20, 2)))
    job.send(*(f"orders c{n % 20}={n}@{10000 + 50 * n}" for n in range(400)))
    sql = enrich(join="JOIN customers c WAIT 30 SECONDS") + (
        "CREATE TABLE counts WITH (KAFKA_TOPIC='${T}counts') AS SELECT tier, COUNT(*) FROM out "
        "WINDOW TUMBLING (SIZE 1 SECOND, GRACE PERIOD 0 SECONDS) GROUP BY tier;"
    )
    process = job.start(sql)
    job.await_results(200)  # the hits do not wait
    process.kill()
    process.wait()
    producer = job.broker.producer({"transactional.id": job.prefix})
    producer.init_transactions()
    producer.begin_transaction()
    for n in range(1, 20, 2):
        producer.produce(job.prefix + "customers", "gold", f"c{n}", timestamp=10000)
    producer.commit_transaction()
    job.run(sql)

    by_key = {}
    for record in job.records():
        by_key.setdefault(record.key, []).append(int(record.value.split(b",")[0]))
    assert by_key == {f"c{n}".encode(): list(range(n, 400, 20)) for n in range(20)}
    assert job.rejects() == []
    assert list({r.key: r.value for r in job.records("counts")}.values()) == [b"20"] * 20
