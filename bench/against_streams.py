"""Weir against its peers on a real broker, all exactly-once. Every output is checked."""

import gc
import os
import subprocess
from pathlib import Path

from cost import (
    against_baseline,
    against_memory_stores,
    against_peers,
    beyond_memory,
    irregular_json,
    over_tls,
)
from engines import build_peer, own_broker
from file_runs import ROOT, parser
from growth import growth
from hop import hop
from live import live
from on_files import against_duckdb, skew
from sitting import Sitting
from workloads import WORKLOADS

PARTS = {
    "cost": against_peers,
    "memory-stores": against_memory_stores,
    "irregular": irregular_json,
    "tls": over_tls,
    "live": live,
    "hop": hop,
    "files": against_duckdb,
    "skew": skew,
    "growth": growth,
    "large": beyond_memory,
    "baseline": against_baseline,
}


def processor() -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    return next((line.split(":")[1].strip() for line in lines if "model name" in line), "unknown")


def main() -> None:
    names = [workload.name for workload in WORKLOADS]
    arguments = parser(__doc__)
    arguments.set_defaults(weir=ROOT / "build/release/weir")
    arguments.add_argument("--parts", nargs="+", choices=list(PARTS), default=list(PARTS))
    arguments.add_argument("--workloads", nargs="+", choices=names, default=names)
    arguments.add_argument("--scale", type=float, default=1.0, help="of records and users")
    arguments.add_argument("--repeats", type=int, default=3)
    arguments.add_argument("--java", default="java")
    arguments.add_argument("--flink-java", default="java", help="a Java from 11 to 21")
    arguments.add_argument("--baseline", type=Path, help="another weir, such as the last release")
    arguments.add_argument("--chart", type=Path, help="where to draw the costs, as SVG")
    options = arguments.parse_args()
    gc.disable()  # it would walk millions of rows again and again, and they hold no cycles
    print(f"{os.cpu_count()} cores of {processor()}; scale {options.scale}; {options.repeats} runs")
    for program in options.java, options.weir:
        print(subprocess.check_output([program, "--version"], text=True).strip())
    chosen = [workload for workload in WORKLOADS if workload.name in options.workloads]
    classpath = build_peer()
    with own_broker() as (broker, folder):
        sitting = Sitting(options, broker, folder, classpath)
        for part in options.parts:
            PARTS[part](sitting, chosen)


if __name__ == "__main__":
    main()
