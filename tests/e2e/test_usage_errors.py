"""A command line that cannot work is refused, with its cause and its fix."""

import pytest

from support.pipelines import declare

ORDERS = declare("orders", "n INT")
SCRIPTS = {
    "job.sql": ORDERS + "CREATE STREAM copied AS SELECT * FROM orders;",
    "idle.sql": ORDERS,
    "twins.sql": ORDERS
    + "CREATE STREAM a WITH (KAFKA_TOPIC='both') AS SELECT * FROM orders;"
    + "CREATE STREAM b WITH (KAFKA_TOPIC='both') AS SELECT * FROM orders;",
}
MISTAKES = {
    "job.sql": "a command comes first, as in 'weir run job.sql'",
    "run": "weir run needs PIPELINE.sql",
    "init": "weir init needs FILE",
    "run job.sql orders.csv": "'orders.csv' is one argument too many",
    "run job.sql password=hunter2": "'password' is one argument too many",
    "run job.sql -- --changes": "'--changes' is one argument too many",
    "run job.sql --threads 0": "--threads takes a number from 1, not '0'",
    "run job.sql --threads 2k": "--threads takes a number from 1, not '2k'",
    "run job.sql --commit-interval soon": "takes a duration such as 100ms or 5s, not 'soon'",
    "run job.sql --max-rejects -1": "--max-rejects takes",
    "run job.sql --max-rejects 1e3": "--max-rejects takes",
    "run job.sql --epoch days": "takes seconds|millis|micros|nanos|spreadsheet, not 'days'",
    "run job.sql --date-order orders=dym": "--date-order takes dmy|mdy|ymd, not 'dym'",
    "run job.sql --delimiter ;;": "--delimiter takes tab, or one ASCII character",
    'init orders.csv --delimiter "': "other than a quote",
    "run job.sql --in orders=": "--in 'orders=' names no file. Write --in TOPIC=FILE",
    "run job.sql --out copied=": "--out 'copied=' names no file. Write --out TOPIC=FILE",
    "run job.sql --in /dev/zero": "cannot read /dev/zero: it is no file or pipe",
    "run job.sql --out .": "cannot write .: Is a directory",
    "run twins.sql --out both=x.csv": "--out 'both' may mean A or B. Use one of those names",
    "run idle.sql": "idle.sql has no query. Add a SELECT",
    "why job.sql --key k --in -": "cannot be standard input. Save it to a file",
    "why job.sql --key k --from earliest": "--from is for Kafka",
    "why job.sql --key k --epoch seconds -X a=b": "--epoch is for files, and -X for Kafka",
}


@pytest.mark.parametrize("line", MISTAKES)
def test_a_mistake_is_named(folder, line):
    for name, text in {**SCRIPTS, "orders.csv": "n\n1\n"}.items():
        folder.write(name, text)
    done = folder.weir(*line.split(), status=2)
    assert MISTAKES[line] in done.stderr and done.stderr.count("error:") == 1
    assert "hunter2" not in done.stderr and done.stdout == ""
    assert folder.names() == {*SCRIPTS, "orders.csv"}


def test_a_name_after_two_dashes_is_a_file(folder):
    folder.write("-job.sql", SCRIPTS["job.sql"])
    folder.write("orders.csv", "n\n1\n")
    assert folder.weir("run", "--", "-job.sql").stdout == '{"N":1}\n'


def test_a_script_has_a_limit(folder):
    done = folder.run(" " * (16 << 20) + SCRIPTS["job.sql"], status=2)
    assert "job.sql is larger than the limit of 16 MiB" in done.stderr
