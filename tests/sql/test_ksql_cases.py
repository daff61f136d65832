"""ksqlDB's own test cases. Their licence keeps them out of this repository: put them in
../shared/ksql-cases, or in ksql-cases under $WEIR_SHARED."""

import json
import os
import re
from pathlib import Path

import pytest

from support import ROOT

FOLDER = Path(os.environ.get("WEIR_SHARED", ROOT.parent / "shared")) / "ksql-cases"
FILES = sorted(FOLDER.glob("*.jsonl"))

pytestmark = pytest.mark.skipif(not FILES, reason=f"ksqlDB's cases are not in {FOLDER}")


def test_at_least_99_percent_pass_and_each_exception_is_documented(weir):
    lines = {
        (str(file), number): line
        for file in FILES
        for number, line in enumerate(file.read_text().split("\n"), 1)
        if line
    }
    report = weir("test", *FILES, status=None).stdout
    passed, failed = map(int, re.search(r"(\d+) passed, (\d+) failed\n$", report).groups())
    assert passed + failed == len(lines)

    places = re.findall(r"^FAIL .* \((.*):(\d+)\)$", report, re.MULTILINE)
    assert len(places) == failed
    cases = {place: json.loads(line) for place, line in lines.items()}
    failures = {(file, int(number)) for file, number in places}
    # Cases with these marks expect a result that is known to be wrong, and are counted apart.
    counted = {p for p, case in cases.items() if not {"legacy_join", "lost_windows"} & set(case)}
    assert len(failures & counted) <= 0.01 * len(counted), report

    documented = (ROOT / "docs/differences.md").read_text()
    for file, number in sorted(failures):
        case = cases[file, number]
        assert f"`{case['file']}`" in documented, report
        # The only fault allowed in these is a final result that ksqlDB loses.
        if case.get("lost_windows"):
            alone = weir("test", file, "--only", case["id"], status=1).stdout
            expected, actual = re.search(r"expected (\d+) records .* got (\d+)", alone).groups()
            assert int(actual) > int(expected)
