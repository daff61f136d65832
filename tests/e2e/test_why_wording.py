"""How `weir why` shows keys, windows and long stories."""

from support.pipelines import declare, json_lines

CLICKS = declare("s", "k STRING KEY, ts BIGINT", "TIMESTAMP='ts'")


def why(folder, sql, key, **files):
    folder.write("job.sql", sql)
    for name, rows in files.items():
        folder.write(name + ".jsonl", json_lines(rows))
    return folder.weir("why", "job.sql", "--key", key).stdout


def test_a_window_is_shown(folder):
    sql = CLICKS + "SELECT k, COUNT(*) FROM s WINDOW TUMBLING (SIZE 1 MINUTE) GROUP BY k;"
    told = why(folder, sql, "a", s=[{"k": "a", "ts": 61000}])
    assert "window 1970-01-01T00:01:00.000Z to 1970-01-01T00:02:00.000Z" in told


def test_a_long_story_counts_what_it_leaves_out(folder):
    sql, row = CLICKS + "SELECT * FROM s;", {"k": "a", "ts": 1}
    each = why(folder, sql, "a", s=[row]).count("\n  ")
    told = why(folder, sql, "a", s=[row] * 500)
    left_out = 500 * each - told.count("\n  ")
    assert f"\n{left_out} later events are left out." in told


def test_a_row_that_follows_its_record_with_an_earlier_time(folder):
    sql = CLICKS + declare("t", "k STRING PRIMARY KEY, ts BIGINT", "TIMESTAMP='ts'", kind="TABLE")
    folder.write("job.sql", sql + "SELECT s.k, t.ts FROM s JOIN t ON s.k = t.k;")
    folder.write("s.csv", "k,ts\na,5\n")
    folder.write("t.csv", "k,ts\nb,9\na,1\n")
    told = folder.weir("why", "job.sql", "--key", "a", "--order", "file").stdout
    assert "although its timestamp is not later (t, partition 0, offset 1)" in told
