"""Settings that people bring along, and brokers and libraries that lack what Weir needs."""

import os
import socket
import socketserver
import struct
import threading
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from support.kafka_job import result, source

ORDERS = source("STREAM", "orders", "k STRING KEY, v STRING")
COPY = ORDERS + result("STREAM", "SELECT k, v FROM orders")
COUNT = ORDERS + result("TABLE", "SELECT v, COUNT(*) FROM orders GROUP BY v")
API_VERSIONS, FETCH, OFFSET_FETCH, DELETE_RECORDS = 18, 1, 9, 21
TRANSACTIONS = 24, 25, 26, 28
INIT_PRODUCER_ID = 22
NATIVE = "the native client reads and writes records"
FALLBACK = "reads and writes records, which takes more CPU, because "


@pytest.fixture
def one_order(job):
    job.create("orders")
    job.send("orders a=tea@1000")
    return job


def test_librdkafkas_own_defaults_are_taken(one_order):
    defaults = {
        "message.timeout.ms": 300_000,
        "delivery.timeout.ms": 300_000,
        "socket.timeout.ms": 60_000,
        "request.timeout.ms": 30_000,
        "session.timeout.ms": 45_000,
        "heartbeat.interval.ms": 3000,
        "max.poll.interval.ms": 300_000,
        "max.in.flight.requests.per.connection": 1_000_000,
        "linger.ms": 5,
    }
    one_order.run(COPY, *(f"-X{name}={value}" for name, value in defaults.items()))
    assert one_order.values() == ["tea"]


def test_weirs_defaults_yield_to_a_setting(one_order):
    one_order.run(COPY, "-Xmax.poll.interval.ms=8000", "-Xreconnect.backoff.ms=1100")
    assert one_order.values() == ["tea"]


def test_the_newer_group_protocol_is_refused_with_the_reason(job):
    said = job.run(COPY, "-Xgroup.protocol=consumer", status=2).stderr
    assert "'group.protocol' cannot be changed" in said and "classic" in said


@pytest.mark.parametrize(
    ("variable", "settings", "said"),
    [
        ("", [], NATIVE),
        ("", ["linger.ms=5", "compression.type=zstd", "acks=all"], NATIVE),
        ("", ["client.rack=a"], FALLBACK + "the native client does not know the setting 'client.r"),
        ("", ["weir.client=librdkafka"], FALLBACK + "weir.client"),
        ("librdkafka", [], FALLBACK + "WEIR_KAFKA_CLIENT"),
        ("librdkafka", ["weir.client=auto"], NATIVE),
    ],
)
def test_the_start_says_which_client_runs_and_why(one_order, monkeypatch, variable, settings, said):
    monkeypatch.setenv("WEIR_KAFKA_CLIENT", variable)
    log = one_order.run(COPY, "--threads", 2, *(f"-X{setting}" for setting in settings)).stderr
    assert said in log and log.count("reads and writes records") == 1
    assert one_order.values() == ["tea"]


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        (["weir.client=java"], "must be auto, native or librdkafka"),
        (["weir.client=native", "client.rack=a"], "does not know the setting 'client.rack'"),
        (["weir.client=native", "security.protocol=sasl_ssl"], "cannot log in with GSSAPI"),
    ],
)
def test_a_client_that_cannot_be_had(job, settings, cause):
    assert cause in job.run(COPY, *(f"-X{setting}" for setting in settings), status=2).stderr


def receive(connection):
    head = connection.recv(4, socket.MSG_WAITALL)
    return head and head + connection.recv(int.from_bytes(head, "big"), socket.MSG_WAITALL)


def hide_versions(reply, newest):
    """Edits version 3 of the reply to ApiVersions. A newest version of None hides that API."""
    edited = bytearray(reply)
    for at in range(11, 11 + 7 * (reply[10] - 1), 7):
        key, least, most = struct.unpack_from(">hhh", reply, at)
        if newest.get(key, most) is None:
            key += 1000
        struct.pack_into(">hhh", edited, at, key, least, newest.get(key, most))
    return edited


