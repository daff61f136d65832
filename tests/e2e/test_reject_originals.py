"""A reject holds its whole original record, or on Kafka leads to it, wherever it is rejected."""

import json

import pytest

from support.pipelines import declare, json_lines

T = 1700000000000
ORDERS = "k STRING KEY, shop STRING, n INT, at BIGINT, note STRING"
SHOPS = "k STRING PRIMARY KEY, town STRING, at BIGINT"
PAYMENTS = "k STRING KEY, shop STRING, at BIGINT"

# The second is rejected. No query reads its note, and its last field is not even declared.
ROWS = [
    {"k": "o1", "shop": "s1", "n": 1, "at": T + 60000},
    {"k": "o2", "shop": "s9", "n": 99999, "at": T + 1, "note": "kept", "extra": [1, {"é": 2}]},
    {"k": "o3", "shop": "s1", "n": 1, "at": T + 900000},
]
OTHERS = {
    "shops": [{"k": "s1", "town": "Bern", "at": T}],
    "payments": [{"k": f"p{i}", "shop": "s1", "at": ROWS[i]["at"]} for i in (0, 2)],
}
QUERIES = {
    "at once": ("STREAM", "SELECT k, n * n FROM orders", "function failed"),
    "behind a hop": (
        "TABLE",
        "SELECT shop, SUM(n * n) FROM orders GROUP BY shop",
        "function failed",
    ),
    "late": (
        "TABLE",
        "SELECT LEN(shop), COUNT(*) FROM orders "
        "WINDOW TUMBLING (SIZE 1 SECOND, GRACE PERIOD 1 SECOND) GROUP BY LEN(shop)",
        "late",
    ),
    "after a wait": (
        "STREAM",
        "SELECT o.shop, town FROM orders o JOIN shops s WAIT 1 SECOND ON o.shop = s.k",
        "no match",
    ),
    "from a join's buffer": (
        "STREAM",
        "SELECT o.shop, n * n FROM orders o LEFT JOIN payments p "
        "WITHIN 1 SECOND GRACE PERIOD 2 MINUTES ON o.shop = p.shop",
        "function failed",
    ),
}


def script(query, prefix=""):
    kind, select, _ = QUERIES[query]
    sources = (
        declare("orders", ORDERS, "TIMESTAMP='at'")
        + declare("shops", SHOPS, "TIMESTAMP='at'", kind="TABLE")
        + declare("payments", PAYMENTS, "TIMESTAMP='at'")
    )
    sql = f"{sources} CREATE {kind} out WITH (KAFKA_TOPIC='out') AS {select};"
    return sql.replace("KAFKA_TOPIC='", f"KAFKA_TOPIC='{prefix}")


@pytest.mark.parametrize("query", QUERIES)
def test_on_files_a_reject_holds_its_row(folder, query):
    for name, rows in (OTHERS | {"orders": ROWS}).items():
        folder.write(f"{name}.jsonl", "\n" + json_lines(rows))
    order = ["--order", "file"] if query == "late" else []
    folder.run(script(query), "--rejects", "rejects.jsonl", *order)
    (reject,) = folder.rows("rejects.jsonl")
    assert reject["reason"] == QUERIES[query][2]
    assert reject["file"].endswith("orders.jsonl") and reject["line"] == 3
    assert json.loads(reject["original"]) == ROWS[1]


def test_a_row_of_standard_input_is_kept_as_it_was_written(folder):
    row = 'o2,"two\nlines",99999,x'
    sql = declare("orders", "k STRING KEY, n INT") + "SELECT k, n * n FROM orders"
    text = f"k,note,n,extra\no1,a,1,x\n{row}\no3,b,many,x\n"
    folder.run(sql, "--in", "orders=-", "--rejects", "rejects.jsonl", input=text)
    found = sorted((r["line"], r["original"]) for r in folder.rows("rejects.jsonl"))
    assert found == [(3, row), (5, "o3,b,many,x")]


def test_the_row_is_no_header_of_a_result(folder):
    folder.write("orders.jsonl", json_lines(ROWS[:1]))
    sql = (
        declare("orders", ORDERS)
        + "CREATE STREAM copied WITH (KAFKA_TOPIC='again') AS SELECT k, n FROM orders;"
        + declare("again", "n INT, h ARRAY<STRUCT<key STRING, value BYTES>> HEADERS")
        + "SELECT n, h FROM again"
    )
    assert folder.run(sql, "--rejects", "rejects.jsonl").rows == [{"N": 1, "H": []}]


@pytest.mark.parametrize("query", list(QUERIES)[1:])
def test_on_kafka_its_headers_lead_to_the_record(job, query):
    last = int(query != "late")  # an empty partition would hold the clock back
    job.create("orders", "shops", "payments", partitions=last + 1)
    for name, rows in (OTHERS | {"orders": ROWS}).items():
        place = f"[p{last}] " if name == "orders" else ""
        job.send(*(f"{name} {place}{row['k']}={json.dumps(row)}@{T}" for row in rows))
    job.run(script(query, job.prefix))
    (reject,) = job.broker.read(f"{job.app}-rejects")
    story = {name: value.decode() for name, value in reject.headers}
    assert story["weir.reason"] == QUERIES[query][2]
    place = int(story["weir.partition"]), int(story["weir.offset"])
    records = job.broker.read(story["weir.topic"])
    assert [json.loads(r.value) for r in records if (r.partition, r.offset) == place] == [ROWS[1]]
