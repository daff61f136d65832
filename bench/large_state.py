"""A table, a windowed aggregate and a join, each with state many times the memory budget."""

import random
import shutil
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

from answers import digest, verify
from engines import PARTITIONS, own_broker
from file_runs import ROOT, START_MS, Cost, measure, parser
from running import Feeder, folder_mb
from workloads import CLOSERS, Answer, Row, Shop, Workload, window_key

DAY_MS = 86_400_000
SPAN_MS = 3_600_000  # of one pass over the keys
PEAK_LIMIT = 1.5
NOISE = random.Random(1).randbytes(2**22).hex()
WIDE = "STREAM wide (id STRING KEY, n BIGINT, text STRING)"
WIDE_TABLE = "TABLE wide (id STRING PRIMARY KEY, n BIGINT, text STRING)"
NARROW = "STREAM narrow (id STRING KEY, n BIGINT)"
PAIRS = "SELECT s.id, s.n AS n, SUBSTRING(w.text, -10) AS tail FROM narrow s JOIN wide w"
LATEST = "SELECT id, COUNT(*) AS n, SUBSTRING(LATEST_BY_OFFSET(text), -10) AS tail FROM wide"


@dataclass
class Rows:
    """`count` rows with `width` bytes of text, which compresses to a quarter."""

    count: int
    width: int
    emit: Callable[[str, Row], None]

    def shuffled(self, seed: int, share: float = 1) -> Iterator[tuple[int, int]]:
        """Each number once, or a share of them, in random order and with rising timestamps."""
        numbers = random.Random(seed).sample(range(self.count), int(self.count * share))
        for place, number in enumerate(numbers):
            yield number, START_MS + seed * SPAN_MS + place * SPAN_MS // self.count

    def write(self, number: int, time_ms: int) -> None:
        at = number * 7919 % (len(NOISE) - self.width)
        padding = NOISE[at : at + self.width // 4 + 1] * 4
        text = (padding + tail(number))[-self.width :]
        self.emit(f"k{number}", {"n": number, "text": text, "ts": time_ms})


def tail(number: int) -> str:
    return f"{number:010}"


def load(broker: Any, count: int, width: int) -> tuple[int, dict[str, tuple[int, int]]]:
    """Writes the input that all jobs share. Returns its records, and a digest of each answer."""
    wide, narrow = (Feeder(broker, topic, PARTITIONS) for topic in ("wide", "narrow"))
    rows = Rows(count, width, wide.emit)
    versions: Counter[int] = Counter()
    for number, time_ms in chain(rows.shuffled(0), rows.shuffled(1, 0.1)):
        rows.write(number, time_ms)
        versions[number] += 1
    for key in CLOSERS:
        wide.emit(key, {"ts": START_MS + 2 * DAY_MS})
    sought = dict(rows.shuffled(2, 0.25))
    for number, time_ms in sought.items():
        narrow.emit(f"k{number}", {"n": number, "ts": time_ms})
    return sum(wide.flush() + narrow.flush()), {
        "table": digest((f"k{n}".encode(), n, tail(n)) for n in sought),
        "window": digest(
            (window_key(f"k{n}", START_MS, DAY_MS), versions[n], tail(n)) for n in range(count)
        ),
        "join": digest((f"k{n}".encode(), n, tail(n)) for n in sought for _ in range(versions[n])),
    }


def job(name: str, sources: list[str], query: str, is_table: bool = False) -> Workload:
    return Workload(name, lambda _: iter(()), sources, query, ["n", "tail"], is_table)


JOBS = [
    job("table", [NARROW, WIDE_TABLE], f"{PAIRS} ON s.id = w.id"),
    job(
        "window",
        [WIDE],
        f"{LATEST} WINDOW TUMBLING (SIZE 1 DAY, GRACE PERIOD 0 SECONDS) GROUP BY id EMIT FINAL",
        is_table=True,
    ),
    job("join", [NARROW, WIDE], f"{PAIRS} WITHIN 3 HOURS GRACE PERIOD 0 SECONDS ON s.id = w.id"),
]


def large_window(count: int, width: int) -> Workload:
    """The window job with input of its own, in which a quarter of the keys come back."""

    def answer(shop: Shop) -> Answer:
        rows = Rows(shop.scaled(count), width, partial(shop.emit, "wide"))
        for number, time_ms in rows.shuffled(0):
            rows.write(number, time_ms)
        twice = dict(rows.shuffled(1, 0.25))
        for number, time_ms in twice.items():
            rows.emit(f"k{number}", {"n": number, "text": None, "ts": time_ms})
        for key in CLOSERS:
            rows.emit(key, {"ts": START_MS + 2 * DAY_MS})
        for number in range(rows.count):
            yield window_key(f"k{number}", START_MS, DAY_MS), 1 + (number in twice), tail(number)

    return replace(JOBS[1], name="large-window", answer=answer)


def run(chosen: Workload, options: Any, broker: Any, folder: Path) -> tuple[Cost, float]:
    """Also returns the MB that it left on disk."""
    output = broker.create_topic(f"{chosen.name}.out", PARTITIONS)
    script = folder / "job.sql"
    script.write_text(chosen.sql("", output))
    where = "--brokers", broker.address, "--app", chosen.name, "--state-dir", folder / "state"
    settings = "--exit-at-end", "--memory", f"{options.memory}MiB", "-X", "compression.type=lz4"
    cost = measure(options.weir, "run", script, *where, *settings)
    size = folder_mb(folder / "state")
    shutil.rmtree(folder / "state")
    return cost, size


def main() -> None:
    names = [each.name for each in JOBS]
    arguments = parser(__doc__)
    arguments.set_defaults(weir=ROOT / "build/release/weir")
    arguments.add_argument("--jobs", nargs="+", choices=names, default=names)
    arguments.add_argument("--memory", type=int, default=256, help="the budget, in MiB")
    arguments.add_argument("--times", type=float, default=10, help="state's text over the budget")
    arguments.add_argument("--width", type=int, default=4000, help="bytes of text in an entry")
    options = arguments.parse_args()
    count = int(options.times * options.memory * 2**20 / options.width) + 1
    peak_mib = 0.0
    with own_broker() as (broker, folder):
        records, answers = load(broker, count, options.width)
        print(f"{count:,} entries of {options.width} bytes, from {records:,} records\n")
        print("| State | Peak RSS, MiB | Times the budget | MB left on disk | Seconds of CPU |")
        print("|---|---|---|---|---|", flush=True)
        for chosen in (each for each in JOBS if each.name in options.jobs):
            cost, size = run(chosen, options, broker, folder)
            verify(broker, chosen, f"{chosen.name}.out", answers[chosen.name], "weir")
            peak_mib = max(peak_mib, cost.peak_mib)
            memory = f"{cost.peak_mib:.0f} | {cost.peak_mib / options.memory:.2f}"
            print(
                f"| {chosen.name} | {memory} | {size:,.0f} | {cost.cpu_seconds:.0f} |", flush=True
            )
    if peak_mib >= PEAK_LIMIT * options.memory:
        sys.exit(f"the peak passed {PEAK_LIMIT} times the budget")


if __name__ == "__main__":
    main()
