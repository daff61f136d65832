"""One sitting of the benchmark: its broker and inputs, and engines run in turn on them."""

import statistics
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from answers import Digest, digest, verify
from engines import PARTITIONS, Peer, Run, load, run_c_filter, run_weir
from flink_peer import Flink
from workloads import Emit, Shop, Workload

BASELINE, OVER_TLS, FLINK = "Weir, baseline", "Weir, TLS", "Flink SQL"
WEIR, C_API, ROCKSDB, IN_MEMORY = "Weir", "Weir, C API", "rocksDB", "in_memory"
LABELS = {ROCKSDB: "Streams, RocksDB", IN_MEMORY: "Streams, in memory"}
P = TypeVar("P", Peer, Flink)


@dataclass
class Input:
    prefix: str
    count: int
    expected: Digest
    width: int


@dataclass
class Figures:
    """Of one engine's runs on one input. Single figures are medians."""

    runs: list[Run]
    count: int

    @property
    def costs_us(self) -> list[float]:
        return [run.cpu_seconds / self.count * 1e6 for run in self.runs]

    @property
    def cost_us(self) -> float:
        return statistics.median(self.costs_us)

    @property
    def thousands_per_second(self) -> float:
        return self.count / statistics.median(run.wall_seconds for run in self.runs) / 1000

    @property
    def peak_mib(self) -> float:
        return statistics.median(run.peak_mib for run in self.runs)


def spread(values: Sequence[float], digits: int = 1) -> str:
    low, median, high = min(values), statistics.median(values), max(values)
    return f"{median:.{digits}f} ({low:.{digits}f} to {high:.{digits}f})"


def heading(title: str, *columns: str) -> None:
    print(f"\n{title}\n\n| {' | '.join(columns)} |\n{'|---' * len(columns)}|", flush=True)


def row(*cells: object) -> None:
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


@dataclass
class Sitting:
    options: Any
    broker: Any
    folder: Path
    classpath: str
    tls: tuple[Any, list[str]] | None = None  # the broker's TLS listener, and the flags for it
    inputs: dict[tuple[str, float, int], Input] = field(default_factory=dict)

    def input(self, workload: Workload, share: float = 1, width: int = PARTITIONS) -> Input:
        """A share of the chosen scale. It is written when it is first asked for."""

        def make(emit: Emit) -> Digest:
            return digest(workload.answer(Shop(self.options.scale * share, emit)))

        key = workload.name, share, width
        if key not in self.inputs:
            loaded = load(self.broker, workload.topics, width, make, workload.spell)
            self.inputs[key] = Input(*loaded, width)
        return self.inputs[key]

    def new_output(self, width: int = PARTITIONS) -> str:
        return str(self.broker.create_topic(self.broker.unique("out"), width))

    def warm_up(self, peer: P, workload: Workload) -> P:
        try:
            prefix = self.input(workload, 0.25).prefix
            peer.run(workload.name, prefix, workload.topics, self.new_output())
        except BaseException:
            peer.close()
            raise
        return peer

    def warm_peer(self, workload: Workload, store: str, memory_mib: int | None = None) -> Peer:
        place = self.classpath, self.broker, self.folder
        return self.warm_up(Peer(self.options.java, *place, store, memory_mib), workload)

    def once(
        self, workload: Workload, given: Input, engine: str, memory_mib: int | None = None
    ) -> Run:
        output = self.new_output(given.width)
        weir, place = self.options.weir, (self.broker, self.folder)
        if engine in (WEIR, BASELINE, OVER_TLS):
            weir = self.options.baseline if engine == BASELINE else weir
            flags = ["--memory", f"{memory_mib}MiB"] if memory_mib else []
            if engine == OVER_TLS and self.tls:
                place, flags = (self.tls[0], self.folder), flags + self.tls[1]
            run = run_weir(weir, *place, workload.sql(given.prefix, output), *flags)
        elif engine == FLINK:
            with closing(self.warm_up(Flink(self.options.flink_java, *place), workload)) as flink:
                run = flink.run(workload.name, given.prefix, workload.topics, output)
        elif engine == C_API:
            run = run_c_filter(weir, *place, given.prefix + workload.topics[0], output)
        else:
            with closing(self.warm_peer(workload, engine, memory_mib)) as peer:
                run = peer.run(workload.name, given.prefix, workload.topics, output)
        verify(self.broker, workload, output, given.expected, engine)
        return run

    def in_turn(self, *contestants: Callable[[], Run]) -> list[list[Run]]:
        """Interleaved, so that a slow minute of the machine falls on all alike."""
        rounds = [[once() for once in contestants] for _ in range(self.options.repeats)]
        return [list(runs) for runs in zip(*rounds, strict=True)]
