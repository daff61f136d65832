import json
import subprocess
import sys

from support import ROOT


def check(build, root):
    command = [sys.executable, ROOT / "scripts/check_cycles.py", build, root]
    return subprocess.run(command, capture_output=True, text=True)


def build_and_check(root, files):
    (root / "src/room").mkdir(parents=True)
    commands = []
    for name, text in files.items():
        source = root / "src/room" / name
        source.write_text(text)
        if source.suffix == ".c":
            words = ["cc", "-o", f"{name}.o", "-c", f"src/room/{name}"]
            subprocess.run(words, cwd=root, check=True)
            commands.append(
                {"directory": str(root), "command": " ".join(words), "file": str(source)}
            )
    (root / "compile_commands.json").write_text(json.dumps(commands))
    return check(root, root)


def calls(caller, callee):
    return f"void weir_{callee}(void); void weir_{caller}(void) {{ weir_{callee}(); }}"


def test_a_chain_of_calls_is_no_circle(tmp_path):
    done = build_and_check(tmp_path, {"a.c": calls("a", "b"), "b.c": calls("b", "c")})
    assert done.returncode == 0, done.stderr


def test_a_circle_of_calls_is_named(tmp_path):
    files = {"a.c": calls("a", "b"), "b.c": calls("b", "c"), "c.c": calls("c", "a")}
    done = build_and_check(tmp_path, files)
    assert done.returncode == 1
    assert "room/c.c uses weir_a of room/a.c" in done.stderr


def test_a_circle_of_headers_is_named(tmp_path):
    files = {"a.c": calls("a", "b"), "a.h": '#include "room/b.h"', "b.h": '#include "room/a.h"'}
    done = build_and_check(tmp_path, files)
    assert done.returncode == 1
    assert "room/b.h includes room/a.h" in done.stderr


def test_a_build_without_objects_does_not_pass(tmp_path):
    assert "build it first" in build_and_check(tmp_path, {}).stderr


def test_the_project_has_no_circles(build):
    done = check(build, ROOT)
    assert done.returncode == 0, done.stderr
