"""Weir's final answers against DuckDB's on seeded data, on files and on 4 Kafka partitions."""

import json
import random
from decimal import Decimal
from typing import NamedTuple

import duckdb
import pytest

from support.pipelines import json_lines, parse_lines

START_MS = 1_711_843_200_000  # Paris goes to summer time an hour later
SOURCES = {
    "orders": "STREAM orders (id INT KEY, user_id STRING, product_id INT, qty INT,"
    " price DECIMAL(8, 2), weight DOUBLE, note STRING, tags ARRAY<STRING>,"
    " place STRUCT<city STRING, floor INT>, ts BIGINT) WITH (TIMESTAMP='ts',",
    "clicks": "STREAM clicks (user_id STRING KEY, page STRING, ts BIGINT) WITH (TIMESTAMP='ts',",
    "users": "TABLE users (id STRING PRIMARY KEY, name STRING, region STRING) WITH (LOAD='first',",
    "products": "TABLE products (id INT PRIMARY KEY, seller STRING, kind STRING, stock INT)"
    " WITH (LOAD='first',",
}


class Query(NamedTuple):
    kind: str
    weir: str
    duckdb: str = ""  # default: the same text
    kafka_key: str = ""  # its key columns, if it runs on Kafka too


QUERIES = {
    "arithmetic": Query(
        "STREAM",
        "SELECT id, qty * price AS total, price - 0.005 AS less, qty % 3 AS rest,"
        " weight * qty + 1 AS mass FROM orders WHERE qty BETWEEN 2 AND 7 AND price > 20.5",
        kafka_key="ID",
    ),
    "conditions": Query(
        "STREAM",
        "SELECT id, CASE WHEN qty > 6 THEN 'many' WHEN qty IS NULL THEN 'unknown' ELSE 'few' END"
        " AS amount, COALESCE(NULLIF(qty, 1), -1) AS q, GREATEST(qty, 4) AS g FROM orders"
        " WHERE note LIKE '%a_e%' OR product_id IN (1, 2, 3)",
    ),
    "numbers": Query(
        "STREAM",
        "SELECT id, ROUND(price, 1) AS r, FLOOR(-price) AS f, CEIL(weight) AS c, ABS(qty - 5) AS a,"
        " SQRT(weight) AS s, POWER(weight, 2) AS p, LN(weight + 1) AS l, SIGN(qty - 5) AS n"
        " FROM orders",
    ),
    "strings": Query(
        "STREAM",
        "SELECT id, UCASE(note) AS u, LEN(note) AS n, SUBSTRING(note, 3, 5) AS s, INSTR(note, 'e')"
        " AS i, LPAD(note, 14, '.-') AS p, REPLACE(note, ' ', '_') AS r, SPLIT(note, ' ')[2] AS w,"
        " CONCAT_WS('/', user_id, note) AS c FROM orders WHERE note IS NOT NULL",
    ),
    "patterns": Query(
        "STREAM",
        r"SELECT id, REGEXP_EXTRACT_ALL('[a-f]+', note) AS parts,"
        r" REGEXP_REPLACE(note, '(\S+) (\S+)', '$2 $1') AS swapped FROM orders",
        r"SELECT id, regexp_extract_all(note, '[a-f]+') AS parts,"
        r" regexp_replace(note, '(\S+) (\S+)', '\2 \1', 'g') AS swapped FROM orders",
    ),
    "times": Query(
        "STREAM",
        "SELECT id, FORMAT_TIMESTAMP(FROM_UNIXTIME(ts), 'EEE dd MMM HH:mm:ss', 'Europe/Paris')"
        " AS t, CAST(DATESUB(DAYS, id, CAST(FROM_UNIXTIME(ts) AS DATE)) AS STRING) AS d"
        " FROM orders WHERE ROWTIME < '2024-03-31T01:30'",
        f"SELECT id, strftime(epoch_ms(ts) + to_hours(if(ts < {START_MS} + 3600000, 1, 2)),"
        " '%a %d %b %H:%M:%S') AS t, (epoch_ms(ts)::DATE - id::INT)::VARCHAR AS d"
        " FROM orders WHERE epoch_ms(ts) < '2024-03-31 01:30:00'",
    ),
    "nested": Query(
        "STREAM",
        "SELECT id, ARRAY_SORT(ARRAY_DISTINCT(tags)) AS sorted, tags[-1] AS last_tag,"
        " STRUCT(`c` := place->city, `n` := place->floor + ARRAY_LENGTH(tags)) AS s"
        " FROM orders WHERE ARRAY_CONTAINS(tags, 'red')",
        "SELECT id, list_sort(list_distinct(tags)) AS sorted, tags[-1] AS last_tag,"
        " {'c': place.city, 'n': place.floor + len(tags)} AS s FROM orders WHERE 'red' IN tags",
    ),
    "exploded": Query(
        "STREAM",
        "SELECT id, EXPLODE(tags) AS tag FROM orders",
        "SELECT id, unnest(tags) AS tag FROM orders",
        kafka_key="ID",
    ),
    "totals": Query(
        "TABLE",
        "SELECT user_id, COUNT(*) AS n, COUNT(qty) AS known, SUM(price) AS spent, AVG(weight) AS"
        " mean, MIN(note) AS least_note, MAX(qty) AS most FROM orders GROUP BY user_id",
        kafka_key="USER_ID",
    ),
    "two_keys": Query(
        "TABLE",
        "SELECT place->city AS city, product_id % 4 AS band, COUNT_DISTINCT(user_id) AS buyers,"
        " STDDEV_SAMPLE(weight) AS spread, TOPK(price, 3) AS best FROM orders"
        " GROUP BY place->city, product_id % 4 HAVING COUNT(*) > 90",
        "SELECT place.city AS city, product_id % 4 AS band, count(DISTINCT user_id) AS buyers,"
        " stddev_samp(weight) AS spread, max(price, 3) AS best FROM orders"
        " GROUP BY 1, 2 HAVING count(*) > 90",
        kafka_key="CITY BAND",
    ),
    "visits": Query(
        "TABLE",
        "SELECT user_id, EARLIEST_BY_OFFSET(page) AS landing, LATEST_BY_OFFSET(page) AS leaving,"
        " COLLECT_LIST(page) AS route, HISTOGRAM(page) AS pages FROM clicks GROUP BY user_id",
        "SELECT user_id, arg_min(page, ts) AS landing, arg_max(page, ts) AS leaving,"
        " list(page ORDER BY ts) AS route, histogram(page) AS pages FROM clicks GROUP BY user_id",
        kafka_key="USER_ID",
    ),
    "tumbling": Query(
        "TABLE",
        "SELECT user_id, WINDOWSTART AS opens, COUNT(*) AS n, SUM(price) AS spent FROM orders"
        " WINDOW TUMBLING (SIZE 10 MINUTES, GRACE PERIOD 0 SECONDS) GROUP BY user_id",
        "SELECT user_id, ts // 600000 * 600000 AS opens, count(*) AS n, sum(price) AS spent"
        " FROM orders GROUP BY 1, 2",
        kafka_key="USER_ID",
    ),
    "hopping": Query(
        "TABLE",
        "SELECT page, WINDOWEND AS closes, COUNT(*) AS n FROM clicks"
        " WINDOW HOPPING (SIZE 3 MINUTES, ADVANCE BY 1 MINUTE) GROUP BY page EMIT FINAL",
        "SELECT page, (ts // 60000 + k) * 60000 AS closes, count(*) AS n"
        " FROM clicks, range(1, 4) AS ahead(k) GROUP BY 1, 2",
    ),
    "sessions": Query(
        "TABLE",
        "SELECT user_id, WINDOWSTART AS opens, WINDOWEND AS closes, COUNT(*) AS n FROM clicks"
        " WINDOW SESSION (4 MINUTES) GROUP BY user_id",
        "SELECT user_id, min(ts) AS opens, max(ts) AS closes, count(*) AS n FROM ("
        " SELECT *, count(*) FILTER (gap > 240000) OVER (PARTITION BY user_id ORDER BY ts) AS visit"
        " FROM (SELECT *, ts - lag(ts) OVER (PARTITION BY user_id ORDER BY ts) AS gap FROM clicks))"
        " GROUP BY user_id, visit",
        kafka_key="USER_ID",
    ),
    "enriched": Query(
        "STREAM",
        "SELECT o.user_id AS buyer, o.id AS order_id, u.name AS who, o.price AS paid"
        " FROM orders o LEFT JOIN users u ON o.user_id = u.id",
        kafka_key="BUYER",
    ),
    "three_way": Query(
        "TABLE",
        "SELECT u.region AS area, p.kind AS sort, SUM(o.price) AS spent FROM orders o"
        " JOIN users u ON o.user_id = u.id JOIN products p ON o.product_id = p.id"
        " GROUP BY u.region, p.kind",
    ),
    "attributed": Query(
        "STREAM",
        "SELECT o.user_id AS buyer, o.id AS order_id, c.page AS seen FROM orders o"
        " JOIN clicks c WITHIN 1 MINUTE GRACE PERIOD 0 SECONDS ON o.user_id = c.user_id",
        "SELECT o.user_id AS buyer, o.id AS order_id, c.page AS seen FROM orders o"
        " JOIN clicks c ON o.user_id = c.user_id AND abs(o.ts - c.ts) <= 60000",
        kafka_key="BUYER",
    ),
    "outer_join": Query(
        "STREAM",
        "SELECT ROWKEY AS who, o.id AS order_id, c.ts AS clicked FROM orders o FULL OUTER JOIN"
        " clicks c WITHIN 30 SECONDS GRACE PERIOD 1 SECOND ON o.user_id = c.user_id",
        "SELECT coalesce(o.user_id, c.user_id) AS who, o.id AS order_id, c.ts AS clicked FROM"
        " orders o FULL OUTER JOIN clicks c ON o.user_id = c.user_id AND abs(o.ts - c.ts) <= 30000",
    ),
    "foreign_key": Query(
        "TABLE",
        "SELECT p.id AS product, p.stock AS held, u.name AS who FROM products p"
        " JOIN users u ON p.seller = u.id WHERE p.stock > 10",
        kafka_key="PRODUCT",
    ),
    "of_a_table": Query(
        "TABLE",
        "SELECT kind, COUNT(*) AS n, SUM(stock) AS held, AVG(stock) AS mean FROM products"
        " GROUP BY kind",
    ),
}
ON_KAFKA = [name for name, query in QUERIES.items() if query.kafka_key]


