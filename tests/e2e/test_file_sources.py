"""Which rows a source gets, in what order, and at what time."""

import json
import struct
import time

from support.pipelines import declare, json_lines

TIMED = "n INT, ts BIGINT", "TIMESTAMP='ts'"
WINDOWED = (
    declare("s", "k STRING KEY, n INT", "WINDOW_TYPE='TUMBLING'", "WINDOW_SIZE='10 MILLISECONDS'")
    + "SELECT k, n, WINDOWSTART AS a, WINDOWEND AS b FROM s;"
)


def test_of_several_files_the_first_kind_is_read(folder):
    folder.write("s.csv", "n\n1\n")
    folder.write("s.jsonl", '{"n":2}\n')
    done = folder.run(declare("s", "n INT") + "SELECT * FROM s;")
    assert done.rows == [{"N": 2}] and "reading only s.jsonl. --in chooses" in done.stderr


def test_many_unsorted_files_are_merged_by_time(folder):
    sql = ""
    for i in range(5):
        # Each file's disorder shows only after that of the file before.
        times = [*range(i, 40_000 * (i + 1), 5), i + 5]
        folder.write(f"s{i}.csv", "n,ts\n" + "".join(f"{i},{ts}\n" for ts in times))
        into = "INSERT INTO merged" if i else "CREATE STREAM merged AS"
        sql += declare(f"s{i}", *TIMED) + f"{into} SELECT * FROM s{i};"
    wanted = sorted((ts, i) for i in range(5) for ts in [*range(i, 40_000 * (i + 1), 5), i + 5])
    assert [(row["TS"], row["N"]) for row in folder.run(sql, "--memory=16MiB").rows] == wanted


def test_processing_time_is_the_wall_clock(folder):
    folder.write("s.csv", "n\n1\n")
    before = int(time.time() * 1000)
    [row] = folder.run(declare("s", "n INT", "TIME='processing'") + "SELECT ROWTIME t FROM s;").rows
    assert before <= row["T"] <= time.time() * 1000


def test_windows_survive_the_sort_of_dumps(folder):
    for name, start in (("late.json", 20), ("early.json", 10)):
        key = "k" + struct.pack(">q", start).decode()
        place = {"topic": "s", "partition": 0, "offset": 0, "ts": start}
        folder.write(name, json_lines([{**place, "key": key, "payload": json.dumps({"n": start})}]))
    rows = folder.run(WINDOWED, "--in", "late.json", "--in", "early.json").rows
    assert [(row["N"], row["A"], row["B"]) for row in rows] == [(10, 10, 20), (20, 20, 30)]


def test_windowed_keys_need_a_dump(folder):
    folder.write("s.csv", "k,n\na,1\n")
    said = folder.run(WINDOWED, status=1).stderr
    assert "s.csv is none. Leave out WINDOW_TYPE, or give it the output of kcat -J" in said


def test_an_inserted_row_with_a_bad_time_is_rejected(folder):
    sql = declare("s", *TIMED) + "INSERT INTO s VALUES (1, -5); INSERT INTO s VALUES (2, 5);"
    done = folder.run(sql + "SELECT n FROM s;", "--rejects", "r.jsonl", "--ledger", "ledger.json")
    [reject] = folder.rows("r.jsonl")
    assert done.rows == [{"N": 2}] and folder.rejected(reject["reason"]) == 1
    assert (reject["topic"], reject["offset"], reject["value"]) == ("s", 0, '{"N":1,"TS":-5}')
