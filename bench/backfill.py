"""What Weir and Kafka Streams lose in a backfill of ordered input through a repartition: purchases
are re-keyed, joined to users who keep changing, and counted per window with no grace."""

import json
from contextlib import closing
from typing import Any

from engines import Peer, build_peer, load, own_broker, run_weir
from file_runs import START_MS, parser
from workloads import BY_ID, USERS, Emit, Shop, Workload

PARTITIONS = 7
PURCHASES = 200_000
JOIN = "SELECT p.user_id AS user_id, tier FROM purchases p JOIN users u ON p.user_id = u.user_id"
COUNT = """CREATE TABLE counts WITH (KAFKA_TOPIC='{}-counts') AS SELECT user_id, COUNT(*) AS n
FROM out WINDOW TUMBLING (SIZE 10 SECONDS, GRACE PERIOD 0 SECONDS) GROUP BY user_id;"""


def make_input(emit: Emit) -> dict[int, str]:
    """Returns the tier that each purchase should meet, by its timestamp."""
    shop = Shop(0.001, emit)
    users = shop.users()
    expected = {}
    for number in range(PURCHASES):
        time_ms = START_MS + 2 * number
        if number % 10 == 0:
            user = shop.user(
                shop.chance.randrange(shop.user_count), time_ms, shop.chance.randrange(5)
            )
            users[user["user_id"]] = user
        row = shop.purchase(number, shop.spread_buyer(), time_ms + 1)
        emit("purchases", row["id"], row)
        expected[row["ts"]] = users[row["user_id"]]["tier"]
    return expected


def report(broker: Any, engine: str, output: str, expected: dict[int, str]) -> None:
    def only_field(value: bytes) -> Any:
        return next(iter(json.loads(value).values()))

    right = sum(only_field(r.value) == expected[r.timestamp] for r in broker.read(output))
    counted = sum({r.key: only_field(r.value) for r in broker.read(f"{output}-counts")}.values())
    print(f"| {engine} | {1 - right / PURCHASES:.1%} | {1 - counted / PURCHASES:.1%} |", flush=True)


def main() -> None:
    options = parser(__doc__).parse_args()
    classpath = build_peer()
    job = Workload("backfill", lambda _: iter(()), [BY_ID, USERS], JOIN, [])
    print("| Engine | Purchases that met a wrong row | Purchases missing from the counts |")
    print("|---|---|---|")
    with own_broker() as (broker, folder):
        prefix, _, expected = load(broker, job.topics, PARTITIONS, make_input)
        for output in "weir", "weir-counts", "streams", "streams-counts":
            broker.create_topic(output, PARTITIONS)
        run_weir(options.weir, broker, folder, job.sql(prefix, "weir") + COUNT.format("weir"))
        report(broker, "Weir", "weir", expected)
        with closing(Peer("java", classpath, broker, folder, "rocksDB")) as peer:
            peer.run(job.name, prefix, job.topics, "streams")
        report(broker, "Kafka Streams", "streams", expected)


if __name__ == "__main__":
    main()
