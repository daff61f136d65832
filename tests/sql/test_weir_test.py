"""`weir test` itself: it must fail whenever an expectation is wrong."""

import copy

import pytest

from support.cases import record

SQL = """
CREATE STREAM clicks (page STRING KEY, ms DOUBLE) WITH (KAFKA_TOPIC='clicks', VALUE_FORMAT='JSON');
CREATE TABLE busy AS SELECT page, COUNT(*) AS n, SUM(ms) AS ms, COLLECT_LIST(page) AS pages
  FROM clicks WINDOW TUMBLING (SIZE 10 MILLISECONDS) GROUP BY page;
"""
INPUTS = [record("clicks", "a", {"ms": 1.5}, 3), record("clicks", "b", {"ms": 2}, 14)]
OUTPUTS = [
    record("BUSY", "a", {"N": 1, "MS": 1.5, "PAGES": ["a"]}, 3, (0, 10)),
    record("BUSY", "b", {"N": 1, "MS": 2.0, "PAGES": ["b"]}, 14, (10, 20)),
]

ALTERATIONS = {
    "key": (lambda o: o[0].update(key="z"), "record 1 of BUSY has another key"),
    "null key": (lambda o: o[0].update(key=None), "another key"),
    "integer": (lambda o: o[1]["value"].update(N=2), "record 2 of BUSY has another value"),
    "sign": (lambda o: o[1]["value"].update(N=-1), "another value"),
    "double": (lambda o: o[0]["value"].update(MS=1.5000001), "another value"),
    "scale": (lambda o: o[1]["value"].update(MS=2), "another value"),
    "item": (lambda o: o[0]["value"].update(PAGES=["b"]), "another value"),
    "length": (lambda o: o[0]["value"].update(PAGES=["a", "a"]), "another value"),
    "missing field": (lambda o: o[0]["value"].pop("N"), "another value"),
    "extra field": (lambda o: o[0]["value"].update(X=None), "another value"),
    "tombstone": (lambda o: o[0].update(value=None), "another value"),
    "timestamp": (lambda o: o[0].update(timestamp=4), "another timestamp"),
    "window start": (lambda o: o[0]["window"].update(start=1), "another window"),
    "window end": (lambda o: o[0]["window"].update(end=11), "another window"),
    "window type": (lambda o: o[0]["window"].update(type="session"), "another window"),
    "no window": (lambda o: o[0].pop("window"), "another window"),
    "headers": (lambda o: o[0].update(headers=[{"key": "h", "value": None}]), "other headers"),
    "fewer": (lambda o: o.pop(), "expected 1 records on BUSY, but got 2"),
    "more": (lambda o: o.append(o[0]), "record 3 of BUSY is missing"),
    "none": (lambda o: o.clear(), "was not expected"),
    "order": (lambda o: o.reverse(), "another key"),
    "topic": (lambda o: o[0].update(topic="busy"), "Did you mean 'BUSY'"),
    "misspelt": (lambda o: o[0].update(timestmap=9), "Did you mean 'timestamp'"),
}


def test_the_unaltered_case_passes(run_case):
    assert run_case(SQL, inputs=INPUTS, outputs=OUTPUTS).endswith("1 passed, 0 failed\n")


@pytest.mark.parametrize("name", ALTERATIONS)
def test_an_altered_expectation_fails(run_case, name):
    alter, words = ALTERATIONS[name]
    outputs = copy.deepcopy(OUTPUTS)
    alter(outputs)
    report = run_case(SQL, inputs=INPUTS, outputs=outputs, status=1)
    assert words in report
    assert report.endswith("0 passed, 1 failed\n")


def test_a_failure_shows_both_records_and_the_rejects(run_case):
    inputs = [record("clicks", "a", {"ms": "soon"}), record("clicks", "a", {"ms": 1}, 5)]
    report = run_case(SQL, inputs=inputs, outputs=[record("BUSY", "q", None)], status=1)
    assert 'expected: {"topic":"BUSY","key":"q","value":null}' in report
    assert 'actual:   {"topic":"BUSY","key":"a","value":{"N":1,"MS":1.0,"PAGES":["a"]}' in report
    assert "CLICKS rejected record 0 of clicks: undecodable" in report


def test_a_case_may_name_a_file_beside_it(run_case, tmp_path):
    (tmp_path / "p.sql").write_text(SQL.replace("'clicks'", "'${topic}'"))
    case = {"inputs": INPUTS, "outputs": OUTPUTS, "defines": {"topic": "clicks"}}
    run_case(**case, sql="p.sql")
    assert "absent.sql" in run_case(**case, sql="absent.sql", status=1)


def test_expected_rejects_are_counted(run_case):
    inputs = [record("clicks", None, {"ms": 1})]
    run_case(SQL, inputs=inputs, outputs=[], rejects={"null key": 1})
    run_case(SQL, inputs=inputs, outputs=[], rejects={}, status=1)
    run_case(SQL, inputs=inputs, outputs=[], rejects={"null key": 1, "lat": 0}, status=1)


def test_an_expected_error_must_happen(run_case):
    assert "the SQL is accepted" in run_case(SQL, expect_error=True, status=1)
    run_case("SELECT * FROM nowhere", expect_error=True)
    run_case("SELECT * FROM nowhere", error="something else", status=1)
    run_case(sql="absent.sql", expect_error=True, status=1)


def test_a_case_that_could_check_nothing_fails(run_case):
    assert "needs 'outputs'" in run_case(SQL, inputs=INPUTS, status=1)
    inputs = [record("click", "a", {})]
    assert "Did you mean 'clicks'" in run_case(SQL, inputs=inputs, outputs=[], status=1)


def test_bad_files(weir, tmp_path):
    path = tmp_path / "cases.jsonl"
    assert "cases.jsonl" in weir("test", path, status=2).stderr
    path.write_text("\n")
    assert "no case" in weir("test", path, status=2).stderr
    path.write_text('\n{"id": \n[]\n')
    report = weir("test", path, status=1).stdout
    assert "cases.jsonl:2" in report
    assert report.endswith("0 passed, 2 failed\n")
