"""`weir run --brokers` on real data."""

import csv
import json
import signal
import subprocess
from collections import Counter

import pytest

from support.broker import free_ports, wait_until

PIPELINE = """
CREATE STREAM flights (tailnum STRING, flight INT)
  WITH (KAFKA_TOPIC='${app}.flights', VALUE_FORMAT='JSON');
CREATE TABLE planes (tailnum STRING PRIMARY KEY, seats INT)
  WITH (KAFKA_TOPIC='${app}.planes', VALUE_FORMAT='JSON', LOAD='first');
CREATE STREAM seated WITH (KAFKA_TOPIC='${app}.seated') AS
  SELECT f.tailnum AS tailnum, flight, seats FROM flights f JOIN planes p ON f.tailnum = p.tailnum;
"""


@pytest.fixture
def command(tmp_path):
    (tmp_path / "seated.sql").write_text(PIPELINE)

    def arguments(address, app):
        state = ["--state-dir", tmp_path / "state", "--ledger", tmp_path / "ledger.json"]
        options = ["--brokers", address, "--app", app, "--define", f"app={app}", *state]
        return ["run", tmp_path / "seated.sql", *options]

    return arguments


def rows(path):
    with path.open() as file:
        return list(csv.DictReader(file))


def test_flights_join_planes_across_a_kill(weir, command, broker, nycflights, tmp_path):
    app = broker.unique("flights")
    seats = {row["tailnum"]: int(row["seats"]) for row in rows(nycflights / "planes.csv")}
    flights = [(row["tailnum"], int(row["flight"])) for row in rows(nycflights / "flights.csv")]
    for name in "flights", "planes", "seated":
        broker.create_topic(f"{app}.{name}", 4)
    broker.produce(f"{app}.planes", [(k, json.dumps({"seats": n})) for k, n in seats.items()])
    broker.produce(
        f"{app}.flights",
        [
            (None, json.dumps({"tailnum": tail, "flight": n}), 0, i % 4)
            for i, (tail, n) in enumerate(flights)
        ],
    )

    def written():
        return sum(broker.ends(f"{app}.seated"))

    killed = weir.start(*command(broker.address, app), stderr=subprocess.DEVNULL)
    wait_until(lambda: written() > 0 or killed.poll(), "the first results")
    killed.kill()
    assert killed.wait() == -signal.SIGKILL
    weir(*command(broker.address, app), "--exit-at-end")

    results = [(r.key.decode(), json.loads(r.value)) for r in broker.read(f"{app}.seated")]
    assert len(results) == 284_170
    assert Counter((tail, row["FLIGHT"], row["SEATS"]) for tail, row in results) == Counter(
        (tail, n, seats[tail]) for tail, n in flights if tail in seats
    )
    steps = json.loads((tmp_path / "ledger.json").read_text())["steps"]
    assert sum(step["rejected"].get("no match", 0) for step in steps) == 52_606
    assert len(broker.read(f"{app}-rejects")) == 52_606


def test_a_broken_line_is_rejected_with_its_place(weir, command, broker):
    app = broker.unique("broken")
    flights = broker.create_topic(f"{app}.flights")
    broker.produce(broker.create_topic(f"{app}.planes"), [("N1", '{"seats": 2}')])
    good = '{"tailnum": "N1", "flight": 7}'
    broker.produce(flights, [(None, good), (None, '{"tailnum": '), (None, good)])
    assert "undecodable" in weir(*command(broker.address, app), "--exit-at-end").stderr
    assert len(broker.read(f"{app}.seated")) == 2
    (reject,) = broker.read(f"{app}-rejects")
    place = {"weir.reason": b"undecodable", "weir.topic": flights.encode(), "weir.offset": b"1"}
    assert reject.value == b'{"tailnum": ' and place.items() <= dict(reject.headers).items()


def test_a_reject_keeps_its_keys_bytes(weir, command, broker):
    app = broker.unique("unmatched")
    broker.create_topic(f"{app}.planes")
    broker.produce(broker.create_topic(f"{app}.flights"), [(None, '{"tailnum":"N2","flight":7}')])
    weir(*command(broker.address, app), "--exit-at-end")
    (reject,) = broker.read(f"{app}-rejects")
    assert (reject.key, json.loads(reject.value)) == (b"N2", {"TAILNUM": "N2", "FLIGHT": 7})


def test_a_missing_topic_and_an_unreachable_broker(weir, command, broker):
    app = broker.unique("absent")
    nowhere = f"127.0.0.1:{free_ports(1)}"
    for address, cause in (broker.address, "does not exist"), (nowhere, "cannot reach Kafka"):
        (line,) = weir(*command(address, app), status=1, timeout=30).stderr.splitlines()
        assert cause in line
