"""`weir run --http`: metrics, probes, state queries, the token and bad requests."""

import base64
import json
import os
import re
import shutil
import socket
import subprocess
import time
from contextlib import ExitStack, suppress
from http.client import HTTPException
from pathlib import Path
from types import SimpleNamespace

import pytest

from support import ROOT
from support.broker import TIMEOUT_S, wait_until
from support.kafka_job import KafkaJob, result, source
from support.web import Server

CLICKS = source("STREAM", "clicks", "id STRING KEY, page INT")
COUNTS = CLICKS + result("TABLE", "SELECT id, COUNT(*) AS n FROM clicks GROUP BY id")
TABLES = (
    CLICKS
    + source("TABLE", "pages", "page STRING PRIMARY KEY, title STRING", "HISTORY='1 HOUR'")
    + """
CREATE TABLE `per-id` WITH (KAFKA_TOPIC='${T}ids') AS SELECT id, COUNT(*) * 10 AS tens FROM clicks
  WINDOW TUMBLING (SIZE 1 SECOND) GROUP BY id HAVING COUNT(*) < 3;
CREATE TABLE pairs WITH (KAFKA_TOPIC='${T}pairs', FORMAT='JSON') AS
  SELECT id, page, COUNT(*) AS n FROM clicks GROUP BY id, page;
CREATE TABLE titles WITH (KAFKA_TOPIC='${T}titles') AS SELECT page, UCASE(title) AS t FROM pages;
"""
)
WINDOWS = "per-id"
TOKEN = "correct-horse-battery"


def samples(text):
    """{(name, label value, ...): value}"""
    found = {}
    for name, labels, value in re.findall(r"^weir_(\w+)(\{.*\})? (\S+)$", text, re.MULTILINE):
        values = map(json.loads, re.findall(r'=("(?:[^"\\]|\\.)*")', labels))
        key = (name, *values)
        assert key not in found
        found[key] = float(value)
    return found


def check_metrics(server, text):
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    program = shutil.which("promtool") or shutil.which(cache / "weir/promtool")
    assert program, "there is no promtool; run scripts/setup promtool"
    promtool = [program, "check", "metrics"]
    checked = subprocess.run(promtool, input=text, text=True, capture_output=True)
    assert (checked.returncode, checked.stdout, checked.stderr) == (0, "", "")
    expected = {}
    for step in json.loads(server.ledger.read_text())["steps"]:
        name = step["name"]
        expected["step_waiting", name] = step["waiting"]
        for field in ("in", "passed", "absorbed", "out"):
            expected[f"step_{field}_total", name] = step[field]
        for field in ("rejected", "warnings"):
            expected |= {(f"step_{field}_total", name, k): n for k, n in step[field].items()}
    metrics = samples(text)
    counted = {key: n for key, n in metrics.items() if key[0].startswith("step_") and n}
    assert counted == {key: n for key, n in expected.items() if n}
    return metrics


def check_windows(server):
    def found(**parameters):
        rows = server.query(WINDOWS, **parameters).json()["rows"]
        return [(row["key"], row["window_start"], row["value"]["TENS"]) for row in rows]

    everything = [("<script>", 0, 10), ("a", 0, 20), ("a", 1000, 10), ("b", 2000, 10)]
    assert sorted(found()) == everything
    assert found(key="a") == everything[1:3]
    assert found(key="a", reverse="true") == everything[2:0:-1]
    assert found(key="a", to_time=0) == everything[1:2]
    assert found(key="a", from_time="1970-01-01T00:00:01Z") == everything[2:3]
    assert sorted(found(from_key="a", to_key="b")) == everything[1:]
    assert found(key="c") == [], "HAVING leaves it out"
    assert found(key="absent") == []


