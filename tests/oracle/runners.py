"""The two long-lived processes that answer scenarios."""

import hashlib
import json
import os
import shutil
import sqlite3
import subprocess
import tempfile
from pathlib import Path
from typing import Self

from support.java import java_command

HERE = Path(__file__).parent
ROOT = HERE.parent.parent
SHARED_MEMORY = Path("/dev/shm")


class Runner:
    """Starts its process when first asked, and again after a crash."""

    def __init__(self) -> None:
        self.process: subprocess.Popen[str] | None = None
        parent = SHARED_MEMORY if SHARED_MEMORY.is_dir() else None
        self.folder = Path(tempfile.mkdtemp(prefix="weir-oracle-", dir=parent))
        self.log = self.folder / "log"

    def command(self) -> list[str]:
        raise NotImplementedError

    def run(self, scenario: str) -> list[str]:
        """The lines of its answer. If it failed, the last starts with `error`."""
        if self.process is None:
            with self.log.open("w") as log:
                pipe = subprocess.PIPE
                self.process = subprocess.Popen(
                    self.command(), stdin=pipe, stdout=pipe, stderr=log, encoding="latin-1"
                )
        assert self.process.stdin and self.process.stdout
        self.process.stdin.write(f"{scenario}end\n")
        self.process.stdin.flush()
        lines: list[str] = []
        for line in self.process.stdout:
            if line == "end\n":
                return lines
            lines.append(line.rstrip("\n"))
        return [*lines, f"error {self.stop()}"]

    def stop(self) -> str:
        """Ends the process, and returns its complaint if it did not end well."""
        process, self.process = self.process, None
        if process is None:
            return ""
        process.communicate()
        if process.returncode == 0:
            return ""
        return f"exit status {process.returncode}: {self.log.read_text(errors='replace')[:3000]}"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        complaint = self.stop()
        shutil.rmtree(self.folder)
        if complaint and not exception[0]:
            raise RuntimeError(complaint)


class Weir(Runner):
    def __init__(self, build: Path) -> None:
        super().__init__()
        self.program = build / "tests/oracle/oracle_runner"

    def command(self) -> list[str]:
        return [str(self.program), str(self.folder)]


class Kafka(Runner):
    def command(self) -> list[str]:
        java = java_command(HERE / "java", self.folder / "classes")
        return [*java, "Oracle", str(self.folder / "state")]


class RememberingKafka(Kafka):
    """Keeps answers in a database, by the text of the scenario and of the Java program."""

    def __init__(self, database: Path | str = ":memory:") -> None:
        super().__init__()
        sources = [*sorted(HERE.glob("java/*.java")), ROOT / "scripts/kafka-jars.xml"]
        self.program = b"".join(b"".join(path.read_bytes().split()) for path in sources)
        self.program += os.environ.get("KAFKA_VERSION", "").encode()
        self.answers = sqlite3.connect(database, isolation_level=None, timeout=60)
        self.answers.executescript(
            "PRAGMA journal_mode=WAL; PRAGMA synchronous=OFF;"
            "CREATE TABLE IF NOT EXISTS answers (digest BLOB PRIMARY KEY, lines TEXT)"
        )

    def run(self, scenario: str) -> list[str]:
        digest = hashlib.sha256(self.program + scenario.encode()).digest()
        query = "SELECT lines FROM answers WHERE digest = ?"
        if known := self.answers.execute(query, [digest]).fetchone():
            return list(json.loads(known[0]))
        lines = super().run(scenario)
        if self.process is not None:
            self.answers.execute("REPLACE INTO answers VALUES (?, ?)", [digest, json.dumps(lines)])
        return lines
