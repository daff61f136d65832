"""A run on files: the order of its inputs, its outputs, and how it ends."""

import json
import os
import pty
import random
import resource
import signal
import subprocess

import pytest

from support.pipelines import declare, json_lines, parse_lines

COPY = declare("s", "n INT") + "CREATE STREAM copied AS SELECT * FROM s;"
TIMED_COPY = declare("s", "n INT, ts BIGINT", "TIMESTAMP='ts'") + "SELECT n FROM s;"
TABLE_COPY = (
    declare("t", "k STRING PRIMARY KEY, v INT, ts BIGINT", "TIMESTAMP='ts'", kind="TABLE")
    + "SELECT k, v FROM t;"
)
PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}


def numbers(done):
    return [row["N"] for row in done.rows]


def send(process, text):
    process.stdin.write(text)
    process.stdin.flush()


@pytest.mark.parametrize("disorder", ["last row", "everywhere"])
def test_sorts_stably_and_counts_each_row_once(folder, disorder):
    r = random.Random(1)
    times = [r.randrange(500) for _ in range(60_000)]
    times = times if disorder == "everywhere" else [*sorted(times), 0]
    folder.write("s.csv", "n,ts\nbad,1\n" + "".join(f"{n},{t}\n" for n, t in enumerate(times)))
    done = folder.run(TIMED_COPY, "--memory=16MiB", "--rejects=r.jsonl", "--ledger=ledger.json")
    assert numbers(done) == sorted(range(len(times)), key=times.__getitem__)
    assert folder.steps()[0]["in"] == len(times) + 1
    assert len(folder.rows("r.jsonl")) == done.stderr.count("s.csv:2:1") == 1
    assert folder.names() == {"job.sql", "s.csv", "r.jsonl", "ledger.json"}


@pytest.mark.parametrize("last_time", [99_000, 0])
def test_only_a_row_that_is_far_out_of_order_needs_a_temporary_file(folder, monkeypatch, last_time):
    r = random.Random(1)
    times = [n + 2000 - r.choice([0, 0, r.randrange(2000)]) for n in range(100_000)] + [last_time]
    folder.write("s.csv", "n,ts\n" + "".join(f"{n},{t}\n" for n, t in enumerate(times)))
    done = folder.run(TIMED_COPY, "--memory=16MiB")
    assert numbers(done) == sorted(range(len(times)), key=times.__getitem__)
    monkeypatch.setenv("TMPDIR", "/dev/null/none")
    done = folder.run(TIMED_COPY, "--memory=16MiB", "--out=o.jsonl", status=int(last_time == 0))
    assert ("/dev/null/none" in done.stderr) == (last_time == 0)


def test_several_files_of_a_topic_merge_by_time(folder):
    folder.write("a.csv", "n,ts\n1,10\n4,30\n")
    folder.write("b.jsonl", '{"n": 3, "ts": 20}\n{"n": 2, "ts": 10}\n')
    inputs = ["--in", "S=a.csv", "--in", "s=b.jsonl"]
    assert numbers(folder.run(TIMED_COPY, *inputs)) == [1, 2, 3, 4]
    assert numbers(folder.run(TIMED_COPY, *inputs, "--order", "file")) == [1, 4, 3, 2]


def test_a_named_pipe_is_sorted_like_a_file(folder):
    os.mkfifo("pipe")
    process = folder.start(TIMED_COPY, "--in", "pipe", stdout=subprocess.PIPE)
    folder.write("pipe", "n,ts\n2,20\n1,10\n")
    assert parse_lines(process.communicate()[0]) == [{"N": 1}, {"N": 2}]


def test_a_dump_keeps_each_partitions_order(folder):
    records = [(0, 10, 1), (0, 40, 4), (0, 5, 5), (1, 20, 2), (1, 30, 3), (1, 50, 6)]
    lines = [
        b'{"topic":"s","partition":%d,"offset":%d,"tstype":"create","ts":%d,"broker":1,'
        b'"headers":["h","\xe9"],"key":"\\u0000\\u0000\\u0000\xff","payload":"{\\"n\\":%d}"}\n'
        % (partition, offset, ts, n)
        for offset, (partition, ts, n) in enumerate(records)
    ]
    folder.write("s.json", b"".join(lines) + lines[-1].replace(b":6}", b":"))
    sql = declare("s", "k INT KEY, n INT, h BYTES HEADER('h')") + "SELECT * FROM s;"
    done = folder.run(sql, "--rejects", "rejects.jsonl")
    assert done.rows == [{"K": 255, "N": n, "H": "6Q=="} for n in range(1, 7)]
    [reject] = folder.rows("rejects.jsonl")
    assert (reject["partition"], reject["offset"], reject["detail"][:9]) == (1, 5, "s.json:7:")


