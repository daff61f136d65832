"""The off-by-one that is planted in each operator family."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Fault:
    path: str
    right: str
    wrong: str

    def planted_in(self, source: str) -> str:
        if source.count(self.right) != 1:
            raise ValueError(f"{self.path} must hold {self.right!r} once; update faults.py")
        return source.replace(self.right, self.wrong)


FAULTS: dict[str, Fault] = {}
