"""CPU, throughput and memory of each engine on a backlog, with state in memory and beyond it."""

from functools import partial

from chart import draw
from large_state import large_window
from sitting import (
    BASELINE,
    C_API,
    IN_MEMORY,
    LABELS,
    ROCKSDB,
    WEIR,
    Figures,
    Sitting,
    heading,
    row,
    spread,
)
from workloads import Workload, with_profiles

COLUMNS = "Workload", "Engine", "µs of CPU per record", "Ratio", "Thousand records/s", "Peak MiB"
BUDGET_MIB, TIMES_BUDGET, TEXT_BYTES = 256, 5, 1000


def compare(
    sitting: Sitting, workload: Workload, engines: list[str], memory_mib: int | None = None
) -> dict[str, Figures]:
    given = sitting.input(workload)
    runs = sitting.in_turn(
        *(partial(sitting.once, workload, given, e, memory_mib) for e in engines)
    )
    figures = {
        LABELS.get(engine, engine): Figures(own, given.count)
        for engine, own in zip(engines, runs, strict=True)
    }
    for label, own in figures.items():
        ratio = own.cost_us / figures[WEIR].cost_us
        rate, peak = own.thousands_per_second, own.peak_mib
        row(
            workload.name, label, spread(own.costs_us), f"{ratio:.1f}", f"{rate:.0f}", f"{peak:.0f}"
        )
    return figures


def engines_for(workload: Workload) -> list[str]:
    """The in-memory window store walks every timestamp of a join's window, and never finishes."""
    others = {"filter": [C_API, ROCKSDB], "attribute": [ROCKSDB]}
    return [WEIR, *others.get(workload.name, [ROCKSDB, IN_MEMORY])]


def in_memory(sitting: Sitting, workloads: list[Workload]) -> None:
    heading("With state in memory", *COLUMNS)
    costs = {}
    for workload in workloads:
        figures = compare(sitting, workload, engines_for(workload))
        costs[workload.name] = {label: own.cost_us for label, own in figures.items()}
    if sitting.options.chart:
        sitting.options.chart.write_text(draw(costs, [WEIR, *LABELS.values()]))


def against_baseline(sitting: Sitting, workloads: list[Workload]) -> None:
    if not sitting.options.baseline:
        return
    heading("Against another build of Weir", *COLUMNS)
    for workload in workloads:
        compare(sitting, workload, [WEIR, BASELINE])


def beyond_memory(sitting: Sitting, workloads: list[Workload]) -> None:
    times = TIMES_BUDGET * sitting.options.scale
    heading(f"With state {times:g} times a budget of {BUDGET_MIB} MiB", *COLUMNS)
    entries = TIMES_BUDGET * BUDGET_MIB * 2**20 // TEXT_BYTES
    for workload in workloads:
        if workload.name == "enrich":
            large = with_profiles(workload, entries, TEXT_BYTES)
        elif workload.name == "window":
            large = large_window(entries, TEXT_BYTES)
        else:
            continue
        compare(sitting, large, [WEIR, ROCKSDB], BUDGET_MIB)