@pytest.mark.parametrize(
    ("stream_settings", "table_settings", "seen"),
    [
        (["TIMESTAMP='ts'"], ["TIMESTAMP='ts'"], [None, "tie", "tie", "last"]),
        (["TIMESTAMP='ts'"], ["TIMESTAMP='ts'", "LOAD='first'"], ["last"] * 4),
        (["TIMESTAMP='ts'"], [], ["tie"] * 4),
        ([], ["TIMESTAMP='ts'"], ["last"] * 4),
    ],
)
def test_merges_a_stream_with_a_table(folder, stream_settings, table_settings, seen):
    folder.write("s.csv", "k,ts\na,5\na,10\na,15\na,25\n")
    folder.write("t.csv", "k,v,ts\na,last,20\na,tie,10\n")
    sql = (
        declare("s", "k STRING KEY, ts BIGINT", *stream_settings)
        + declare("t", "k STRING PRIMARY KEY, v STRING, ts BIGINT", *table_settings, kind="TABLE")
        + "SELECT v FROM s LEFT JOIN t ON s.k = t.k;"
    )
    assert [row["V"] for row in folder.run(sql).rows] == seen


@pytest.mark.parametrize(
    ("settings", "seen"),
    [
        (["TIMESTAMP='ts'"], [(5, None), (10, "file"), (15, "file"), (20, "sql"), (25, "sql")]),
        ([], [(25, "file"), (10, "file"), (15, "file"), (5, "file"), (20, "file")]),
    ],
)
def test_inserted_rows_take_their_place_among_the_rows_of_files(folder, settings, seen):
    folder.write("s.csv", "k,ts\na,5\na,20\n")
    folder.write("t.csv", "k,v,ts\na,file,10\n")
    sql = (
        declare("s", "k STRING KEY, ts BIGINT", *settings)
        + declare("t", "k STRING PRIMARY KEY, v STRING, ts BIGINT", *settings, kind="TABLE")
        + "".join(f"INSERT INTO s VALUES ('a', {ts});" for ts in (25, 10, 15))
        + "INSERT INTO t VALUES ('a', 'sql', 20);"
        + "SELECT s.ts, v FROM s LEFT JOIN t ON s.k = t.k;"
    )
    assert [tuple(row.values()) for row in folder.run(sql).rows] == seen


@pytest.mark.parametrize(("settings", "first"), [([], None), (["LOAD='first'"], "row")])
def test_inserted_rows_alone_keep_the_scripts_order(folder, settings, first):
    sql = (
        declare("s", "k STRING KEY, n INT")
        + declare("t", "k STRING PRIMARY KEY, v STRING", *settings, kind="TABLE")
        + "INSERT INTO s VALUES ('a', 1); INSERT INTO t VALUES ('a', 'row');"
        + "INSERT INTO s VALUES ('a', 2); SELECT n, v FROM s LEFT JOIN t ON s.k = t.k;"
    )
    assert folder.run(sql).rows == [{"N": 1, "V": first}, {"N": 2, "V": "row"}]


@pytest.mark.parametrize("kind", ["BIGINT", "TIMESTAMP"])
@pytest.mark.parametrize(
    ("times", "status"), [((20260304, 20260305), 1), ((20260304101500,), 1), ((7, 20260300), 0)]
)
def test_epoch_times_that_spell_dates_stop_the_run(folder, kind, times, status):
    folder.write("s.csv", "n,ts\n" + "".join(f"1,{ts}\n" for ts in times))
    sql = declare("s", f"n INT, ts {kind}", "TIMESTAMP='ts'") + "SELECT n FROM s;"
    assert ("a date" in folder.run(sql, status=status).stderr) == bool(status)
    assert "looks like" not in folder.run(sql, "--epoch", "millis").stderr


def test_among_small_times_one_may_spell_a_date(folder):
    folder.write("s.csv", "n,ts\n1,7\n2,20260304\n")
    assert folder.run(TIMED_COPY).rows == [{"N": 1}, {"N": 2}]


def test_suggests_a_name_for_a_timestamp_that_no_row_has(folder):
    folder.write("s.jsonl", '{"n": 1, "tss": 1}\n')
    assert "Did you mean 'tss'?" in folder.run(TIMED_COPY, status=1).stderr


