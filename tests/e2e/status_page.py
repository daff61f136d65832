"""The status page in headless Chromium, against a running pipeline. It is not part of CI.

    scripts/pytest tests/e2e/status_page.py

It needs `chromium` on the PATH, and leaves status-light.png and status-dark.png in the build.
"""

import base64
import json
import os
import random
import shutil
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import pytest

from support.broker import TIMEOUT_S, wait_until
from support.web import Server

SHOP = """
CREATE STREAM purchases (buyer STRING KEY, item STRING, cents INT)
  WITH (KAFKA_TOPIC='${T}purchases', VALUE_FORMAT='DELIMITED');
CREATE TABLE users (id STRING PRIMARY KEY, country STRING)
  WITH (KAFKA_TOPIC='${T}users', VALUE_FORMAT='DELIMITED', LOAD='first');
CREATE TABLE sales WITH (KAFKA_TOPIC='${T}sales') AS
  SELECT country, SUM(cents) AS cents
  FROM purchases p JOIN users u WAIT 3 SECONDS ON p.buyer = u.id GROUP BY country;
"""
HOSTILE = "<script>document.title='broken'</script>"
TOKEN = "open-sesame"
FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync --hide-scrollbars --remote-debugging-pipe"
)


class Tab:
    """Speaks the DevTools protocol, whose messages are JSON that ends with a zero byte."""

    def __init__(self, browser):
        self.browser, self.session, self.events = browser, {}, []
        target = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", **target, flatten=True)
        self.call("Log.enable")
        self.call("Runtime.enable")

    def call(self, method, **params):
        message = {"id": 1, "method": method, "params": params, **self.session}
        self.browser.stdin.write(json.dumps(message).encode() + b"\0")
        self.browser.stdin.flush()
        while "id" not in (answer := self._read()):
            self.events.append(answer)
        assert "error" not in answer, answer
        return answer["result"]

    def _read(self):
        text = bytearray()
        while (byte := self.browser.stdout.read(1)) != b"\0":
            assert byte, "Chromium has ended"
            text += byte
        return json.loads(text)

    def evaluate(self, expression):
        result = self.call("Runtime.evaluate", expression=expression, returnByValue=True)
        return result["result"].get("value")

    def text(self, selector):
        return self.evaluate(f"document.querySelector({selector!r})?.textContent") or ""

    def photograph(self, scheme, path):
        features = [{"name": "prefers-color-scheme", "value": scheme}]
        self.call("Emulation.setEmulatedMedia", features=features)
        height = self.evaluate("document.body.scrollHeight")
        size = {"width": 1280, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.call("Emulation.setDeviceMetricsOverride", **size)
        path.write_bytes(base64.b64decode(self.call("Page.captureScreenshot")["data"]))


@pytest.fixture
def tab(tmp_path):
    chromium = shutil.which("chromium")
    assert chromium, "install chromium"
    flags = [*FLAGS.split(), "--window-size=1280,900", f"--user-data-dir={tmp_path}/chromium"]
    flags += ["--no-sandbox"] * (os.geteuid() == 0)
    command = ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >&2', "sh", chromium, *flags]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as browser:
        try:
            yield Tab(browser)
        finally:
            browser.terminate()


def sell(job, enough):
    producer, dice = job.broker.producer(), random.Random(1)
    while not enough.wait(0.05):
        for _ in range(dice.randrange(200)):
            buyer = dice.randrange(1030)
            key = HOSTILE if buyer >= 1020 else f"user-{buyer}"
            producer.produce(job.prefix + "purchases", f"tea,{dice.randrange(900)}", key)
    assert producer.flush(TIMEOUT_S) == 0


def test_counts_move_and_text_stays_text(job, tab, build):
    job.create("purchases", "users", partitions=2)
    job.send(*(f"users user-{i}={('NZ', 'PE', 'KE')[i % 3]}@1" for i in range(1000)))
    server = Server(job, SHOP, token=TOKEN, env={**os.environ, "WEIR_HTTP_TOKEN": TOKEN})
    tab.call("Page.navigate", url=server.url.replace("//", f"//anyone:{TOKEN}@"))
    wait_until(lambda: tab.text("#phase") == "running", "the page")
    enough = Event()
    with ThreadPoolExecutor() as pool:
        selling = pool.submit(sell, job, enough)
        try:
            counts = set()
            until = time.monotonic() + 20
            wait_until(lambda: counts.add(tab.text(".step.sink")) or len(counts) > 3, "counts")
            wait_until(lambda: time.monotonic() > until, "some history")
            wait_until(lambda: HOSTILE in tab.text("#rejects"), "the key among the rejects")
            for scheme in ("light", "dark"):
                tab.photograph(scheme, build / f"status-{scheme}.png")
        finally:
            enough.set()
    selling.result()
    assert tab.evaluate("[document.scripts.length, document.title]") == [1, f"{job.app} · Weir"]
    complaints = {"Log.entryAdded", "Runtime.exceptionThrown"}
    assert [event for event in tab.events if event["method"] in complaints] == []
    server.stop()
    wait_until(lambda: tab.text("#phase") == "not answering", "the page to notice")
