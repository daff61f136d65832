"""The workloads from JSON Lines to JSON Lines, beside DuckDB on one thread."""

import json
import resource
import statistics
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path

import duckdb
from answers import Digest, digest, require
from engines import Run
from file_runs import measure, rows_of
from sitting import Figures, Sitting, heading, row, spread
from workloads import WORKLOADS, Row, Shop, Workload, foreign_key_answer, window_key

JOINED = "item, amount, name, region FROM {} p JOIN {} u USING (user_id)"
LATEST_PURCHASES = (
    "(SELECT id, last(user_id) user_id, last(item) item, last(amount) amount "
    "FROM purchases GROUP BY id)"
)
LATEST_USERS = (
    '(SELECT user_id, last(name) "name", last(region) region FROM users GROUP BY user_id)'
)
# A result's first column is its key.
DUCKDB = {
    "filter": "SELECT id, user_id, item, amount * quantity total FROM purchases "
    "WHERE amount >= 5000 AND category <> 'gifts'",
    "enrich": "SELECT user_id, id, " + JOINED.format("purchases", "users"),
    "window": "SELECT user_id, ts // 60000 * 60000 starts, count(*) n, sum(amount) total "
    "FROM purchases GROUP BY ALL",
    "attribute": "SELECT p.user_id, p.id, amount, c.id click_id, campaign FROM purchases p "
    "LEFT JOIN clicks c ON p.user_id = c.user_id AND c.ts BETWEEN p.ts - 10000 AND p.ts + 10000",
    "fk": "SELECT id, user_id, " + JOINED.format(LATEST_PURCHASES, LATEST_USERS),
}


def write_files(
    workload: Workload, folder: Path, scale: float, users: int = 0
) -> tuple[int, Digest]:
    """Returns the number of rows, and the answer."""
    count = 0
    with ExitStack() as stack:
        files = {t: stack.enter_context((folder / f"{t}.jsonl").open("w")) for t in workload.topics}

        def emit(topic: str, key: str, fields: Row) -> None:
            nonlocal count
            if not key.startswith("~"):  # the end of a file closes its windows
                count += 1
                print(json.dumps(fields, separators=(",", ":")), file=files[topic])

        shop = Shop(scale, emit)
        shop.user_count = users or shop.user_count
        answer = digest(workload.answer(shop))
    return count, answer


def key_of(cells: Row) -> bytes:
    """As on a topic, where a window's start follows the key."""
    key = str(next(iter(cells.values())))
    return window_key(key, cells["starts"], 1) if "starts" in cells else key.encode()


def found_in(path: Path, workload: Workload) -> Digest:
    rows = ({name.lower(): cell for name, cell in fields.items()} for fields in rows_of(path))
    return digest((key_of(cells), *(cells[name] for name in workload.fields)) for cells in rows)


def run_weir(weir: Path, workload: Workload, folder: Path) -> Run:
    script = folder / "job.sql"
    query = workload.query.replace("COUNT(*)", "WINDOWSTART AS starts, COUNT(*)")
    script.write_text(replace(workload, query=query).sql("", "out", timed_by="ts"))
    cost = measure(weir, "run", script, "--out", folder / "weir.jsonl")
    return Run(cost.cpu_seconds, 0, cost.peak_mib)


def own_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_SELF)
    return usage.ru_utime + usage.ru_stime


def run_duckdb(query: str, workload: Workload, folder: Path) -> Run:
    before = own_cpu_seconds()
    with duckdb.connect(config={"threads": 1}) as database:
        for topic in workload.topics:
            database.read_json(str(folder / f"{topic}.jsonl")).create_view(topic)
        database.execute(f"COPY ({query}) TO ? (FORMAT json)", [str(folder / "duckdb.jsonl")])
    return Run(own_cpu_seconds() - before, 0, 0)


