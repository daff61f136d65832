"""What the generator prints can be pasted into a shell."""

import os
import subprocess


def test_the_printed_commands_run(program, build, tmp_path):
    commands = program("weir_scripts")("--show", 1, 5).stdout
    path = {"PATH": f"{build}:{os.environ['PATH']}"}
    subprocess.run(["sh", "-ec", commands], cwd=tmp_path, env=os.environ | path, check=True)
    assert any(file.read_text() for file in tmp_path.glob("q?.jsonl"))
