"""examples/purchases: one answer from C and from SQL, with any number of partitions."""

import pytest

from support import ROOT
from support.pipelines import parse_lines

EXAMPLE = ROOT / "examples/purchases"
ENRICHED = [
    "u1,kettle,3499,Ada,north",
    "u2,lamp,1850,Bilal,east",
    "u3,notebook,450,Chen,east",
    "u1,mug,799,Ada,north",
    "u4,backpack,5900,Dagny,north",
    "u5,umbrella,1575,Emeka,west",
    "u2,candle,625,Bilal,east",
    "u3,scarf,2450,Chen,east",
    "u4,bottle,1299,Dagny,north",
]


@pytest.mark.parametrize("partitions", [1, 4, 7])
def test_c_and_sql_agree_in_the_driver(program, partitions):
    purchases = program("examples/purchases/purchases")
    arguments = [partitions, "users.csv", "purchases.csv"]
    from_c = purchases(*arguments, cwd=EXAMPLE).stdout.splitlines()
    assert purchases(*arguments, "purchases.sql", cwd=EXAMPLE).stdout.splitlines() == from_c
    results = [line.split(": ") for line in from_c if line.startswith("partition")]
    assert [row for _, row in results] == ENRICHED
    assert (len({place for place, _ in results}) > 1) == (partitions > 1)
    assert sum(line.startswith("rejected (no match): purchases") for line in from_c) == 3


def test_the_command_agrees_on_files(weir, tmp_path):
    done = weir("run", EXAMPLE / "purchases.sql", "--rejects", tmp_path / "rejects.jsonl")
    assert [",".join(map(str, row.values())) for row in parse_lines(done.stdout)] == ENRICHED
    assert 'rejected 3 as "no match"' in done.stderr
    rejects = parse_lines((tmp_path / "rejects.jsonl").read_text())
    assert [(r["topic"], r["offset"]) for r in rejects] == [("purchases", n) for n in (2, 6, 10)]
    fields = "reason step detail topic partition offset timestamp key value file line original"
    assert list(rejects[0]) == fields.split()
    assert "teapot" in rejects[0]["value"].values()


def test_the_command_agrees_on_kafka(weir, broker, tmp_path):
    sql = (EXAMPLE / "purchases.sql").read_text()
    topics = {name: broker.unique(name) for name in ("users", "purchases", "enriched")}
    for name, topic in topics.items():
        sql = sql.replace(f"KAFKA_TOPIC='{name}'", f"KAFKA_TOPIC='{topic}'")
        if name != "enriched":
            lines = (EXAMPLE / f"{name}.csv").read_text().splitlines()[1:]
            broker.produce(broker.create_topic(topic, 4), [line.split(",", 1) for line in lines])
    (tmp_path / "job.sql").write_text(sql)
    (tmp_path / "kafka.conf").write_text(f"# local\nbootstrap.servers = {broker.address}\n")
    app = broker.unique("shop")
    options = ["-F", "kafka.conf", "--app", app, "--state-dir", "state", "--exit-at-end"]
    done = weir("run", "job.sql", *options, "--ledger", "-", cwd=tmp_path)
    rows = [(r.key + b"," + r.value).decode() for r in broker.read(topics["enriched"])]
    assert sorted(rows) == sorted(ENRICHED)
    assert len(broker.read(f"{app}-rejects")) == 3
    assert '"no match": 3' in done.stdout and 'rejected 3 as "no match"' in done.stderr
