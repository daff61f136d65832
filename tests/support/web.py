"""A client for `weir run --http`."""

import http.client
import json
import re
from contextlib import closing
from typing import NamedTuple
from urllib.parse import quote, urlencode

from support.broker import TIMEOUT_S, wait_until


class Answer(NamedTuple):
    status: int
    headers: http.client.HTTPMessage
    text: str

    def json(self):
        return json.loads(self.text)


class Server:
    """A process of a KafkaJob, with a state folder and a port of its own."""

    host = None  # to listen on, if not the default

    def __init__(self, job, sql, *args, name="a", token=None, **options):
        self.token = token
        self.log = job.folder / f"{name}.log"
        self.ledger = job.folder / f"{name}.json"
        job.script.write_text(sql)
        where = "--brokers", job.broker.address, "--app", job.app, "--define", f"T={job.prefix}"
        address = f"{self.host}:0" if self.host else 0
        own = "--state-dir", job.folder / name, "--ledger", self.ledger, "--http", address
        with self.log.open("w") as log:
            self.process = job.weir.start(
                "run", job.script, *where, *own, *args, stderr=log, **options
            )
        self.port = int(wait_until(self._announcement, "the server's address")[1])
        self.url = f"http://127.0.0.1:{self.port}"

    def _announcement(self):
        assert self.process.poll() is None, self.log.read_text()
        return re.search(
            rf"http://{re.escape(self.host or '127.0.0.1')}:(\d+)/", self.log.read_text()
        )

    def get(self, path, headers=None, method="GET"):
        if headers is None:
            headers = {"Authorization": f"Bearer {self.token}"} if self.token else {}
        with closing(http.client.HTTPConnection("127.0.0.1", self.port, TIMEOUT_S)) as connection:
            connection.request(method, path, headers=headers)
            response = connection.getresponse()
            return Answer(response.status, response.headers, response.read().decode())

    def settled(self, path):
        """The first answer that is not "try again"."""
        return wait_until(lambda: (answer := self.get(path)).status != 503 and answer, path)

    def query(self, table, **parameters):
        return self.settled(f"/state/{quote(table)}?{urlencode(parameters)}")

    def values(self, table, **parameters):
        return [row["value"] for row in self.query(table, **parameters).json()["rows"]]

    def status(self):
        return self.get("/status.json").json()

    def stop(self):
        self.process.terminate()
        assert self.process.wait(TIMEOUT_S) == 0, self.log.read_text()
