"""Pipes, devices and terminals at either end of a run."""

import fcntl
import os
import pty
import re
import resource
import select
import signal
import struct
import subprocess
import termios
import time

import pytest

from support.pipelines import declare

COPY = declare("s", "n INT") + "SELECT * FROM s;"


@pytest.mark.parametrize(
    "line", ["--version", "init s.csv", "explain job.sql", "why job.sql --key k", "run job.sql"]
)
def test_a_full_standard_output_fails(folder, line):
    folder.write("job.sql", COPY)
    folder.write("s.csv", "n\n1\n")
    with open("/dev/full", "w") as full:
        done = folder.weir(*line.split(), stdout=full, status=1)
    assert "standard output: No space left on device" in done.stderr


@pytest.mark.parametrize("flag", ["--rejects", "--ledger"])
def test_a_full_device_fails_but_costs_no_file(folder, flag):
    folder.write("s.csv", "n\n1\nx\n")
    done = folder.run(COPY, "--out", "out.csv", flag, "/dev/full", status=1)
    assert "cannot write /dev/full: No space left on device" in done.stderr
    assert folder.read("out.csv").split() == ["N", "1"]


def test_output_to_a_named_pipe(folder):
    folder.write("s.csv", "n\n1\n2\n")
    os.mkfifo("out.csv")
    process = folder.start(COPY, "--out", "out.csv")
    assert folder.read("out.csv").split() == ["N", "1", "2"]
    assert process.wait() == 0 and (folder.path / "out.csv").is_fifo()


def test_one_named_pipe_feeds_two_sources(folder):
    os.mkfifo("pipe")
    sql = declare("a", "n INT") + declare("b", "n INT")
    sql += "CREATE STREAM c AS SELECT n FROM a; INSERT INTO c SELECT -n AS n FROM b;"
    process = folder.start(sql, "--in", "a=pipe", "--in", "b=pipe", "--out", "out.jsonl")
    folder.write("pipe", "n\n1\n2\n")
    assert process.wait(60) == 0
    assert sorted(row["N"] for row in folder.rows("out.jsonl")) == [-2, -1, 1, 2]


@pytest.mark.parametrize("line", ["run job.sql", "why job.sql --key k", "init s.csv"])
def test_no_room_for_the_copy_of_a_pipe(folder, line):
    def limit():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))

    os.mkfifo("s.csv")
    folder.write("job.sql", COPY)
    process = folder.weir.start(*line.split(), stderr=subprocess.PIPE, preexec_fn=limit)
    folder.write("s.csv", "n\n" + "1\n" * 100)
    assert "File too large. Set TMPDIR to a folder with room" in process.communicate()[1]
    assert process.returncode == 1


def test_the_bar_fits_its_terminal(folder):
    folder.write("s.csv", "n\n" + "1\n" * 2_000_000)
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 24, 40, 0, 0))
    process = folder.start(COPY, "--out", "out.csv", stderr=theirs)
    os.close(theirs)
    shown = b""
    while not (bar := re.search(rb"\r(\[(#*) *\] +(\d+)%[^\r\033]*)[\r\033]", shown)):
        # Pauses make the run last long enough for a bar, however fast the machine is.
        process.send_signal(signal.SIGSTOP)
        time.sleep(0.05)
        process.send_signal(signal.SIGCONT)
        if select.select([ours], [], [], 0.01)[0]:
            shown += os.read(ours, 4096)
    process.kill()
    os.close(ours)
    assert len(bar[1]) == 39 and len(bar[2]) == int(bar[3]) // 5