def check_pages(server):
    whole = server.query("pairs").json()
    assert (len(whole["rows"]), whole["next"], whole["complete"]) == (5, None, True)
    pages = [server.query("pairs", limit=2).json()]
    while pages[-1]["next"]:
        pages.append(server.query("pairs", limit=2, after=pages[-1]["next"]).json())
    assert [len(page["rows"]) for page in pages] == [2, 2, 1]
    assert [row for page in pages for row in page["rows"]] == whole["rows"]


def check_mistakes(server):
    for path, status, words in [
        ("/state/nothing", 404, "/state lists"),
        ("/state/pairs?kye=a", 400, "no parameter 'kye'"),
        ("/state/pairs?limit=1&limit=2", 400, "twice"),
        ("/state/pairs?limit=10001", 400, "1 to 10000"),
        ("/state/pairs?after=xyz", 400, "`next`"),
        ("/state/pairs?after=00", 400, "`after`"),
        ("/state/pairs?reverse=2", 400, "true or false"),
        ("/state/pairs?from_time=noon", 400, "a time such as"),
        ("/state/pairs?from_time=5", 400, "has none"),
        ("/state/pairs?key=a", 400, "key: "),
        ("/state/pairs?key=null", 400, "null"),
        ('/state/pairs?key={"ID":"a","PAEG":1}', 400, "no column PAEG"),
        ("/other", 404, "no such page"),
    ]:
        answer = server.settled(path)
        assert (answer.status, words in answer.json()["error"]) == (status, True), answer.text
    assert server.get("/state", {"Host": "elsewhere.example"}).status == 403
    assert server.get("/state", {"Host": "localhost:1"}).status == 200
    assert server.get("/state", method="DELETE").status == 405


def test_queries_and_metrics_of_one_process(job):
    job.create("clicks", "pages", partitions=2)
    job.send("clicks a=1@100", "clicks a=1@200", "clicks <script>=1@300", "clicks a=2@1100")
    job.send("clicks b=1@2100", *["clicks c=1@2200"] * 3, "clicks <b>=oops@2300")
    job.send("pages 1=old@100", "pages 1=new@500")
    server = Server(job, TABLES)
    wait_until(lambda: sum(v["N"] for v in server.values("pairs")) == 8, "the clicks")
    wait_until(lambda: server.values("titles") == [{"PAGE": "1", "T": "NEW"}], "the pages")
    wait_until(lambda: job_has_read(server, 11), "the reject")

    assert server.settled("/ready").json() == {"phase": "running"}
    assert {WINDOWS, "PAIRS", "PAGES", "TITLES"} <= set(server.get("/state").json()["tables"])
    assert server.values("pages", key=1, as_of=300) == [{"PAGE": "1", "TITLE": "old"}]
    assert server.values("pairs", key='{"page":1,"id":"a"}') == [{"ID": "a", "PAGE": 1, "N": 2}]
    check_windows(server)
    check_pages(server)
    check_mistakes(server)
    assert "default-src 'none'" in server.get("/").headers["Content-Security-Policy"]
    assert server.get("/status.js").text == (ROOT / "src/http/page/status.js").read_text()

    def steady_metrics():
        text = server.get("/metrics").text
        lags = [
            n for k, n in samples(text).items() if k[0] == "input_lag_offsets" and "source" in k
        ]
        return lags == [0] * 4 and text

    text = wait_until(steady_metrics, "no lag")
    ledger = server.get("/ledger").json()
    server.stop()
    assert ledger["steps"] == json.loads(server.ledger.read_text())["steps"]
    metrics = check_metrics(server, text)
    assert metrics["step_rejected_total", "CLICKS", "undecodable"] == 1
    assert metrics["commit_duration_seconds_count",] > 0
    assert 2.2 <= max(n for key, n in metrics.items() if key[0] == "input_event_time_seconds") < 3
    assert ("store_memory_entries", "PAIRS.aggregate", "0") in metrics


