"""Each refusal and warning points at its place, marked here with @, and says what to do."""

import json
import re

import pytest

from support.command import Command

SOURCES = """\
SET 'ksql.persistence.default.format.value' = 'JSON';
CREATE STREAM orders (id STRING KEY, buyer INT, cents INT);
CREATE STREAM clicks (id STRING KEY, tags ARRAY<INT>, p STRUCT<x INT>);
CREATE STREAM closed (id STRING KEY, n INT) WITH (WINDOW_TYPE='session');
CREATE TABLE users (id INT PRIMARY KEY, boss INT) WITH (HISTORY='1 HOUR');
CREATE TABLE teams (id INT PRIMARY KEY, head INT);
CREATE TABLE towns (id INT PRIMARY KEY, mayor INT) WITH (GLOBAL=true);
"""
WITH = "CREATE STREAM s (v INT, t STRING) WITH ({})".format
TYPE = "CREATE TYPE t AS {}".format
WINDOW = "SELECT id, COUNT(*) FROM orders WINDOW {} GROUP BY id".format
LOOKUP = "SELECT * FROM orders o {} ON buyer = u.id".format
SELECT = "SELECT {} FROM clicks".format
REPLACE = "CREATE OR REPLACE {} @orders (id STRING {}KEY, buyer INT, cents {}".format
COPY = "INSERT INTO orders {} SELECT * FROM copy;".format
COPIED = "CREATE STREAM copy (id STRING KEY, buyer INT, cents INT);"
PRICES = "CREATE STREAM prices (id STRING KEY, d DECIMAL(4, 2)); INSERT INTO prices SELECT {}"

SYNTAX = [
    ("SELECT @DISTINCT id FROM orders", "no SELECT DISTINCT", "GROUP BY"),
    ("SELECT * FROM @(SELECT * FROM orders)", "cannot hold another query", "CREATE ... AS"),
    ("SELECT * FROM orders WHERE id IN (@SELECT 1)", "cannot hold another query", "join it"),
    ("SELECT ABS(cents @1) FROM orders", "expected ',' or ')'", ""),
    ("SELECT * FROM orders EMIT @ALL", "expected CHANGES or FINAL", ""),
    ("SELECT 1 @/* FROM orders", "comment never ends", "end it with */"),
    ('SELECT * FROM orders WHERE id = @""', "name cannot be empty", "single quotes"),
    ("SELECT @\u2018a\u2019 FROM orders", "unexpected character '\u2018'", "plain single quotes"),
    ("DEFINE least = '1'; SELECT @${lest}", "lest is not defined", "did you mean LEAST?"),
    (WINDOW("@TUMBLNG (SIZE 1 DAY)"), "expected TUMBLING, HOPPING, SESSION or SLIDING", ""),
    (WINDOW("TUMBLING @SIZE 1 DAY"), "expected '('", ""),
    (WINDOW("SESSION (1 DAY, @GRAZE 1 DAY)"), "expected RETENTION or GRACE PERIOD", ""),
    ("CREATE @VIEW v AS SELECT 1", "expected STREAM, TABLE or TYPE", ""),
    ("CREATE STREAM s (v INT) @AS SELECT 1", "a query cannot fill", "leave out either"),
    ("INSERT INTO orders (id) @SELECT id FROM clicks", "expected VALUES", ""),
    ("INSERT INTO teams VALUES (1, 2)@, (3, 4)", "takes one row", "one INSERT for each row"),
    (TYPE("ARRAY<DECIMAL@>"), "a precision and a scale, as in DECIMAL(10, 2)", ""),
    (TYPE("@DECIMAL(0, 0)"), "precision must lie between 1 and", ""),
    (TYPE("@DECIMAL(2, 3)"), "scale must lie between 0 and its precision", ""),
    (TYPE("@DECIMAL(50, 39)"), "scale may be at most 38", ""),
    (TYPE("STRUCT<a INT, @A INT>"), "duplicate field name A", ""),
    ("CREATE TYPE money AS INT;" + TYPE("@mony"), "unknown type MONY", "did you mean MONEY?"),
]

