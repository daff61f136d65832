"""Seeded chains of joins, filters and groups give the same rows as SQLite."""

import json
import random
import sqlite3
from collections import Counter

import pytest

SEEDS = 8
QUERIES_PER_SEED = 12


def declare(rng, folder, database):
    """Streams a and b, and tables c, d, e and f, whose keys differ in type and format."""
    statements = []
    for name in "abcdef":
        is_table = name > "b"
        keys = rng.sample(range(6), 4) if is_table else rng.choices(range(6), k=6)
        rows = [(k, rng.choice([None, *range(6)]), rng.randrange(100)) for k in keys]
        lines = (json.dumps(dict(zip("kfv", row, strict=True))) + "\n" for row in rows)
        (folder / f"{name}.jsonl").write_text("".join(lines))
        database.execute(f"CREATE TABLE {name} (k, f, v)")
        database.executemany(f"INSERT INTO {name} VALUES (?, ?, ?)", rows)
        kind, key = ("TABLE", "PRIMARY KEY") if is_table else ("STREAM", "KEY")
        statements.append(
            f"CREATE {kind} {name} (k {rng.choice(['INT', 'BIGINT'])} {key}, f INT, v INT) "
            f"WITH (KEY_FORMAT='{rng.choice(['KAFKA', 'JSON', 'DELIMITED'])}');"
        )
    return "".join(statements)


def joins(rng):
    """The sources, and FROM with a gap for WITHIN."""
    of_tables = rng.random() < 0.4
    names = rng.sample("cdef" if of_tables else "bcde", rng.randint(1, 3))
    sources = ["a"] if not of_tables else [names.pop()]
    text = sources[0]
    for name in names:
        kinds, left, right = ["", "LEFT"], f"{sources[0]}.k", f"{name}.k"
        if of_tables and len(sources) == 1 and rng.random() < 0.5:
            left = f"{sources[0]}.f"
        elif (of_tables or name == "b") and name == names[-1]:
            kinds += ["RIGHT", "FULL"]
        if not of_tables:
            left = rng.choice([left, f"{rng.choice(sources)}.f", f"{rng.choice(sources)}.v % 6"])
        if name == "b":
            right = rng.choice([right, "b.v % 6"])
        text += f" {rng.choice(kinds)} JOIN {name} {'{}' * (name == 'b')} ON {left} = {right}"
        sources.append(name)
    return sources, text


def query(rng):
    sources, text = joins(rng)
    columns = [f"{source}.{column}" for source in sources for column in "kfv"]
    one, other = rng.sample(columns, 2)
    where = rng.choice(["", f" WHERE {rng.choice(columns)} > 1"])
    if rng.random() < 0.6:
        return f"SELECT {one} AS x, {other} + 1 AS y FROM {text}{where}"
    known = f" WHERE {one} IS NOT NULL" + where.replace("WHERE", "AND")
    return f"SELECT {one}, COUNT({other}) FROM {text}{known} GROUP BY {one} HAVING COUNT(*) > 0"


@pytest.mark.skipif(sqlite3.sqlite_version_info < (3, 39), reason="SQLite has no FULL JOIN")
@pytest.mark.parametrize("seed", range(SEEDS))
def test_the_same_rows_as_sqlite(weir, tmp_path, seed):
    rng = random.Random(seed)
    database = sqlite3.connect(":memory:")
    script = declare(rng, tmp_path, database)
    queries = {f"RESULT_{n + 1}" if n else "RESULT": query(rng) for n in range(QUERIES_PER_SEED)}
    script += ";\n".join(q.format("WITHIN 1 DAY GRACE PERIOD 1 DAY") for q in queries.values())
    (tmp_path / "p.sql").write_text(script)
    weir("run", tmp_path / "p.sql", *(f"--out={name}={tmp_path / name}.jsonl" for name in queries))
    for name, text in queries.items():
        lines = (tmp_path / f"{name}.jsonl").read_text().splitlines()
        actual = Counter(tuple(json.loads(line).values()) for line in lines)
        assert actual == Counter(database.execute(text.format(""))), text
    database.close()
