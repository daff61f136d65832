"""Writes this release's fixture; see tests/formats/record."""

import json
import random
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

from confluent_kafka.admin import NewTopic

import abi
from formats import fixture
from support.command import Command

KEYS = [f"k{digit}" for digit in range(8)]
# A global table is not merged by time, and no table waits long for a sender that has been quiet. So
# that the answer does not depend on timing, these have all of their rows from the start.
FIXED_TABLES = ["places", "people", "shops"]
TABLES = [*FIXED_TABLES, "users", "orders", "prices", "slow", "strays"]
HOPS = 8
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
    """One second of input. Far ahead it has every key, so that it moves every partition's time."""
    dice = random.Random(second)
    times = iter(range(second * 1000, second * 1000 + 1000, 13))
    inputs = {}
    for topic in TOPICS:
        if topic not in FIXED_TABLES or second == 1:
            keys = dice.sample(KEYS, 8 if second >= FAR_AHEAD else 3 if topic in TABLES else 6)
            stamps = [next(times) for _ in keys]
            inputs[topic] = [
                [k, value_for(topic, dice, t), t] for k, t in zip(keys, stamps, strict=True)
            ]
    return inputs


def joined(*batches):
    return {topic: [r for each in batches for r in each.get(topic, [])] for topic in TOPICS}


SETTLED = joined(batch(1), batch(2))
IN_FLIGHT = [batch(second) for second in range(3, 11)]
LATER = joined(batch(11), batch(FAR_AHEAD), batch(2 * FAR_AHEAD))


def create_sources(broker):
    forever = {"retention.ms": "-1", "delete.retention.ms": "4000000000000"}
    policies = {topic: "compact" if topic in TABLES else "delete" for topic in TOPICS}
    fixture.create(
        broker,
        [NewTopic(t, 2, config={"cleanup.policy": p, **forever}) for t, p in policies.items()],
    )


def uninterrupted(every_store, state):
    with fixture.new_broker() as broker:
        create_sources(broker)
        fixture.produce(broker, joined(SETTLED, *IN_FLIGHT, LATER))
        fixture.run(every_store, broker, state)
        return fixture.answer(broker)


def interrupted(every_store, state):
    with fixture.new_broker() as broker:
        create_sources(broker)
        fixture.produce(broker, SETTLED)
        fixture.run(every_store, broker, state)
        # One stop leaves foreign-key requests, and the next their replies too. A partition that is
        # slow to start spoils that, so it may take a few tries.
        for done, inputs in enumerate(IN_FLIGHT, 1):
            fixture.produce(broker, inputs)
            fixture.run(every_store, broker, state, HOPS - done % 2)
            if not (idle := fixture.idle_topics(topics := fixture.dump(broker))):
                return {"topics": topics, "inputs": joined(*IN_FLIGHT[done:], LATER)}
        sys.exit(f"no stop left a record in {idle}; try again on a quieter machine")


def main():
    every_store = Command(sys.argv[1])
    with TemporaryDirectory() as one, TemporaryDirectory() as other, ThreadPoolExecutor() as pool:
        answer = pool.submit(uninterrupted, every_store, other)
        parts = interrupted(every_store, one)
        stored = fixture.Fixture(abi.release())
        stored.save(Path(one), **parts, answer=answer.result())


main()
