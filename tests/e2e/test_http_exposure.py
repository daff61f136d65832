"""What `weir run --http` gives away when it listens beyond loopback."""

import os

from support.broker import wait_until
from support.kafka_job import result, source
from support.web import Server

TOKEN = "correct-horse-battery"
SCRIPT = source("TABLE", "customers", "k STRING PRIMARY KEY, name STRING, age INT")
SCRIPT += result("TABLE", "SELECT k, age FROM customers")


class OpenServer(Server):
    """It listens on every address, and the test asks it over loopback."""

    host = "0.0.0.0"


def start(job, **options):
    job.create("customers")
    job.send("customers c1=Ada-Secret,36@1000", "customers c2=Bob-Secret,unknown@1000")
    server = OpenServer(job, SCRIPT, **options)
    wait_until(lambda: '"undecodable":1' in server.get("/ledger").text.replace(" ", ""), "a reject")
    return server


def test_without_a_token_it_serves_figures_but_no_records(job):
    server = start(job)
    for path in (
        "/state",
        "/state/",
        "/state/CUSTOMERS",
        "/state/customers?key=c1",
        "/%73tate/out",
    ):
        answer = server.settled(path)
        assert answer.status == 403 and "--http-token-file" in answer.text, path
    for path in ("/live", "/ready", "/metrics", "/ledger", "/status.json", "/"):
        answer = server.settled(path)
        assert answer.status == 200 and "Secret" not in answer.text, path
    assert server.status()["rejects"] == []
    server.stop()


def test_with_a_token_it_serves_records_to_those_who_show_it(job):
    server = start(job, token=TOKEN, env={**os.environ, "WEIR_HTTP_TOKEN": TOKEN})
    assert server.get("/state/customers", {}).status == 401
    assert server.values("customers", key="c1")[0]["NAME"] == "Ada-Secret"
    assert "Bob-Secret" in server.status()["rejects"][0]["value"]
    server.stop()
