"""The input of a scenario: few keys, and timestamps that crowd the edges of its windows."""

from collections.abc import Iterator
from random import Random

from oracle.scenario import Step, word

# One key is a prefix of another, one has a high bit, and one is empty.
KEYS = [b"a", b"b", b"ab", b"\xe9", b""]
DURATIONS = ["size", "sliding", "gap", "before", "after", "history", "limit", "retention", "every"]
FOR_EVER = 10_000  # longer than any input
# One is just short of a second, where Weir's stores begin a segment. All leave room in Kafka's
# segments of a minute, whose deletion would lose final sessions.
EPOCHS = [0, 0, 0, 975, 1_700_000_040_000]


def edges(steps: list[Step]) -> list[int]:
    """The distances in time at which some step changes its answer."""
    found = [1]
    for step in steps:
        grace = step.options.get("grace", 0)
        spans = [abs(step.options[name]) for name in DURATIONS if name in step.options]
        spans = [span for span in spans if span < FOR_EVER]
        for span in [*spans, sum(spans), 2 * sum(spans)] if spans else []:
            found += [span, span + grace]
        found += [grace] if grace else []
    return found


def timestamps(random: Random, steps: list[Step]) -> Iterator[int]:
    distances = edges(steps)
    disorder = random.choice([0, 0.15, 0.3, 0.5])
    epoch = random.choice(EPOCHS)
    seen = [epoch + random.randrange(3)]
    while True:
        yield seen[-1]
        edge = max(0, random.choice(distances) + random.choice([-1, 0, 0, 1]))
        if random.random() < disorder:
            time = max(seen) - random.choice([edge, edge, 1, 2, random.randrange(30)])
        elif random.random() < 0.3:
            time = max(random.choice(seen[-4:]) + edge, max(seen))
        else:
            time = max(seen) + random.choices([0, 1, 2, 3, 40], [30, 35, 20, 13, 2])[0]
        seen.append(max(epoch, time))


def make_events(random: Random, steps: list[Step]) -> Iterator[str]:
    topics = [step.name for step in steps if not step.inputs]
    topics += [f"{step.name}-2" for step in steps if step.options.get("two_topics")]
    keys = KEYS[: random.choice([1, 2, 2, 3, 5, 5])]
    uses_wall_clock = any({"wall", "processing_time"} & step.options.keys() for step in steps)
    commits = any(step.operation == "coalesce" for step in steps)
    times = timestamps(random, steps)
    if any(step.options.get("wall") for step in steps):
        yield "advance 0"  # Kafka's driver would not fire a timer that is due from the start
    for index in range(random.randint(10, 22) + 5 * len(topics)):
        if uses_wall_clock and random.random() < 0.4:
            yield f"advance {random.choice([0, 1, 1, 2, 3, 5, 23])}"
        key = None if random.random() < 0.05 else random.choice(keys)
        letter = bytes([ord("A") + index % 26])
        value = random.choices([letter, b"x", None, b""], [70, 10, 14, 6])[0]
        headers = random.choices(["", f" h {index}", f" h {index} h ~ e %"], [5, 4, 1])[0]
        yield f"record {random.choice(topics)} {word(key)} {word(value)} {next(times)}{headers}"
        if commits:
            yield "commit"
        if random.random() < 0.2:
            yield "restart"
