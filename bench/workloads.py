"""The workloads on Kafka: their seeded input, their SQL, and answers worked out in plain Python."""

import bisect
import json
import random
import struct
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from file_runs import START_MS

Row = dict[str, Any]
Emit = Callable[[str, str, Row], None]  # topic, key, value
Spell = Callable[[Row], str]  # a value as JSON
Answer = Iterator[tuple[Any, ...]]  # a key, then the fields of a result

CATEGORIES = "books", "games", "garden", "gifts", "music", "shoes", "sport", "tools"
PURCHASES_PER_SECOND = 2000
# Enough keys to reach each of 64 partitions. Far ahead in time, they close the last windows.
CLOSERS = [f"~{number}" for number in range(700)]

PURCHASE = "item STRING, category STRING, amount BIGINT, quantity BIGINT"
USERS = "TABLE users (user_id STRING PRIMARY KEY, name STRING, region STRING, tier STRING)"
BY_ID = f"STREAM purchases (id STRING KEY, user_id STRING, {PURCHASE})"
BY_USER = f"STREAM purchases (user_id STRING KEY, id STRING, {PURCHASE})"


def compact(row: Row) -> str:
    return json.dumps(row, separators=(",", ":"))


class Shop:
    """Makes the rows. `scale` 1 is a million users."""

    def __init__(self, scale: float, emit: Emit) -> None:
        self.scale, self.emit = scale, emit
        self.chance = random.Random(1)
        self.user_count = self.scaled(1_000_000)
        self.profile: Callable[[], str] | None = None

    def scaled(self, count: int) -> int:
        return max(int(count * self.scale), 10)

    def zipf_buyer(self) -> str:
        return f"u{int(self.user_count ** self.chance.random()) - 1}"

    def spread_buyer(self) -> str:
        return f"u{int(self.user_count * self.chance.random() ** 2)}"

    def jitter(self, time_ms: int) -> int:
        return time_ms - (self.chance.randrange(2000) if self.chance.random() < 0.1 else 0)

    def user(self, number: int, time_ms: int, version: int = 0) -> Row:
        row = {
            "user_id": f"u{number}",
            "name": f"Customer {number}",
            "email": f"user{number}@example.com",
            "region": f"region-{(number + version) % 12}",
            "tier": f"tier-{(number + version) % 5}",
            "ts": time_ms,
        }
        self.emit(
            "users", f"u{number}", {**row, "profile": self.profile()} if self.profile else row
        )
        return row

    def users(self) -> dict[str, Row]:
        return {f"u{n}": self.user(n, START_MS - 60_000) for n in range(self.user_count)}

    def purchase(self, number: int, buyer: str, time_ms: int) -> Row:
        pick = self.chance.randrange
        return {
            "id": f"p{number:09}",
            "user_id": buyer,
            "item": f"item-{pick(10_000):05}",
            "category": CATEGORIES[pick(8)],
            "amount": pick(100, 11_500),
            "quantity": pick(1, 5),
            "currency": "EUR",
            "channel": "web",
            "store": f"store-{pick(200):03}",
            "ts": time_ms,
        }

    def purchases(self, count: int, key: str, buyer: Callable[[], str]) -> Iterator[Row]:
        for number in range(self.scaled(count)):
            row = self.purchase(number, buyer(), self.jitter(time_of(number)))
            self.emit("purchases", row[key], row)
            yield row

    def close(self, count: int) -> None:
        for key in CLOSERS:
            self.emit("purchases", key, self.purchase(0, key, time_of(self.scaled(count)) + 70_000))


def time_of(purchase_number: int) -> int:
    return START_MS + purchase_number * 1000 // PURCHASES_PER_SECOND


def filter_answer(shop: Shop) -> Answer:
    for p in shop.purchases(4_000_000, "id", shop.zipf_buyer):
        if p["amount"] >= 5000 and p["category"] != "gifts":
            yield p["id"].encode(), p["user_id"], p["item"], p["amount"] * p["quantity"]


