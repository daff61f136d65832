"""TLS, logins and ACLs, on one broker that demands them."""

import base64
import json
import re
import time
from contextlib import closing, suppress
from pathlib import Path
from types import SimpleNamespace

import pytest
from confluent_kafka.admin import (
    AclBinding,
    AclOperation,
    AclPermissionType,
    ResourcePatternType,
    ResourceType,
    ScramCredentialInfo,
    ScramMechanism,
    UserScramCredentialUpsertion,
)

from e2e.shop import Shop
from support.broker import Broker, Cluster, free_ports, wait_until
from support.certificates import make_certificate
from support.kafka_job import KafkaJob, result, source
from support.web import Server

pytestmark = pytest.mark.kafka

COPY = source("STREAM", "orders", "k STRING KEY, v STRING") + result(
    "STREAM", "SELECT * FROM orders"
)
PASSWORD = "correct-horse-battery"
WRONG_PASSWORD = "wrong-horse-battery"
SESSION_S = 2  # of a login on the listener BRIEF
OPERATIONS = {
    "Read": AclOperation.READ,
    "Write": AclOperation.WRITE,
    "Create": AclOperation.CREATE,
    "Delete": AclOperation.DELETE,
    "DescribeConfigs": AclOperation.DESCRIBE_CONFIGS,
}


@pytest.fixture
def secure(tmp_path_factory):
    """`admin` and the client certificate may do anything; `limited` only what ACLs allow."""
    folder = tmp_path_factory.mktemp("secure")
    certificate, key = make_certificate(folder, "broker")
    client_certificate, client_key = make_certificate(folder, "client")
    (folder / "broker.pem").write_text(key.read_text() + certificate.read_text())
    tls_port = free_ports(3)
    listeners = enumerate(["SSL", "SASL_SSL", "BRIEF"], tls_port)
    addresses = ",".join(f"{name}://127.0.0.1:{port}" for port, name in listeners)
    logins = "org.apache.kafka.common.security"
    settings = [
        f"listeners=PLAINTEXT://127.0.0.1:{{port}},{addresses},"
        "CONTROLLER://127.0.0.1:{controller_port}",
        f"advertised.listeners=PLAINTEXT://127.0.0.1:{{port}},{addresses}",
        "listener.security.protocol.map="
        "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,SSL:SSL,SASL_SSL:SASL_SSL,BRIEF:SASL_SSL",
        "ssl.keystore.type=PEM",
        f"ssl.keystore.location={folder / 'broker.pem'}",
        "ssl.truststore.type=PEM",
        f"ssl.truststore.location={client_certificate}",
        "listener.name.ssl.ssl.client.auth=required",
        "sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-256,OAUTHBEARER",
        "listener.name.sasl_ssl.oauthbearer.sasl.jaas.config="
        f'{logins}.oauthbearer.OAuthBearerLoginModule required unsecuredLoginStringClaim_sub="b";',
        "listener.name.sasl_ssl.oauthbearer.connections.max.reauth.ms=3600000",
        f"listener.name.sasl_ssl.plain.sasl.jaas.config={logins}.plain.PlainLoginModule required "
        f'user_admin="{PASSWORD}" user_limited="{PASSWORD}";',
        "listener.name.sasl_ssl.scram-sha-256.sasl.jaas.config="
        f"{logins}.scram.ScramLoginModule required;",
        "listener.name.brief.sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-512",
        f"listener.name.brief.plain.connections.max.reauth.ms={SESSION_S * 1000}",
        f"listener.name.brief.plain.sasl.jaas.config={logins}.plain.PlainLoginModule required "
        f'user_admin="{PASSWORD}";',
        f"listener.name.brief.scram-sha-512.connections.max.reauth.ms={SESSION_S * 1000}",
        "listener.name.brief.scram-sha-512.sasl.jaas.config="
        f"{logins}.scram.ScramLoginModule required;",
        "authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "super.users=User:ANONYMOUS;User:admin;User:CN=client",
    ]
    with closing(Cluster(folder / "kafka", *settings)) as cluster:
        broker = Broker(cluster.address)
        for mechanism in ScramMechanism.SCRAM_SHA_256, ScramMechanism.SCRAM_SHA_512:
            scram = ScramCredentialInfo(mechanism, 4096)
            user = UserScramCredentialUpsertion("admin", scram, PASSWORD.encode())
            broker.admin.alter_user_scram_credentials([user])["admin"].result()

        def tls(*more):
            settings = ["security.protocol=ssl", f"ssl.ca.location={certificate}", *more]
            return {"brokers": f"127.0.0.1:{tls_port}", "X": settings, "log": 3}

        def login(user, password=PASSWORD, mechanism="PLAIN"):
            settings = ["security.protocol=sasl_ssl", f"sasl.mechanism={mechanism}"]
            settings += [
                f"sasl.username={user}",
                f"sasl.password={password}",
                "debug=security,conf",
            ]
            return {**tls(*settings), "brokers": f"127.0.0.1:{tls_port + 1}"}

        with_tokens = {
            "brokers": f"127.0.0.1:{tls_port + 1}",
            "X": f"ssl.ca.location={certificate}",
        }
        identity = (
            f"ssl.certificate.location={client_certificate}",
            f"ssl.key.location={client_key}",
        )
        yield SimpleNamespace(
            broker=broker,
            with_tokens=with_tokens,
            tls=tls,
            brief=f"127.0.0.1:{tls_port + 2}",
            login=login,
            identity=identity,
            stranger=client_certificate,
        )


