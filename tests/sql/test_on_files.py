"""A file run has no topics, so statements that meet on one are wired in process."""

import json

import pytest

ORDERS = (
    "CREATE STREAM orders (buyer INT, shop STRING, cents INT, at BIGINT) WITH (TIMESTAMP='at');"
)
ROWS = "buyer,shop,cents,at\n1,a,10,1\n2,a,5,2\n1,b,1,13\n"


@pytest.fixture
def run(weir, tmp_path):
    def rows_of(sql, *arguments):
        (tmp_path / "orders.csv").write_text(ROWS)
        (tmp_path / "p.sql").write_text(ORDERS + sql)
        output = weir("run", tmp_path / "p.sql", *arguments).stdout
        return sorted(tuple(json.loads(line).values()) for line in output.splitlines())

    return rows_of


def test_a_key_of_several_columns_needs_no_format(run):
    sql = "CREATE TABLE t AS SELECT shop, buyer, SUM(cents) FROM orders GROUP BY buyer, shop"
    assert run(sql) == [("a", 1, 10), ("a", 2, 5), ("b", 1, 1)]


def test_a_table_declared_on_a_results_topic(run):
    assert run(
        "CREATE STREAM keyed WITH (KAFKA_TOPIC='last') AS SELECT buyer, cents FROM orders "
        "PARTITION BY buyer;"
        "CREATE TABLE latest (id INT PRIMARY KEY, cents BIGINT) WITH (KAFKA_TOPIC='last');"
        "SELECT * FROM latest"
    ) == [(1, 1), (2, 5)]


def test_a_windowed_stream_declared_on_a_results_topic(run):
    assert run(
        "CREATE TABLE sums AS SELECT shop, SUM(cents) AS c FROM orders "
        "WINDOW TUMBLING (SIZE 10 MILLISECONDS) GROUP BY shop EMIT FINAL;"
        "CREATE STREAM closed (shop STRING KEY, c INT) "
        "WITH (KAFKA_TOPIC='SUMS', WINDOW_TYPE='tumbling', WINDOW_SIZE='10 MILLISECONDS');"
        "SELECT shop, c, WINDOWSTART FROM closed"
    ) == [("a", 15, 0), ("b", 1, 10)]


def test_inserts_fill_a_declared_stream_and_table(run):
    assert run(
        "CREATE TABLE shops (id STRING PRIMARY KEY, town STRING);"
        "INSERT INTO shops VALUES ('a', 'Oslo');"
        "CREATE STREAM big (shop STRING, cents INT);"
        "INSERT INTO big SELECT shop, cents FROM orders WHERE cents > 1;"
        "SELECT town, cents FROM big JOIN shops ON shop = id"
    ) == [("Oslo", 5), ("Oslo", 10)]


def test_two_sources_with_different_columns_read_one_file(run):
    assert run(
        "CREATE TABLE buyers (buyer INT PRIMARY KEY, shop STRING) "
        "WITH (KAFKA_TOPIC='ORDERS', LOAD='first');"
        "SELECT cents, b.shop FROM orders o JOIN buyers b ON o.buyer = b.buyer"
    ) == [(1, "b"), (5, "a"), (10, "b")]


def test_limit(run):
    assert run("SELECT cents FROM orders LIMIT 2") == [(5,), (10,)]


def test_a_bare_select_shows_the_missing_side_of_a_join_as_null(run):
    assert run(
        "CREATE TABLE shops (id STRING PRIMARY KEY, town STRING);"
        "INSERT INTO shops VALUES ('a', 'Oslo');"
        "SELECT at, id FROM orders LEFT JOIN shops ON shop = id"
    ) == [(1, "a"), (2, "a"), (13, None)]
