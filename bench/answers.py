"""Checks an engine's output against the answer that was worked out in Python."""

import sys
from collections.abc import Iterable
from typing import Any

from workloads import Workload

Digest = tuple[int, int]


def digest(results: Iterable[tuple[Any, ...]]) -> Digest:
    """It does not depend on order, and leaves out the records that close windows."""
    hashes = [hash(result) for result in results if result[0][:1] != b"~"]
    return len(hashes), sum(hashes)


def require(found: Digest, expected: Digest, engine: str, name: str) -> None:
    if found != expected or not found[0]:
        sys.exit(f"{engine} gave a wrong answer to {name}: {found[0]} rows for {expected[0]}")


def verify(broker: Any, workload: Workload, output: str, expected: Digest, engine: str) -> None:
    pairs = [(record.key, record.value) for record in broker.read(output)]
    if workload.is_table and "EMIT FINAL" not in workload.query:
        pairs = [(key, value) for key, value in dict(pairs).items() if value is not None]
    found = digest(workload.result(key, value) for key, value in pairs)
    require(found, expected, engine, workload.name)
    broker.delete_topic(output)