KINDS = (
    CLICKS
    + source("TABLE", "pages", "page INT PRIMARY KEY, title STRING", "KEY_FORMAT='JSON'")
    + source("TABLE", "homes", "id STRING PRIMARY KEY, page INT")
    + source("TABLE", "names", "id STRING PRIMARY KEY, name STRING", "GLOBAL=true")
    + """
CREATE TABLE visits WITH (KAFKA_TOPIC='${T}visits') AS SELECT c.id AS id, COUNT(name) AS n
  FROM clicks c JOIN names n ON c.id = n.id WINDOW SESSION (1 SECOND) GROUP BY c.id;
CREATE TABLE titled WITH (KAFKA_TOPIC='${T}titled', STORED=true) AS
  SELECT id, title FROM homes h JOIN pages p ON h.page = p.page;
CREATE TABLE filtered WITH (KAFKA_TOPIC='${T}filtered', STORED=true) AS
  SELECT id, title FROM homes h LEFT JOIN pages p ON h.page = p.page WHERE id <> 'a';
CREATE TABLE unstored WITH (KAFKA_TOPIC='${T}unstored') AS
  SELECT id, title FROM homes h JOIN pages p ON h.page = p.page;
"""
)


def test_sessions_global_tables_and_foreign_key_joins_on_two_processes(job):
    job.create("clicks", "pages", "homes", "names", partitions=2)
    ids = "a", "b", "d", "e"
    job.send("pages 1=one@1", "pages 2=two@1", *(f"names {k}={k.upper()}@1" for k in ids))
    job.send("homes a=1@10", "homes b=2@10", "homes d=2@10", "homes e=3@10")
    job.send(*(f"clicks {k}=1@{time}" for time in (1000, 2500, 1800, 9000) for k in ids))
    servers = [Server(job, KINDS, name=name) for name in "ab"]
    wait_until(lambda: all(s.status()["partitions_owned"] == 1 for s in servers), "a share each")
    redirected = set()

    def rows(table, key, **parameters):
        """What the first process answers, or the one that it redirects to."""
        answer = servers[0].query(table, key=key, **parameters)
        if answer.status == 307:
            redirected.add(table)
            answer = servers[1].settled(answer.headers["Location"].removeprefix(servers[1].url))
        return answer.json().get("rows", [])

    def titles(table):
        return {row["key"]: row["value"]["TITLE"] for k in ids for row in rows(table, k)}

    def sessions(key, **times):
        found = rows("visits", key, **times)
        return [(row["window_start"], row["window_end"], row["value"]["N"]) for row in found]

    both = [(1000, 2500, 3), (9000, 9000, 1)]
    wait_until(lambda: all(sessions(key) == both for key in ids), "the merged sessions")
    assert sessions("a", from_time=2000, to_time=2100) == both[:1]
    assert sessions("a", from_time=2501) == both[1:]

    wait_until(lambda: titles("titled") == {"a": "one", "b": "two", "d": "two"}, "the join")
    job.send("pages 1=~@20", "pages 2=deux@20")
    wait_until(lambda: titles("titled") == {"b": "deux", "d": "deux"}, "the fan-out")
    wait_until(lambda: titles("filtered") == {"b": "deux", "d": "deux", "e": None}, "the filter")
    assert "STORED=true" in servers[0].get("/state/unstored").json()["error"]

    for server in servers:
        page = server.query("names").json()
        assert ([row["key"] for row in page["rows"]], page["complete"]) == ([*ids], True)
        assert server.values("names", key="b") == [{"ID": "b", "NAME": "B"}]
        assert server.values("names", key="absent") == []
    assert redirected == {"visits", "titled", "filtered"}


def job_has_read(server, count):
    steps = server.get("/ledger").json()["steps"]
    return sum(step["in"] for step in steps if step["kind"] == "source") == count


