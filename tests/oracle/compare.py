"""Decides whether Weir answered a scenario as Kafka Streams did, and shrinks one where not."""

import difflib
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Protocol

from oracle.order import until_history_is_kept, without_reordered_steps
from oracle.scenario import Scenario


class Answers(Protocol):
    def run(self, scenario: str) -> list[str]: ...


@dataclass(frozen=True)
class Difference:
    kind: str
    evidence: str


def readable(line: str) -> str:
    """Shows a count as `#3`, and the window at the end of a key as `[start]` or `[start,end]`."""
    byte = r"(?:%[0-9a-f]{2}|[^% ])"
    number = rf"%00%00{byte}{{6}}"

    def decode(text: str) -> int:
        parts = re.findall(byte, text)
        return int.from_bytes(bytes(int(p[1:], 16) if len(p) == 3 else ord(p) for p in parts))

    def window(match: re.Match[str]) -> str:
        bounds = [str(decode(text)) for text in re.findall(number, match[2])]
        return f"{match[1]}[{','.join(reversed(bounds))}] "

    line = re.sub(rf"^(\D*\d+ \S+ \S*?)((?:{number}){{1,2}}) ", window, line)
    return re.sub(number, lambda match: f"#{decode(match[0])}", line)


def by_topic(lines: list[str]) -> list[str]:
    """Each event's outputs, topic by topic. Within a topic their order is kept."""

    def place(line: str) -> tuple[int, str]:
        event, topic, _ = line.split(" ", 2)
        return int(event), topic

    outputs = sorted((line for line in lines if line[0].isdigit()), key=place)
    return outputs + [line for line in lines if not line[0].isdigit()]


def failure(lines: list[str]) -> str | None:
    return lines[-1] if lines and lines[-1].startswith("error") else None


def contrast(kind: str, expected: list[str], actual: list[str]) -> Difference | None:
    if expected == actual:
        return None
    lines = list(difflib.unified_diff(expected, actual, n=2, lineterm=""))[2:]
    return Difference(kind, "\n".join(map(readable, lines[:40])))


def find_difference(scenario: Scenario, kafka: Answers, weir: Answers) -> Difference | None:
    plain = scenario.without_restarts()
    alike = without_reordered_steps(plain)
    expected, whole = by_topic(kafka.run(str(alike))), by_topic(weir.run(str(plain)))
    actual = whole if alike == plain else by_topic(weir.run(str(alike)))
    if error := failure(expected):
        return Difference("Kafka Streams failed", error)
    if error := failure(actual) or failure(whole):
        return Difference("Weir failed", error)
    outputs = [line for line in actual if not line.startswith("weir")]
    expected, outputs = (until_history_is_kept(lines, actual) for lines in (expected, outputs))
    return contrast("Kafka Streams (-) and Weir (+) differ", expected, outputs) or contrast(
        "Weir differs without restarts (-) and with them (+)",
        whole,
        by_topic(weir.run(str(scenario))),
    )


def without_a_step(scenario: Scenario) -> Iterator[Scenario]:
    for step in reversed(scenario.steps):
        if any(later.reads(step) for later in scenario.steps):
            continue
        topics = (f"record {step.name} ", f"record {step.name}-2 ")
        events = tuple(event for event in scenario.events if not event.startswith(topics))
        if events:
            yield Scenario(tuple(other for other in scenario.steps if other != step), events)


def without_events(scenario: Scenario, fails: Callable[[Scenario], bool]) -> Scenario:
    """Drops long runs of events first. Commits stay, since Kafka's driver always commits."""
    for length in (16, 8, 4, 2, 1, 1):
        for start in reversed(range(0, len(scenario.events), length)):
            events, end = scenario.events, start + length
            commits = ("commit",) if "commit" in events[start:end] else ()
            shorter = events[:start] + commits + events[end:]
            if 0 < len(shorter) < len(events) and fails(replace(scenario, events=shorter)):
                scenario = replace(scenario, events=shorter)
    return scenario


def shrink(scenario: Scenario, fails: Callable[[Scenario], bool]) -> Scenario:
    while smaller := next(filter(fails, without_a_step(scenario)), None):
        scenario = smaller
    scenario = without_events(scenario, fails)
    bare = replace(scenario, events=tuple(" ".join(e.split()[:5]) for e in scenario.events))
    return bare if fails(bare) else scenario


def report(seed: int, scenario: Scenario, found: Difference, kafka: Answers, weir: Answers) -> str:
    """The seed, and the smallest scenario found that fails in the same way."""

    def fails(candidate: Scenario) -> bool:
        difference = find_difference(candidate, kafka, weir)
        return difference is not None and difference.kind == found.kind

    small = shrink(scenario, fails)
    difference = find_difference(small, kafka, weir) or found
    return f"Seed {seed}: {difference.kind}\n{small}\n{difference.evidence}\n"