def make_rows(seed):
    """Rows by source, each with its key first. Tables get updates, and some users are unknown."""
    rng = random.Random(seed)
    words = ["cafe", "naïve", "Zoë", "a,b", 'say"hi', "date", "fee", "x"]

    def user(count=60):
        return f"u{rng.randrange(count)}"

    def often(value):
        return value if rng.random() < 0.9 else None

    def times(count):
        return sorted(START_MS + ms for ms in rng.sample(range(7_200_000), count))

    def order(number, ts):
        return {
            "id": number,
            "user_id": user(),
            "product_id": rng.randrange(45),
            "qty": often(rng.randint(1, 9)),
            "price": rng.randint(1, 99999) / 100,
            "weight": rng.randrange(400) / 8,
            "note": often(" ".join(rng.choices(words, k=rng.randint(1, 4)))),
            "tags": rng.choices(["red", "new", "sale", "gift"], k=rng.randrange(4)),
            "place": {"city": rng.choice(["Oslo", "Lima", "Pune", "Kyiv"]), "floor": number % 7},
            "ts": ts,
        }

    return {
        "orders": [order(number, ts) for number, ts in enumerate(times(1500))],
        "clicks": [{"user_id": user(), "page": rng.choice("abcde"), "ts": t} for t in times(1500)],
        "users": [
            {"id": user(55), "name": f"{rng.choice(words)}{n}", "region": rng.choice("NESW")}
            for n in range(120)
        ],
        "products": [
            {"id": n % 40, "seller": user(), "kind": rng.choice("pqr"), "stock": rng.randrange(50)}
            for n in range(150)
        ],
    }


