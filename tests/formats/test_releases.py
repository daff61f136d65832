"""This build carries on from what each release stored, and refuses what a later one might."""

import shutil

import pytest

import abi
from formats import fixture
from support.broker import Broker, Record

RELEASES = sorted(abi.pinned())


def bumped(data):
    """Every format leads with its version."""
    return bytes([data[0] + 1]) + data[1:]


@pytest.mark.parametrize("release", RELEASES)
def test_a_release_is_carried_on(release, program, tmp_path, subtests):
    every_store, state = program("tests/formats/every_store"), tmp_path / "state"
    stored = fixture.Fixture(release)
    parts = stored.read()

    def carry_on():
        fixture.load(broker, parts["topics"])
        fixture.produce(broker, parts["inputs"])
        replayed = int(fixture.run(every_store, broker, state).stdout)
        answer = fixture.answer(broker)
        for topic, rows in parts["answer"].items():
            assert rows and answer[topic] == rows, topic
        return replayed

    def refuses(words):
        message = fixture.run(every_store, broker, state, status=1).stderr.splitlines()[-1]
        assert message.startswith("incompatible state: ") and words in message

    def append_newer(name, part="value"):
        """Repeats the last message of an internal topic, as a later release might write it."""
        last = broker.read(f"{fixture.APP}-{name}")[-1]
        last = last._replace(**{part: bumped(getattr(last, part))})
        broker.produce(f"{fixture.APP}-{name}", [Record(*last[:4])])

    with fixture.start_cluster(tmp_path / "kafka") as cluster:
        broker = Broker(cluster.address)
        with subtests.test("from the state folder"):
            stored.unpack_state(state)
            assert carry_on() == 0
        with subtests.test("from the topics alone"):
            fixture.empty(broker)
            shutil.rmtree(state)
            assert carry_on() > 0

        # Each of these is read before the ones above it, which stay in place.
        with subtests.test("a newer hop block"):
            append_newer("regrouped.hop-repartition")
            refuses("is not in this release's format; upgrade Weir")
        with subtests.test("newer progress"):
            append_newer("weir.progress-changelog")
            refuses("stored by a newer release; upgrade Weir")
        with subtests.test("a newer changelog message"):
            append_newer("weir.progress-changelog", "key")
            refuses("cannot restore state")
        with subtests.test("a newer receipt"):
            append_newer("weir.seeds-changelog")
            refuses("weir.seeds-changelog' was not written by this release")
        with subtests.test("a newer manifest"):
            append_newer("weir.manifest-changelog")
            refuses("weir.manifest-changelog' was not written by this release")
        with subtests.test("a newer state folder"):
            identity = state / fixture.APP / "weir.id"
            identity.write_text(identity.read_text().replace("weir state ", "weir state 9"))
            refuses("use a later release")
