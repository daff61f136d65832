"""Bad SQL is refused with its place, its cause and its fix."""

import pytest

SOURCES = """\
CREATE STREAM orders (id STRING KEY, buyer INT, cents INT) WITH (VALUE_FORMAT='JSON');
CREATE STREAM clicks (id STRING KEY, tags ARRAY<INT>) WITH (VALUE_FORMAT='JSON');
CREATE TABLE users (id INT PRIMARY KEY, `Name` STRING) WITH (VALUE_FORMAT='JSON');
"""
JOIN = "SELECT * FROM orders o JOIN users u {} ON {}"
WITH = "CREATE STREAM s (v INT) WITH (FORMAT='JSON', {})"

MISTAKES = [
    ("SELEC * FROM orders", "4:1: error: expected a statement", "did you mean SELECT?"),
    ("SELECT id FORM orders", "4:11: error: expected ',' or FROM", "did you mean FROM?"),
    ("SELECT * FROM order", "unknown stream or table ORDER", "did you mean ORDERS?"),
    ("SELECT name FROM users", "unknown column NAME", "did you mean `Name`?"),
    ("SELECT LOWER(id) FROM orders", "no function named LOWER", "did you mean LCASE?"),
    ("SELECT * FROM orders o, users u", "a comma does not join", "write a JOIN b ON"),
    ("WITH a AS (SELECT * FROM orders) SELECT * FROM a", "start with WITH", "CREATE ... AS"),
    ("SELECT zzz FROM users", "unknown column ZZZ", "the columns are ID, Name"),
    ('SELECT * FROM orders WHERE id = "x"', "unknown column x", "single quotes"),
    ("SELECT cents AS c FROM orders WHERE c > 1", "in WHERE", "repeat the expression"),
    ("SELECT * FROM orders WHERE cents == 1", "found '=='", "write = to compare"),
    ("SELECT * FROM orders ORDER BY id", "expected ';'", "no ORDER BY"),
    ("SELECT * FROM orders GROUP BY id WHERE cents > 1", "WHERE cannot come here", "the order"),
    ("SELECT * FROM orders CREATE TYPE t AS INT", "expected ';'", "is a ';' missing"),
    ("SELECT 'é', 'open FROM orders", "4:13: error: this string never ends", "end it with '"),
    ("SELECT ${x} FROM orders", "variable x is not defined", "--define x="),
    ("DEFINE x = '1; DROP'; SELECT ${x} FROM orders", "neither a name nor a number", "quotes"),
    ("SELECT id, COUNT(DISTINCT buyer) FROM orders", "DISTINCT", "COUNT_DISTINCT"),
    ("SELECT cents, COUNT(*) FROM orders GROUP BY 1", "SELECT uses CENTS", "not a position"),
    ("SELECT * FROM orders WHERE SUM(cents) > 1", "WHERE cannot use", "HAVING"),
    ("SELECT EXPLODE(EXPLODE(tags)) FROM clicks", "cannot be nested", "in the next"),
    ("SELECT * FROM users PARTITION BY `Name`", "cannot be repartitioned", "GROUP BY"),
    ("SELECT * FROM orders o JOIN clicks c ON o.id = c.id", "needs a WITHIN", "WITHIN 1 HOUR"),
    (JOIN.format("", "o.id = u.id"), "O.ID is STRING and U.ID", "write CAST(O.ID AS INTEGER)"),
    (JOIN.format("", "buyer = id"), "column ID is ambiguous", "write O.ID or U.ID"),
    (JOIN.format("", "buyer > u.id"), "must be an equality", "WHERE"),
    (JOIN.format("WITHIN 1 DAY", "buyer = u.id"), "only for a join of two streams", "WAIT"),
    (JOIN.format("GRACE PERIOD 1 DAY", "buyer = u.id"), "GRACE PERIOD is for", "HISTORY"),
    (JOIN.format("WAIT 1 SECNDS", "buyer = u.id"), "unknown time unit", "mean SECONDS?"),
    ("CREATE STREAM s AS SELECT cents FROM orders", "must include the key", "write SELECT ID"),
    ("CREATE STREAM s AS SELECT id FROM orders", "no value columns", "AS_VALUE"),
    ("CREATE STREAM s AS SELECT * FROM users", "gives a TABLE", "write CREATE TABLE"),
    ("CREATE STREAM orders (v INT)", "already a stream", "CREATE OR REPLACE"),
    ("CREATE OR REPLACE STREAM orders (v INT) WITH (FORMAT='JSON')", "key would change", "edit"),
    ("CREATE TABLE t (v INT) WITH (FORMAT='JSON')", "needs a PRIMARY KEY", "write PRIMARY KEY"),
    ("CREATE STREAM s (v TEXT)", "unknown type TEXT", "did you mean STRING?"),
    ("CREATE STREAM s (end INT)", "expected a column name", "write `END`"),
    ("CREATE STREAM s (v INT)", "needs a VALUE_FORMAT", "VALUE_FORMAT='JSON'"),
    ("CREATE STREAM s (v INT) WITH (FORMAT='avro')", "does not read or write AVRO", "JSON"),
    (WITH.format("KAFKA_TOPICS='t'"), "unknown property", "did you mean KAFKA_TOPIC?"),
    (WITH.format("VALUE_SCHEMA_ID=1"), "needs a Schema Registry", "list the columns"),
    ("CREATE SOURCE CONNECTOR c WITH ()", "does not run connectors", "Kafka Connect"),
    ("SHOW STREAMS", "does not run SHOW", "weir explain"),
    ("INSERT INTO orders (cent) VALUES (1)", "no column CENT", "did you mean CENTS?"),
]