@pytest.fixture(scope="module")
def rows():
    return make_rows(seed=7)


@pytest.fixture(scope="module")
def folder(rows, tmp_path_factory):
    path = tmp_path_factory.mktemp("duckdb")
    for name, content in rows.items():
        (path / f"{name}.jsonl").write_text(json_lines(content))
    return path


@pytest.fixture(scope="module")
def answer(folder):
    """Gives DuckDB's rows for a query."""
    with duckdb.connect(config={"threads": 1, "autoinstall_known_extensions": False}) as database:
        for name, source in SOURCES.items():
            columns = "* REPLACE (price::DECIMAL(8, 2) AS price)" if name == "orders" else "*"
            read = f"SELECT {columns} FROM read_json('{folder / name}.jsonl')"
            if source.startswith("TABLE"):
                numbered = f"SELECT *, row_number() OVER () AS n FROM ({read})"
                read = f"SELECT DISTINCT ON (id) * EXCLUDE (n) FROM ({numbered}) ORDER BY n DESC"
            database.execute(f"CREATE TABLE {name} AS {read}")

        def run(query):
            result = database.sql(query.duckdb or query.weir)
            names = [name.upper() for name in result.columns]
            return [dict(zip(names, row, strict=True)) for row in result.fetchall()]

        yield run