PROPERTIES = [
    (WITH("@KEY='v'"), "KEY is not a property", "after the column's type"),
    (WITH("@QUERY_ID='q'"), "QUERY_ID is only for INSERT INTO", ""),
    (COPY("WITH (@PARTITIONS=1)"), "PARTITIONS is not for INSERT INTO", ""),
    ("CREATE STREAM s WITH (@IDLE='1 DAY') AS SELECT * FROM orders", "describes a", "declared"),
    (WITH("KAFKA_TOPIC=@5"), "KAFKA_TOPIC must be a string in single quotes", ""),
    (WITH("FORMAT=@JSON"), "the value of FORMAT must be a string", "single quotes"),
    (WITH("'wrap_single_value'=@0"), "WRAP_SINGLE_VALUE must be TRUE or FALSE", ""),
    (WITH("REPLICAS=@0"), "REPLICAS must be a whole number from 1", ""),
    (WITH("RETENTION_MS=@'1 DAY'"), "RETENTION_MS must be a whole number of milliseconds", ""),
    (WITH("CLEANUP_POLICY=@'keep'"), "CLEANUP_POLICY must be 'delete', 'compact' or", ""),
    (WITH("PARTITIONS=@0"), "PARTITIONS must be a whole number from 1", ""),
    (WITH("IDLE=@'0 SECONDS'"), "IDLE must be above zero", ""),
    (WITH("FORMAT='JSON', KEY_FORMAT=@'JSON'"), "FORMAT already sets KEY_FORMAT", "either"),
    (WITH("WINDOW_TYPE=@'hopping'"), "needs a WINDOW_SIZE", "WINDOW_SIZE='10 SECONDS'"),
    (WITH("TIMESTAMP='t', TIME=@'processing'"), "would ignore the TIMESTAMP", "leave out one"),
    (WITH("TIMESTAMP='v', TIMESTAMP_FORMAT=@'y'"), "only for a STRING column, but V is INT", ""),
    (WITH("TIMESTAMP='t', TIMESTAMP_FORMAT=@'yTH'"), "letter T; put plain text in quotes", ""),
    ("CREATE STREAM @s (v INT) WITH (VALUE_DELIMITER='|')", "JSON does not support", "DELIMITED"),
    ("CREATE STREAM s (a BYTES HEADER('h'), @b BYTES HEADER('h'))", "A already holds", "each key"),
]

CATALOGUE = [
    ("CREATE STREAM @`a b` (v INT)", "1 to 100 letters, digits, '_' or '-'", ""),
    (REPLACE("TABLE", "PRIMARY ", "INT)"), "cannot replace ORDERS: it is a stream", "edit"),
    (REPLACE("SOURCE STREAM", "", "INT)"), "it would become a read-only SOURCE", "edit"),
    (REPLACE("STREAM", "", "INT) WITH (KAFKA_TOPIC='t')"), "its topic would change", "edit"),
    (REPLACE("STREAM", "", "BIGINT)"), "column CENTS would go or change type", "edit"),
    (COPIED + COPY("") + REPLACE("STREAM", "", "INT, more INT)"), "its old columns", "edit"),
    (
        "CREATE SOURCE STREAM s (v INT); CREATE OR REPLACE STREAM @s (v INT)",
        "cannot replace S: it is a SOURCE stream",
        "edit",
    ),
    (
        "INSERT INTO orders (cents) VALUES (1);" + REPLACE("STREAM", "", "INT)"),
        "cannot replace ORDERS after INSERT ... VALUES",
        "move the INSERT below",
    ),
    ("DROP TABLE @orders", "ORDERS is a stream", "write DROP STREAM"),
    ("DROP STREAM @users", "USERS is a table", "write DROP TABLE"),
    ("DROP TYPE @t", "no type T has been created", "IF EXISTS"),
    (TYPE("INT; CREATE TYPE @t AS INT"), "already a type called T", "DROP TYPE"),
    (TYPE("INT; DROP TYPE t; CREATE STREAM s (v @t)"), "unknown type T", ""),
    (COPIED + COPY("WITH (QUERY_ID=@'a.b')"), "1 to 100 letters", ""),
    (COPIED + COPY("WITH (QUERY_ID='q')") + COPY("WITH (QUERY_ID=@'q')"), "QUERY_ID is taken", ""),
    ("@SET 'ksql.persistence.wrap.single.values' = 'no'", "must be 'true' or 'false'", ""),
    ("@SET 'ksql.persistence.default.format.key' = 'csv'", "unknown format csv", "DELIMITED"),
    ("INSERT INTO orders (id, @id) VALUES ('a', 'b')", "duplicate column name ID", ""),
    ('INSERT INTO orders (id) VALUES (@"a")', "cannot read a column", "single quotes"),
    ("INSERT INTO orders (ROWTIME, id) VALUES (@-1, 'a')", "cannot be null or negative", ""),
    ("INSERT INTO @closed VALUES ('a', 1)", "CLOSED, which is windowed", ""),
    ("INSERT INTO @closed SELECT id, cents n FROM orders", "not windowed alike", "WINDOW_TYPE"),
    (PRICES.format("@id, -100 d FROM orders"), "not those of PRICES", "D DECIMAL(4, 2)"),
    (PRICES.format("@id, 0.125 d FROM orders"), "not those of PRICES", "D DECIMAL(4, 2)"),
    (PRICES.format("@id, 100.5 d FROM orders"), "not those of PRICES", "D DECIMAL(4, 1)"),
]

