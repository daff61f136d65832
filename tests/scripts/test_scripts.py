"""Generated scripts give one answer in the simulation, and a failure can be replayed and read."""

import re

import pytest


@pytest.fixture
def scripts(program):
    return program("weir_scripts")


def test_scripts_give_one_answer(scripts):
    done = scripts(1, 300, status=None)
    assert done.returncode == 0, done.stdout + done.stderr
    figures = {what: int(count) for count, what in re.findall(r"(\d+) ([a-z]+)", done.stdout)}
    assert figures["passed"] == 300 and figures["results"] > 5000 and figures["faults"] > 200


# With the first two, memory cuts a release of waiting records short. With the next two, the awaited
# row is still in the join's reorder buffer when the wait ends. With the last, it comes too late.
@pytest.mark.parametrize("seed", [23329, 27224, 69753, 73306, 85733])
def test_rare_races_of_a_join_with_a_wait(scripts, seed):
    assert "y WAIT" in scripts("--show", seed).stdout
    assert "1 passed" in scripts(seed).stdout


def test_the_seeds_use_all_of_the_language(scripts):
    text = scripts("--show", 1, 300).stdout
    for pattern in (
        *(rf"{kind} JOIN \w+ y WITHIN" for kind in ("INNER", "LEFT", "RIGHT", "FULL")),
        *(rf"TABLE .* {kind} JOIN \w+ y ON x.k" for kind in ("INNER", "LEFT", "RIGHT", "FULL")),
        *(
            rf"WINDOW {kind} .* EMIT {mode}"
            for kind in ("TUMBLING", "HOPPING", "SLIDING", "SESSION")
            for mode in ("CHANGES", "FINAL")
        ),
        *("y WAIT", "y GRACE", "HISTORY", "TTL", "GLOBAL", r"TABLE .* ON x\.f", r"JOIN \w+ w"),
        *("WHERE", "HAVING", "PARTITION BY", "EXPLODE", "INSERT INTO", r"FROM q\d", "live input"),
    ):
        assert re.search(pattern, text), f"no script has {pattern}"


def test_a_seed_replays_its_run(scripts):
    assert scripts("--trace", 1, 3).stdout == scripts("--trace", 1, 3).stdout
