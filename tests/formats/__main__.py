"""Writes this release's fixture; see tests/formats/record."""

import json
import random
import sys
import tempfile
from pathlib import Path

import abi
from formats import fixture
from support.broker import Broker
from support.command import Command

KEYS = [f"k{digit}" for digit in range(8)]
TABLES = ["users", "orders", "prices", "places", "strays", "shops"]
TOPICS = [*TABLES, "views", "clicks", "sales"]
FAR_AHEAD = 1000


def value_for(topic, dice, time):
    if topic == "sales":
        number = dice.randrange(9)
        row = {"shop": dice.choice(KEYS), "n": number, "big": time << 24, "real": number / 4}
        return json.dumps(
            row | {"price": time / 100, "paid": number > 4, "tags": [str(time), None]}
        )
    if topic == "shops":
        row = {"opened": time, "opens": time, "seen": time, "logo": "AP8=", "stock": {"a": time}}
        return json.dumps(row | {"owner": {"name": "Zoë", "age": None}})
    is_delete = topic in TABLES and dice.random() < 0.15
    return None if is_delete else f"{dice.choice(KEYS)}/{topic[0]}{time}"


def batch(second):
    """One second of input. The last has every key, so that it moves every partition's time."""
    dice = random.Random(second)
    times = iter(dice.sample(range(second * 1000, second * 1000 + 1000), 100))
    inputs = {}
    for topic in TOPICS:
        # A global table is not merged by time, so it has all of its rows from the start.
        if topic != "places" or second == 1:
            keys = dice.sample(KEYS, 8 if second >= FAR_AHEAD else 3 if topic in TABLES else 6)
            stamps = sorted(next(times) for _ in keys)
            inputs[topic] = [
                [k, value_for(topic, dice, t), t] for k, t in zip(keys, stamps, strict=True)
            ]
    return inputs


def joined(*batches):
    return {topic: [r for each in batches for r in each.get(topic, [])] for topic in TOPICS}


def start(broker):
    fixture.empty(broker)
    for topic in TOPICS:
        policy = "compact" if topic in TABLES else "delete"
        forever = {"retention.ms": -1, "delete.retention.ms": 4000000000000}
        broker.create_topic(topic, 2, {"cleanup.policy": policy, **forever})


def check(topics):
    """Each store must hold something, and each hop a record that is still to be read."""
    for name, topic in topics.items():
        unread = [m for p in topic["partitions"] for m in p["messages"] if m[0] >= p["committed"]]
        if name.endswith("-changelog"):
            assert unread, f"{name} is empty"
        elif name.endswith("-repartition") and "weir.anchor" not in name:
            assert any(key in m[3] for m in unread for key in KEYS), f"{name} is drained; try again"


def record(every_store, broker, folder):
    settled, in_flight = joined(batch(1), batch(2)), [batch(3), batch(4)]
    later = joined(batch(5), batch(6), batch(FAR_AHEAD), batch(2 * FAR_AHEAD))

    start(broker)
    fixture.produce(broker, joined(settled, *in_flight, later))
    fixture.run(every_store, broker, folder / "uninterrupted")
    answer = fixture.answer(broker)

    start(broker)
    fixture.produce(broker, settled)
    fixture.run(every_store, broker, folder / "state")
    # The second stop leaves replies to the foreign-key requests that the first left.
    for inputs in in_flight:
        fixture.produce(broker, inputs)
        fixture.run(every_store, broker, folder / "state", sum(map(len, inputs.values())))
    topics = fixture.dump(broker)
    check(topics)
    fixture.Fixture(abi.release()).save(
        folder / "state", topics=topics, inputs=later, answer=answer
    )


with (
    tempfile.TemporaryDirectory() as scratch,
    fixture.start_cluster(Path(scratch, "kafka")) as kafka,
):
    record(Command(sys.argv[1]), Broker(kafka.address), Path(scratch))
