"""Compiles and runs Java programs against Kafka's jars."""

import subprocess
from pathlib import Path

from support import ROOT

# The optimising compiler and parallel collectors cost more CPU here than they save.
FRUGAL = ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"]


def java_command(sources: Path, classes: Path) -> list[str]:
    """A command that lacks only a class's name. It compiles a folder unless `classes` exists."""
    jars = subprocess.check_output([ROOT / "scripts/kafka", "classpath"], text=True).strip()
    if not classes.is_dir():
        options = [f"-J{flag}" for flag in FRUGAL]
        options += ["-proc:none", "-Xlint:all,-path,-serial", "-Werror"]
        files = sorted(sources.glob("*.java"))
        subprocess.run(["javac", *options, "-cp", jars, "-d", classes, *files], check=True)
    quiet = "-Dorg.slf4j.simpleLogger.defaultLogLevel=off"
    return ["java", *FRUGAL, "-Xmx512m", quiet, "-cp", f"{classes}:{jars}"]