def check_a_client_certificate_and_then_a_password(shop, secure):
    shop.run(**secure.tls(*secure.identity))
    assert PASSWORD not in shop.order(20).run(**secure.login("admin"))["log"]
    shop.check_counts()


def can_use_scram(shop):
    """librdkafka logs in too, whichever client reads and writes the records."""
    version = re.search(r"librdkafka (\d+)\.(\d+)", shop.refusal(status=2, X="unknown=1"))
    return tuple(map(int, version.groups())) >= (2, 6)


def with_client(login, client):
    return {**login, "X": [*login["X"], f"weir.client={client}"]}


def check_scram_works_or_names_the_version_that_it_needs(shop, secure):
    login = secure.login("admin", mechanism="SCRAM-SHA-256")
    if not can_use_scram(shop):
        assert "needs librdkafka 2.6.1" in shop.refusal(**login)
        return
    shop.run(**with_client(login, "native"))
    shop.order(20).run(**with_client(login, "librdkafka"))
    shop.check_counts()


def native_connections(pid):
    """The inodes of the sockets that the process watches with epoll, as librdkafka does not."""
    found = set()
    for descriptor in Path(f"/proc/{pid}/fdinfo").iterdir():
        with suppress(OSError):
            found.update(re.findall(r"^tfd:.* ino:(\w+)", descriptor.read_text(), re.M))
    return found


def check_the_native_client_logs_in_again_on_the_same_connections(shop, secure):
    """The broker hangs up on a request that comes after the session's end."""
    mechanism = "SCRAM-SHA-512" if can_use_scram(shop) else "PLAIN"
    login = with_client(secure.login("admin", mechanism=mechanism), "native")
    instance = shop.start(**{**login, "brokers": secure.brief})

    def count_more():
        shop.order(10)
        wait_until(lambda: len(shop.read("counts")) == shop.ordered, "the counts")
        return native_connections(instance.process.pid)

    def outlive_a_session():
        before = count_more()
        time.sleep(SESSION_S)
        return before and before == count_more()

    instance.wait_for(phase="running")
    wait_until(outlive_a_session, "connections that outlive their sessions")
    assert PASSWORD not in instance.stop().log
    shop.check_counts()


def check_a_wrong_password(shop, secure):
    assert "refused the login" in shop.refusal(**secure.login("admin", WRONG_PASSWORD))
    assert WRONG_PASSWORD not in shop.last_output


def check_certificates_that_are_not_trusted(shop, secure):
    untrusting = secure.tls(*secure.identity, f"ssl.ca.location={secure.stranger}")
    assert "certificate verify failed" in shop.refusal(**untrusting)
    assert "certificate" in shop.refusal(**secure.tls())


