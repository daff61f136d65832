"""A scenario: the steps of a topology and the events that drive it, as both runners read them."""

from dataclasses import dataclass, replace
from urllib.parse import quote_from_bytes


@dataclass(frozen=True)
class Step:
    name: str
    operation: str
    inputs: tuple[str, ...]
    options: dict[str, int]

    def __str__(self) -> str:
        options = (f"{option}={number}" for option, number in self.options.items())
        return " ".join(["step", self.name, self.operation, *self.inputs, *options])

    def reads(self, other: "Step") -> bool:
        return any(name.split(".")[0] == other.name for name in self.inputs)


@dataclass(frozen=True)
class Scenario:
    steps: tuple[Step, ...]
    events: tuple[str, ...]

    def __str__(self) -> str:
        return "".join(f"{line}\n" for line in (*self.steps, *self.events))

    def without_restarts(self) -> "Scenario":
        return replace(self, events=tuple(event for event in self.events if event != "restart"))


def word(data: bytes | None) -> str:
    """Null is `~`, empty is `%`, and an awkward byte is `%` and two hexadecimal digits."""
    return "~" if data is None else quote_from_bytes(data).replace("~", "%7e") or "%"
