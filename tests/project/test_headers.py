"""The public headers: what was released stays, and what is there is fit to be released."""

import re
import shutil
import subprocess

import pytest

import abi
from support import ROOT

INCLUDE = ROOT / "include"
HEADERS = sorted(INCLUDE.glob("weir/*.h"))
WARNINGS = {
    "gcc": "-Wall -Wextra -Wpedantic -Wconversion -Wshadow -Wpadded -Wundef -Wcast-qual",
    "clang": "-Weverything -Wno-c++98-compat-pedantic -Wno-unused-macros",
}


@pytest.fixture(scope="module")
def nodes():
    return abi.declarations(INCLUDE)


def released():
    return set().union(*abi.pinned().values())


@pytest.mark.parametrize("standard", ["c99", "c11", "c++17"])
@pytest.mark.parametrize("compiler", WARNINGS)
def test_each_compiles_alone(compiler, standard, tmp_path):
    for header in HEADERS:
        (tmp_path / header.stem).write_text(f"#include <weir/{header.name}>\n" * 2)
    language = ["-x", standard.rstrip("0123456789"), f"-std={standard}"]
    flags = ["-fsyntax-only", "-Werror", *WARNINGS[compiler].split(), "-I", INCLUDE]
    subprocess.run([compiler, *language, *flags, *tmp_path.iterdir()], check=True)


def test_what_was_released_still_holds():
    facts = abi.facts()
    lost, new = sorted(released() - facts), sorted(facts - released())
    assert not lost, "this breaks programs that were built against a release"
    assert not new, "run scripts/abi.py --record"


def test_functions_have_the_version_of_the_release_that_added_them():
    for release, facts in abi.pinned().items():
        for fact in facts:
            assert not fact.startswith("function") or f" WEIR_{release}:" in fact


@pytest.mark.parametrize(
    ("header", "old", "new", "broken"),
    [
        ("join.h", "weir_join_fn joiner;", "size_t more; weir_join_fn joiner;", ".joiner at"),
        ("join.h", "int64_t eager;", "double eager;", ".eager at"),
        ("join.h", "WEIR_JOIN_LEFT, WEIR_JOIN_OUTER", "WEIR_JOIN_OUTER, WEIR_JOIN_LEFT", "_LEFT ="),
        ("type.h", "} weir_scalar;", "size_t more; } weir_scalar;", "size weir_scalar"),
        ("driver.h", "int64_t elapsed_ms", "int32_t elapsed_ms", "weir_driver_advance"),
        ("join.h", "} weir_match;", "size_t more; } weir_match;", None),
    ],
)
def test_a_break_is_noticed_and_growth_is_not(header, old, new, broken, tmp_path):
    edited = shutil.copytree(INCLUDE, tmp_path / "include") / "weir" / header
    assert old in edited.read_text()
    edited.write_text(edited.read_text().replace(old, new))
    lost = released() - abi.facts(tmp_path / "include")
    assert any(broken in fact for fact in lost) if broken else not lost


def test_structs_lead_with_their_size():
    firsts = re.findall(r"^field (\w+)\.(\w+) at 0:", "\n".join(released()), re.M)
    assert {name for name, field in firsts if field != "struct_size"} == abi.FROZEN


def test_options_remember_where_they_first_ended():
    """src/api/options.c accepts a shorter struct down to that field."""
    expected = {}
    for _, facts in sorted(abi.pinned().items(), key=lambda pin: [*map(int, pin[0].split("."))]):
        fields = re.findall(
            r"^field weir_(?!sql)(\w+)_options\.(\w+) at (\d+)", "\n".join(facts), re.M
        )
        last = {kind: field for kind, field, _ in sorted(fields, key=lambda f: int(f[2]))}
        expected = last | expected
    source = (ROOT / "src/api/options.c").read_text()
    assert dict(re.findall(r"(?<!define )ENDED_WITH\((\w+), (\w+)\)", source)) == expected


def test_every_function_has_a_comment(nodes):
    text = "".join(header.read_text() for header in HEADERS)
    commented = re.findall(r"^(?!/\* ----).*\*/\nWEIR_API\b[^;(]*?(\w+)\(", text, re.M)
    assert set(abi.functions(nodes)) == set(commented)


def test_every_function_is_called_by_a_test(nodes):
    sources = set(ROOT.glob("tests/**/*.[ch]")) - set(ROOT.glob("tests/fuzz/*"))
    code = re.sub(
        r'/\*.*?\*/|"(?:\\.|[^"\\\n])*"', "", "".join(s.read_text() for s in sources), flags=re.S
    )
    uncalled = set(abi.functions(nodes)) - set(re.findall(r"\bweir_\w+(?=[(),])", code))
    assert not uncalled, " ".join(sorted(uncalled))