WITHOUT_HELP = [
    (WITH.format("TTL='1 DAY'"), "TTL is only for tables"),
    (WITH.format("IDLE=5"), "a duration such as '30 SECONDS'"),
    (WITH.format("PARTITIONER='md5'"), "'murmur2', 'crc32', 'fnv1a' or 'any'"),
    (WITH.format("KAFKA_TOPIC='a b'"), "a topic's name has"),
    ("INSERT INTO users (`Name`) VALUES ('a')", "needs its PRIMARY KEY"),
    ("CREATE STREAM a WITH (STORED=true) AS SELECT * FROM orders", "only for CREATE TABLE"),
    ("INSERT INTO users VALUES (1)", "expected 2 values, but found 1"),
    ("SELECT * FROM orders; DROP STREAM orders", "the query for RESULT uses it"),
    ("CREATE STREAM a AS SELECT * FROM orders; INSERT INTO a SELECT * FROM a", "its own output"),
    (
        WITH.format("PARTITIONS=1").replace("STREAM", "SOURCE STREAM")
        + "; INSERT INTO s VALUES (1)",
        "read-only",
    ),
]

DOUBLING = "".join(f"CREATE TYPE t{n + 1} AS STRUCT<a t{n}, b t{n}>;" for n in range(60))
WIDE_ROW = "(k INT PRIMARY KEY" + "".join(f", c{n} INT" for n in range(1000)) + ")"
WIDE = "".join(f"CREATE TABLE w{n} {WIDE_ROW} WITH (FORMAT='JSON');" for n in range(17))
WIDE_JOINS = "".join(f" JOIN w{n} ON w0.k = w{n}.k" for n in range(1, 17))
CHAIN = "CREATE TABLE t0 AS SELECT buyer, COUNT(*) AS n FROM orders GROUP BY buyer;" + "".join(
    f"CREATE TABLE t{n + 1} AS SELECT buyer, COUNT(*) AS n FROM t{n} WHERE n > 0 GROUP BY buyer;"
    for n in range(900)
)
LIMITS = {
    "brackets": ("SELECT " + "(" * 30000, "at most 200 deep"),
    "negations": ("SELECT " + "NOT " * 30000, "at most 200 deep"),
    "signs": ("SELECT " + "- " * 30000, "at most 200 deep"),
    "chain": ("SELECT 1" + " + 1" * 30000, "at most 200 deep"),
    "types": ("CREATE TYPE t AS " + "ARRAY<" * 30000, "at most 200 deep"),
    "tokens": ("SELECT 1" + ", 1" * 60000, "at most 100000 words"),
    "columns": ("SELECT *" + ", *" * 2000 + " FROM orders", "at most 4096 columns"),
    "doubling types": ("CREATE TYPE t0 AS INT;" + DOUBLING, "at most 4096 columns"),
    "doubling text": ("DEFINE x = 'ab';" + "DEFINE x = '${x}${x}';" * 60, "at most 1 MiB"),
    "statements": ("SELECT * FROM orders;" * 1001, "at most 1000 streams"),
    "variables": ("".join(f"DEFINE v{n} = '';" for n in range(1001)), "at most 1000 variables"),
    "declared columns": ("CREATE STREAM s (" + "c INT, " * 4097, "at most 4096 columns"),
    "keys": ("SELECT 1 FROM orders GROUP BY id" + ", id" * 64, "at most 64 expressions"),
    "sources": ("SELECT 1 FROM orders" + " JOIN users ON 1" * 64, "at most 64 sources"),
    "nested type": ("CREATE TYPE t AS " + "ARRAY<" * 65 + "INT" + ">" * 65, "at most 64 deep"),
    "nested value": ("SELECT " + "ARRAY[" * 65 + "1" + "]" * 65 + " FROM orders", "64 deep"),
    "joined columns": (WIDE + "SELECT 1 FROM w0" + WIDE_JOINS, "at most 16384 columns together"),
    "steps": (CHAIN, "at most 2000 steps"),
    "duration": (JOIN.format("WAIT 9223372036854775807 DAYS", "1"), "a duration must lie"),
}


def test_the_whole_message(run_case):
    report = run_case(SOURCES + "SELECT id,\tcnets + 1 FROM orders;", expect_error=True)
    assert report.splitlines()[1:5] == [
        "    statements:4:12: error: unknown column CNETS in SELECT",
        "        4 | SELECT id, cnets + 1 FROM orders;",
        "          |            ^~~~~",
        "    help: did you mean CENTS?",
    ]


@pytest.mark.parametrize(("sql", "cause", "fix"), MISTAKES, ids=[row[0] for row in MISTAKES])
def test_a_mistake_gets_its_cause_and_fix(run_case, sql, cause, fix):
    message, _, help_line = run_case(SOURCES + sql, error=cause).partition("help: ")
    assert "^" in message
    assert fix in help_line


@pytest.mark.parametrize(("sql", "cause"), WITHOUT_HELP, ids=[row[1] for row in WITHOUT_HELP])
def test_a_mistake_gets_its_cause(run_case, sql, cause):
    run_case(SOURCES + sql, error=cause)


@pytest.mark.parametrize("name", LIMITS)
def test_sql_past_a_limit_is_refused(run_case, name):
    sql, cause = LIMITS[name]
    assert len(run_case(SOURCES + sql, error=cause)) < 1000


def test_sql_just_within_the_limit_on_nesting_runs(run_case):
    deep = "ABS(" * 195 + "cents" + ")" * 195
    run_case(
        SOURCES + f"CREATE STREAM out AS SELECT id, {deep} AS c FROM orders",
        inputs=[{"topic": "ORDERS", "key": "k", "value": {"cents": -1}}],
        outputs=[{"topic": "OUT", "key": "k", "value": {"C": 1}}],
    )