def enrich_answer(shop: Shop) -> Answer:
    users = shop.users()
    for p in shop.purchases(2_000_000, "id", shop.zipf_buyer):
        user = users[p["user_id"]]
        yield p["user_id"].encode(), p["id"], p["item"], p["amount"], user["name"], user["region"]


def window_key(key: str, time_ms: int, size_ms: int) -> bytes:
    return key.encode() + struct.pack(">q", time_ms - time_ms % size_ms)


def window_answer(shop: Shop) -> Answer:
    counts: Counter[bytes] = Counter()
    totals: Counter[bytes] = Counter()
    for p in shop.purchases(2_000_000, "user_id", shop.zipf_buyer):
        key = window_key(p["user_id"], p["ts"], 60_000)
        counts[key] += 1
        totals[key] += p["amount"]
    shop.close(2_000_000)
    return ((key, count, totals[key]) for key, count in counts.items())


def attribute_answer(shop: Shop) -> Answer:
    purchases = list(shop.purchases(400_000, "user_id", shop.spread_buyer))
    shop.close(400_000)
    clicks: defaultdict[str, list[tuple[int, str, str]]] = defaultdict(list)
    for number in range(2 * len(purchases)):
        soon = min(
            number // 2 + shop.chance.randrange(5 * PURCHASES_PER_SECOND), len(purchases) - 1
        )
        user = purchases[soon]["user_id"] if shop.chance.random() < 0.25 else shop.spread_buyer()
        click: Row = {
            "id": f"c{number:09}",
            "user_id": user,
            "campaign": f"campaign-{number % 50:02}",
            "page": f"/products/{number % 9973:05}",
            "device": "phone",
            "ts": shop.jitter(time_of(number // 2)),
        }
        shop.emit("clicks", user, click)
        bisect.insort(clicks[user], (click["ts"], click["id"], click["campaign"]))
    for p in purchases:
        own = clicks[p["user_id"]]
        first, end = (bisect.bisect(own, (p["ts"] + apart,)) for apart in (-10_000, 10_001))
        partners: list[tuple[Any, ...]] = [near[1:] for near in own[first:end]]
        for partner in partners or [(None, None)]:
            yield p["user_id"].encode(), p["id"], p["amount"], *partner


def foreign_key_answer(shop: Shop, user_updates: int = 0) -> Answer:
    users = shop.users()
    steps_per_update = shop.scaled(500_000) // user_updates if user_updates else 5
    rows: dict[str, Row] = {}
    for step in range(shop.scaled(500_000)):
        is_update = rows and shop.chance.random() < 0.2
        number = shop.chance.randrange(len(rows)) if is_update else len(rows)
        row = shop.purchase(number, shop.zipf_buyer(), time_of(step))
        rows[row["id"]] = row
        shop.emit("purchases", row["id"], row)
        if step % steps_per_update == 0:
            user = shop.user(shop.chance.randrange(shop.user_count), time_of(step), step + 1)
            users[user["user_id"]] = user
    for key, p in rows.items():
        user = users[p["user_id"]]
        yield key.encode(), p["user_id"], p["item"], p["amount"], user["name"], user["region"]


@dataclass
class Workload:
    name: str
    answer: Callable[[Shop], Answer]  # emits the input as it goes
    sources: list[str]
    query: str
    fields: list[str]
    is_table: bool = False  # unless results are final, only each key's last one counts
    spell: Spell = compact
    topics: list[str] = field(init=False)

    def __post_init__(self) -> None:
        self.topics = [source.split()[1] for source in self.sources]

    def sql(self, prefix: str, output: str, timed_by: str | None = None) -> str:
        kind = "TABLE" if self.is_table else "STREAM"
        column = f", {timed_by} BIGINT" if timed_by else ""
        timing = f", TIMESTAMP='{timed_by}'" if timed_by else ""
        declared = (
            f"CREATE {source[:-1]}{column}) "
            f"WITH (KAFKA_TOPIC='{prefix}{topic}', VALUE_FORMAT='JSON'{timing});\n"
            for source, topic in zip(self.sources, self.topics, strict=True)
        )
        return (
            "".join(declared)
            + f"CREATE {kind} out WITH (KAFKA_TOPIC='{output}') AS {self.query};\n"
        )

    def result(self, key: bytes, value: bytes) -> tuple[Any, ...]:
        row = {name.lower(): cell for name, cell in json.loads(value).items()}
        return key, *(row[name] for name in self.fields)


WORKLOADS = [
    Workload(
        "filter",
        filter_answer,
        [BY_ID],
        "SELECT id, user_id, item, amount * quantity AS total FROM purchases "
        "WHERE amount >= 5000 AND category <> 'gifts'",
        ["user_id", "item", "total"],
    ),
    Workload(
        "enrich",
        enrich_answer,
        [BY_ID, USERS],
        "SELECT p.user_id, id, item, amount, name, region FROM purchases p "
        "JOIN users u ON p.user_id = u.user_id",
        ["id", "item", "amount", "name", "region"],
    ),
    Workload(
        "window",
        window_answer,
        [BY_USER],
        "SELECT user_id, COUNT(*) AS n, SUM(amount) AS total FROM purchases "
        "WINDOW TUMBLING (SIZE 1 MINUTE, GRACE PERIOD 5 SECONDS) GROUP BY user_id EMIT FINAL",
        ["n", "total"],
        is_table=True,
    ),
    Workload(
        "attribute",
        attribute_answer,
        [BY_USER, "STREAM clicks (user_id STRING KEY, id STRING, campaign STRING)"],
        "SELECT p.user_id, p.id AS id, amount, c.id AS click_id, campaign FROM purchases p "
        "LEFT JOIN clicks c WITHIN 10 SECONDS GRACE PERIOD 5 SECONDS ON p.user_id = c.user_id",
        ["id", "amount", "click_id", "campaign"],
    ),
    Workload(
        "fk",
        foreign_key_answer,
        [
            "TABLE purchases (id STRING PRIMARY KEY, user_id STRING, item STRING, amount BIGINT)",
            USERS,
        ],
        "SELECT id, p.user_id AS user_id, item, amount, name, region FROM purchases p "
        "JOIN users u ON p.user_id = u.user_id",
        ["user_id", "item", "amount", "name", "region"],
        is_table=True,
    ),
]


def with_profiles(enrich: Workload, users: int, size: int) -> Workload:
    """The same job on that many users, each with a text of random hexadecimal digits."""

    def answer(shop: Shop) -> Answer:
        shop.user_count = shop.scaled(users)
        shop.profile = lambda: shop.chance.randbytes(size // 2).hex()
        return enrich.answer(shop)

    sources = [BY_ID, f"{USERS[:-1]}, profile STRING)"]
    return replace(enrich, name="large-enrich", answer=answer, sources=sources)


def with_irregular_json(workload: Workload) -> Workload:
    """The same rows, but hardly two in a row are spelt alike."""
    chance = random.Random(2)
    unread = "currency", "channel", "store", "email", "page", "device"
    extras: list[Row] = [
        {"note": 'caf\u00e9 "late"\n'},
        {"tags": ["a", 1, None]},
        {"geo": {"at": [1.5, 2]}},
    ]

    def spell(row: Row) -> str:
        fields = [pair for pair in row.items() if pair[0] not in unread or chance.random() < 0.5]
        fields += chance.choice(extras).items()
        chance.shuffle(fields)
        text = compact(dict(fields)) if chance.random() < 0.5 else json.dumps(dict(fields))
        return text.replace("item-", "item\\u002d") if chance.random() < 0.25 else text

    return replace(workload, name=f"irregular {workload.name}", spell=spell)
