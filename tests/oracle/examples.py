"""Scenarios written by hand, with the output that each event must give.

Steps are separated by `;`, and the last gets a sink. A line of the script is an event:

    L j=A@10 h 1 -> j=A+a@10 h 1, DEL@12 | j=A+a@10

That is a record on topic L with key j (default k), value A, timestamp 10 and the header h=1. After
the arrow is Weir's output, and after the bar that of Kafka Streams, if it differs. A dot is no
output, `~` is null and `%` is empty. `restart` restarts only Weir.
"""

from dataclasses import dataclass

from oracle.compare import failure, readable
from oracle.runners import Runner


def event_of(text: str) -> str:
    if "@" not in text:
        return text
    topic, record, *headers = text.split()
    key, _, rest = record.rpartition("=")
    return " ".join(["record", topic, key or "k", *rest.split("@"), *headers])


def output_of(line: str) -> str:
    _, _, key, value, timestamp, *headers = readable(line).split()
    prefix = "" if key == "k" else f"{key.removeprefix('k')}="
    return " ".join([f"{prefix}{'DEL' if value == '~' else value}@{timestamp}", *headers])


def scenario_of(steps: str, script: str) -> str:
    lines = [f"step {step.strip()}" for step in steps.split(";")]
    lines.append(f"step out sink {lines[-1].split()[1]}")
    lines += [event_of(line.split("->")[0].strip()) for line in script.strip().splitlines()]
    return "".join(f"{line}\n" for line in lines)


def expectations(script: str, column: int) -> list[tuple[str, str]]:
    rows = [line.split("->") for line in script.strip().splitlines() if "->" in line]
    return [(event.strip(), outputs.split("|")[column].strip()) for event, outputs in rows]


def check_answer(answer: list[str], expected: list[tuple[str, str]], who: str) -> None:
    actual = []
    for index, (event, _) in enumerate(expected):
        outputs = [output_of(line) for line in answer if line.startswith(f"{index} out ")]
        actual.append((event, ", ".join(outputs) or "."))
    assert not failure(answer), f"{who}: {failure(answer)}"
    wrong = [
        f"{a[0]} gave {a[1]}, not {e[1]}" for a, e in zip(actual, expected, strict=True) if a != e
    ]
    assert not wrong, f"{who}: " + "; ".join(wrong)


@dataclass
class Examples:
    kafka: Runner
    weir: Runner

    def on_weir(self, steps: str, script: str) -> list[str]:
        """Checks Weir alone, and returns its whole answer."""
        answer = self.weir.run(scenario_of(steps, script))
        check_answer(answer, expectations(script, 0), "Weir")
        return answer

    def on_kafka(self, steps: str, script: str) -> list[str]:
        """The answer of Kafka Streams as it is, defects and all."""
        return self.kafka.run("defects\n" + scenario_of(steps, script))

    def check(self, steps: str, script: str) -> list[str]:
        check_answer(self.on_kafka(steps, script), expectations(script, -1), "Kafka Streams")
        return self.on_weir(steps, script)
