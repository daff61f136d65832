"""What `cmake --install` lays out works elsewhere. `scripts/package --check` tries the .deb."""

import gzip
import re
import subprocess
from pathlib import Path

import pytest

from support import ROOT


@pytest.fixture
def shell(installed, tmp_path):
    def run(script):
        command = ["bash", "-euo", "pipefail", "-c", script]
        return subprocess.check_output(command, cwd=tmp_path, env=installed, text=True)

    return run


def commands(shell):
    return re.findall(r"^  ([a-z]+) ", shell("weir --help"), re.M)


def flags(shell, command):
    return re.findall(r"^  (-\S+)", shell(f"weir {command} --help"), re.M)


@pytest.mark.parametrize("way", ["command", "pkg-config", "find_package"])
def test_the_main_job_runs(shell, way):
    assert "9 results" in shell(f"{ROOT}/tests/project/use-weir {way} $WEIR_PREFIX")


def test_every_part_gives_the_same_version(shell):
    version = shell("pkg-config --modversion weir-sql").strip()
    assert shell("weir --version").split()[:2] == ["weir", version]


def test_the_man_page_has_every_flag(shell, installed, tmp_path):
    packed = Path(installed["WEIR_PREFIX"], "share/man/man1/weir.1.gz")
    (tmp_path / "weir.1").write_bytes(gzip.decompress(packed.read_bytes()))
    assert shell("groff -man -ww -z weir.1 2>&1") == ""
    sections = re.split(r"^WEIR (\w+)$", shell("groff -man -Tascii -P-cbou weir.1"), flags=re.M)
    pages = dict(zip(sections[1::2], sections[2::2], strict=True))
    assert list(pages) == [command.upper() for command in commands(shell)]
    for command, page in pages.items():
        assert set(flags(shell, command.lower())) <= set(re.findall(r"^ {7}(-\S+)", page, re.M))


def test_completion(shell):
    def offers(line):
        return shell(f"""
            source $WEIR_PREFIX/share/bash-completion/completions/weir
            COMP_WORDS=(weir {line})
            COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
            _weir weir "${{COMP_WORDS[-1]}}" "${{COMP_WORDS[-2]}}"
            echo "${{COMPREPLY[@]}}"
        """).split()

    assert offers("r") == ["run", "reset"]
    assert offers("run -") == ["--help", *flags(shell, "run")]
    assert offers("run job.sql --order ''") == ["time", "file"]
    assert offers("run --from ''") == ["earliest", "latest", "group:"]
    assert offers("run --out ''") == offers("run jo") == []


def test_the_command_of_the_systemd_unit_runs(weir, broker, tmp_path):
    name, topic = broker.unique("unit"), broker.create_topic(broker.unique("in"))
    broker.produce(topic, [("a", '{"n": 1}')])
    (tmp_path / "kafka").write_text(f"bootstrap.servers={broker.address}\n")
    (tmp_path / f"{name}.sql").write_text(
        f"CREATE STREAM s (n INT) WITH (KAFKA_TOPIC='{topic}', VALUE_FORMAT='JSON');"
        f"CREATE STREAM t WITH (KAFKA_TOPIC='{name}') AS SELECT n + 1 AS n FROM s;"
    )
    unit = (ROOT / "examples/systemd/weir@.service").read_text()
    command = re.search(r"^ExecStart=/usr/bin/weir (.*)", unit, re.M)[1].replace("%i", name)
    weir(*re.sub("/etc/weir|%d|%S", ".", command).split(), "--exit-at-end", cwd=tmp_path)
    assert [record.value for record in broker.read(name)] == [b'{"N":2}']
