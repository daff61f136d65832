"""Weir against Kafka Streams on a real broker, both exactly-once. Every output is checked."""

import os
import statistics
import sys
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path
from typing import Any

from engines import Peer, Run, build_peer, load, own_broker, run_weir
from file_runs import ROOT, parser
from workloads import WORKLOADS, Shop, Workload

PARTITIONS = 4


def digest(results: Iterable[tuple[Any, ...]]) -> tuple[int, int]:
    """It does not depend on order, and leaves out the records that close windows."""
    hashes = [hash(result) for result in results if result[0][:1] != b"~"]
    return len(hashes), sum(hashes)


def verify(
    broker: Any, workload: Workload, output: str, expected: tuple[int, int], engine: str
) -> None:
    pairs = [(record.key, record.value) for record in broker.read(output)]
    if workload.is_table:
        pairs = [(key, value) for key, value in dict(pairs).items() if value is not None]
    found = digest(workload.result(key, value) for key, value in pairs)
    if found != expected:
        sys.exit(
            f"{engine} gave a wrong answer to {workload.name}: {found[0]} rows for {expected[0]}"
        )
    broker.delete_topic(output)


def compare(workload: Workload, options: Any, classpath: str, broker: Any, folder: Path) -> None:
    def prepare(scale: float) -> tuple[str, int, tuple[int, int]]:
        return load(
            broker,
            workload.topics,
            PARTITIONS,
            lambda emit: digest(workload.answer(Shop(scale, emit))),
        )

    def new_output() -> str:
        return str(broker.create_topic(broker.unique("out"), PARTITIONS))

    def once(engine: str, output: str) -> Run:
        if engine == "weir":
            return run_weir(options.weir, broker, folder, workload.sql(prefix, output))
        with closing(Peer(options.java, classpath, broker, folder, engine)) as peer:
            peer.run(workload.name, warm_up, workload.topics, new_output())
            return peer.run(workload.name, prefix, workload.topics, output)

    prefix, count, expected = prepare(options.scale)
    warm_up = prepare(options.scale / 4)[0] if options.engines != ["weir"] else ""
    # Its in-memory window store walks every timestamp of a join's window, and never finishes.
    engines = [e for e in options.engines if (e, workload.name) != ("in_memory", "attribute")]
    runs: dict[str, list[Run]] = {engine: [] for engine in engines}
    for _ in range(options.repeats):
        for engine in engines:
            output = new_output()
            runs[engine].append(once(engine, output))
            verify(broker, workload, output, expected, engine)

    medians = {e: statistics.median(run.cpu_seconds for run in runs[e]) for e in engines}
    for engine in engines:
        costs = [run.cpu_seconds / count * 1e6 for run in runs[engine]]
        rate = count / statistics.median(run.wall_seconds for run in runs[engine]) / 1000
        peak = statistics.median(run.peak_mib for run in runs[engine])
        print(
            f"| {workload.name} | {engine} | {statistics.median(costs):.2f} "
            f"({min(costs):.2f} to {max(costs):.2f}) | {medians[engine] / medians[engines[0]]:.1f} "
            f"| {rate:.0f} | {peak:.0f} |",
            flush=True,
        )


def main() -> None:
    names = [workload.name for workload in WORKLOADS]
    engines = ["weir", "rocksDB", "in_memory"]
    arguments = parser(__doc__)
    arguments.set_defaults(weir=ROOT / "build/conda/weir")
    arguments.add_argument("--workloads", nargs="+", choices=names, default=names)
    arguments.add_argument("--engines", nargs="+", choices=engines, default=engines)
    arguments.add_argument("--scale", type=float, default=1.0, help="of records and users")
    arguments.add_argument("--repeats", type=int, default=3)
    arguments.add_argument("--java", default="java")
    options = arguments.parse_args()
    classpath = build_peer()
    print(f"{os.cpu_count()} cores, scale {options.scale}, {options.repeats} runs\n")
    print("| Workload | Engine | µs of CPU per record | Ratio | Thousand records/s | Peak MiB |")
    print("|---|---|---|---|---|---|")
    with own_broker() as (broker, folder):
        for workload in WORKLOADS:
            if workload.name in options.workloads:
                compare(workload, options, classpath, broker, folder)


if __name__ == "__main__":
    main()