def test_two_processes_answer_with_committed_values_while_partitions_move(job):
    keys = [f"k {i}&" for i in range(12)]
    job.create("clicks", partitions=3)
    job.create("out", partitions=3)
    job.broker.create_topic(job.prefix + "wide", 4)
    # The wider topic gives the application more partitions than the table has.
    sql = COUNTS + source("STREAM", "wide", "x INT")
    sql += "CREATE STREAM copy WITH (KAFKA_TOPIC='${T}copy') AS SELECT * FROM wide;"
    sql += "CREATE TABLE hopped WITH (KAFKA_TOPIC='${T}hopped') AS"
    sql += " SELECT UCASE(id) AS id, COUNT(*) AS n FROM clicks GROUP BY UCASE(id);"
    servers = [Server(job, sql)]
    seen = dict.fromkeys(keys, 0)
    redirected = set()
    producer, rounds = job.broker.producer(), 0

    def feed_and_ask():
        nonlocal rounds
        for key in keys:
            producer.produce(job.prefix + "clicks", b"1", key)
        assert producer.flush(TIMEOUT_S) == 0
        rounds += 1
        return ask_everyone()

    def ask_everyone():
        """A value that was shown and then rolled back, or a stale one, would make a count fall."""
        answered = 0
        for server, key in [(server, key) for server in servers for key in keys]:
            answer = server.get("/state/out?key=" + key.replace(" ", "+").replace("&", "%26"))
            if answer.status == 307:
                location = answer.headers["Location"]
                owners = [s for s in servers if location.startswith(s.url + "/")]
                assert server not in owners
                if owners:
                    answer = owners[0].get(location.removeprefix(owners[0].url))
                    redirected.add(server)
            assert answer.status in (200, 307, 503), answer.text
            if answer.status == 200:
                count = sum(row["value"]["N"] for row in answer.json()["rows"])
                assert count >= seen[key]
                seen[key] = count
                answered += count > 0
        return answered == len(servers) * len(keys)

    wait_until(feed_and_ask, "the first process")
    servers.append(Server(job, sql, name="b"))
    wait_until(lambda: feed_and_ask() and len(redirected) == 2, "redirects both ways")
    wait_until(lambda: ask_everyone() and set(seen.values()) == {rounds}, "the final counts")
    shares = [server.query("out").json() for server in servers]
    assert {row["partition"] for share in shares for row in share["rows"]} == {0, 1, 2}
    assert sorted(row["key"] for share in shares for row in share["rows"]) == sorted(keys)
    assert [share["complete"] for share in shares] == [False, False]
    for key in map(str.upper, keys):
        answers = {server.query("hopped", key=key).status: server for server in servers}
        assert set(answers) == {200, 307}
        owner, rows = answers[200], [{"ID": key, "N": rounds}]
        wait_until(lambda o=owner, k=key, r=rows: o.values("hopped", key=k) == r, "the hop")
    servers.pop().stop()
    wait_until(ask_everyone, "the first process to take over")
    assert set(seen.values()) == {rounds}


def test_a_value_is_shown_only_once_it_is_committed(job):
    job.create("clicks")
    job.send("clicks a=1@100")
    server = Server(job, COUNTS, "--max-rejects", 0)
    wait_until(lambda: server.values("out") == [{"ID": "a", "N": 1}], "the first count")
    # These come in one batch, whose last record fails the run before any of it commits.
    job.send(*["clicks a=1@200"] * 200, "clicks a=oops@300", config={"linger.ms": 1000})
    shown = {1}
    while server.process.poll() is None:
        with suppress(OSError, HTTPException):
            if (answer := server.get("/state/out?key=a")).status == 200:
                shown |= {row["value"]["N"] for row in answer.json()["rows"]}
        time.sleep(0.01)
    assert server.process.returncode == 1
    assert shown <= {int(value) for value in job.values()}


def exchange(server, request):
    """The start of the answer; empty if the server hangs up."""
    with socket.create_connection(("127.0.0.1", server.port), TIMEOUT_S) as connection:
        try:
            connection.sendall(request)
            return connection.recv(12)
        except ConnectionError:
            return b""


