"""The simulation passes, replays, and notices the loss of each rule that it is there to guard."""

import os
import re

import pytest

JOBS = os.environ.get("WEIR_JOBS", os.cpu_count())


@pytest.fixture
def sim(program):
    def run(*args, status=0):
        done = program("weir_sim")("--jobs", JOBS, *args, status=None, timeout=590)
        assert status in (None, done.returncode), done.stdout + done.stderr
        return done.stdout

    return run


def test_500_seeds_give_one_answer(sim):
    output = sim(1, 500)
    assert "simulation: 500 passed, 0 failed" in output
    figures = {what: int(count) for count, what in re.findall(r"(\d+) ([a-z ]+)[,;]", output)}
    troubles = "faults", "aborts", "expulsions", "commits fenced", "batches refused"
    for what in *troubles, "messages compacted", "trimmed", "rebuilds from trimmed logs":
        assert figures[what] > 100, f"the seeds no longer cause {what}"


@pytest.mark.parametrize("seed", [9, 11, 19])
def test_a_seed_replays_its_run(sim, seed):
    assert sim("--trace", seed) == sim("--trace", seed)


@pytest.mark.parametrize(
    ("rule", "pipeline", "fault"),
    [
        ("always-send-offsets", "timers", "freeze"),
        ("fresh-group", "aggregates", "freeze"),
        ("check-before-commit", "aggregates", "zombie"),
        ("check-on-assign", "aggregates", "zombie"),
        ("abort-when-lost", "aggregates", "expel"),
        ("disk-after-commit", "aggregates", "flaky"),
    ],
)
def test_without_a_rule_some_answer_is_wrong(sim, rule, pipeline, fault):
    options = "--pipeline", pipeline, "--fault", fault, "--records", 60
    for first in range(1, 1000, 20):
        output = sim(*options, "--waive", rule, first, first + 19, status=None)
        if wrong := re.search(r"^seed (\d+) .* with faults: wrong answer", output, re.M):
            sim(*options, wrong[1])  # with the rule, the same seed passes
            return
    pytest.fail(f"no seed needs {rule}")


def test_a_failed_allocation_gives_an_error_and_the_same_answer(sim):
    assert " 0 failed" in sim("--allocations", 197, "--records", 30, 1, 19)


def test_once_warm_nothing_is_allocated_per_record(program):
    program("sim_warm_test")()
