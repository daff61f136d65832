"""How soon a process with 1 GB of state commits again after SIGKILL, with its disk intact."""

import os
import random
import re
import shutil
import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from answers import digest, verify
from engines import PARTITIONS, build_peer, own_broker
from file_runs import ROOT, START_MS, parser
from large_state import LATEST, WIDE, Rows, job, tail
from running import Feeder, Process, folder_mb

ENGINES = "weir", "streams-transactional", "streams"
UPDATES_PER_SECOND = 500
TICKS_PER_SECOND = 50
JOB = job("restart", [WIDE], f"{LATEST} GROUP BY id", is_table=True)


@contextmanager
def updating(rows: Rows, feeder: Feeder, updates: Counter[int]) -> Iterator[None]:
    ended = threading.Event()

    def flow() -> None:
        chance = random.Random(1)
        while not ended.wait(1 / TICKS_PER_SECOND):
            for number in chance.choices(
                range(rows.count), k=UPDATES_PER_SECOND // TICKS_PER_SECOND
            ):
                rows.write(number, START_MS)
                updates[number] += 1
            feeder.producer.poll(0)

    thread = threading.Thread(target=flow)
    thread.start()
    try:
        yield
    finally:
        ended.set()
        thread.join()


def command_of(engine: str, options: Any, brokers: str, app: str, folder: Path) -> list[Any]:
    if engine == "weir":
        script = folder / f"{app}.sql"
        script.write_text(JOB.sql(f"{app}.", f"{app}.out"))
        where = "--brokers", brokers, "--app", app, "--state-dir", folder / app
        return [options.weir, "run", script, *where, "-X", "compression.type=lz4"]
    jvm = "-XX:+UseParallelGC", "--enable-native-access=ALL-UNNAMED", "-Xmx2g"
    quiet = "-Dorg.slf4j.simpleLogger.defaultLogLevel=error"
    given = brokers, folder / app, app, f"{app}.wide", f"{app}.out", engine != "streams"
    return [options.java, *jvm, quiet, "-cp", build_peer(), "Restart", *given]


def restart(process: Process, feeder: Feeder) -> tuple[float, int]:
    """The seconds until every partition has committed a record that came after the kill, and the
    offsets of changelogs that were replayed."""
    process.kill()
    unread = [end + 1 for end in feeder.ends]
    started = time.monotonic()
    process.start()
    process.await_commit(unread)
    seconds = time.monotonic() - started
    return seconds, sum(map(int, re.findall(r"replaying (\d+)", process.log.read_text())))


def measure(engine: str, options: Any, broker: Any, folder: Path) -> None:
    app = broker.unique("restart")
    feeder = Feeder(broker, f"{app}.wide", PARTITIONS)
    output = broker.create_topic(f"{app}.out", PARTITIONS)
    rows = Rows(options.megabytes * 10**6 // options.width, options.width, feeder.emit)
    for number, time_ms in rows.shuffled(0):
        rows.write(number, time_ms)
    command = command_of(engine, options, broker.address, app, folder)
    updates: Counter[int] = Counter()
    with closing(Process(command, broker, app, feeder.topic, folder / "log")) as process:
        process.await_commit(feeder.flush())
        with updating(rows, feeder, updates):
            for kill in range(options.kills):
                time.sleep(5 + 4 * kill)  # at different times after a checkpoint
                process.await_commit(list(feeder.ends))
                size = folder_mb(folder / app)
                seconds, replayed = restart(process, feeder)
                load = os.getloadavg()[0]
                row = f"| {engine} | {size:,.0f} | {seconds:.1f} | {replayed:,} | {load:.1f} |"
                print(row, flush=True)
        process.await_commit(feeder.flush())
    answer = ((f"k{n}".encode(), 1 + updates[n], tail(n)) for n in range(rows.count))
    verify(broker, JOB, output, digest(answer), engine)
    shutil.rmtree(folder / app)


def main() -> None:
    arguments = parser(__doc__)
    arguments.set_defaults(weir=ROOT / "build/release/weir")
    arguments.add_argument("--engines", nargs="+", choices=ENGINES, default=ENGINES)
    arguments.add_argument("--megabytes", type=int, default=1000, help="of state")
    arguments.add_argument("--width", type=int, default=4000, help="bytes in an entry")
    arguments.add_argument("--kills", type=int, default=3)
    arguments.add_argument("--java", default="java")
    options = arguments.parse_args()
    print("| Engine | MB on disk | Seconds to commit | Offsets replayed | Load average |")
    print("|---|---|---|---|---|", flush=True)
    with own_broker() as (broker, folder):
        for engine in options.engines:
            measure(engine, options, broker, folder)


if __name__ == "__main__":
    main()
