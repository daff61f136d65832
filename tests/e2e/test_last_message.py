"""Whatever signal ends the command, in whichever thread, it leaves a message."""

import ctypes
import resource
import signal
from pathlib import Path

import pytest

from support.kafka_job import result, source

COPY = source("STREAM", "orders", "k STRING KEY, v STRING") + result(
    "STREAM", "SELECT * FROM orders"
)


@pytest.mark.parametrize(
    ("thread", "number"),
    [
        ("rdk:main", signal.SIGSEGV),
        ("weir-worker", signal.SIGBUS),
        ("weir-disk", signal.SIGILL),
        ("weir", signal.SIGABRT),
        ("weir", signal.SIGUSR1),
    ],
)
def test_a_deadly_signal_is_named(job, monkeypatch, thread, number):
    monkeypatch.setenv("ASAN_OPTIONS", "handle_segv=0:handle_sigbus=0")
    job.create("orders")
    job.send("orders a=tea@1000")
    process = job.start(COPY, "--threads", 2)
    resource.prlimit(process.pid, resource.RLIMIT_CORE, (0, 0))
    job.await_results(1)
    tasks = Path(f"/proc/{process.pid}/task").iterdir()
    chosen = min(int(task.name) for task in tasks if (task / "comm").read_text().strip() == thread)
    assert ctypes.CDLL(None).tgkill(process.pid, chosen, number) == 0
    assert process.wait(20) == -number
    told = f"crashed with {number.name} in thread '{thread}'"
    assert (told if number != signal.SIGUSR1 else "ended by SIGUSR1") in job.log.read_text()
