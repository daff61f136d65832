"""Whatever is wrong with the cluster or the settings ends in recovery or in one clear message."""

import resource
import shutil
import signal
import subprocess
import time
from functools import partial

import pytest
from confluent_kafka import TopicPartition
from confluent_kafka.admin import NewPartitions

from e2e.shop import Shop, only_error, order, text
from support import ROOT
from support.broker import Broker, free_ports, wait_until


@pytest.fixture
def offline(e2e_app, tmp_path):
    shop = Shop(e2e_app, Broker(f"127.0.0.1:{free_ports(1)}", {"log_level": 0}), tmp_path)
    shop.defaults["parts"] = "copies"
    return shop


def test_an_unreachable_broker(offline):
    assert f"cannot reach Kafka at {offline.broker.address}" in offline.refusal()
    assert "[librdkafka]" not in offline.last_output


@pytest.mark.parametrize(
    "setting",
    [
        "enable.auto.commit=true",
        "isolation.level=read_uncommitted",
        "auto.offset.reset=latest",
        "topic.acks=1",
        "enable.idempotence=false",
        "transactional.id=mine",
        "group.id=mine",
        "partition.assignment.strategy=range",
        "no.such.setting=1",
    ],
)
def test_settings_that_break_a_guarantee_are_refused_by_name(offline, setting):
    assert f"'{setting.split('=')[0]}'" in offline.refusal(status=2, X=setting)


@pytest.mark.parametrize(
    "setting", ["hunter2", "sasl.pasword.secret=hunter2", "ssl.key.pem=hunter2"]
)
def test_a_misplaced_secret_is_not_shown(offline, setting):
    offline.refusal(status=2, X=["security.protocol=ssl", setting], log=3)
    assert "hunter2" not in offline.last_output


def test_a_missing_source_creates_nothing(shop):
    assert f"source topic '{shop.topic('orders')}' does not exist" in shop.refusal(parts="counts")
    assert not [name for name in shop.broker.topics() if name.startswith(shop.app)]


def test_joined_topics_of_different_widths(shop):
    shop.create("copies", partitions=2)
    shop.broker.create_topic(shop.topic("payments"), 3)
    message = shop.refusal(status=2, parts="paid")
    assert shop.topic("orders") in message and shop.topic("payments") in message


def test_internal_topics_made_beforehand_are_checked(shop):
    shop.create("counts").order(10)
    changelog = f"{shop.app}-counts-changelog"
    shop.broker.create_topic(changelog, 2, {"retention.ms": "86400000"})
    assert "retention.ms=-1" in shop.refusal()
    for partitions, complaint in (3, "this topology needs 2"), (2, "did not write"):
        shop.broker.delete_topic(changelog)
        shop.broker.create_topic(changelog, partitions, {"retention.ms": "-1"})
        shop.broker.produce(changelog, [("from", "java")])
        assert complaint in shop.refusal()


def test_input_deleted_before_it_was_read(shop):
    shop.create("copies", partitions=1).order(10).run()
    shop.order(10)
    doomed = [TopicPartition(shop.topic("orders"), 0, 14)]
    for done in shop.broker.admin.delete_records(doomed).values():
        done.result()
    message = shop.refusal()
    assert "offsets 10 to 13" in message and "--accept-gaps" in message
    assert shop.run(accept_gaps=1)["report"]["skipped"] == 4
    assert text(shop.read("copies")) == [order(n)[:2] for n in [*range(10), *range(14, 20)]]


def test_a_changelog_that_lost_its_start_is_not_rebuilt_from(shop):
    shop.create("counts", partitions=1).order(10).run()
    shop.order(10).run()
    changelog = f"{shop.app}-counts-changelog"
    for done in shop.broker.admin.delete_records([TopicPartition(changelog, 0, 1)]).values():
        done.result()
    shop.order(10).run()  # its own copy is whole
    message = only_error(shop.start(state="empty").wait(status=1).log)
    assert changelog in message and "cannot be rebuilt" in message


def test_a_source_that_grows_stops_the_application(shop):
    instance = shop.create("counts").order(10).start().wait_for(phase="running", lag=0)
    orders = shop.topic("orders")
    shop.broker.admin.create_partitions([NewPartitions(orders, 3)])[orders].result()
    assert "went from 2 to 3 partitions" in only_error(instance.wait(status=1).log)
    assert "has 3 partitions, but the stored state was built when it had 2" in shop.refusal()


def test_a_deleted_and_then_recreated_changelog(shop):
    shop.create("counts").order(50).run()
    instance = shop.start().wait_for(phase="running")
    changelog = f"{shop.app}-counts-changelog"
    shop.broker.delete_topic(changelog)
    shop.order(50)
    assert f"'{changelog}' was deleted" in only_error(instance.wait(status=1).log)
    assert "store 'counts' went with it" in shop.refusal()
    shop.broker.create_topic(changelog, 2, {"retention.ms": "-1"})
    message = shop.refusal()
    assert changelog in message and "recreated" in message and "weir reset" in message


def test_a_recreated_source(shop):
    shop.create("copies").order(50).run()
    shop.broker.delete_topic(shop.topic("orders"))
    message = shop.create("copies").order(5).refusal()
    assert shop.topic("orders") in message and "recreated" in message and "weir reset" in message


