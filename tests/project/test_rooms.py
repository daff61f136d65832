import subprocess
import sys

import pytest

from support import ROOT


def check(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    command = [sys.executable, ROOT / "scripts/check_rooms.py", root]
    return subprocess.run(command, capture_output=True, text=True)


def test_the_project_keeps_to_its_rooms():
    done = check(ROOT, {})
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize(
    ("file", "header", "reason"),
    [
        ("src/base/a.c", '"state/kv.h"', "state/ is above base/"),
        ("src/worker/a.h", "<kafka/client.h>", "kafka/ is above worker/"),
        ("src/sql/eval/a.c", '"state/kv.h"', "only the public API"),
        ("src/format/a.cpp", '"sql/lexer.h"', "sql/ is above format/"),
        ("src/api/a.c", "<weir/sql.h>", "sql/ is above api/"),
        ("src/api/a.c", "<librdkafka/rdkafka.h>", "only kafka/"),
        ("src/operators/a.c", "<rocksdb/c.h>", "only state/"),
        ("src/cli/a.c", '"../base/heap.h"', "name a header from src/"),
        ("include/weir/a.h", '"base/heap.h"', "only public and standard"),
        ("include/weir/weir.h", "<weir/type.h>", "format/ is above"),
    ],
)
def test_a_wrong_include_is_named(tmp_path, file, header, reason):
    done = check(tmp_path, {"src/base/ok.c": "", file: f"\n#  include {header}\n"})
    assert done.returncode == 1
    assert done.stderr.startswith(f"{file}:2:") and reason in done.stderr


def test_every_room_may_use_base(tmp_path):
    assert check(tmp_path, {"src/sql/eval/a.c": '#include "base/bytes.h"'}).returncode == 0


def test_a_new_room_must_be_given_its_place(tmp_path):
    assert "no known room" in check(tmp_path, {"src/attic/a.c": ""}).stderr
