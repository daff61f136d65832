"""The parts of the C API that need a broker and that the command does not show."""

from contextlib import closing

from confluent_kafka import TopicPartition


def test_a_cluster_shows_a_topic(program, broker):
    topic = broker.create_topic(broker.unique("seen"), 3, {"cleanup.policy": "compact"})
    broker.produce(topic, [("k", value, 10 * n, 0) for n, value in enumerate("abcd", 1)])
    group = broker.unique("group")

    def look(*more, at=topic, **options):
        where = f"brokers={broker.address}", f"app={group}", f"look_at={at}"
        return program("tests/e2e/e2e_app")(*where, *more, **options)

    assert look().stdout == "a b c d | 3 partitions, compact, 0 to 4, at -1\n"
    with closing(broker.consumer({"group.id": group})) as consumer:
        consumer.commit(offsets=[TopicPartition(topic, 0, 3)], asynchronous=False)
    assert look("since_ms=11", "last=2").stdout == "b c | 3 partitions, compact, 0 to 4, at 3\n"
    assert look("since_ms=41").stdout.startswith("| ")
    assert f"{topic}-not" in look(at=f"{topic}-not", status=1).stderr


def test_the_heartbeats_example_alerts_once_across_restarts(program, broker, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    app, beats, alerts = map(broker.unique, ["watchdog", "heartbeats", "alerts"])
    broker.create_topic(beats)

    def run(*records):
        broker.produce(beats, [(device, "", seconds * 1000) for device, seconds in records])
        example = program("examples/heartbeats/heartbeats")
        return example(broker.address, app, beats, alerts, "--exit-at-end").stdout

    run(("pump", 1), ("fan", 2), ("fan", 50), (None, 51))
    run(("fan", 100), ("fan", 20))
    assert run(("pump", 130), ("pump", 170)) == "8 heartbeats, 1 rejected, 3 alerts\n"
    assert [(r.key, r.value, r.timestamp // 1000) for r in broker.read(alerts)] == [
        (b"pump", b"silent", 100),
        (b"pump", b"back", 130),
        (b"fan", b"silent", 170),
    ]
