"""Writes cases for `weir test`, and runs them."""

import json

import pytest


def record(topic, key, value, timestamp=None, window=None):
    made = {"topic": topic, "key": key, "value": value}
    if timestamp is not None:
        made["timestamp"] = timestamp
    if window:
        made["window"] = dict(zip(("start", "end", "type"), (*window, "time"), strict=False))
    return made


@pytest.fixture
def run_case(weir, tmp_path):
    """Runs one case, checks that it passes or fails as `status` says, and returns the report."""

    def run(text=None, *, status=0, **fields):
        case = {"id": "case", **({"statements": [text]} if text else {}), **fields}
        path = tmp_path / "cases.jsonl"
        path.write_text(json.dumps(case) + "\n")
        done = weir("test", "--list", path, status=None)
        assert done.returncode == status, done.stdout + done.stderr
        return done.stdout

    return run
