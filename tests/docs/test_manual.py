"""Runs the code blocks of every page, in order, in a folder of the page's own.

CONTRIBUTING.md says how a block is run, and what a comment before it can ask for instead.
"""

import json
import os
import re
import shutil
import signal
import subprocess
import time
from contextlib import ExitStack, closing
from typing import NamedTuple

import pytest

from support import ROOT
from support.broker import TIMEOUT_S, Broker, Cluster, free_ports

PATTERNS = ["*.md", "docs/*.md", "examples/**/*.md", "tests/*/*.md"]
PAGES = sorted(str(page.relative_to(ROOT)) for each in PATTERNS for page in ROOT.glob(each))
FENCE = re.compile(r"^(?:<!-- ([a-z ]+)(?:: (.*?))? -->\n)?```(\w*)\n(?s:(.*?))^```$", re.M)
BROKER = re.compile(r"(?:127\.0\.0\.1|localhost):9092")
PICTURES = {"text", "mermaid"}
# The test's broker stands in for the one that a page starts and stops.
KAFKA_SCRIPT = (
    f'#!/bin/sh\ncase $1 in start | stop) ;; *) exec "{ROOT}/scripts/kafka" "$@" ;; esac\n'
)


class Block(NamedTuple):
    mark: str
    argument: str
    language: str
    text: str
    line: int


def blocks_of(text):
    return [Block(*m.groups(""), text.count("\n", 0, m.start()) + 1) for m in FENCE.finditer(text)]


def resembles(printed, shown):
    """`...` stands for any text, and all white space is alike."""
    pieces = (re.escape(" ".join(piece.split())) for piece in shown.split("..."))
    return re.fullmatch(".*".join(pieces), " ".join(printed.split()))


def is_excerpt(text, path):
    """Each paragraph of it must be in the file, whatever its white space."""
    whole = re.sub(r"\s", "", (ROOT / path).read_text())
    return all(re.sub(r"\s", "", part) in whole for part in text.split("\n\n"))


class Reader(ExitStack):
    """Follows one page."""

    def __init__(self, folder, environment, address=None):
        super().__init__()
        self.folder, self.address, self.port = folder, address, free_ports(1)
        self.environment = environment | {"XDG_STATE_HOME": str(folder / "state")}
        self.servers = []
        shutil.copytree(ROOT / "examples", folder / "examples")
        (folder / "scripts").mkdir()
        (folder / "scripts/kafka").write_text(KAFKA_SCRIPT)
        (folder / "scripts/kafka").chmod(0o755)
        (folder / "build").mkdir()
        (folder / "build/release").symlink_to(f"{environment['WEIR_PREFIX']}/bin")

    def localise(self, text):
        text = re.sub(r"\b8080\b", str(self.port), text)
        return BROKER.sub(self.address, text) if self.address else text

    def start(self, script, output):
        process = subprocess.Popen(
            ["bash", "-euo", "pipefail", "-c", self.localise(script)],
            cwd=self.folder,
            env=self.environment,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
        )
        self.callback(self.end, process)
        return process

    @staticmethod
    def end(process):
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGKILL)
            process.wait()

    def shell(self, script):
        process = self.start(script, subprocess.PIPE)
        return process.communicate(timeout=2 * TIMEOUT_S)[0], process.returncode

    def succeed(self, script):
        printed, status = self.shell(script)
        assert status == 0, f"exit {status}:\n{printed}"

    def converse(self, text, fails):
        """Beside a server, a command is repeated until it shows what the page does."""
        exchanges = re.findall(r"^\$ ((?:.*[\\|]\n)*.*)\n((?:(?!\$ ).*\n)*)", text, re.M)
        assert exchanges, "a console block has commands after `$ `"
        deadline = time.monotonic() + (TIMEOUT_S if self.servers else 0)
        for command, shown in exchanges:
            while True:
                printed, status = self.shell(command)
                if bool(status) == fails and resembles(printed, self.localise(shown)):
                    break
                is_serving = all(server.poll() is None for server in self.servers)
                assert is_serving and time.monotonic() < deadline, f"exit {status}:\n{printed}"
                time.sleep(0.2)

    def follow(self, block):
        mark, argument, language, text, _ = block
        if mark in ("file", "append"):
            (self.folder / argument).parent.mkdir(exist_ok=True)
            with (self.folder / argument).open("w" if mark == "file" else "a") as file:
                file.write(self.localise(text))
        elif mark == "from":
            assert is_excerpt(text, argument), f"it is not in {argument}"
        elif mark == "tested by":
            path, _, words = argument.partition(" ")
            assert words in (ROOT / path).read_text(), f"{path} lacks `{words}`"
        elif mark == "not run":
            assert argument, "say why"
        elif mark == "background":
            self.servers.append(self.start(text, None))
        elif mark == "fails" or (not mark and language == "console"):
            self.converse(text, fails=bool(mark))
        else:
            assert not mark, "no such mark"
            self.run(language, text)

    def run(self, language, text):
        if language == "sh":
            self.succeed(text)
        elif language == "sql":
            (self.folder / "block.sql").write_text(text)
            self.succeed("weir explain block.sql")
        elif language == "json":
            while text := text.lstrip():
                text = text[json.JSONDecoder().raw_decode(text)[1] :]
        else:
            assert language in PICTURES, "give it a language that can be run, or a mark"


