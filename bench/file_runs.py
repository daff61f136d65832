"""What the benchmarks on files share: their data, and a way to measure one run."""

import argparse
import json
import os
import resource
import subprocess
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
START_MS = 1_767_225_600_000


@dataclass
class Cost:
    cpu_seconds: float
    peak_mib: float
    messages: str


def parser(description: str | None) -> argparse.ArgumentParser:
    made = argparse.ArgumentParser(description=description)
    made.add_argument("--weir", type=Path, default=ROOT / "build/release/weir")
    return made


def watch_peak_kib(pid: int) -> int:
    """The process's own high-water mark, as last seen before it ended; 0 if it never was."""
    peak = 0
    while True:
        try:
            peak = int(Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0])
        except (OSError, IndexError):
            return peak
        time.sleep(0.02)


def measure(weir: Path, *arguments: object, status: int = 0) -> Cost:
    """Runs the command. CPU is user plus system time, over all of its threads."""
    if not weir.is_file():
        sys.exit(
            f"there is no {weir}; run: cmake --preset release && cmake --build --preset release"
        )
    command = [str(weir), *map(str, arguments)]
    with (
        subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process,
        ThreadPoolExecutor(1) as watcher,
    ):
        watched = watcher.submit(watch_peak_kib, process.pid)
        assert process.stderr
        messages = process.stderr.read()
        _, ended, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(ended)
    if process.returncode != status:
        sys.exit(f"weir ended with status {process.returncode}:\n{messages}")
    # A child's maximum starts at its parent's, so it says nothing unless it is the larger.
    is_own = usage.ru_maxrss > resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    peak_kib = usage.ru_maxrss if is_own else watched.result() or usage.ru_maxrss
    return Cost(usage.ru_utime + usage.ru_stime, peak_kib / 1024, messages)


def purchase(number: int, buyer: int, time_ms: int) -> str:
    return (
        f'{{"id":"p{number}","user_id":"u{buyer}","item":"item-{number % 9973}",'
        f'"category":"category-{number % 8}","amount":{100 + number % 11_400},'
        f'"quantity":{1 + number % 4},"currency":"EUR","channel":"web",'
        f'"store":"store-{number % 211}","ts":{time_ms}}}\n'
    )


def rows_of(path: Path) -> Iterator[dict[str, object]]:
    with path.open() as lines:
        yield from map(json.loads, lines)


PURCHASES = """
CREATE STREAM purchases (id STRING KEY, user_id STRING, item STRING, category STRING, amount BIGINT,
        quantity INT, currency STRING, channel STRING, store STRING, ts BIGINT)
    WITH (KAFKA_TOPIC='purchases', VALUE_FORMAT='JSON', TIMESTAMP='ts');
"""