def test_an_oversized_result_is_rejected_and_the_run_goes_on(shop):
    shop.create("doubles", partitions=1)
    shop.broker.create_topic(shop.topic("doubles"), 1, {"max.message.bytes": "20000"})
    small = [(f"k{n}", "x" * 4000) for n in range(20)]
    shop.write("orders", [("big", "x" * 600_000), ("over", "x" * 10_000), *small])
    shop.run()
    assert [r.key.decode() for r in shop.read("doubles")] == [key for key, _ in small]
    rejects = shop.broker.read(f"{shop.app}-rejects")
    assert [(r.key, dict(r.headers)["weir.reason"]) for r in rejects] == [
        (b"big", b"too large"),
        (b"over", b"too large"),
    ]


def test_large_records_pass_where_the_source_takes_them(shop):
    shop.create("counts,copies", partitions=1, config={"max.message.bytes": "5000000"})
    shop.write("orders", [("k", "u1," + "x" * 3_000_000)], {"message.max.bytes": 5_000_000})
    shop.run()
    assert [len(r.value) for r in shop.read("copies")] == [3_000_003]
    assert len(shop.read("counts")) == 1


def test_a_quota_makes_transactions_smaller_until_they_fit(shop):
    client = "--entity-type", "clients", "--entity-name", shop.app
    quota = "--alter", "--add-config", "producer_byte_rate=20000"
    tool = ROOT / "scripts/kafka", "tool", "ConfigCommand", "--bootstrap-server"
    subprocess.run([*tool, shop.broker.address, *quota, *client], check=True)
    shop.create("copies", partitions=1).write("orders", [("k", "x" * 100)] * 50_000)
    settings = [f"client.id={shop.app}", "transaction.timeout.ms=3000", "batch.size=10000"]
    instance = shop.start(X=settings)

    def report(figure):
        instance.assert_alive()
        return instance.printed.get("report", {}).get(figure, 0)

    wait_until(lambda: report("aborts"), "a timeout")
    stuck_at = report("lag")
    wait_until(lambda: 0 < report("lag") < stuck_at - 100, "smaller commits")


@pytest.mark.parametrize("seconds", [8, 3600], ids=["late", "never"])
def test_a_client_that_ignores_its_timeout_is_replaced(shop, monkeypatch, seconds):
    monkeypatch.setenv("STALL_OFFSETS_S", str(seconds))
    instance = shop.create("counts").order(300).start(X="weir.client=librdkafka")
    instance.wait_for(phase="running")
    wait_until(lambda: len(shop.read("counts")) >= 300, "the first results")
    shop.order(300)
    wait_until(lambda: len(shop.read("counts")) >= 600, "the other results")
    if seconds == 8:
        time.sleep(2)  # by then the old producer has made its call
    assert "did not return from sending offsets" in instance.stop().log
    shop.check_counts()


def test_a_damaged_state_folder_is_rebuilt(shop):
    shop.create("counts").order(200).run()
    for file in (shop.folder / "state").rglob("*"):
        if file.suffix == ".sst" or file.name.startswith("MANIFEST"):
            file.write_bytes(b"\xa5" * file.stat().st_size)
    shop.order(100).run()
    shop.check_counts()


def test_a_disk_that_refuses_writes_loses_nothing(shop):
    def limit_files():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (65536, 65536))

    command = shop.create("counts,tiers").order(5000).command
    shop.command = partial(command, preexec_fn=limit_files)
    assert str(shop.folder / "state") in shop.refusal()
    shop.command = command
    shop.run()
    shop.check_counts()


@pytest.fixture
def small_disk(shop):
    """A file system of 4 MiB, mounted at the shop's state folder."""
    folder = shop.folder / "state"
    folder.mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=4m", "tmpfs", folder]
    if subprocess.run(mount, capture_output=True, check=False).returncode:
        pytest.skip("this user may not mount a file system")
    yield folder
    subprocess.run(["umount", "--lazy", folder], check=True)


def test_a_full_disk_stops_the_run_until_there_is_room(shop, small_disk):
    shop.create("counts,tiers").order(5000)
    ballast = small_disk / "ballast"
    # It runs out on making the folder's files, on opening the database, and on a checkpoint.
    for free_kib in 0, 4, 12, 100:
        ballast.unlink(missing_ok=True)
        ballast.write_bytes(bytes(shutil.disk_usage(small_disk).free - 1024 * free_kib))
        message = shop.refusal()
        assert str(small_disk) in message and "No space left" in message and "free" in message
    ballast.unlink()
    assert "state_damaged" not in shop.order(100).run()["log"]
    shop.check_counts()


def test_a_state_folder_serves_one_process(shop):
    instance = shop.create("copies").start().wait_for(phase="running")
    assert str(shop.folder / "state") in shop.refusal()
    shutil.copytree(shop.folder / "state", shop.folder / "copy")
    twins = [instance, shop.start(state="copy")]
    loser, *_ = wait_until(lambda: [t for t in twins if t.process.poll()], "one to give way")
    assert "copy of this one's state folder" in only_error(loser.log)