QUERIES = [
    ("SELECT * FROM orders HAVING @cents > 1", "HAVING needs a GROUP BY", "WHERE"),
    (
        "CREATE STREAM s AS SELECT * FROM orders LIMIT @1",
        "LIMIT is only for a bare SELECT on files",
        "",
    ),
    ("SELECT id, COUNT(*) FROM orders GROUP BY id @PARTITION BY id", "both GROUP BY", "key"),
    ("SELECT n FROM closed @PARTITION BY NULL", "windowed stream must keep a key", ""),
    (SELECT("CASE WHEN true THEN @EXPLODE(tags) END"), "inside CASE", "in the next"),
    ("SELECT * FROM clicks WHERE @EXPLODE(tags) > 1", "WHERE cannot use", "in the next"),
    ("SELECT * FROM orders; SELECT * FROM @result", "bare SELECT cannot be read", "CREATE"),
    (SELECT("@p.x"), "P is not a stream, table or alias", "P->field"),
    (SELECT("@tags->*"), "->* needs a STRUCT, but this is ARRAY<INTEGER>", ""),
    (SELECT("@tags->x"), "-> needs a STRUCT, not ARRAY<INTEGER>", ""),
    (SELECT("@p['x']"), "[] needs an ARRAY or a MAP, not STRUCT", "with ->"),
    (SELECT("@id[1]"), "[] needs an ARRAY or a MAP, not STRING", ""),
    (SELECT("id LIKE 'a' ESCAPE @'!!'"), "ESCAPE takes one character", ""),
    (SELECT("@CAST(DATE '2020-01-01' AS INT)"), "DATE to INTEGER", "UNIX_DATE"),
    (SELECT("@CAST(p AS STRUCT<x BYTES>)"), "to STRUCT<`X` BYTES> is not supported", ""),
    (SELECT("ABS(x @=> x)"), "found '=>'", "no lambda functions"),
    (WINDOW("HOPPING (SIZE 1 DAY, ADVANCE BY @0 DAYS)"), "ADVANCE BY must be above zero", ""),
    (WINDOW("TUMBLING (SIZE 2 DAYS, RETENTION @1 DAY)"), "at least the window's size", ""),
    (
        "SELECT id, MAX(@WINDOWEND) FROM orders WINDOW SESSION (1 DAY) GROUP BY id",
        "WINDOWEND cannot be passed to an aggregate",
        "",
    ),
    (
        "SELECT boss, COUNT(*) FROM users @WINDOW SESSION (1 DAY) GROUP BY boss",
        "only a stream can be grouped in windows",
        "as a STREAM",
    ),
    (
        "CREATE TABLE w (id INT PRIMARY KEY, n INT) WITH (WINDOW_TYPE='session');"
        "CREATE TABLE t AS SELECT * FROM @w",
        "cannot read the windowed table W",
        "as a STREAM",
    ),
]

