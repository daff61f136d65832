"""Usage, `weir explain` and `weir init`."""

import gzip
import re
import socket

import pytest

from support import ROOT
from support.pipelines import declare, json_lines

COPY = declare("orders", "n INT") + "CREATE STREAM copied AS SELECT * FROM orders;"
EXAMPLE = ROOT / "examples/purchases/purchases.sql"


@pytest.fixture
def nobody():
    """An address that is ours, and that refuses connections."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{held.getsockname()[1]}"


def test_help_and_version(weir):
    assert re.fullmatch(r"weir \d+\.\d+\.\d+\n", weir("--version").stdout)
    assert weir(status=2).stderr == weir("--help").stdout
    assert "Did you mean 'explain'?" in weir("explian", status=2).stderr


def test_every_option_is_documented(weir):
    docs = "".join(page.read_text() for page in (ROOT / "docs").glob("*.md"))
    for command in ("run", "explain", "init"):
        flags = re.findall(r"^  (-[\w-]+)", weir(command, "--help").stdout, re.M)
        assert flags and [flag for flag in flags if f"`{flag}" not in docs] == []


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("--in orders=order.csv", "cannot read order.csv: No such file or directory. Did you mean"),
        ("--in orders=.", "Is a directory"),
        ("--in ordres=orders.csv", "Did you mean 'ORDERS'?"),
        ("--in orders=- --in orders=-", "standard input can feed only one"),
        ("--out copy=x.csv", "Did you mean 'COPIED'?"),
        ("--out copied=no/such/x.csv", "cannot write no/such/x.csv"),
        ("--rejects x --ledger ./x", "two outputs"),
        ("--reject x", "Did you mean '--rejects'?"),
        ("--ledger", "--ledger needs FILE"),
        ("--memory lots", "a size such as 512MiB"),
        ("--memory 512", "at least 16MiB"),
        ("--max-rejects 101%", "--max-rejects takes"),
        ("--order random", "time|file"),
        ("--date-order odrers=dmy", "Did you mean"),
        ("--encoding morse", "--encoding"),
        ("--exit-at-end", "needs --brokers"),
        ("--brokers NOBODY", "needs --app"),
        ("--brokers NOBODY --app a --changes", "--changes is for a run on files"),
        ("--brokers NOBODY --app a --from 03/04/2026", "--from takes"),
        ("--brokers NOBODY --app a -X hunter2", "-X takes KEY=VALUE"),
        ("--brokers NOBODY --app a -F secret.conf", "secret.conf:2"),
    ],
)
def test_bad_usage_gets_one_message(folder, nobody, arguments, words):
    folder.write("orders.csv", "n\n1\n")
    folder.write("secret.conf", "a=b\nhunter2\n")
    done = folder.run(COPY, *arguments.replace("NOBODY", nobody).split(), status=2)
    assert words in done.stderr and done.stderr.count("error:") == 1
    assert "hunter2" not in done.stderr and done.stdout == ""
    assert folder.names() == {"job.sql", "orders.csv", "secret.conf"}


def test_missing_files_and_bad_sql_are_named(folder):
    assert "none.sql" in folder.weir("run", "none.sql", status=2).stderr
    assert "no orders.jsonl" in folder.run(COPY, "--out", "out.csv", status=2).stderr
    folder.write("orders.csv", "n\n1\n")
    unknown = folder.run(COPY.replace("*", "nn"), "--out", "out.csv", status=2)
    assert "job.sql:2:" in unknown.stderr and "^" in unknown.stderr
    assert folder.names() == {"job.sql", "orders.csv"}


def test_a_script_may_have_variables_and_be_saved_by_windows(folder):
    folder.write("Orders.CSV.gz", gzip.compress(b"n\n1\n2\n"))
    sql = COPY.replace("FROM orders", "FROM orders WHERE n > ${least}").replace("\n", "\r\n")
    assert folder.run(sql.encode("utf-16"), "--define", "least=1").rows == [{"N": 2}]


def test_explain_shows_steps_hops_stores_and_topics(weir):
    text = weir("explain", EXAMPLE).stdout
    assert "Hops (repartitions): 1. Stores: 1." in text and "topic: enriched" in text
    assert "shop-rejects" not in text
    assert "shop-rejects" in weir("explain", EXAMPLE, "--app", "shop").stdout


@pytest.mark.parametrize("options", [[], ["--coalesce"]])
def test_only_the_topic_of_a_table_without_windows_is_compacted(folder, options):
    folder.write(
        "job.sql",
        declare("s", "k STRING KEY, n INT")
        + "CREATE TABLE totals AS SELECT k, SUM(n) FROM s GROUP BY k;"
        + "CREATE TABLE hours AS SELECT k, SUM(n) FROM s WINDOW TUMBLING (SIZE 1 HOUR) GROUP BY k;"
        + "CREATE STREAM copied AS SELECT * FROM s;",
    )
    told = folder.weir("explain", "job.sql", "--app", "shop", *options).stdout
    assert re.findall(r"(\w+): sink of .*\n.*cleanup.policy=compact", told) == ["TOTALS"]


def test_a_flowchart_keeps_users_text_as_text(folder):
    folder.write(
        "job.sql", COPY.replace("FROM orders", "FROM orders WHERE '\"]<b>' > CAST(n AS STRING)")
    )
    chart = folder.weir("explain", "job.sql", "--format", "mermaid").stdout
    assert chart.startswith("flowchart TD\n") and "s0 --> s1" in chart
    assert "#34;#93;#60;b#62;" in chart and "<b>" not in chart


def test_init_declares_files_so_that_they_run(folder):
    folder.write(
        "sales 2026.csv",
        "Report\n\nzip;Unit Price;user_id;from;paid;day;sold at;\n"
        "01234;1,5;1;7;yes;13.04.2026;2026-04-13 10:00;\n"
        "99999;2;1;NA;no;01.04.2026;2026-04-01 09:00;\n",
    )
    user = {"id": 1, "tags": ["a"], "home": {"city": "Oslo", "lat": 59.9}, "note": None}
    folder.write("users.jsonl", json_lines([user, {"id": 2, "note": "5"}]))
    sql = folder.weir("init", "sales 2026.csv", "users.jsonl").stdout
    assert "CREATE STREAM sales_2026" in sql and "CREATE TABLE users" in sql
    assert "CREATE STREAM users" in folder.weir("init", "users.jsonl").stdout
    sales = folder.run(sql + "SELECT * FROM sales_2026;", "--in", "sales 2026.csv")
    assert sales.rows[1] == {
        "ZIP": "01234",
        "Unit Price": 1.5,
        "USER_ID": 1,
        "from": 7,
        "PAID": True,
        "DAY": "2026-04-13",
        "sold at": "2026-04-13T10:00:00.000Z",
    }
    assert folder.run(sql + "SELECT * FROM users;").rows == [
        {"ID": 1, "TAGS": ["a"], "HOME": {"CITY": "Oslo", "LAT": 59.9}, "NOTE": None},
        {"ID": 2, "TAGS": None, "HOME": None, "NOTE": "5"},
    ]


@pytest.mark.parametrize("name", ["airlines", "airports", "planes", "weather"])
def test_init_fits_real_files(folder, nycflights, name):
    path = nycflights / f"{name}.csv"
    sql = folder.weir("init", path).stdout + f"SELECT * FROM {name};"
    done = folder.run(sql, "--in", path, "--max-rejects", 0)
    assert len(done.rows) == path.read_text().count("\n") - 1
