"""The memory that expressions and codecs work in is part of the budget."""

import pytest

from support.pipelines import declare, json_lines

SOURCE = declare("s", "n INT")
LONG_TEXT = "LEN(RPAD('', n, RPAD('', 1000, 'x')))"
BUDGET = "--memory", "16MiB", "--ledger", "ledger.json"


@pytest.mark.parametrize(
    "expression",
    [
        LONG_TEXT,
        "ARRAY_LENGTH(GENERATE_SERIES(1, n / 40)) * 40",
        "LEN(REGEXP_EXTRACT('(?:x|y)*', RPAD('', n / 1000, 'x'))) * 1000",
    ],
)
def test_work_that_outgrows_the_budget_rejects_its_record(folder, expression):
    folder.write("s.jsonl", json_lines({"n": n} for n in (3000, 36000000, 6000)))
    query = f"{SOURCE} SELECT {expression} AS size FROM s"
    assert [row["SIZE"] for row in folder.run(query, *BUDGET).rows] == [3000, 6000]
    assert folder.rejected("too large") == 1
    assert [row["SIZE"] for row in folder.run(query).rows] == [3000, 36000000, 6000]


def test_a_step_gives_back_what_a_large_record_took(folder):
    """Together these steps use several budgets, and so would the partitions of one step."""
    folder.write("s.jsonl", json_lines([{"n": 1000000}]))
    chain = "".join(
        f"CREATE STREAM s{i + 1} AS SELECT {LONG_TEXT} AS n FROM s{i or ''};" for i in range(30)
    )
    assert folder.run(f"{SOURCE} {chain} SELECT n FROM s30", *BUDGET).rows == [{"N": 1000000}]