def test_bad_clients_get_nothing_and_stall_nothing(job):
    job.create("clicks")
    (job.folder / "token").write_text(TOKEN + "\n")
    server = Server(job, COUNTS, "--http-token-file", job.folder / "token", token=TOKEN)
    paths = ["/", "/status.js", "/status.css", "/status.json", "/metrics", "/ledger", "/state"]
    wrong = ["Bearer", f"Bearer {TOKEN[:-1]}", f"Bearer {TOKEN}x", TOKEN, "Basic !", "Basic Og=="]
    for path in [*paths, "/state/out", "/other", "/live/../metrics"]:
        for headers in [{}, *({"Authorization": value} for value in wrong)]:
            assert server.get(path, headers).status == 401
    password = base64.b64encode(f"anyone:{TOKEN}".encode()).decode()
    assert server.get("/", {"Authorization": f"Basic {password}"}).status == 200
    assert server.get("/live", {}).status == 200
    wait_until(lambda: server.get("/ready", {}).status == 200, "readiness")

    with ExitStack() as stack:
        for _ in range(40):
            slow = stack.enter_context(socket.create_connection(("127.0.0.1", server.port)))
            slow.sendall(b"GET /metrics HTTP/1.1\r\nHost: loc")
        for request in [
            b"GET /" + b"a" * 100_000 + b" HTTP/1.1\r\n\r\n",
            b"GET /live HTTP/1.1\r\nX: " + b"a" * 100_000 + b"\r\n\r\n",
            b"GET /live HTTP/1.1\r\nHost: x\r\nContent-Length: 99999999999\r\n\r\n",
            b"POST /live HTTP/1.1\r\nHost: x\r\nTransfer-Encoding: chunked\r\n\r\nzz\r\n",
            b"\x00\xff\xfe\r\n\r\n",
        ]:
            assert re.fullmatch(rb"(HTTP/1\.. 4\d\d)?", exchange(server, request))
        job.send("clicks a=1@100", "clicks <b>=oops@200")
        wait_until(lambda: job_has_read(server, 2), "both records")
        assert server.values("out", key="a") == [{"ID": "a", "N": 1}]
        assert all(TOKEN not in server.settled(path).text for path in paths)
        server.stop()
    assert TOKEN not in server.log.read_text()


@pytest.fixture
def silent_port():
    """A port of this test's own, on which nothing answers."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        yield listener.getsockname()[1]


def test_without_a_broker_it_is_live_but_not_ready(weir, tmp_path, silent_port):
    address = f"127.0.0.1:{silent_port}"
    job = KafkaJob(weir, SimpleNamespace(address=address, unique=str), tmp_path)
    server = Server(job, COUNTS, token=TOKEN, env={**os.environ, "WEIR_HTTP_TOKEN": TOKEN})
    assert [server.get(path, {}).status for path in ("/live", "/ready", "/")] == [200, 503, 401]
    assert server.get("/state/out").status == 503
    assert server.status()["lag"] == -1


@pytest.mark.parametrize(
    ("args", "status", "words"),
    [
        (["--http", "65536"], 2, "--http takes a port"),
        (["--http", "localhost"], 2, "--http takes a port"),
        (["--http", "0", "--http-advertise", "a/b:1"], 2, "takes HOST:PORT"),
        (["--http", "0", "--http-token-file", os.devnull], 2, "must hold one token"),
        (["--http", "0", "--http-token-file", "absent"], 2, "cannot read"),
        (["--http-token-file", "absent"], 2, "needs --http"),
        (["--http", "{taken}"], 1, "Address already in use"),
    ],
)
def test_mistakes_in_flags(weir, tmp_path, silent_port, args, status, words):
    job = KafkaJob(weir, SimpleNamespace(address=f"127.0.0.1:{silent_port}", unique=str), tmp_path)
    args = [arg.format(taken=silent_port) for arg in args]
    assert words in job.run(COUNTS, *args, status=status).stderr
