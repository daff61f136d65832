"""Shows that the oracle can fail: plants an off-by-one in a copy of each operator family."""

import shutil
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from oracle.compare import Answers, find_difference
from oracle.faults import FAULTS, Fault
from oracle.generate import CI_SEEDS, generate
from oracle.runners import ROOT, Weir


@dataclass
class Copy:
    """The project, built in a temporary folder."""

    root: Path

    def configure(self) -> None:
        unwanted = shutil.ignore_patterns("build", ".git")
        shutil.copytree(ROOT, self.root, ignore=unwanted, dirs_exist_ok=True)
        self.cmake("-S", ".", "-B", "build", "-G", "Ninja")

    def cmake(self, *arguments: str) -> None:
        done = subprocess.run(["cmake", *arguments], cwd=self.root, capture_output=True, text=True)
        if done.returncode != 0:
            raise SystemExit(done.stdout + done.stderr)

    def first_difference(self, kafka: Answers) -> str | None:
        self.cmake("--build", "build", "--target", "oracle_runner")
        with Weir(self.root / "build") as weir:
            for seed in CI_SEEDS:
                if found := find_difference(generate(seed), kafka, weir):
                    return f"seed {seed}: {found.kind}"
        return None

    def try_fault(self, fault: Fault, kafka: Answers) -> str | None:
        path = self.root / "src/operators" / fault.file
        source = path.read_text()
        path.write_text(fault.planted_in(source))
        try:
            return self.first_difference(kafka)
        finally:
            path.write_text(source)


def plant_faults(kafka: Answers, families: list[str]) -> bool:
    """Whether the seeds that CI runs found every fault."""
    if unknown := set(families) - FAULTS.keys():
        raise SystemExit(f"no family {', '.join(unknown)}; there are {', '.join(FAULTS)}")
    families = families or list(FAULTS)
    found = 0
    with tempfile.TemporaryDirectory(prefix="weir-plant-") as folder:
        copy = Copy(Path(folder))
        copy.configure()
        if difference := copy.first_difference(kafka):
            raise SystemExit(f"there is a difference with nothing planted, at {difference}")
        for family in families:
            difference = copy.try_fault(FAULTS[family], kafka)
            found += difference is not None
            print(f"{family:24} {difference or 'NOT FOUND'}", flush=True)
    print(f"{found} of {len(families)} planted faults were found.")
    return found == len(families)