def plain(value):
    """Numbers get one spelling, less the last digits, which depend on the order of a sum."""
    if isinstance(value, dict):
        return {name: plain(item) for name, item in value.items()}
    if isinstance(value, list):
        return [plain(item) for item in value]
    return round(float(value), 8) + 0.0 if type(value) in (int, float, Decimal) else value


def assert_same(actual, expected):
    def lines(found):
        return sorted(json.dumps(plain(row), sort_keys=True) for row in found)

    assert len(expected) >= 3
    assert lines(actual) == lines(expected)


def script(names, prefix=""):
    sources = [f"{sql} KAFKA_TOPIC='{prefix}{n}', FORMAT='JSON')" for n, sql in SOURCES.items()]
    queries = [
        f"{QUERIES[n].kind} q_{n} WITH (KAFKA_TOPIC='{prefix}{n}') AS {QUERIES[n].weir}"
        for n in names
    ]
    return "".join(f"CREATE {statement};\n" for statement in sources + queries)


@pytest.mark.parametrize("name", QUERIES)
def test_on_files(weir, folder, answer, name):
    (folder / f"{name}.sql").write_text(script([name]))
    results = parse_lines(weir("run", folder / f"{name}.sql").stdout)
    bounds = ("WINDOWSTART", "WINDOWEND")
    selected = [{k: v for k, v in row.items() if k not in bounds} for row in results]
    assert_same(selected, answer(QUERIES[name]))


def final_rows(query, records):
    if query.kind == "TABLE":
        records = {record.key: record for record in records}.values()
    columns = query.kafka_key.split()
    for record in records:
        if record.value is not None:  # a window's bounds follow the key's JSON
            key, _ = json.JSONDecoder().raw_decode(record.key.decode(errors="replace"))
            yield {**(key if len(columns) > 1 else {columns[0]: key}), **json.loads(record.value)}


def test_on_kafka(weir, broker, rows, answer, tmp_path):
    app = broker.unique("duckdb")
    for name, content in rows.items():
        records = []
        for row in content:
            (_, key), *others = row.items()
            records.append((json.dumps(key), json.dumps(dict(others))))
        broker.produce(broker.create_topic(f"{app}.{name}", 4), records)
    (tmp_path / "job.sql").write_text(script(ON_KAFKA, prefix=f"{app}."))
    options = ["--brokers", broker.address, "--app", app, "--state-dir", "state", "--exit-at-end"]
    weir("run", "job.sql", *options, cwd=tmp_path)
    assert len(ON_KAFKA) == 10
    for name in ON_KAFKA:
        print("comparing", name)
        query = QUERIES[name]
        assert_same(final_rows(query, broker.read(f"{app}.{name}")), answer(query))
