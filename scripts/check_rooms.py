#!/usr/bin/env python3
"""Checks that each room of src/ includes only the rooms below it.

Usage: scripts/check_rooms.py [ROOT]
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

# From the bottom up. The public headers of libweir lie between the two lists.
LIBRARY = [
    "base",
    "state",
    "operators",
    "topology",
    "task",
    "worker",
    "instance",
    "driver",
    "kafka",
    "api",
]
CLIENTS = ["format", "sql", "files", "http", "cli"]
ROOMS = LIBRARY + CLIENTS

# Public headers of libweir-sql, by the room that implements them.
CLIENT_HEADERS = {"weir/type.h": "format", "weir/function.h": "sql", "weir/sql.h": "sql"}
# Libraries that one room hides from the others, by how their headers' names start.
HIDDEN = {"librdkafka/": "kafka", "rdkafka": "kafka", "rocksdb/": "state"}

INCLUDE = re.compile(r'\s*#\s*include\s*[<"]([^>"]+)[>"]')


def objection(room: str, header: str) -> str | None:
    """Why `room` may not include `header`, or None if it may."""
    if ".." in Path(header).parts or Path(header).is_absolute():
        return "name a header from src/ or include/"
    for start, owner in HIDDEN.items():
        if header.startswith(start) and room != owner:
            return f"only {owner}/ includes this library"
    target = CLIENT_HEADERS.get(header, header.split("/")[0])
    if target not in ROOMS:
        return None
    if ROOMS.index(target) > ROOMS.index(room):
        return f"{target}/ is above {room}/"
    if room in CLIENTS and target in LIBRARY and target != "base":
        return f"{room}/ uses only the public API of libweir, and base/"
    return None


def public_objection(name: str, header: str) -> str | None:
    """The same for the public header `name`, which users compile without src/."""
    if header.split("/")[0] in ROOMS or header.startswith(tuple(HIDDEN)):
        return "a public header includes only public and standard headers"
    return objection(CLIENT_HEADERS.get(name, LIBRARY[-1]), header)


def faults(root: Path) -> Iterator[str]:
    for file in sorted([*root.glob("src/**/*"), *root.glob("include/**/*")]):
        if not file.is_file():
            continue
        place = file.relative_to(root)
        top, room = place.parts[:2]
        if top == "src" and room not in ROOMS:
            yield f"{place}: is in no known room; add the room to {Path(__file__).name}"
            continue
        for number, line in enumerate(file.read_text(errors="replace").splitlines(), 1):
            if not (match := INCLUDE.match(line)):
                continue
            if top == "src":
                why = objection(room, match[1])
            else:
                why = public_objection(str(place.relative_to(top)), match[1])
            if why:
                yield f"{place}:{number}: includes {match[1]}, but {why}"


def main() -> int:
    root = Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).resolve().parents[1]
    found = list(faults(root)) if (root / "src").is_dir() else [f"{root} has no src/"]
    for fault in found:
        print(fault, file=sys.stderr)
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