def against_duckdb(sitting: Sitting, workloads: list[Workload]) -> None:
    heading("On files, µs of CPU per record", "Workload", "Weir", "DuckDB", "Ratio")
    folder = sitting.folder
    for workload in workloads:
        count, expected = write_files(workload, folder, sitting.options.scale)
        runs = sitting.in_turn(
            partial(run_weir, sitting.options.weir, workload, folder),
            partial(run_duckdb, DUCKDB[workload.name], workload, folder),
        )
        for engine in "weir", "duckdb":
            require(found_in(folder / f"{engine}.jsonl", workload), expected, engine, workload.name)
        ours, theirs = (Figures(own, count) for own in runs)
        ratio = f"{theirs.cost_us / ours.cost_us:.2f}"
        row(workload.name, spread(ours.costs_us, 2), spread(theirs.costs_us, 2), ratio)


def checked_seconds(sitting: Sitting, workload: Workload, query: str) -> float:
    """Weir's CPU on the files that are there. DuckDB's `query` gives the answer."""
    folder = sitting.folder
    runs = sitting.in_turn(partial(run_weir, sitting.options.weir, workload, folder))[0]
    run_duckdb(query, workload, folder)
    found, expected = (found_in(folder / f"{e}.jsonl", workload) for e in ("weir", "duckdb"))
    require(found, expected, "weir", workload.name)
    return statistics.median(run.cpu_seconds for run in runs)


def hot_key_us(sitting: Sitting, workload: Workload, scale: float) -> float:
    """The key's state grows with the input, but its results only in proportion: a join's window is
    narrow and its grace long, and a user with ever more purchases changes ten times."""
    query = DUCKDB[workload.name]
    if workload.name == "attribute":
        answer = workload.answer  # all of its input is written before its first result
        narrow = workload.query.replace("10 SECONDS", "1 MILLISECOND").replace("5 SECONDS", "1 DAY")
        workload = replace(workload, query=narrow, answer=lambda shop: islice(answer(shop), 1))
        near = "(SELECT *, unnest(range(ts - 1, ts + 2)) near FROM clicks) c ON near = p.ts"
        query = query[: query.index("clicks c")] + near
    if workload.name == "fk":
        workload = replace(workload, answer=partial(foreign_key_answer, user_updates=10))
    count, _ = write_files(workload, sitting.folder, scale, users=1)
    return checked_seconds(sitting, workload, query) / count * 1e6


def hopping_us(sitting: Sitting, workload: Workload, overlap: int) -> float:
    """For each window that a record falls in."""
    count, _ = write_files(workload, sitting.folder, sitting.options.scale / 40, users=1000)
    window = f"HOPPING (SIZE {overlap} SECONDS, ADVANCE BY 1 SECOND"
    hopping = replace(workload, query=workload.query.replace("TUMBLING (SIZE 1 MINUTE", window))
    query = (
        "SELECT user_id, (ts // 1000 - back) * 1000 starts, count(*) n, sum(amount) total "
        f"FROM purchases, range({overlap}) hops(back) GROUP BY ALL"
    )
    return checked_seconds(sitting, hopping, query) / count / overlap * 1e6


def skew(sitting: Sitting, _workloads: list[Workload]) -> None:
    title = "Work that could be quadratic, in µs of CPU per record, or per window of a record"
    heading(title, "Case", "Small", "Ten times that", "Growth")
    _, enrich, window, attribute, fk = WORKLOADS
    scale = sitting.options.scale
    for workload in enrich, window, attribute, fk:
        small, large = (hot_key_us(sitting, workload, scale * share) for share in (0.05, 0.5))
        row(f"{workload.name}, one key", f"{small:.2f}", f"{large:.2f}", f"{large / small:.2f}")
    small, large = (hopping_us(sitting, window, overlap) for overlap in (60, 600))
    row("hopping, in 60 and 600 windows", f"{small:.2f}", f"{large:.2f}", f"{large / small:.2f}")