@contextmanager
def lesser_broker(broker, newest):
    """The address of a proxy for the test's broker, which offers fewer requests than that does."""
    host, port = broker.address.split(",")[0].split(":")

    class Proxy(socketserver.BaseRequestHandler):
        def handle(self):
            real, own = (host.encode() + struct.pack(">i", p) for p in (int(port), listening))
            with suppress(OSError), socket.create_connection((host, port)) as upstream:
                while request := receive(self.request):
                    upstream.sendall(request)
                    reply = receive(upstream).replace(real, own)
                    if struct.unpack_from(">hh", request, 4) == (API_VERSIONS, 3):
                        reply = hide_versions(reply, newest)
                    self.request.sendall(reply)

    with socketserver.ThreadingTCPServer((host, 0), Proxy) as server:
        server.daemon_threads, listening = True, server.server_address[1]
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield f"{host}:{listening}"
        finally:
            server.shutdown()


@pytest.mark.parametrize(
    ("newest", "cause"),
    [
        ({OFFSET_FETCH: 6}, "older than Kafka 2.5"),
        (dict.fromkeys(TRANSACTIONS), "does not support transactions"),
        (dict.fromkeys([INIT_PRODUCER_ID, *TRANSACTIONS]), "does not support transactions"),
    ],
    ids=["old", "no transactions", "no producer ids"],
)
def test_a_broker_that_cannot_do_exactly_once_is_named(one_order, newest, cause):
    with lesser_broker(one_order.broker, newest) as address:
        assert cause in one_order.run(COPY, "--brokers", address, status=1, timeout=40).stderr
        assert one_order.values() == []
        if INIT_PRODUCER_ID not in newest:
            one_order.run(COPY, "--brokers", address, "--at-least-once", timeout=40)
            assert one_order.values() == ["tea"]


def test_a_broker_too_old_for_the_native_client_gets_librdkafka(one_order):
    with lesser_broker(one_order.broker, {FETCH: 10}) as address:
        old = COPY, "--brokers", address
        refusal = one_order.run(*old, "-Xweir.client=native", status=1, timeout=40).stderr
        log = one_order.run(*old, "-Xweir.client=auto", timeout=40).stderr
    assert "lacks the version of Fetch" in refusal
    assert FALLBACK + "a broker lacks the version of Fetch" in log and NATIVE not in log
    assert one_order.values() == ["tea"]


def test_a_broker_that_cannot_delete_records_is_named(one_order, monkeypatch):
    monkeypatch.setenv("ASAN_OPTIONS", "detect_leaks=0")  # librdkafka leaks the unsent request
    with lesser_broker(one_order.broker, {DELETE_RECORDS: None}) as address:
        said = one_order.run(COUNT, "--brokers", address, timeout=40).stderr
    assert "does not support DeleteRecords" in said and one_order.values() == ["1"]


def test_topic_ids_are_read_if_the_library_that_runs_can(one_order):
    """The recreated topic is as long as the old one, so only its id tells them apart."""
    cache = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"))
    libraries = cache / "weir/librdkafka-2.14/lib"
    if not libraries.is_dir():
        pytest.skip("it needs `scripts/setup librdkafka`")
    names = "librdkafka.so.1", "libssl.so.3", "libcrypto.so.3"  # it needs its own OpenSSL
    newer = os.environ | {
        "LD_PRELOAD": " ".join(str(libraries / name) for name in names),
        "ASAN_OPTIONS": "verify_asan_link_order=0:detect_leaks=0",
    }
    one_order.run(COUNT, env=newer)
    one_order.broker.delete_topic(one_order.prefix + "orders")
    one_order.create("orders")
    one_order.send("orders a=tea@1000", "orders b=pot@2000")
    assert "recreated" in one_order.run(COUNT, env=newer, status=1).stderr


@pytest.mark.parametrize(
    ("options", "status", "cause"),
    [
        (["--oauth-token-file", "no-such-file"], 1, "cannot read no-such-file"),
        (["--oauth-token-command", "echo hunter2; exit 3"], 1, "exited with status 3"),
        (["--oauth-token-command", "true"], 1, "it is empty"),
        (["--oauth-token-command", "echo hunter2 1700000000"], 1, "expired already"),
        (["--oauth-token-command", "echo Bearer hunter2"], 1, "give only the token"),
        (["--oauth-token-file", "f", "-Xsasl.mechanism=PLAIN"], 2, "choose another login"),
        (["-Xsecurity.protocol=sasl_ssl", "-Xsasl.mechanism=OAUTHBEARER"], 2, "needs tokens"),
    ],
)
def test_a_token_that_cannot_be_had(job, options, status, cause):
    said = job.run(COPY, *options, "--log-level", "debug", status=status).stderr
    assert cause in said and "hunter2" not in said