JOINS = [
    ("SELECT * FROM orders u JOIN users @u ON buyer = boss", "two sources are called U", "alias"),
    (LOOKUP("JOIN users u WAIT @1 MINUTE GRACE PERIOD 1 MINUTE"), "either WAIT or GRACE", ""),
    (LOOKUP("JOIN users u GRACE PERIOD @1 HOUR"), "shorter than the HISTORY of USERS", ""),
    (LOOKUP("@JOIN towns u WAIT 1 DAY"), "cannot wait for a GLOBAL table", "leave out"),
    ("SELECT * FROM users u JOIN teams t WAIT @1 DAY ON u.id = t.id", "WAIT is only for", ""),
    ("SELECT * FROM users u @JOIN towns t ON u.id = t.id", "only be joined to a stream", "GLOBAL"),
    (
        LOOKUP("JOIN users u") + " JOIN teams t ON @buyer = boss",
        "must compare T with a source before it",
        "",
    ),
    (
        "CREATE TABLE sites (id INT PRIMARY KEY, n INT);"
        "SELECT * FROM users u JOIN teams t ON u.id = t.id JOIN sites s ON @head = s.id",
        "must be the first join",
        "a table of their own",
    ),
]

NO_EFFECT = "this setting has no effect in Weir"
WARNINGS = [
    ("SELECT '@${x}' FROM orders", "variable x is not defined, so this stays as written"),
    (
        "DROP STREAM clicks @DELETE TOPIC",
        "a script never deletes a topic; this drops only the definition",
    ),
    ("@SET 'auto.offset.reset' = 'LATEST'", "this has no effect; pass --from latest"),
    ("SET @'auto.offset.reset' = 'none'", NO_EFFECT),
    ("SET @'num.stream.threads' = '4'", NO_EFFECT),
    (
        "SET @'cache.max.bytes.buffering' = '0'",
        NO_EFFECT + "; to emit fewer updates, pass --coalesce",
    ),
    (WITH("TIMESTAMP_FORMAT=@'yyyy'"), "TIMESTAMP_FORMAT has no effect without TIMESTAMP"),
]

REFUSALS = SYNTAX + PROPERTIES + CATALOGUE + QUERIES + JOINS
FIRST_LINE = len(SOURCES.splitlines()) + 1


def place(sql, line=FIRST_LINE):
    return f":{line}:{sql.index('@') + 1}: "


@pytest.fixture(scope="module")
def reports(build, tmp_path_factory):
    """What is said of each of REFUSALS. One run does for all, since starting takes longest."""
    path = tmp_path_factory.mktemp("refusals") / "cases.jsonl"
    cases = (
        {"id": f"<{n}>", "statements": [SOURCES + sql.replace("@", "")], "expect_error": True}
        for n, (sql, _, _) in enumerate(REFUSALS)
    )
    path.write_text("".join(json.dumps(case) + "\n" for case in cases))
    done = Command(build / "weir")("test", "--list", path, status=None)
    parts = re.split(r"<\d+>", done.stdout)[1:]
    assert len(parts) == len(REFUSALS), done.stderr
    return {sql: part for (sql, _, _), part in zip(REFUSALS, parts, strict=True)}


@pytest.mark.parametrize(("sql", "cause", "fix"), REFUSALS, ids=[row[1] for row in REFUSALS])
def test_a_refusal(reports, sql, cause, fix):
    assert place(sql) + "error: " in reports[sql]
    assert cause in reports[sql].partition("error: ")[2].splitlines()[0]
    assert fix in reports[sql].partition("help: ")[2]


def test_warnings(weir, tmp_path):
    quiet = "SET 'auto.offset.reset' = 'earliest'; UNSET 'auto.offset.reset'; UNSET 'other';"
    lines = "".join(sql.replace("@", "") + ";\n" for sql, _ in WARNINGS)
    (tmp_path / "p.sql").write_text(SOURCES + lines + quiet)
    report = weir("explain", tmp_path / "p.sql").stderr
    for line, (sql, words) in enumerate(WARNINGS, FIRST_LINE):
        assert f"{place(sql, line)}warning: {words}\n" in report
    assert report.count("warning: ") == len(WARNINGS)


def test_a_script_cannot_hold_a_nul(run_case):
    run_case("SELECT 'a\0'", error="1:10: error: byte 0x00 is not UTF-8 text")


@pytest.mark.parametrize(
    ("pair", "words"), [("x", "NAME=VALUE"), ("x=\udce9", "variable x is not UTF-8 text")]
)
def test_a_bad_define(weir, tmp_path, pair, words):
    (tmp_path / "p.sql").write_text(SOURCES)
    assert words in weir("explain", tmp_path / "p.sql", "--define", pair, status=2).stderr