@pytest.fixture(scope="module")
def own_cluster(tmp_path_factory):
    """Pages use plain names for their topics, so they cannot share the other tests' broker."""
    with closing(Cluster(tmp_path_factory.mktemp("kafka"), "--brief")) as cluster:
        yield Broker(cluster.address)


def emptied(broker):
    for topic in broker.topics():
        if not topic.startswith("__"):
            broker.delete_topic(topic)
    return broker.address


@pytest.mark.parametrize("page", PAGES)
def test_every_block_runs(page, installed, tmp_path, request):
    blocks = blocks_of((ROOT / page).read_text())
    given = ROOT / "tests/docs/given" / page.removeprefix("docs/").removesuffix(".md")
    if given.is_dir():
        shutil.copytree(given, tmp_path, dirs_exist_ok=True)
    if (given / "setup.sh").exists():
        blocks.insert(0, Block("", "", "sh", (given / "setup.sh").read_text(), 0))
    runs = [b.text for b in blocks if b.mark not in ("from", "tested by", "not run")]
    needs_kafka = BROKER.search("".join(runs))
    address = emptied(request.getfixturevalue("own_cluster")) if needs_kafka else None
    with Reader(tmp_path, installed, address) as reader:
        for block in blocks:
            try:
                reader.follow(block)
            except AssertionError as error:
                pytest.fail(f"{page}:{block.line}: {error}", pytrace=False)


@pytest.mark.parametrize(
    "page",
    [
        "```sh\nfalse\ntrue\n```",
        "```console\n$ echo one\ntwo\n```",
        "```console\n$ echo one; exit 1\none\n```",
        "```sql\nSELECT nothing FROM nowhere;\n```",
        "```c\nint x;\n```",
        "<!-- from: LICENSE -->\n```c\nint x;\n```",
        "<!-- skip -->\n```sh\ntrue\n```",
    ],
)
def test_a_wrong_block_fails(page, installed, tmp_path):
    [block] = blocks_of(page)
    with Reader(tmp_path, installed) as reader, pytest.raises(AssertionError):
        reader.follow(block)


def anchors(page):
    titles = re.findall(r"^#+ (.*)", FENCE.sub("", page.read_text()), re.M)
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    prose = re.sub(r"`[^`\n]*`", "", FENCE.sub("", (ROOT / page).read_text()))
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", prose):
        path, _, anchor = link.partition("#")
        target = (ROOT / page).parent / path if path else ROOT / page
        assert target.exists(), link
        assert not anchor or anchor in anchors(
            target / "README.md" if target.is_dir() else target
        ), link


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page for page in PAGES if page.startswith("docs/") and f"({page})" not in readme] == []
