"""Scripts whose answer depends on the order of records give the same one on files and on Kafka."""

import json
from typing import NamedTuple

import pytest

from support.kafka_job import RECORD, result, source

EVENT = "k STRING KEY, f STRING, v BIGINT"
ROW = "k STRING PRIMARY KEY, f STRING, v BIGINT"
START_MS = 1_700_000_000_000


class Case(NamedTuple):
    sql: str
    records: list  # their times are in seconds
    answer: list  # the values of `out`, in any order


def streams(names):
    return "".join(source("STREAM", name, EVENT) for name in names)


def tables(names):
    return "".join(source("TABLE", name, ROW) for name in names)


def derive(kind, name, query):
    return f"CREATE {kind} {name} WITH (KAFKA_TOPIC='${{T}}{name}') AS {query};\n"


LARGEST = derive("TABLE", "n", "SELECT k, MAX(v) AS v FROM b GROUP BY k")
LOOKUP = result("STREAM", "SELECT a.f AS k, n.v FROM a JOIN n ON a.f = n.k")
WITHIN = "WITHIN 5 SECONDS GRACE PERIOD"
UNRELATED = derive("STREAM", "o", f"SELECT a.k, b.v FROM a JOIN b {WITHIN} 0 SECONDS ON a.k = b.k")
AROUND_A_LOOKUP = ["b x=,1@1", "a p=x,2@2", "b x=,3@3"]
LEFT_JOIN = f"FROM a LEFT JOIN b {WITHIN} 10 SECONDS ON a.k = b.k"
# With two partitions, x and u lie in different ones.
PAST_A_NON_MATCH = ["a x=,0@0", "c x=,1@1", "b u=,16@16", "c x=,60@60", "b x=,70@70"]

CASES = {
    "a lookup behind a hop": Case(streams("ab") + LARGEST + LOOKUP, AROUND_A_LOOKUP, ["1"]),
    "the same, before an unrelated join": Case(
        streams("ab") + LARGEST + LOOKUP + UNRELATED, AROUND_A_LOOKUP, ["1"]
    ),
    "the same, after an unrelated join": Case(
        streams("ab") + UNRELATED + LARGEST + LOOKUP, AROUND_A_LOOKUP, ["1"]
    ),
    "a lookup in a foreign-key join": Case(
        tables(["customers", "orders"])
        + streams(["pay"])
        + derive(
            "TABLE", "oc", "SELECT o.k AS k, c.v AS v FROM orders o JOIN customers c ON o.f = c.k"
        )
        + result("STREAM", "SELECT p.k, oc.v FROM pay p JOIN oc ON p.k = oc.k"),
        [
            "customers c=,7@0",
            *(f"orders o{n}=c,0@{1 + n}" for n in range(200)),
            *(f"pay o{n}=,0@{3600 + n}" for n in range(100)),
            "customers c=,8@3750",
            *(f"pay o{n}=,0@{3700 + n}" for n in range(100, 200)),
        ],
        100 * ["7"] + 100 * ["8"],
    ),
    "a stream after a left join": Case(
        streams("abc")
        + result(
            "STREAM",
            f"SELECT a.k, a.v, b.v, c.v {LEFT_JOIN} LEFT JOIN c {WITHIN} 10 SECONDS ON a.k = c.k",
        ),
        PAST_A_NON_MATCH,
        ["0,,1"],
    ),
    "a table after a left join": Case(
        streams("ab")
        + tables("c")
        + result("STREAM", f"SELECT a.k, a.v, b.v, c.v {LEFT_JOIN} LEFT JOIN c ON a.k = c.k"),
        PAST_A_NON_MATCH,
        ["0,,1"],
    ),
    "a window after a left join needs no grace": Case(
        streams("ab")
        + derive("STREAM", "j", f"SELECT a.k AS k, a.f AS f {LEFT_JOIN}")
        + result(
            "TABLE",
            "SELECT f, COUNT(*) FROM j WINDOW TUMBLING (SIZE 5 SECONDS, GRACE PERIOD 0 SECONDS) "
            "GROUP BY f HAVING f = 'early' EMIT FINAL",
        ),
        ["a x=early,0@0", "a u=later,0@7", "b u=,0@8", "a u=later,0@30", "b u=,0@31"],
        ["1"],
    ),
    "a stream and a re-keyed copy of itself": Case(
        streams("a")
        + derive("STREAM", "copy", "SELECT f AS k, v FROM a PARTITION BY f")
        + result(
            "STREAM", f"SELECT a.k, a.v, copy.v FROM a JOIN copy {WITHIN} 0 SECONDS ON a.k = copy.k"
        ),
        [f"a k{n % 7}=k{(n + 1) % 7},{n}@{4 * n}" for n in range(300)],
        [f"{n + 1},{n}" for n in range(299)],
    ),
    "a stream and a table made from it through a hop": Case(
        streams("a")
        + derive("TABLE", "n", "SELECT f, MAX(v) AS v FROM a GROUP BY f")
        + result("STREAM", "SELECT a.k, a.v, n.v FROM a JOIN n ON a.k = n.f"),
        [f"a k{n % 7}=k{(n + 1) % 7},{n}@{n}" for n in range(300)],
        [f"{n + 1},{n}" for n in range(299)],
    ),
    "a record meets the update that it causes": Case(
        streams("a")
        + derive("STREAM", "first", "SELECT k, v FROM a")
        + derive("TABLE", "n", "SELECT k, COUNT(*) AS v FROM a GROUP BY k")
        + result("STREAM", "SELECT first.k, n.v FROM first JOIN n ON first.k = n.k"),
        ["a x=,0@1", "a x=,0@1", "a x=,0@2"],
        ["1", "2", "3"],
    ),
    "the results of one record meet all the updates that it causes": Case(
        streams("a")
        + derive("STREAM", "twice", "SELECT k, EXPLODE(ARRAY[v, v]) AS v FROM a")
        + derive("TABLE", "n", "SELECT k, SUM(v) AS v FROM twice GROUP BY k")
        + result("STREAM", "SELECT twice.k, n.v FROM twice JOIN n ON twice.k = n.k"),
        ["a x=,1@1", "a x=,10@2"],
        ["2", "2", "22", "22"],
    ),
    "a waiting record meets the last update that one record causes": Case(
        streams("a")
        + derive("STREAM", "twice", "SELECT k, EXPLODE(ARRAY[v, v]) AS v FROM a WHERE f = 'add'")
        + derive("TABLE", "n", "SELECT k, SUM(v) AS v FROM twice GROUP BY k")
        + result("STREAM", "SELECT a.k, n.v FROM a JOIN n WAIT 20 SECONDS ON a.k = n.k"),
        ["a x=,0@1", "a x=add,5@2"],
        ["10", "10"],
    ),
    "a record that queues behind a later one is not late": Case(
        streams("ad")
        + tables("bc")
        + derive(
            "STREAM",
            "once",
            "SELECT a.f AS k, a.k AS f, a.v AS v FROM a LEFT JOIN b WAIT 20 SECONDS ON a.f = b.k",
        )
        + derive(
            "STREAM",
            "again",
            "SELECT o.f AS k, o.v AS v FROM once o LEFT JOIN c WAIT 20 SECONDS ON o.f = c.k",
        )
        + result(
            "STREAM", f"SELECT d.k, again.v FROM d JOIN again {WITHIN} 0 SECONDS ON d.k = again.k"
        ),
        [
            *("a x=u,1@0", "d x=,0@1", "b x=,0@9", "a x=x,2@11", "d x=,0@12", "c x=,0@37"),
            *(f"{topic} {key}={key},0@200" for topic in "bc" for key in "xu"),
            *("a x=x,3@300", "a u=u,4@300", "d x=,0@400", "d u=,0@400"),
        ],
        ["1", "2"],
    ),
}


