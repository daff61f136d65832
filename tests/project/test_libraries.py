"""The shared libraries export what the public headers declare, and nothing else."""

import re
import subprocess

import pytest

from check_rooms import CLIENT_HEADERS
from support import ROOT


def declared(of_sql):
    names = set()
    for header in (ROOT / "include/weir").glob("*.h"):
        if (f"weir/{header.name}" in CLIENT_HEADERS) == of_sql:
            names |= set(re.findall(r"^WEIR_API\b[^;(]*?(\w+)\(", header.read_text(), re.M))
    return names


@pytest.mark.parametrize("library", ["libweir.so", "libweir-sql.so"])
def test_exports_equal_declarations(build, library):
    table = subprocess.check_output(["nm", "-D", "--defined-only", build / library], text=True)
    exported = set(re.findall(r"^\w+ [^A] (\w+)", table, re.M))
    assert exported == declared(of_sql="sql" in library)


def test_libweir_links_three_libraries_and_the_runtime(build):
    section = subprocess.check_output(["readelf", "-d", build / "libweir.so"], text=True)
    needed = set(re.findall(r"NEEDED.*\[(?:lib)?([\w+]+)", section))
    runtime = {"c", "m", "ld", "gcc_s", "asan", "ubsan", "tsan"}
    assert needed - runtime == {"rdkafka", "rocksdb", "xxhash"}
