#!/usr/bin/env python3
"""Lists the binary interface of the public headers, one fact a line.

Usage: scripts/abi.py [--record]

--record adds the facts that are new to this release's file in tests/project/abi/. It removes none:
a fact that was released must stay true.
"""

import json
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
PINS = ROOT / "tests/project/abi"
# These lie inside other structs or in arrays, so they cannot even grow.
FROZEN = {"weir_bytes", "weir_scalar"}
MACROS = ["WEIR_ZERO_MS"]
PRELUDE = "#include <weir/weir.h>\n#include <weir/sql.h>\n"

Node = dict[str, Any]


def declarations(include: Path) -> list[Node]:
    """The top level of clang's syntax tree."""
    clang: list[str | Path] = ["clang", "-xc", "-", "-I", include, "-fsyntax-only"]
    tree = subprocess.check_output([*clang, "-Xclang", "-ast-dump=json"], input=PRELUDE.encode())
    nodes: list[Node] = json.loads(tree)["inner"]
    return nodes


def functions(nodes: list[Node]) -> dict[str, Node]:
    return {n["name"]: n for n in nodes if n["kind"] == "FunctionDecl" and is_ours(n)}


def is_ours(node: Node) -> bool:
    return bool(re.match("weir_|WEIR_", node.get("name", "")))


def symbol_versions() -> dict[str, str]:
    """Each exported name, and where it is: such as `libweir WEIR_0.1`."""
    places: dict[str, str] = {}
    for script in ROOT.glob("cmake/*.map"):
        for version, body in re.findall(r"^(\S+) \{(.*?)^\}", script.read_text(), re.M | re.S):
            places |= dict.fromkeys(re.findall(r"weir_\w+", body), f"{script.stem} {version}")
    return places


def questions(nodes: list[Node]) -> Iterator[tuple[str, str]]:
    """A printf format for each fact, and the C expression for the number in it."""
    versions = symbol_versions()
    for name, node in functions(nodes).items():
        yield f"function {name} in {versions.get(name)}: {node['type']['qualType']}", "0"
    for node in nodes:
        name, parts = node.get("name", ""), node.get("inner", [])
        if node["kind"] == "TypedefDecl" and is_ours(node):
            if not node["type"]["qualType"].startswith("struct "):
                yield f"type {name}: {node['type']['qualType']}", "0"
        elif node["kind"] == "EnumDecl":
            for part in filter(is_ours, parts):
                yield f"constant {part['name']} = %lld", part["name"]
        elif node["kind"] == "RecordDecl" and is_ours(node):
            fields = [part for part in parts if part["kind"] == "FieldDecl"]
            for field in fields:
                fact = f"field {name}.{field['name']} at %lld: {field['type']['qualType']}"
                yield fact, f"offsetof({name}, {field['name']})"
            if fields and name in FROZEN:
                yield f"size {name} = %lld", f"sizeof({name})"
    for name in MACROS:
        yield f"constant {name} = %lld", name


def facts(include: Path = ROOT / "include") -> set[str]:
    asked = questions(declarations(include))
    calls = "".join(f'printf("{text}\\n", (long long)({number}));\n' for text, number in asked)
    source = f"{PRELUDE}#include <stdio.h>\nint main(void) {{\n{calls}}}\n"
    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder) / "facts"
        compiler: list[str | Path] = ["cc", "-w", "-xc", "-", "-I", include, "-o", program]
        subprocess.run(compiler, input=source, text=True, check=True)
        return set(subprocess.check_output([program], text=True).splitlines())


def pinned() -> dict[str, set[str]]:
    """The facts that each release added."""
    return {file.stem: set(file.read_text().splitlines()) for file in PINS.glob("*.txt")}


def release() -> str:
    header = (ROOT / "include/weir/base.h").read_text()
    return ".".join(re.findall(r"#define WEIR_VERSION_M\w+ (\d+)", header))


def main() -> int:
    if sys.argv[1:] == ["--record"]:
        pins = pinned()
        own = pins.get(release(), set()) | facts().difference(*pins.values())
        (PINS / f"{release()}.txt").write_text("".join(f"{fact}\n" for fact in sorted(own)))
    elif sys.argv[1:]:
        print(__doc__, file=sys.stderr)
        return 2
    else:
        print("\n".join(sorted(facts())))
    return 0


if __name__ == "__main__":
    sys.exit(main())
