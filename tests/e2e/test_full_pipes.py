"""The first signal ends a run, even if nobody reads what it writes."""

import fcntl
import os
import signal
import struct
import termios

import pytest

from support.broker import wait_until
from support.pipelines import declare

COPY = declare("s", "n INT") + "SELECT * FROM s;"


@pytest.mark.parametrize(
    ("number", "source", "is_full_before"),
    [
        (signal.SIGTERM, "s.csv", False),
        (signal.SIGINT, "s.csv", False),
        (signal.SIGTERM, "-", False),
        (signal.SIGINT, "-", True),
    ],
)
def test_one_signal_is_enough(folder, number, source, is_full_before):
    folder.write("s.csv", "n\n" + "1234567\n" * 50_000)
    ours, theirs = os.pipe()
    room = fcntl.fcntl(theirs, fcntl.F_SETPIPE_SZ, 4096)
    if is_full_before:
        os.write(theirs, bytes(room))

    def is_blocked():
        held = struct.unpack("i", fcntl.ioctl(ours, termios.FIONREAD, bytes(4)))[0]
        with open(f"/proc/{process.pid}/stat") as stat:
            return held > 0 and stat.read().split()[2] == "S"

    with open("s.csv") as rows:
        process = folder.start(
            COPY,
            *("--in", source, "--ledger", "ledger.json"),
            stdin=rows,
            stdout=theirs,
            stderr=theirs,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )
    wait_until(is_blocked, "a full pipe")
    process.send_signal(number)
    assert process.wait(20) == -number
    assert folder.names() - {"ledger.json"} == {"job.sql", "s.csv"}
    os.close(ours)
    os.close(theirs)
