#!/usr/bin/env python3
"""Checks large and hostile files under --memory 256MiB. It needs about 5 GB in $TMPDIR."""

import math
import sys
import tempfile
from pathlib import Path

from file_runs import PURCHASES, START_MS, Cost, measure, parser, purchase

SQL = f"{PURCHASES} SELECT * FROM purchases;"
PEAK_LIMIT_MIB = 400


def run(weir: Path, folder: Path, name: str, label: str, status: int = 0) -> Cost:
    files = ["--in", folder / name, "--out", folder / "out.csv"]
    cost = measure(weir, "run", folder / "job.sql", *files, "--memory", "256MiB", status=status)
    (folder / name).unlink()
    print(f"{label}: {cost.cpu_seconds:.2f} s of CPU, peak memory {cost.peak_mib:.0f} MiB")
    if cost.peak_mib >= PEAK_LIMIT_MIB:
        sys.exit(f"that is past {PEAK_LIMIT_MIB} MiB")
    return cost


def sort_reversed(weir: Path, folder: Path, size: int) -> tuple[int, float]:
    """Returns the rows and the CPU seconds of a file of `size` bytes, newest row first."""
    count = size // len(purchase(9_999_999, 99_999, START_MS))
    with (folder / "in.jsonl").open("w") as out:
        out.writelines(purchase(n + 10**6, 10**4 + n % 80_000, START_MS - n) for n in range(count))
    label = f"{(folder / 'in.jsonl').stat().st_size / 1e6:,.0f} MB reversed, {count:,} rows"
    cost = run(weir, folder, "in.jsonl", label)
    with (folder / "out.csv").open() as lines:
        next(lines)
        times = range(START_MS - count + 1, START_MS + 1)
        if any(not line.endswith(f",{t}\n") for line, t in zip(lines, times, strict=True)):
            sys.exit("the result is not in time order")
    (folder / "out.csv").unlink()
    return count, cost.cpu_seconds


def refuse(weir: Path, folder: Path, name: str, label: str, parts: list[str], cause: str) -> None:
    with (folder / name).open("w") as out:
        out.writelines(parts)
    if cause not in (messages := run(weir, folder, name, label, status=1).messages):
        sys.exit(f"the message does not say '{cause}':\n{messages}")


def main() -> None:
    weir = parser(__doc__).parse_args().weir
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "job.sql").write_text(SQL)
        gigabyte = ["x" * 10**6] * 1000
        header = "id,user_id,item,category,amount,quantity,currency,channel,store,ts\n"
        nested = ['{"other":', "[" * 100_000, "]" * 100_000, "}"]
        refuse(weir, folder, "in.jsonl", "a 1 GB JSON line", ['{"id":"', *gigabyte, '"}'], "16 MiB")
        refuse(weir, folder, "in.csv", "a 1 GB CSV line", [header, '"', *gigabyte], "16 MiB")
        refuse(weir, folder, "in.jsonl", "JSON nested 100,000 deep", nested, "nested")
        few, short = sort_reversed(weir, folder, 200 * 10**6)
        many, long = sort_reversed(weir, folder, 2000 * 10**6)
    allowed = many * math.log(many) / (few * math.log(few))
    print(f"ten times the size took {long / short:.1f} times the CPU; n log n is {allowed:.1f}")
    if long / short > allowed:
        sys.exit("that is faster growth than n log n")


if __name__ == "__main__":
    main()
