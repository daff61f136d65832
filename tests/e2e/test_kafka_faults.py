"""Exactly-once while processes and brokers are killed. tests/e2e/soak runs the long forms."""

import itertools
import os
import random
import shutil
import signal
import threading
import time
from contextlib import closing, contextmanager

import pytest
from confluent_kafka import TopicPartition

from e2e.shop import QUICK_FAILOVER, START_MS, Shop, order
from support.broker import Broker, wait_until

FAULTS = int(os.environ.get("WEIR_FAULTS", "4"))
NODES = int(os.environ.get("WEIR_NODES", "1"))
SEED = int(os.environ.get("WEIR_SEED", "1"))
FAN_OUT = int(os.environ.get("WEIR_FAN_OUT", "10000"))
FAN_OUT_S = 180 + FAN_OUT // 2000
SESSION_S = 3
CLIENTS = os.environ.get("WEIR_CLIENTS", "native,librdkafka").split(",")


@contextmanager
def flowing_input(shop, rng):
    """Orders, their payments, and changes to accounts, until the block ends."""
    failures = []
    producer = shop.broker.producer(
        {"on_delivery": lambda error, _: error and failures.append(error)}
    )
    ended = threading.Event()

    def flow():
        while not ended.wait(0.05):
            for _ in range(5):
                key, value, timestamp = order(shop.ordered)
                producer.produce(shop.topic("orders"), value, key, timestamp=timestamp)
                producer.produce(shop.topic("payments"), "paid", key, timestamp=timestamp)
                shop.ordered += 1
            if rng.random() < 0.2:
                user = f"u{rng.randrange(100)}"
                shop.tiers[user] = rng.choice([None, "gold", "silver", "bronze"])
                producer.produce(
                    shop.topic("accounts"), shop.tiers[user], user, timestamp=timestamp
                )
            producer.poll(0)

    thread = threading.Thread(target=flow)
    thread.start()
    try:
        yield
    finally:
        ended.set()
        thread.join()
    assert producer.flush(90) == 0 and not failures, failures[:3]


class Fleet:
    """Three instances, of which one has two workers, and what can happen to them. An instance that
    starts again does so with the other Kafka client."""

    def __init__(self, shop, cluster, rng):
        self.shop, self.cluster, self.rng = shop, cluster, rng
        self.clients = [itertools.cycle(CLIENTS[::-1] if n == 2 else CLIENTS) for n in range(3)]
        self.instances = [self._start(n) for n in range(3)]

    def _start(self, n):
        threads = 2 if n == 0 else 1
        settings = [*QUICK_FAILOVER, f"weir.client={next(self.clients[n])}"]
        return self.shop.start(state=f"state{n}", threads=threads, X=settings, grace_ms=10**9)

    def kill(self, n):
        self.instances[n].kill()
        time.sleep(self.rng.choice([0, 0, SESSION_S + 1]))
        self.instances[n] = self._start(n)

    def freeze(self, n):
        self.instances[n].process.send_signal(signal.SIGSTOP)
        time.sleep(SESSION_S + self.rng.uniform(0.5, 4))
        self.instances[n].process.send_signal(signal.SIGCONT)

    def terminate(self, n):
        wait_until(lambda: self.instances[n].printed, "its signal handler")
        self.instances[n].stop()
        self.instances[n] = self._start(n)

    def lose_disk(self, n):
        self.instances[n].kill()
        shutil.rmtree(self.shop.folder / f"state{n}", ignore_errors=True)
        self.instances[n] = self._start(n)

    def kill_broker(self, n):
        self.cluster.kill(n + 1)
        time.sleep(self.rng.uniform(0, 12))
        self.cluster.restart(n + 1)

    def assert_alive(self):
        for instance in self.instances:
            instance.assert_alive()

    def await_progress(self):
        """Faults count for little unless they strike instances that are committing."""
        sinks = self.shop.topic("counts")
        before = sum(self.shop.broker.ends(sinks))

        def moved():
            self.assert_alive()
            return sum(self.shop.broker.ends(sinks)) > before

        wait_until(moved, "more output", timeout=180)


