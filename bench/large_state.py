"""A table, a windowed aggregate and a join, each with state many times the memory budget."""

import random
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from answers import digest, verify
from engines import PARTITIONS, load, own_broker
from file_runs import ROOT, START_MS, measure, parser
from workloads import CLOSERS, Answer, Emit, Shop, Workload, window_key

DAY_MS = 86_400_000
SPAN_MS = 3_600_000  # of all the input, so that nothing expires
PEAK_LIMIT = 1.5
NOISE = random.Random(1).randbytes(2**22).hex()
COLUMNS = "(id STRING KEY, n BIGINT, text STRING)"


@dataclass
class Rows:
    """`count` rows with `width` bytes of text, which compresses to a quarter."""

    count: int
    width: int
    emit: Emit

    def shuffled(self, seed: int, share: float = 1) -> Iterator[tuple[int, int]]:
        """Each number once, or a share of them, in random order and with rising timestamps."""
        numbers = random.Random(seed).sample(range(self.count), int(self.count * share))
        for place, number in enumerate(numbers):
            yield number, START_MS + seed * SPAN_MS + place * SPAN_MS // self.count

    def write(self, topic: str, number: int, time_ms: int, is_wide: bool = True) -> None:
        at = number * 7919 % (len(NOISE) - self.width)
        padding = NOISE[at : at + self.width // 4 + 1] * 4
        text = (padding + tail(number))[-self.width :] if is_wide else None
        self.emit(topic, f"k{number}", {"n": number, "text": text, "ts": time_ms})


def tail(number: int) -> str:
    return f"{number:010}"


def table_answer(rows: Rows) -> Answer:
    for number, time_ms in rows.shuffled(0):
        rows.write("wide", number, time_ms)
    for number, time_ms in rows.shuffled(1, 0.25):
        rows.write("narrow", number, time_ms, is_wide=False)
        yield f"k{number}".encode(), number, tail(number)


def window_answer(rows: Rows) -> Answer:
    for number, time_ms in rows.shuffled(0):
        rows.write("wide", number, time_ms)
    twice = set()
    for number, time_ms in rows.shuffled(1, 0.25):
        rows.write("wide", number, time_ms, is_wide=False)
        twice.add(number)
    for key in CLOSERS:
        rows.emit("wide", key, {"ts": START_MS + 2 * DAY_MS})
    for number in range(rows.count):
        yield window_key(f"k{number}", START_MS, DAY_MS), 1 + (number in twice), tail(number)


def jobs(count: int, width: int) -> list[Workload]:
    def of(answer: Callable[[Rows], Answer]) -> Callable[[Shop], Answer]:
        return lambda shop: answer(Rows(shop.scaled(count), width, shop.emit))

    wide, narrow = f"STREAM wide {COLUMNS}", f"STREAM narrow {COLUMNS}"
    pairs = "SELECT s.id, s.n AS n, SUBSTRING(w.text, -10) AS tail FROM narrow s JOIN wide w"
    return [
        Workload(
            "table",
            of(table_answer),
            [narrow, f"TABLE wide {COLUMNS.replace('KEY', 'PRIMARY KEY')}"],
            f"{pairs} ON s.id = w.id",
            ["n", "tail"],
        ),
        Workload(
            "window",
            of(window_answer),
            [wide],
            "SELECT id, COUNT(*) AS n, SUBSTRING(LATEST_BY_OFFSET(text), -10) AS tail FROM wide "
            "WINDOW TUMBLING (SIZE 1 DAY, GRACE PERIOD 0 SECONDS) GROUP BY id EMIT FINAL",
            ["n", "tail"],
            is_table=True,
        ),
        Workload(
            "join",
            of(table_answer),
            [narrow, wide],
            f"{pairs} WITHIN 3 HOURS GRACE PERIOD 0 SECONDS ON s.id = w.id",
            ["n", "tail"],
        ),
    ]


def answer_of(job: Workload, emit: Emit) -> tuple[int, int]:
    return digest(job.answer(Shop(1, emit)))


def run(job: Workload, options: Any, broker: Any, folder: Path) -> bool:
    """Whether it stayed within the limit."""
    prefix, count, expected = load(broker, job.topics, PARTITIONS, partial(answer_of, job))
    app = broker.unique("large")
    output = broker.create_topic(f"{app}.out", PARTITIONS)
    script = folder / f"{app}.sql"
    script.write_text(job.sql(prefix, output))
    where = "--brokers", broker.address, "--app", app, "--state-dir", folder / app
    settings = "--exit-at-end", "--memory", f"{options.memory}MiB", "-X", "compression.type=lz4"
    cost = measure(options.weir, "run", script, *where, *settings)
    verify(broker, job, output, expected, "weir")
    print(
        f"| {job.name} | {count:,} | {cost.peak_mib:.0f} | {cost.peak_mib / options.memory:.2f} "
        f"| {cost.cpu_seconds / count * 1e6:.1f} |",
        flush=True,
    )
    return bool(cost.peak_mib < PEAK_LIMIT * options.memory)


def main() -> None:
    names = [job.name for job in jobs(0, 0)]
    arguments = parser(__doc__)
    arguments.set_defaults(weir=ROOT / "build/conda/weir")
    arguments.add_argument("--jobs", nargs="+", choices=names, default=names)
    arguments.add_argument("--memory", type=int, default=256, help="the budget, in MiB")
    arguments.add_argument("--times", type=float, default=10, help="state's text over the budget")
    arguments.add_argument("--width", type=int, default=4000, help="bytes of text in an entry")
    options = arguments.parse_args()
    count = int(options.times * options.memory * 2**20 / options.width) + 1
    print(f"{count:,} entries of {options.width} bytes of text, in {options.memory} MiB\n")
    print("| State | Records | Peak RSS, MiB | Over the budget | µs of CPU per record |")
    print("|---|---|---|---|---|", flush=True)
    chosen = [job for job in jobs(count, options.width) if job.name in options.jobs]
    with own_broker() as (broker, folder):
        kept = [run(job, options, broker, folder) for job in chosen]
    if not all(kept):
        sys.exit(f"the peak passed {PEAK_LIMIT} times the budget")


if __name__ == "__main__":
    main()
