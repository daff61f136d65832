"""The workloads in Flink SQL, exactly-once and on one slot, as a second peer."""

import subprocess
import time
from pathlib import Path
from typing import Any

from engines import Jvm, Run
from file_runs import ROOT

VERSION = "2.0.0"
JARS = Path.home() / f".cache/weir-flink/{VERSION}"
BUILD = ROOT / "build/flink"

# Flink calls a record late once the watermark has passed it, which is what a grace period does.
TIMED = (
    "at_time TIMESTAMP_LTZ(3) METADATA FROM 'timestamp' VIRTUAL, "
    "WATERMARK FOR at_time AS at_time - INTERVAL '5' SECOND"
)
ENRICHED = "item STRING, amount BIGINT, name STRING, region STRING"

# The columns of each table, and the query. A table with a primary key holds upserts.
JOBS = {
    "filter": (
        {
            "purchases": "id STRING, user_id STRING, item STRING, category STRING, amount BIGINT, "
            "quantity BIGINT",
            "results": "k STRING, user_id STRING, item STRING, total BIGINT",
        },
        "SELECT id, user_id, item, amount * quantity FROM purchases "
        "WHERE amount >= 5000 AND category <> 'gifts'",
    ),
    "enrich": (
        {
            "purchases": f"id STRING, user_id STRING, item STRING, amount BIGINT, {TIMED}",
            "users": f"k STRING PRIMARY KEY NOT ENFORCED, name STRING, region STRING, {TIMED}",
            "results": f"k STRING, id STRING, {ENRICHED}",
        },
        "SELECT user_id, id, item, amount, name, region FROM purchases p "
        "JOIN users FOR SYSTEM_TIME AS OF p.at_time u ON p.user_id = u.k",
    ),
    "window": (
        {
            "purchases": f"user_id STRING, amount BIGINT, {TIMED}",
            "results": "k BYTES, n BIGINT, total BIGINT",
        },
        "SELECT WINDOW_KEY(user_id, CAST(window_start AS TIMESTAMP_LTZ(3))), COUNT(*), SUM(amount) "
        "FROM TABLE(TUMBLE(TABLE purchases, DESCRIPTOR(at_time), INTERVAL '1' MINUTE)) "
        "GROUP BY user_id, window_start, window_end",
    ),
    "attribute": (
        {
            "purchases": f"id STRING, user_id STRING, amount BIGINT, {TIMED}",
            "clicks": f"id STRING, user_id STRING, campaign STRING, {TIMED}",
            "results": "k STRING, id STRING, amount BIGINT, click_id STRING, campaign STRING",
        },
        "SELECT p.user_id, p.id, amount, c.id, campaign FROM purchases p LEFT JOIN clicks c "
        "ON p.user_id = c.user_id AND c.at_time BETWEEN p.at_time - INTERVAL '10' SECOND "
        "AND p.at_time + INTERVAL '10' SECOND",
    ),
    "fk": (
        {
            "purchases": "k STRING PRIMARY KEY NOT ENFORCED, user_id STRING, item STRING, "
            "amount BIGINT",
            "users": "k STRING PRIMARY KEY NOT ENFORCED, name STRING, region STRING",
            "results": f"k STRING PRIMARY KEY NOT ENFORCED, user_id STRING, {ENRICHED}",
        },
        "SELECT p.k, user_id, item, amount, name, region FROM purchases p "
        "JOIN users u ON p.user_id = u.k",
    ),
}


def build() -> str:
    """Downloads Flink if need be, and returns the peer's class path."""
    source = ROOT / "bench/flink"
    if not JARS.is_dir():
        part = JARS.with_name(f"{VERSION}.part")
        where = f"-Dflink.version={VERSION}", f"-DoutputDirectory={part}"
        maven = ["mvn", "--quiet", "--batch-mode", "--file", str(source / "jars.xml"), *where]
        subprocess.run([*maven, "dependency:copy-dependencies"], check=True)
        part.rename(JARS)
    path = f"{BUILD}:{JARS}/*"
    main = str(source / "FlinkPeer.java")
    subprocess.run(["javac", "-proc:none", "-cp", path, "-d", str(BUILD), main], check=True)
    return path


def declare(name: str, columns: str, topic: str, address: str) -> str:
    is_upsert = "PRIMARY KEY" in columns
    options = {
        "connector": "upsert-kafka" if is_upsert else "kafka",
        "topic": topic,
        "properties.bootstrap.servers": address,
        "value.format": "json",
    }
    if columns.startswith("k "):
        options |= {"key.format": "raw", "value.fields-include": "EXCEPT_KEY"}
        options |= {} if is_upsert else {"key.fields": "k"}
    if name == "results":
        options |= {
            "sink.delivery-guarantee": "exactly-once",
            "sink.transactional-id-prefix": topic,
            "properties.transaction.timeout.ms": "600000",
            "properties.compression.type": "lz4",
            "properties.batch.size": "262144",
            "properties.linger.ms": "100",
        }
    else:
        options |= {
            "scan.bounded.mode": "latest-offset",
            "properties.isolation.level": "read_committed",
            "properties.max.poll.records": "5000",
        }
        options |= {} if is_upsert else {"scan.startup.mode": "earliest-offset"}
    listed = ", ".join(f"'{key}' = '{value}'" for key, value in options.items())
    return f"CREATE TABLE {name} ({columns}) WITH ({listed});\n"


class Flink(Jvm):
    """A run is charged from the job's submission to its end, less the JIT's threads."""

    name = "Flink"

    def __init__(self, java: str, broker: Any, folder: Path) -> None:
        self.broker, self.folder = broker, folder
        super().__init__(java, ["-Xmx4g", "-Xmn512m"], build(), "FlinkPeer", str(folder / "flink"))

    def run(self, workload: str, prefix: str, _topics: list[str], output: str) -> Run:
        tables, query = JOBS[workload]
        script = self.folder / f"{output}.sql"
        topics = {name: prefix + name for name in tables} | {"results": output}
        declared = (declare(t, tables[t], topics[t], self.broker.address) for t in tables)
        script.write_text(f"{''.join(declared)}INSERT INTO results {query};\n")
        self.order(str(script), "running")
        started, before = time.monotonic(), self.spent()
        self.expect("done")
        return Run(self.spent() - before, time.monotonic() - started, self.peak_mib())
