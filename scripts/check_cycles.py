#!/usr/bin/env python3
"""Checks that no files of src/ depend on each other in a circle.

Usage: scripts/check_cycles.py BUILD [ROOT]

A source file depends on another if its object file in BUILD uses a symbol that the other defines.
A header depends on the headers that it includes. Without circles, the files can be read from the
bottom up, and each understood before the next.
"""

import json
import re
import shlex
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise
from pathlib import Path

INCLUDE = re.compile(r'^\s*#\s*include\s*"([^"]+)"', re.MULTILINE)

# A file, another that it depends on, and the reason in words.
Dependency = tuple[str, str, str]


def by_includes(src: Path) -> Iterator[Dependency]:
    for file in sorted(src.rglob("*.h")):
        name = str(file.relative_to(src))
        for header in INCLUDE.findall(file.read_text()):
            yield name, header, f"{name} includes {header}"


def object_files(build: Path, src: Path) -> dict[str, str]:
    """Maps each object file that was built from `src` to its source."""
    sources = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        words = shlex.split(entry["command"])
        source = Path(entry["file"]).resolve()
        output = Path(entry["directory"], words[words.index("-o") + 1])
        if source.is_relative_to(src) and source.is_file() and output.is_file():
            sources[str(output)] = str(source.relative_to(src))
    return sources


def by_symbols(sources: dict[str, str]) -> Iterator[Dependency]:
    command = ["nm", "--extern-only", "--portability", "--print-file-name", *sources]
    listing = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    definers, uses = {}, []
    for line in listing.splitlines():
        output, _, rest = line.partition(": ")
        symbol, kind = rest.split()[:2]
        if kind == "U":
            uses.append((sources[output], symbol))
        elif symbol.startswith("weir_"):
            definers[symbol] = sources[output]
    for user, symbol in uses:
        if definer := definers.get(symbol):
            yield user, definer, f"{user} uses {symbol} of {definer}"


def circles(dependencies: list[Dependency]) -> Iterator[list[str]]:
    """Yields the reasons along each circle. It cuts one open before it looks for the next."""
    needs: dict[str, dict[str, str]] = defaultdict(dict)
    for file, other, reason in dependencies:
        needs[file].setdefault(other, reason)
    while True:
        try:
            TopologicalSorter(needs).prepare()
            return
        except CycleError as error:
            links = list(pairwise(reversed(error.args[1])))
        yield [needs[file][other] for file, other in links]
        file, other = links[-1]
        del needs[file][other]


def main() -> int:
    if len(sys.argv) not in (2, 3) or sys.argv[1].startswith("-"):
        print(__doc__)
        return 0 if sys.argv[1:] == ["--help"] else 2
    root = Path(sys.argv[2]) if len(sys.argv) > 2 else Path(__file__).resolve().parents[1]
    src = root.resolve() / "src"
    sources = object_files(Path(sys.argv[1]), src)
    if not sources:
        print(f"{sys.argv[1]} has no object file of {src}; build it first", file=sys.stderr)
        return 1
    found = list(circles([*by_symbols(sources), *by_includes(src)]))
    for reasons in found:
        print("These depend on each other in a circle:", *reasons, sep="\n  ", file=sys.stderr)
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
