#!/usr/bin/env python3
"""Joins purchases to users, JSON Lines to JSON Lines; prints CPU per record and peak memory."""

import random
import statistics
import sys
import tempfile
from pathlib import Path

from file_runs import PURCHASES, START_MS, buyers, measure, parser, purchase, rows_of, user

SQL = f"""{PURCHASES}
CREATE TABLE users (user_id STRING PRIMARY KEY, name STRING, email STRING, region STRING,
        tier STRING, ts BIGINT)
    WITH (KAFKA_TOPIC='users', VALUE_FORMAT='JSON', TIMESTAMP='ts');
CREATE STREAM enriched AS SELECT p.user_id AS user_id, id, item, amount, name, region
    FROM purchases p JOIN users u ON p.user_id = u.user_id;
"""


def write_purchases(path: Path, count: int, users: int, late_share: float) -> None:
    chance = random.Random(2)
    with path.open("w") as out:
        for number, buyer in enumerate(buyers(count, users)):
            delay = chance.randrange(2000) if chance.random() < late_share else 0
            out.write(purchase(number, buyer, START_MS + number // 2 - delay))


def check(path: Path, count: int, users: int) -> None:
    expected = sum(hash((f"p{n}", f"User {b}")) for n, b in enumerate(buyers(count, users)))
    if sum(hash((row["ID"], row["NAME"])) for row in rows_of(path)) != expected:
        sys.exit("the join's result is wrong")


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--purchases", type=int, default=2_000_000)
    options.add_argument("--users", type=int, default=1_000_000)
    options.add_argument("--runs", type=int, default=3)
    args = options.parse_args()
    records = args.purchases + args.users
    print(f"{args.purchases:,} purchases and {args.users:,} users; medians of {args.runs} runs")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "job.sql").write_text(SQL)
        with (folder / "users.jsonl").open("w") as out:
            out.writelines(map(user, range(args.users)))
        for label, late_share in [("in time order", 0.0), ("1 in 10 up to 2 s late", 0.1)]:
            write_purchases(folder / "purchases.jsonl", args.purchases, args.users, late_share)
            arguments = ["run", folder / "job.sql", "--out", folder / "enriched.jsonl"]
            costs = [measure(args.weir, *arguments) for _ in range(args.runs)]
            check(folder / "enriched.jsonl", args.purchases, args.users)
            cpu = statistics.median(cost.cpu_seconds for cost in costs) / records * 1e6
            peak = statistics.median(cost.peak_mib for cost in costs)
            print(f"{label}: {cpu:.2f} µs of CPU per record, peak memory {peak:.0f} MiB")


if __name__ == "__main__":
    main()
