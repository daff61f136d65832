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


@pytest.mark.parametrize("window", ["'session'", "'tumbling', WINDOW_SIZE='1 SECOND'"])
def test_a_source_on_a_results_topic_must_have_its_windows(weir, tmp_path, window):
    (tmp_path / "orders.csv").write_text(ROWS)
    (tmp_path / "p.sql").write_text(
        ORDERS + "CREATE TABLE sums AS SELECT shop, SUM(cents) AS c FROM orders "
        "WINDOW TUMBLING (SIZE 1 DAY) GROUP BY shop;"
        "CREATE STREAM closed (shop STRING KEY, c INT) "
        f"WITH (KAFKA_TOPIC='SUMS', WINDOW_TYPE={window}); SELECT * FROM closed"
    )
    report = weir("run", tmp_path / "p.sql", status=2).stderr
    assert "CLOSED reads the topic of SUMS, but they are not windowed alike" in report


# Kafka Streams ends a key with the window's start, and puts a session's end before that.
@pytest.mark.parametrize(
    ("window", "bounds", "end"),
    [
        ("'hopping', WINDOW_SIZE='1 SECOND'", [258], 1258),
        ("'tumbling', WINDOW_SIZE='1 SECOND'", [2**63 - 2], 2**63 - 1),
        ("'session'", [513, 258], 513),
    ],
)
def test_a_dumps_keys_end_with_their_windows(weir, tmp_path, window, bounds, end):
    keys = [b"k" + b"".join(bound.to_bytes(8, "big") for bound in bounds), b"short"]
    fields = {"topic": "s", "partition": 0, "tstype": "create", "ts": 0, "payload": '{"n":1}'}
    lines = ({**fields, "offset": n, "key": key.decode("latin-1")} for n, key in enumerate(keys))
    as_kcat = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode
    dump = "".join(as_kcat(line) + "\n" for line in lines)
    (tmp_path / "s.json").write_text(dump, encoding="latin-1")
    (tmp_path / "p.sql").write_text(
        f"CREATE STREAM s (k STRING KEY, n INT) WITH (VALUE_FORMAT='JSON', WINDOW_TYPE={window});"
        "SELECT k, WINDOWSTART, WINDOWEND FROM s"
    )
    rejects = tmp_path / "rejects.jsonl"
    done = weir("run", tmp_path / "p.sql", "--rejects", rejects)
    assert json.loads(done.stdout) == {"K": "k", "WINDOWSTART": bounds[-1], "WINDOWEND": end}
    assert "the key is too short to end with a window" in rejects.read_text()


def test_a_string_column_takes_an_array_as_its_json(weir, tmp_path):
    (tmp_path / "s.jsonl").write_text('{"v": [1, "a"]}\n')
    (tmp_path / "p.sql").write_text("CREATE STREAM s (v STRING); SELECT v FROM s")
    assert json.loads(json.loads(weir("run", tmp_path / "p.sql").stdout)["V"]) == [1, "a"]


def test_a_limit_is_a_whole_number(run):
    with pytest.raises(AssertionError, match="LIMIT must be a whole number"):
        run("SELECT cents FROM orders LIMIT 1.5")
