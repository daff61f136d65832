"""How Weir's CPU per record changes with more records and keys, and with more partitions."""

import statistics
from functools import partial

from sitting import WEIR, Sitting, heading, row
from workloads import Workload

MANY_PARTITIONS = 64


def growth(sitting: Sitting, workloads: list[Workload]) -> None:
    heading(
        "µs of CPU per record; the first two leave out what a run on next to no input costs",
        "Workload",
        "A tenth of the input",
        "All of it",
        "Growth",
        f"{MANY_PARTITIONS} partitions",
        "Growth",
    )
    for workload in workloads:
        inputs = [sitting.input(workload, share) for share in (0.0001, 0.1, 1)]
        inputs.append(sitting.input(workload, width=MANY_PARTITIONS))
        runs = sitting.in_turn(*(partial(sitting.once, workload, given, WEIR) for given in inputs))
        fixed, tenth, whole, wide = (statistics.median(r.cpu_seconds for r in own) for own in runs)
        tenth_us = (tenth - fixed) / inputs[1].count * 1e6
        whole_us = (whole - fixed) / inputs[2].count * 1e6
        figures = (
            tenth_us,
            whole_us,
            whole_us / tenth_us,
            wide / inputs[3].count * 1e6,
            wide / whole,
        )
        row(workload.name, *(f"{figure:.2f}" for figure in figures))