def test_a_reject_says_why_and_a_warning_is_given_once(folder):
    folder.write("s.csv", "k,n\na,1\n,2\n")
    folder.write("t.csv", "k,v\nb,1\n")
    sql = (
        declare("s", "k STRING KEY, n INT")
        + declare("t", "k STRING PRIMARY KEY, v INT", kind="TABLE")
        + "SELECT n, CAST('x' AS INT) FROM s JOIN t ON s.k = t.k;"
    )
    assert folder.run(sql, "--rejects", "r.jsonl").stderr.count("always gives null") == 1
    rejects = folder.rows("r.jsonl")
    assert [(r["reason"], "key" in r["detail"]) for r in rejects] == [
        ("no match", True),
        ("null key", True),
    ]


def test_a_row_without_a_usable_time_is_rejected(folder):
    folder.write("s.csv", "n,ts\n1,\n2,-5\n3,7\n")
    assert numbers(folder.run(TIMED_COPY, "--ledger", "ledger.json")) == [3]
    assert folder.rejected("bad timestamp") == 2


def test_warns_of_windows_over_rows_without_times(folder):
    folder.write("s.csv", "n\n1\n1\n")
    query = "SELECT n, COUNT(*) AS c FROM s WINDOW TUMBLING (SIZE 1 HOUR) GROUP BY n;"
    done = folder.run(declare("s", "n INT") + query)
    assert done.rows == [{"N": 1, "C": 2, "WINDOWSTART": 0, "WINDOWEND": 3_600_000}]
    assert "S names no time column" in done.stderr


def test_a_limit_ends_the_output_and_a_live_run(folder):
    sql = declare("s", "n INT") + "SELECT * FROM s EMIT CHANGES LIMIT 2;"
    folder.write("s.csv", "n\n1\n2\n3\n")
    assert numbers(folder.run(sql)) == [1, 2]
    process = folder.start(sql, "--in", "-", **PIPES)
    send(process, folder.read("s.csv"))
    assert (process.stdout.read(), process.wait()) == ('{"N":1}\n{"N":2}\n', 0)


def test_a_table_is_its_final_rows_or_its_changes(folder):
    rows = [
        {"k": "a", "v": 1, "ts": 30},
        {"k": "b", "v": 2, "ts": 40},
        {"k": "a", "__deleted": True, "ts": 20},
        {"k": "b", "__deleted": "true"},
        {"k": "a", "v": 0, "ts": 10},
    ]
    folder.write("t.jsonl", json_lines(rows))
    assert folder.run(TABLE_COPY).rows == [{"K": "a", "V": 1}]
    assert folder.run(TABLE_COPY, "--changes").rows == [
        {"K": "a", "V": 0},
        {"K": "a", "__deleted": True},
        {"K": "a", "V": 1},
        {"K": "b", "V": 2},
        {"K": "b", "__deleted": True},
    ]


def test_final_rows_may_outgrow_the_budget(folder):
    folder.write("t.csv", "k,v,ts\n" + "".join(f"{n % 70_000},{n},1\n" for n in range(100_000)))
    rows = folder.run(TABLE_COPY, "--memory", "16MiB").rows
    assert sorted(row["V"] for row in rows) == list(range(30_000, 100_000))


@pytest.mark.parametrize(("rows", "spills"), [(28_000, False), (80_000, True)])
def test_state_spills_only_once_the_budget_is_used(folder, monkeypatch, rows, spills):
    """The smaller table fits only if it gets the part that final rows do not need."""
    folder.write("t.csv", "k,v,ts\n" + "".join(f"{n},{n:01000},1\n" for n in range(rows)))
    sql = (
        "CREATE TABLE t (k STRING PRIMARY KEY, v STRING, ts BIGINT) "
        "WITH (KAFKA_TOPIC='t', VALUE_FORMAT='JSON', TIMESTAMP='ts');\n"
        "CREATE TABLE o AS SELECT LEN(v) AS size, COUNT(*) AS n FROM t GROUP BY LEN(v);"
    )
    assert folder.run(sql, "--memory=72MiB").rows == [{"SIZE": 1000, "N": rows}]
    monkeypatch.setenv("TMPDIR", "/dev/null/none")
    done = folder.run(sql, "--memory=72MiB", status=int(spills))
    assert ("/dev/null/none" in done.stderr) == spills


def test_out_names_results_and_the_only_final_one_is_printed(folder):
    folder.write("s.csv", "n\n1\n2\n")
    sql = (
        COPY
        + "CREATE STREAM big WITH (KAFKA_TOPIC='big-ones') AS SELECT * FROM copied WHERE n > 1;"
    )
    assert numbers(folder.run(sql, "--out", "copied=all.csv")) == [2]
    assert folder.read("all.csv") == "N\n1\n2\n"
    assert folder.run(sql, "--out", "BIG-ones=big.jsonl", "--rejects", "none.jsonl").stdout == ""
    assert (folder.rows("big.jsonl"), folder.read("none.jsonl")) == ([{"N": 2}], "")
    two = folder.run(sql + "CREATE STREAM again AS SELECT * FROM s;", status=2)
    assert "BIG, AGAIN" in two.stderr and "--out" in two.stderr


