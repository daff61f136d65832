"""Times that are written as numbers."""

from datetime import date, datetime, timedelta

import pytest

from support.pipelines import declare


def after_1970(**span):
    return (datetime(1970, 1, 1) + timedelta(**span)).isoformat(timespec="milliseconds") + "Z"


def serial(days):
    return after_1970(days=days - (date(1970, 1, 1) - date(1899, 12, 30)).days)


def read(folder, kind, text, epoch, **options):
    folder.write("s.csv", f"n,t\n1,{text}\n2,\n")
    sql = declare("s", "n INT, t " + kind) + "SELECT * FROM s;"
    return folder.run(
        sql, "--rejects", "rejects.jsonl", *(["--epoch", epoch] if epoch else []), **options
    )


@pytest.mark.parametrize(
    ("kind", "text", "epoch", "value"),
    [
        ("TIMESTAMP", "1772619300.2509", "seconds", after_1970(seconds=1772619300.25)),
        ("TIMESTAMP", "-0.0001", "seconds", after_1970(milliseconds=-1)),
        ("TIMESTAMP", "1500.9", "millis", after_1970(milliseconds=1500)),
        ("TIMESTAMP", "2500999.5", "micros", after_1970(milliseconds=2500)),
        ("TIMESTAMP", "1.7726193E+12", None, after_1970(seconds=1772619300)),
        ("TIMESTAMP", "46085.4270833333", "spreadsheet", serial(46085 + 615 / 1440)),
        ("DATE", "46085.75", "spreadsheet", serial(46085)[:10]),
        ("DATE", "20260304", None, "2026-03-04"),
        ("DATE", "46085", "millis", after_1970(days=46085)[:10]),
        ("DATE", "20516", "seconds", "2026-03-04"),
        ("DATE", "1772619300", "seconds", "2026-03-04"),
    ],
)
def test_a_number_is_read_in_its_unit(folder, kind, text, epoch, value):
    done = read(folder, kind, text, epoch)
    assert [row["T"] for row in done.rows] == [value, None] and "warning" not in done.stderr


@pytest.mark.parametrize(
    ("kind", "text", "epoch", "words"),
    [
        ("DATE", "1772619300", None, "looks like epoch seconds"),
        ("TIMESTAMP", "1772619300000000", None, "looks like epoch micros"),
        ("TIMESTAMP", "1772619300000", "seconds", "no plausible time in the unit 'seconds'"),
        ("TIMESTAMP", "1772619300000", "micros", "no plausible time in the unit 'micros'"),
        ("TIMESTAMP", "1772619300.25", None, "on files with --epoch"),
        ("TIMESTAMP", "9223372036854775807.5", "seconds", "9223372036854775807 is no"),
        ("TIMESTAMP", "9223372036854775807.5", "spreadsheet", "9223372036854775807 is no"),
        ("TIMESTAMP", "2026-03-04T10:15:00+01:5", None, "+01:5"),
    ],
)
def test_a_time_with_no_sure_reading_is_rejected(folder, kind, text, epoch, words):
    assert read(folder, kind, text, epoch).rows == [{"N": 2, "T": None}]
    [reject] = folder.rows("rejects.jsonl")
    assert reject["detail"].startswith("s.csv:2:3") and words in reject["detail"]


def test_what_may_be_a_serial_date_stops_the_run(folder):
    said = read(folder, "DATE", "46085", None, status=1).stderr
    assert "error: s.csv:2:3" in said and "--epoch spreadsheet" in said
