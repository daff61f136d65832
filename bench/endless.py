"""Checks that a windowed job's memory, disk and internal topics stay flat on an endless stream."""

import sys
import time
from contextlib import closing
from pathlib import Path
from typing import Any

from engines import PARTITIONS, own_broker
from file_runs import ROOT, START_MS, parser
from large_state import WIDE, Rows
from running import Feeder, Process, folder_mb

WINDOW_MS = 60_000
ROWS_PER_WINDOW = 10_000
SECONDS_PER_WINDOW = 3  # at least, since checkpoints and trimming follow the wall clock
GROWTH_LIMIT = 1.25  # from the second third of the run to the last; steady growth gives 1.5
FIGURES = "RSS", "state folder", "internal topics"
# The broker frees what is trimmed only in whole segments, and by default every five minutes.
PROMPT_BROKER = "log.retention.check.interval.ms=1000", "log.segment.delete.delay.ms=0"
SQL = f"""
CREATE {WIDE} WITH (KAFKA_TOPIC='wide', VALUE_FORMAT='JSON');
CREATE TABLE latest AS SELECT n, SUBSTRING(LATEST_BY_OFFSET(text), -10) AS tail FROM wide
    WINDOW TUMBLING (SIZE 1 MINUTE, GRACE PERIOD 2 MINUTES) GROUP BY n EMIT FINAL;
CREATE STREAM few AS SELECT id, n FROM wide WHERE n % 10 = 0;
CREATE STREAM pairs AS SELECT f.id, SUBSTRING(w.text, -10) AS tail FROM few f
    JOIN wide w WITHIN 30 SECONDS GRACE PERIOD 0 SECONDS ON f.id = w.id;
"""


def sample(process: Process, folder: Path) -> list[float]:
    status = Path(f"/proc/{process.child.pid}/status").read_text()
    topics = [t for t in (folder / "kafka/1/data").glob("endless-*") if "-rejects" not in t.name]
    segments = [segment for topic in topics for segment in topic.glob("*.log")]
    rss_kib = int(status.split("VmRSS:")[1].split()[0])
    return [rss_kib * 1024 / 1e6, folder_mb(folder / "state"), folder_mb(*segments)]


def run(options: Any, broker: Any, folder: Path) -> list[list[float]]:
    """A sample after each window."""
    feeder = Feeder(broker, "wide", PARTITIONS)
    rows = Rows(ROWS_PER_WINDOW, 1000, feeder.emit)
    (folder / "job.sql").write_text(SQL)
    where = "--brokers", broker.address, "--app", "endless", "--state-dir", folder / "state"
    limits = "--memory", "64MiB", "--topic-config", "segment.bytes=2097152"
    command = [options.weir, "run", folder / "job.sql", *where, *limits]
    samples = []
    with closing(Process(command, broker, "endless", "wide", folder / "log")) as process:
        for window in range(options.windows):
            next_at = time.monotonic() + SECONDS_PER_WINDOW
            for number in range(window * rows.count, (window + 1) * rows.count):
                rows.write(number, START_MS + number * WINDOW_MS // rows.count)
            process.await_commit(feeder.flush())
            time.sleep(max(next_at - time.monotonic(), 0))
            samples.append(sample(process, folder))
    return samples


def main() -> None:
    arguments = parser(__doc__)
    arguments.set_defaults(weir=ROOT / "build/release/weir")
    arguments.add_argument("--windows", type=int, default=60, help="of 10 MB of input each")
    options = arguments.parse_args()
    with own_broker(*PROMPT_BROKER) as (broker, folder):
        samples = run(options, broker, folder)
    third = len(samples) // 3
    print("| Largest, in MB | First third | Second | Last |\n|---|---|---|---|")
    growing = []
    for figure, values in zip(FIGURES, zip(*samples, strict=True), strict=True):
        peaks = [max(values[part * third : (part + 1) * third]) for part in range(3)]
        print(f"| {figure} | {' | '.join(f'{peak:.0f}' for peak in peaks)} |")
        if peaks[2] > GROWTH_LIMIT * peaks[1]:
            growing.append(figure)
    if growing:
        sys.exit(f"still growing: {', '.join(growing)}")


if __name__ == "__main__":
    main()
