"""Generated scripts give the same answer on a real broker as on files.

`tests/scripts/on-kafka` runs any range of seeds. The input is written before the run.
"""

import json
import os
from collections import Counter

import pytest

FIRST, LAST = map(int, os.environ.get("WEIR_SCRIPT_SEEDS", "1 2").split())
# The input is years old, but for a few records that are decades ahead.
ANY_TIME = {"retention.ms": "-1", "message.timestamp.after.max.ms": str(2**63 - 1)}


def as_bytes(text):
    return None if text is None else text.encode("latin-1")


def fields_of(record):
    return as_bytes(record["key"]), as_bytes(record["payload"]), record["ts"]


def answer_of(records, is_table):
    """A table's last rows or a stream's records, without those of the sentinels."""
    kept = [record[:3] for record in records if not (record[0] or b"").startswith(b"z")]
    if not is_table:
        return Counter(kept)
    last = {key: value for key, value, _ in kept}
    return {key: value for key, value in last.items() if value is not None}


@pytest.fixture(autouse=True)
def delete_topics(job, broker):
    """The topics of a few hundred scripts would use up the broker's file descriptors."""
    yield
    names = [name for name in broker.topics() if name.startswith((job.prefix, f"{job.app}-"))]
    for deletion in broker.admin.delete_topics(names).values():
        deletion.result()


@pytest.mark.parametrize("seed", range(FIRST, LAST + 1))
def test_a_script_gives_its_answer_on_files(program, job, broker, seed):
    example = json.loads(program("weir_scripts")("--json", seed).stdout)
    job.create(*example["sources"], partitions=example["partitions"], config=ANY_TIME)
    for topic in example["sources"]:
        records = [(*fields_of(r), r["partition"]) for r in example["input"] if r["topic"] == topic]
        broker.produce(job.prefix + topic, records)

    job.run(example["script"], "--threads", 1 + seed % 2)

    written = broker.read_all([job.prefix + topic for topic in example["is_table"]])
    for topic, is_table in example["is_table"].items():
        wanted = [fields_of(r) for r in example["answer"] if r["topic"] == topic]
        got = answer_of(written[job.prefix + topic], is_table)
        assert got == answer_of(wanted, is_table), f"{topic} differs in\n{example['script']}"