def token(user, seconds=3600):
    """An unsigned JWT, which Kafka takes unless it is given a validator. Also when it expires."""
    expiry = int(time.time()) + seconds
    parts = {"alg": "none"}, {"sub": user, "exp": expiry}
    encoded = [base64.urlsafe_b64encode(json.dumps(p).encode()).decode().strip("=") for p in parts]
    return ".".join([*encoded, ""]), expiry


def check_tokens_from_a_callback(shop, secure):
    good, expired = token("admin")[0], token("admin", -3600)[0]
    assert good not in shop.run(**secure.with_tokens, token=good, log=3)["log"]
    shop.check_counts()
    assert "refused the login" in shop.refusal(**secure.with_tokens, token=expired)
    assert expired not in shop.last_output


def check_tokens_from_a_command_and_renewed_from_a_file(job, secure):
    """This broker ends a session when its token expires."""
    login = "--brokers", secure.with_tokens["brokers"], "-X", secure.with_tokens["X"]
    file, calls = job.folder / "token", job.folder / "calls"
    job.create("orders")
    job.send("orders a=first@1000")
    file.write_text(token("admin")[0] + "\n")
    job.run(COPY, *login, "--oauth-token-command", f"echo called >> {calls}; cat {file}")
    assert calls.read_text() == "called\n"

    first, expiry = token("admin", 5)
    file.write_text(f"{first} {expiry}")
    process = job.start(COPY, *login, "--oauth-token-file", file, "--log-level", "debug")
    wait_until(lambda: "was given" in job.log.read_text(), "the start")
    second, later = token("admin")
    (job.folder / "next").write_text(f"{second}\n{later * 1000}\n")
    (job.folder / "next").replace(file)
    wait_until(lambda: time.time() > expiry + 1, "the first token's end")
    job.send("orders b=second@2000")
    job.await_results(2)
    process.terminate()
    assert process.wait(60) == 0 and job.values() == ["first", "second"]
    assert first not in job.log.read_text() and second not in job.log.read_text()


def binding(name, kind, operation):
    kinds = {"group": ResourceType.GROUP, "transactional id": ResourceType.TRANSACTIONAL_ID}
    return AclBinding(
        kinds.get(kind, ResourceType.TOPIC),
        name,
        ResourcePatternType.PREFIXED if kind == "transactional id" else ResourcePatternType.LITERAL,
        "User:limited",
        "*",
        OPERATIONS[operation],
        AclPermissionType.ALLOW,
    )


def grant(secure, bindings):
    for done in secure.broker.admin.create_acls(bindings).values():
        done.result()


def allow_all_but(secure, prefixes, denials):
    """`denials` are of one operation on one topic."""
    anyone = "User:limited", "*"
    kinds = ResourceType.TOPIC, ResourceType.GROUP, ResourceType.TRANSACTIONAL_ID
    allowed = ResourcePatternType.PREFIXED, *anyone, AclOperation.ALL, AclPermissionType.ALLOW
    bindings = [AclBinding(kind, prefix, *allowed) for kind in kinds for prefix in prefixes]
    for topic, operation in denials:
        denied = ResourcePatternType.LITERAL, *anyone, OPERATIONS[operation], AclPermissionType.DENY
        bindings.append(AclBinding(ResourceType.TOPIC, topic, *denied))
    grant(secure, bindings)


def check_a_limit_that_an_acl_hides(job, secure):
    job.create("orders")
    job.create("out", config={"max.message.bytes": 10_000})
    job.send("orders a=first@1000", f"orders big={'x' * 20_000}@2000", "orders b=last@3000")
    allow_all_but(secure, [job.prefix, job.app], [(job.prefix + "out", "DescribeConfigs")])
    login = secure.login("limited")
    job.run(COPY, "--brokers", login["brokers"], *(f"-X{setting}" for setting in login["X"]))
    assert job.values() == ["first", "last"] and job.rejects() == [("too large", "big")]


