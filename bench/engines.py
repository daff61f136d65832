"""Runs a job to the end of its input on Weir or on Kafka Streams, and says what that cost."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace
from typing import Any, TypeVar

from confluent_kafka import TopicPartition
from file_runs import ROOT, measure
from workloads import Emit, Row, Spell, compact

sys.path.insert(0, str(ROOT / "tests"))
from support.broker import Broker, Cluster, free_ports
from support.certificates import make_certificate

PARTITIONS = 4
PATIENCE_SECONDS = 1200  # for one run of the peer
PEER_BUILD = ROOT / "build/peer"
JIT_THREADS = "C1 Compiler", "C2 Compiler"
T = TypeVar("T")


@dataclass
class Run:
    cpu_seconds: float
    wall_seconds: float
    peak_mib: float


@contextmanager
def own_broker(*settings: str) -> Iterator[tuple[Any, Path]]:
    """A broker on loopback, and a folder for state; both are gone afterwards."""
    with (
        tempfile.TemporaryDirectory(prefix="weir-bench-") as name,
        closing(Cluster(Path(name) / "kafka", *settings)) as cluster,
    ):
        yield Broker(cluster.address), Path(name)


def tls_listener(folder: Path) -> tuple[list[str], Any, list[str]]:
    """A broker's settings for a second listener, that listener, and Weir's flags for using it."""
    certificate, key = make_certificate(folder, "broker")
    (folder / "broker.pem").write_text(key.read_text() + certificate.read_text())
    address = f"127.0.0.1:{free_ports(1)}"
    both = f"PLAINTEXT://127.0.0.1:{{port}},SSL://{address}"
    settings = [
        f"listeners={both},CONTROLLER://127.0.0.1:{{controller_port}}",
        f"advertised.listeners={both}",
        "listener.security.protocol.map=PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,SSL:SSL",
        "ssl.keystore.type=PEM",
        f"ssl.keystore.location={folder / 'broker.pem'}",
    ]
    flags = ["-X", "security.protocol=ssl", "-X", f"ssl.ca.location={certificate}"]
    return settings, SimpleNamespace(address=address, unique=Broker.unique), flags


def load(
    broker: Any, topics: list[str], width: int, make: Callable[[Emit], T], spell: Spell = compact
) -> tuple[str, int, T]:
    """Writes what `make` emits to new topics. Returns their prefix, the count and its result."""
    prefix = broker.unique("in") + "-"
    for topic in topics:
        broker.create_topic(prefix + topic, width)
    producer = broker.producer({"compression.type": "lz4", "batch.size": 65536, "linger.ms": 200})
    count = 0

    def emit(topic: str, key: str, row: Row) -> None:
        nonlocal count
        count += 1
        while count % 10_000 == 0 and producer.poll(0) >= 0 and len(producer) > 50_000:
            producer.poll(0.01)
        producer.produce(prefix + topic, spell(row), key, timestamp=row["ts"])

    made = make(emit)
    if producer.flush(120) or sum(sum(broker.ends(prefix + topic)) for topic in topics) != count:
        sys.exit("the input was not written whole")
    return prefix, count, made


def weir_arguments(broker: Any, folder: Path, sql: str) -> tuple[list[Any], Path]:
    """For a new application. Its state folder comes second."""
    app = broker.unique("weir")
    script = folder / f"{app}.sql"
    script.write_text(sql)
    where = "--brokers", broker.address, "--app", app, "--state-dir", folder / app
    return ["run", script, *where, "-X", "compression.type=lz4"], folder / app


def run_to_end(program: Path, arguments: list[Any], state: Path) -> Run:
    """Charged for the whole process."""
    started = time.monotonic()
    cost = measure(program, *arguments)
    run = Run(cost.cpu_seconds, time.monotonic() - started, cost.peak_mib)
    shutil.rmtree(state)
    return run


def run_weir(weir: Path, broker: Any, folder: Path, sql: str, *flags: str) -> Run:
    arguments, state = weir_arguments(broker, folder, sql)
    return run_to_end(weir, [*arguments, *flags, "--exit-at-end"], state)


def run_c_filter(weir: Path, broker: Any, folder: Path, topic: str, output: str) -> Run:
    app = broker.unique("weir")
    arguments = [broker.address, app, folder / app, topic, output]
    return run_to_end(weir.parent / "bench/filter/bench_filter", arguments, folder / app)


def build_peer() -> str:
    """Returns its class path."""
    jars = subprocess.check_output([ROOT / "scripts/kafka", "classpath"], text=True).strip()
    source = ROOT / "bench/peer"
    path = f"{PEER_BUILD}:{jars}"
    sources = map(str, source.glob("*.java"))
    subprocess.run(
        ["javac", "-proc:none", "-cp", path, "-d", str(PEER_BUILD), *sources], check=True
    )
    return path


def cpu_seconds(stat: Path) -> float:
    fields = stat.read_text().rsplit(")", 1)[1].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


class Jvm:
    """A Java program that takes orders on its standard input, and answers each with a line."""

    name: str

    def __init__(self, java: str, memory: list[str], classpath: str, *program: str) -> None:
        tuning = (
            "-XX:+UseParallelGC",
            "--enable-native-access=ALL-UNNAMED",
            "-XX:-UseDynamicNumberOfCompilerThreads",
        )
        quiet = "-Dorg.slf4j.simpleLogger.defaultLogLevel=error"
        command = [java, *tuning, *memory, quiet, "-cp", classpath, *program]
        self.process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        )
        self.proc = Path(f"/proc/{self.process.pid}")

    def close(self) -> None:
        self.process.kill()
        self.process.wait()

    def expect(self, answer: str) -> None:
        assert self.process.stdout
        if self.process.stdout.readline().strip() != answer:
            sys.exit(f"{self.name} failed")

    def order(self, line: str, answer: str) -> None:
        print(line, file=self.process.stdin, flush=True)
        self.expect(answer)

    def spent(self) -> float:
        total = cpu_seconds(self.proc / "stat")
        for thread in (self.proc / "task").iterdir():
            try:
                if (thread / "comm").read_text().startswith(JIT_THREADS):
                    total -= cpu_seconds(thread / "stat")
            except OSError:
                continue  # it has just ended
        return total

    def peak_mib(self) -> float:
        return int((self.proc / "status").read_text().split("VmHWM:")[1].split()[0]) / 1024


class Peer(Jvm):
    """A run is charged from RUNNING until all is committed, less the JIT's threads."""

    name = "Kafka Streams"

    def __init__(
        self,
        java: str,
        classpath: str,
        broker: Any,
        folder: Path,
        store: str,
        memory_mib: int | None = None,
    ) -> None:
        """Half of `memory_mib` is for the heap and half for RocksDB. The JVM's own comes on top."""
        self.broker = broker
        memory = ["-Xmx2g", "-Xmn256m"]
        if memory_mib:
            memory = [f"-Xmx{memory_mib // 2}m", f"-Dpeer.rocksdb.bytes={memory_mib << 19}"]
        super().__init__(java, memory, classpath, "Peer", broker.address, str(folder), store)

    def await_end(self, app: str, inputs: list[str]) -> None:
        """Until the group has twice been seen at the end of every input and internal topic."""
        inner = [
            t for t in self.broker.topics() if t.startswith(app) and not t.endswith("changelog")
        ]
        settings = {"group.id": app, "isolation.level": "read_uncommitted"}
        with closing(self.broker.consumer(settings)) as probe:
            places = [
                TopicPartition(topic, number)
                for topic in inputs + inner
                for number in probe.list_topics(topic).topics[topic].partitions
            ]
            previous = None
            deadline = time.monotonic() + PATIENCE_SECONDS
            while self.process.poll() is None and time.monotonic() < deadline:
                done = [max(place.offset, 0) for place in probe.committed(places, 60)]
                # An internal topic ends with a transaction's marker.
                ends = (probe.get_watermark_offsets(p, 60)[1] - (p.topic in inner) for p in places)
                if done == previous and all(d >= end for d, end in zip(done, ends, strict=True)):
                    return
                previous = done
                time.sleep(0.2)
        sys.exit("Kafka Streams failed")

    def start(self, workload: str, prefix: str, output: str) -> str:
        """Returns the new application's id."""
        app = str(self.broker.unique("streams"))
        self.order(f"{workload} {app} {prefix} {output}", "running")
        return app

    def run(self, workload: str, prefix: str, topics: list[str], output: str) -> Run:
        app = self.start(workload, prefix, output)
        started, before = time.monotonic(), self.spent()
        self.await_end(app, [prefix + topic for topic in topics])
        run = Run(self.spent() - before, time.monotonic() - started, self.peak_mib())
        self.order("stop", "stopped")
        return run
