"""One record whose results exceed the memory budget, or a transaction."""

import json
import subprocess

from support.kafka_job import result, source
from support.pipelines import declare


def test_explode_gives_more_than_memory_holds(folder):
    note, count = "n" * 30000, 10000
    folder.write("s.jsonl", json.dumps({"k": "a", "note": note, "items": list(range(count))}))
    process = folder.start(
        declare("s", "k STRING KEY, note STRING, items ARRAY<INT>")
        + "SELECT CONCAT(note, k) AS note, EXPLODE(items) AS item FROM s;",
        *("--memory", "64MiB"),
        stdout=subprocess.PIPE,
    )
    for item, line in zip(range(count), process.stdout, strict=True):
        assert line == f'{{"NOTE":"{note}a","ITEM":{item}}}\n'
    assert process.wait() == 0


def test_joins_in_a_row_commit_as_they_go_and_survive_a_kill(job):
    side = 400
    job.create("a", "b", "c")
    job.send(*(f"{topic} k={i}@{1000 + i}" for topic in "bc" for i in range(side)), "a k=0@9000")
    sql = "".join(source("STREAM", name, "k STRING KEY, v INT") for name in "abc") + result(
        "STREAM",
        "SELECT a.k, b.v, c.v FROM a JOIN b WITHIN 1 HOUR ON a.k = b.k "
        "JOIN c WITHIN 1 HOUR ON a.k = c.k",
    )
    process = job.start(sql, "--commit-interval", "10ms")
    job.await_results(1)
    process.kill()
    process.wait()
    job.run(sql)
    values = job.values()
    assert len(values) == len(set(values)) == side * side
    # Each commit leaves a marker, so the results did not all share one transaction.
    assert job.records()[-1].offset > side * side + 2
