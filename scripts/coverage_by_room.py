#!/usr/bin/env python3
"""Sums gcov's counts by room, and writes the lines that never ran to BUILD/missed.txt.

Usage: scripts/coverage_by_room.py BUILD
"""

import json
import subprocess
import sys
from collections import Counter
from pathlib import Path

from check_rooms import ROOMS

ROOT = Path(__file__).resolve().parents[1]
SOURCE = ROOT / "src"


def count_lines(build: Path) -> Counter[tuple[Path, int]]:
    """How often each line ran. A header's lines are summed over all that include it."""
    counts: Counter[tuple[Path, int]] = Counter()
    notes = sorted(build.glob("CMakeFiles/**/*.gcno"))
    gcov: list[str | Path] = ["gcov", "--json-format", "--stdout", *notes]
    for report in subprocess.check_output(gcov, stderr=subprocess.DEVNULL).splitlines():
        for file in json.loads(report)["files"]:
            path = (build / file["file"]).resolve()
            for line in file["lines"] if path.is_relative_to(SOURCE) else []:
                counts[path, line["line_number"]] += line["count"]
    return counts


def main() -> None:
    build = Path(sys.argv[1]).resolve()
    counts = count_lines(build)
    print("| Room | Lines | Run |\n|---|---|---|")
    for room in [*ROOMS, ""]:
        ran = [
            count > 0 for (path, _), count in counts.items() if path.is_relative_to(SOURCE / room)
        ]
        print(f"| {room or 'all'} | {len(ran)} | {sum(ran) / len(ran):.1%} |")
    with (build / "missed.txt").open("w") as missed:
        for path, number in sorted(place for place, count in counts.items() if not count):
            text = path.read_text().splitlines()[number - 1].strip()
            print(f"{path.relative_to(ROOT)}:{number}: {text}", file=missed)


if __name__ == "__main__":
    main()