def check_computed_topics_that_acls_deny(shop, secure):
    free, closed = (shop.broker.create_topic(shop.topic(name)) for name in ("free", "closed"))
    allow_all_but(secure, [shop.app], [(closed, "Write")])
    routes = {"a": free, "hidden": "elsewhere", "closed": closed, "b": free}
    shop.create("routes", partitions=1).write("orders", [(k, f"{to},") for k, to in routes.items()])
    shop.run(**secure.login("limited"))
    assert [r.key for r in shop.read("free")] == [b"a", b"b"]
    assert sorted(r.key for r in shop.broker.read(f"{shop.app}-rejects")) == [b"closed", b"hidden"]


def check_the_command_runs_on_the_acls_that_it_explains_and_shows_no_secret(job, secure):
    sql = source("STREAM", "clicks", "k STRING KEY, page INT", "PARTITIONS=1")
    sql += "INSERT INTO clicks VALUES ('a', 1);"
    job.script.write_text(sql := sql + result("TABLE", "SELECT k, COUNT(*) FROM clicks GROUP BY k"))
    told = job.weir("explain", job.script, "--app", job.app, "--define", f"T={job.prefix}").stdout
    pattern = r"^  (\S+): (transactional id|\w+).*\n(?: {6}.*\n)*? {6}allow: (.*)"
    listed = re.findall(pattern, told[told.index("On Kafka") :], re.M)
    grant(secure, [binding(*what, acl) for *what, acls in listed for acl in acls.split(", ")])

    login = secure.login("limited")
    (job.folder / "login").write_text("\n".join(login["X"]))
    options = "--brokers", login["brokers"], "-F", job.folder / "login", "--log-level", "debug"
    server = Server(job, sql, *options)
    wait_until(lambda: server.values("out"), "the inserted row")
    shown = [server.get(path).text for path in ("/", "/status.json", "/metrics", "/ledger")]
    server.stop()
    assert PASSWORD not in "".join(shown) + server.log.read_text()
    assert job.values() == ["1"]


def check_the_listed_acls_suffice_and_a_missing_one_is_named(shop, secure):
    def allow(acls):
        grant(secure, [needed[acl] for acl in acls])

    needed = {
        (name, operation): binding(name, resource["kind"], operation)
        for name, resource in shop.run(resources=1)["resources"].items()
        for operation in resource["acls"].split(", ")
    }
    withheld = [
        (shop.topic("orders"), "Read"),
        (f"{shop.app}-counts-changelog", "Create"),
        (f"{shop.app}-", "Write"),
        (shop.app, "Read"),
        (f"{shop.app}-weir.progress-changelog", "Write"),
    ]
    allow(set(needed) - set(withheld))
    while withheld:  # the group and the transactional id are tried at the same time
        message = shop.refusal(**secure.login("limited"))
        named = [acl for acl in withheld if acl[0] in message]
        assert "ACL" in message and named, (withheld, message)
        allow(named[:1])
        withheld.remove(named[0])
    assert "not trimmed" not in shop.run(**secure.login("limited"))["log"]
    shop.check_counts()


def test_a_locked_down_broker(e2e_app, weir, secure, tmp_path):
    """One test, so that parallel runs start this broker once."""
    for check in (
        check_a_client_certificate_and_then_a_password,
        check_scram_works_or_names_the_version_that_it_needs,
        check_the_native_client_logs_in_again_on_the_same_connections,
        check_a_wrong_password,
        check_certificates_that_are_not_trusted,
        check_tokens_from_a_callback,
        check_the_listed_acls_suffice_and_a_missing_one_is_named,
    ):
        shop = Shop(e2e_app, secure.broker, tmp_path)
        check(shop.create("counts", partitions=1).order(20), secure)
    check_computed_topics_that_acls_deny(Shop(e2e_app, secure.broker, tmp_path), secure)
    for check in (
        check_the_command_runs_on_the_acls_that_it_explains_and_shows_no_secret,
        check_tokens_from_a_command_and_renewed_from_a_file,
        check_a_limit_that_an_acl_hides,
    ):
        (folder := tmp_path / check.__name__).mkdir()
        check(KafkaJob(weir, secure.broker, folder), secure)
