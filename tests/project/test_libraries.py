"""The shared libraries export what the public headers declare, under its version, and no more."""

import re
import subprocess

import pytest

import abi
from support import ROOT

LIBRARIES = ["libweir", "libweir-sql"]


def dynamic_section(library):
    return subprocess.check_output(["readelf", "-d", library], text=True)


def test_exports_equal_declarations(build):
    exported = {}
    for library in LIBRARIES:
        command = ["nm", "-D", "--defined-only", build / f"{library}.so"]
        for symbol in re.findall(
            r"^\w+ [^A] (\S+)", subprocess.check_output(command).decode(), re.M
        ):
            name, _, version = symbol.partition("@@")
            exported[name] = f"{library} {version}"
    assert exported == abi.symbol_versions()
    declared = abi.functions(abi.declarations(ROOT / "include"))
    assert set(exported) == set(declared), "list each public function in cmake/LIBRARY.map"


@pytest.mark.parametrize("library", LIBRARIES)
def test_the_soname(build, library):
    assert f"soname: [{library}.so.0]" in dynamic_section(build / f"{library}.so")


def test_libweir_links_only_the_documented_libraries(build):
    needed = set(re.findall(r"NEEDED.*\[(?:lib)?([\w+]+)", dynamic_section(build / "libweir.so")))
    runtime = {"c", "m", "ld", "gcc_s", "asan", "ubsan", "tsan"}
    client = {"rdkafka", "ssl", "crypto", "lz4", "zstd", "snappy", "z"}
    assert needed - runtime == client | {"rocksdb"}  # xxHash is compiled in
