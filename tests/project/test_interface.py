"""What scripts rely on. Lines are added to interface.txt, and never removed or changed."""

import json
import re
from pathlib import Path

from support.broker import free_ports, wait_until
from support.kafka_job import result, source
from support.pipelines import declare, json_lines, parse_lines
from support.web import Server

RELEASED = Path(__file__).with_name("interface.txt").read_text().splitlines()


def check(found, *subjects):
    released = {line for line in RELEASED if line.split()[0] in subjects}
    assert sorted(released - set(found)) == [], "these were released, and must stay"
    assert sorted(set(found) - released) == [], "add these to interface.txt"


def fields(subject, *objects):
    return {f"{subject} {k} {type(v).__name__}" for each in objects for k, v in each.items()}


def test_commands_and_options(weir):
    found = set()
    for command in re.findall(r"^  (\w+)  ", weir("--help").stdout, re.M):
        usage = weir(command, "--help").stdout
        for flag, value in re.findall(r"^  (-[\w-]+) (\S*)", usage, re.M):
            found |= {f"option {command} {flag} {word}".strip() for word in value.split("|")}
    check(found, "option")


def test_exit_statuses(folder):
    folder.write("job.sql", declare("s", "n INT") + "SELECT * FROM s;")
    folder.write("bad.sql", "SELECT;")
    folder.write("s.jsonl", '{"n": 1}\n{"n": "one"}\n')
    for name, refused in ("passing", "SELECT;"), ("failing", declare("s", "n INT")):
        folder.write(name, json_lines([{"id": "a", "statements": [refused], "expect_error": True}]))
    nowhere = f"127.0.0.1:{free_ports(1)}"
    for line in RELEASED:
        if line.startswith("exit "):
            _, status, *arguments = line.replace("BROKERS", nowhere).split()
            folder.weir(*arguments, status=int(status))


def test_the_fields_of_files_and_logs(folder):
    sql = declare("s", "k STRING KEY, n INT") + declare(
        "t", "k STRING PRIMARY KEY, v INT", kind="TABLE"
    )
    folder.write("s.jsonl", '{"k": "a", "n": 1}')
    folder.write("t.jsonl", '{"k": "b", "v": 1}')
    options = "--ledger", "ledger.json", "--rejects", "rejects.jsonl", "--log-format", "json"
    done = folder.run(sql + "SELECT s.k, n, v FROM s JOIN t ON s.k = t.k;", *options)
    ledger = json.loads(folder.read("ledger.json"))
    found = fields("ledger", ledger) | fields("step", *ledger["steps"])
    found |= {f"step-kind {step['kind']}" for step in ledger["steps"]}
    found |= fields("advice", *ledger["advice"]) | fields("reject", *folder.rows("rejects.jsonl"))
    found |= fields("log", *parse_lines(done.stderr))
    check(found, "ledger", "step", "step-kind", "advice", "reject", "log")


def metrics(text):
    types = dict(re.findall(r"^# TYPE (\w+) (\w+)", text, re.M))
    for name, labels in re.findall(r"^(\w+)(\{.*\})? \S+$", text, re.M):
        pairs = dict(re.findall(r'(\w+)="([^"]*)"', labels))
        kind = types.get(name) or types[name.rpartition("_")[0]]
        yield " ".join(["metric", name, kind, *sorted(pairs)])
        yield from (f"{key} {pairs[key]}" for key in ("reason", "warning", "phase") if key in pairs)


def test_paths_metrics_and_the_headers_of_rejects(job):
    job.create("clicks")
    job.send("clicks a=1@1000", "clicks a=1@9000", "clicks a=1@1000")
    window = "WINDOW TUMBLING (SIZE 1 SECOND, RETENTION 1 HOUR, GRACE PERIOD 0 SECONDS)"
    sql = source("STREAM", "clicks", "k STRING KEY, page INT")
    server = Server(
        job, sql + result("TABLE", f"SELECT k, COUNT(*) FROM clicks {window} GROUP BY k")
    )
    wait_until(lambda: "weir_advice{" in server.get("/metrics").text, "the late record")
    wait_until(lambda: "weir_input_lag_offsets{" in server.get("/metrics").text, "the lag")

    found = set(metrics(server.get("/metrics").text))
    for path in (line.split()[1] for line in RELEASED if line.startswith("path ")):
        answer = server.settled(path)
        found.add(f"path {path} {answer.status} {answer.headers.get_content_type()}")
    page = server.query("out", limit=1).json()
    found |= fields("page", page) | fields("row", *page["rows"])
    found |= fields("tables", server.get("/state").json()) | fields(
        "probe", server.get("/live").json()
    )
    mistake = server.get("/state/out?unknown").json()
    found |= fields("mistake", mistake)
    found |= {
        f"parameter {name}" for name in re.split(", | or ", mistake["error"].split("use ")[1])
    }
    server.stop()
    found |= {f"header {name}" for name, _ in job.broker.read(f"{job.app}-rejects")[0].headers}
    subjects = "metric reason warning phase path page row tables probe mistake parameter header"
    check(found, *subjects.split())
