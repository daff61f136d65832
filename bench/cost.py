"""CPU, throughput and memory of each engine on a backlog, with state in memory and beyond it."""

from functools import partial

from chart import draw
from engines import own_broker, tls_listener
from large_state import large_window
from sitting import (
    BASELINE,
    C_API,
    FLINK,
    IN_MEMORY,
    LABELS,
    OVER_TLS,
    ROCKSDB,
    WEIR,
    Figures,
    Sitting,
    heading,
    row,
    spread,
)
from workloads import Workload, with_irregular_json, with_profiles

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
        costs = spread(own.costs_us, 2)
        row(workload.name, label, costs, f"{ratio:.2f}", f"{rate:.0f}", f"{peak:.0f}")
    return figures


def against_peers(sitting: Sitting, workloads: list[Workload]) -> None:
    heading("Against Kafka Streams and Flink SQL", *COLUMNS)
    costs = {}
    for workload in workloads:
        ours = [WEIR, C_API] if workload.name == "filter" else [WEIR]
        figures = compare(sitting, workload, [*ours, ROCKSDB, FLINK])
        costs[workload.name] = {label: own.cost_us for label, own in figures.items()}
    if sitting.options.chart:
        sitting.options.chart.write_text(draw(costs, [WEIR, LABELS[ROCKSDB], FLINK]))


def against_baseline(sitting: Sitting, workloads: list[Workload]) -> None:
    if not sitting.options.baseline:
        return
    heading("Against another build of Weir", *COLUMNS)
    for workload in workloads:
        compare(sitting, workload, [WEIR, BASELINE])


def against_memory_stores(sitting: Sitting, workloads: list[Workload]) -> None:
    """`filter` has no store. In `attribute`, the in-memory window store walks every timestamp of
    the join's window, and never finishes."""
    heading("Against Kafka Streams with in-memory stores", *COLUMNS)
    for workload in workloads:
        if workload.name not in ("filter", "attribute"):
            compare(sitting, workload, [WEIR, IN_MEMORY])


def irregular_json(sitting: Sitting, workloads: list[Workload]) -> None:
    heading("With irregular JSON", *COLUMNS)
    engines = [WEIR, BASELINE] if sitting.options.baseline else [WEIR]
    for workload in workloads:
        compare(sitting, with_irregular_json(workload), engines)


def over_tls(sitting: Sitting, workloads: list[Workload]) -> None:
    heading("Over TLS", *COLUMNS)
    settings, listener, flags = tls_listener(sitting.folder)
    with own_broker(*settings) as (broker, folder):
        secured = Sitting(sitting.options, broker, folder, sitting.classpath, (listener, flags))
        for workload in workloads:
            compare(secured, workload, [WEIR, OVER_TLS])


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