def fields_of(case):
    for record in case.records:
        topic, _, key, value, second = RECORD.fullmatch(record).groups()
        yield topic, key, value, START_MS + 1000 * int(second)


@pytest.mark.parametrize("name", CASES)
def test_on_files(weir, folder, name):
    case = CASES[name]
    lines = [
        {"topic": topic, "key": key, "payload": value, "ts": time, "partition": 0, "offset": n}
        for n, (topic, key, value, time) in enumerate(fields_of(case))
    ]
    folder.write("in.jsonl", "".join(json.dumps(line) + "\n" for line in lines))
    folder.write("job.sql", case.sql)
    inputs = [f"--in={topic}=in.jsonl" for topic in {line["topic"] for line in lines}]
    printed = weir("run", "job.sql", "--define", "T=", *inputs, "--out", "out=-").stdout
    rows = [json.loads(line) for line in printed.splitlines()]
    cells = [[v for name, v in row.items() if not name.startswith("WINDOW")][1:] for row in rows]
    values = [",".join("" if cell is None else str(cell) for cell in row) for row in cells]
    assert sorted(values) == sorted(case.answer)


@pytest.mark.parametrize(("partitions", "threads"), [(1, 1), (2, 2)])
@pytest.mark.parametrize("name", CASES)
def test_on_kafka(job, name, partitions, threads):
    case = CASES[name]
    fields = list(fields_of(case))
    job.create(*{f[0] for f in fields}, partitions=partitions, config={"retention.ms": "-1"})
    job.send(*("{} {}={}@{}".format(*f) for f in fields))
    job.run(case.sql, "--threads", threads)
    assert sorted(job.values()) == sorted(case.answer)
    assert not [reason for reason, _ in job.rejects() if reason == "late"]