@pytest.mark.parametrize(("limit", "status"), [("2", 0), ("1", 1), ("50%", 0), ("49.9%", 1)])
def test_past_max_rejects_nothing_is_published(folder, limit, status):
    folder.write("s.csv", "n\n1\nx\n2\ny\n")
    folder.write("old.csv", "kept")
    outputs = ["--out", "old.csv", "--ledger", "-", "--rejects", "r.jsonl"]
    folder.write("job.sql", COPY)
    done = folder.weir("run", "job.sql", *outputs, "--max-rejects", limit, status=status)
    assert folder.read("old.csv") == ("kept" if status else "N\n1\n2\n")
    assert ("r.jsonl" in folder.names()) == bool(done.stdout) == (status == 0)
    assert 'rejected 2 as "undecodable"' in done.stderr


@pytest.mark.parametrize("flag", ["--out", "--rejects", "--ledger"])
@pytest.mark.parametrize("path", ["./s.csv", "link.csv", "job.sql"])
def test_an_output_never_overwrites_an_input(folder, flag, path):
    folder.write("s.csv", "n\n1\n")
    os.symlink("s.csv", "link.csv")
    assert "overwrite" in folder.run(COPY, flag, path, status=2).stderr
    assert (folder.read("s.csv"), folder.read("job.sql")) == ("n\n1\n", COPY)


def test_a_failed_write_leaves_nothing(folder):
    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))

    folder.write("s.csv", "n\n" + "1\n" * 50_000)
    done = folder.run(COPY, "--out", "out.jsonl", status=1, preexec_fn=limit_files)
    assert "cannot write out.jsonl" in done.stderr
    assert folder.names() == {"job.sql", "s.csv"}


@pytest.mark.parametrize(
    ("header", "row"), [("", '{{"k": "a", "v": {0}, "ts": {1}}}\n'), ("k;v;ts\n", "a;{0};{1}\n")]
)
def test_standard_input_flows(folder, header, row):
    process = folder.start(TABLE_COPY, "--in", "t=-", **PIPES)
    send(process, header)
    for value in range(3):
        send(process, row.format(value, 10 - value))
        assert json.loads(process.stdout.readline()) == {"K": "a", "V": value}
    assert process.communicate()[0] == "" and process.returncode == 0


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_signal_leaves_no_files(folder, number):
    process = folder.start(COPY, "--in", "-", "--out", "out.csv", "--rejects", "-", **PIPES)
    send(process, "n\n1\nx\n")
    assert "undecodable" in process.stdout.readline()
    process.send_signal(number)
    assert process.wait() == -number
    assert folder.names() == {"job.sql"}


@pytest.mark.parametrize("source", ["s.csv", "-"])
def test_a_closed_pipe_ends_the_run_quietly(folder, source):
    folder.write("s.csv", "n\n" + "1\n" * 100_000)
    with open("s.csv") as stdin:
        process = folder.start(COPY, "--in", source, **{**PIPES, "stdin": stdin})
    assert process.stdout.readline() == '{"N":1}\n'
    process.stdout.close()
    assert (process.stderr.read(), process.wait()) == ("", 0)


@pytest.mark.parametrize("no_colour", ["", "1"])
def test_a_terminal_gets_progress_and_colour(folder, no_colour, monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("NO_COLOR", no_colour)
    ours, theirs = pty.openpty()
    process = folder.start(COPY, "--in", "-", **{**PIPES, "stderr": theirs})
    os.close(theirs)
    send(process, "n\nx\n1\n")
    shown = b""
    while b"\r1 records" not in shown:
        shown += os.read(ours, 4096)
    process.communicate()
    os.close(ours)
    assert b"warning" in shown and (b"\033[1;33m" in shown) == (not no_colour)


def test_logs_have_levels_and_formats(folder):
    folder.write("s.csv", "n\n1\n\033[2J\n")
    text = folder.run(COPY).stderr
    assert "read 2 records" in text and "\r" not in text and "\033" not in text
    assert folder.run(COPY, "--log-level", "error").stderr == ""
    events = parse_lines(folder.run(COPY, "--log-format", "json").stderr)
    assert {tuple(event) for event in events} == {("time", "level", "event", "message")}
    assert ("warning", "rejected") in {(event["level"], event["event"]) for event in events}
