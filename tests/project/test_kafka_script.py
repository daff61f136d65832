"""scripts/kafka, and the client that the other tests trust to tell what a broker holds."""

import subprocess

from support import ROOT


def test_keys_land_where_java_puts_them(broker):
    topic = broker.create_topic(broker.unique("placed"), 7)
    broker.produce(topic, [("21", "a", 5), ("foobar", None, 6)])
    # Java's murmur2 of these keys, from Kafka's own unit tests.
    hashes = {b"21": -973932308, b"foobar": -790332482}
    assert {r.key: (r.partition, r.value, r.timestamp) for r in broker.read(topic)} == {
        b"21": ((hashes[b"21"] & 0x7FFFFFFF) % 7, b"a", 5),
        b"foobar": ((hashes[b"foobar"] & 0x7FFFFFFF) % 7, None, 6),
    }


def test_only_committed_records_are_read(broker):
    topic = broker.create_topic(broker.unique("committed"))
    producer = broker.producer({"transactional.id": topic})
    producer.init_transactions()
    for value, end in ("no", producer.abort_transaction), ("yes", producer.commit_transaction):
        producer.begin_transaction()
        producer.produce(topic, value)
        producer.flush()
        end()
    assert [record.value for record in broker.read(topic)] == [b"yes"]


def test_a_bad_option_is_named(tmp_path):
    command = [ROOT / "scripts/kafka", "start", "--dir", tmp_path, "--nodes", "many"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 1 and "--nodes" in done.stderr