@pytest.mark.kafka
@pytest.mark.timeout(600 + 60 * FAULTS)
def test_nothing_is_lost_or_repeated(request, e2e_app, start_cluster, tmp_path):
    cluster = start_cluster(nodes=NODES) if NODES > 1 else None
    broker = Broker(cluster.address) if cluster else request.getfixturevalue("broker")
    shop = Shop(e2e_app, broker, tmp_path).create("enriched,counts,paid,tiers", partitions=4)
    rng = random.Random(SEED)
    fleet = Fleet(shop, cluster, rng)
    kinds = [fleet.kill, fleet.freeze, fleet.terminate, fleet.lose_disk]
    kinds += [fleet.kill_broker] if cluster else []
    with flowing_input(shop, random.Random(SEED)):
        for instance in fleet.instances:
            instance.wait_for(phase="running")
        for number in range(FAULTS):
            if number % len(kinds) == 0:
                rng.shuffle(kinds)
            fleet.await_progress()
            time.sleep(rng.uniform(0, 1))
            fault, target = kinds[number % len(kinds)], rng.randrange(3)
            print(f"fault {number + 1}: {fault.__name__} {target}", flush=True)
            fault(target)
        fleet.await_progress()

    # The survivors must finish by themselves: a fresh start could hide a partition left behind.
    def all_joined():
        fleet.assert_alive()
        return len(broker.read(shop.topic("counts"), settled=False)) >= shop.ordered

    wait_until(all_joined, "the last orders", timeout=180)
    for instance in fleet.instances:
        instance.stop()
    ledger = shop.run(state="state0", grace_ms=10**9)["ledger"]
    assert ledger["orders"]["in"] == ledger["payments"]["in"] == shop.ordered
    for step in ledger.values():
        assert step["in"] == step["passed"] + step["absorbed"] + step["waiting"] + step["rejected"]
    shop.check_enriched()
    shop.check_counts()
    shop.check_paid()
    shop.check_tiers()
    print(f"{FAULTS} faults, {shop.ordered} orders: nothing lost or repeated")


def kill_midway(shop, sink):
    """Kills a run when some but not all of its results are committed, and then finishes it."""
    topic = shop.topic(sink)
    before = sum(shop.broker.ends(topic))
    instance = shop.start(commit_ms=10, pause_us=5_000_000 // FAN_OUT)

    def has_begun():
        instance.assert_alive()
        return (
            stable.get_watermark_offsets(TopicPartition(topic, 0), 30)[1] > before + FAN_OUT // 20
        )

    with closing(shop.broker.consumer()) as stable:
        wait_until(has_begun, "the first results", timeout=600)
    instance.kill()
    assert sum(shop.broker.ends(topic)) < before + FAN_OUT, "the kill came too late"
    shop.run()


@pytest.mark.timeout(4 * FAN_OUT_S)
def test_a_fan_out_finishes_across_a_kill(shop):
    shop.patience_s = FAN_OUT_S
    shop.create("tiers", partitions=1).write("accounts", [("u", "old", START_MS)])
    shop.write("orders", ((f"o{n}", "u,", START_MS + 1) for n in range(FAN_OUT)))
    shop.run()
    shop.write("accounts", [("u", "new", START_MS + 2)])
    kill_midway(shop, "tiers")
    updated = [r.key for r in shop.read("tiers") if r.value == b"u,,new"]
    assert len(updated) == len(set(updated)) == FAN_OUT


@pytest.mark.timeout(4 * FAN_OUT_S)
def test_a_clock_jump_closes_every_window_across_a_kill(shop):
    shop.patience_s = FAN_OUT_S
    shop.create("closed", partitions=1)
    shop.write("orders", ((f"o{n}", "v", START_MS) for n in range(FAN_OUT)))
    shop.run()
    shop.write("orders", [("later", "v", START_MS + 60_000)])
    kill_midway(shop, "closed")
    closed = [r.key for r in shop.read("closed")]
    assert len(closed) == len(set(closed)) == FAN_OUT
