"""This build carries on from what each release stored, and refuses what a later one might."""

import re

import pytest

from formats import fixture
from support.broker import Record

pytestmark = pytest.mark.parametrize(
    "release", sorted(folder.name for folder in fixture.HERE.glob("releases/*"))
)

LATER_VERSION = bytes([99])
MARKERS = 2  # a checkpoint may lie just before the last commit marker of each partition
TRIMMED_AWAY = Record(None, b"\xfe")  # stands in for the last block of a hop that is now empty

# The topic, the part of a message that leads with the version, and the words of the refusal. Each
# is read earlier in a start than those before it, so these can stay in place. That order holds
# only within a partition, so all go to the first.
NEWER = [
    ("regrouped.hop-repartition", "value", "is not in this release's format; upgrade Weir"),
    ("weir.progress-changelog", "key", "a format that this release does not know"),
    ("weir.seeds-changelog", "value", "seeds-changelog' was not written by this release"),
    ("weir.manifest-changelog", "value", "manifest-changelog' was not written by this release"),
]


@pytest.fixture
def every_store(program):
    return program("tests/formats/every_store")


def comparable(rows):
    """Release 0.1 let rounding errors into the last digits of a standard deviation."""

    def shorten(found):
        return f'"SPREAD":{float(found[1]):.13g}'

    return [[key, value and re.sub(r'"SPREAD":([\d.E-]+)', shorten, value)] for key, value in rows]


def with_lost_history_rejected(expected, answer):
    """Release 0.1 gave a null for a row whose history was gone. Such a record is now a reject."""
    lost = [row for row in expected["stream.as-of"] if row not in answer["stream.as-of"]]
    assert all(value.endswith("+") for _, value in lost)
    rejects = expected["kept-rejects"] + [[key, value.removesuffix("+")] for key, value in lost]
    kept = [row for row in expected["stream.as-of"] if row not in lost]
    return expected | {"stream.as-of": kept, "kept-rejects": sorted(rejects, key=repr)}


def carry_on(release, every_store, broker, state):
    """Returns how much of a changelog it had to replay."""
    parts = fixture.Fixture(release).read()
    fixture.load(broker, parts["topics"])
    fixture.produce(broker, parts["inputs"])
    replayed = int(fixture.run(every_store, broker, state).stdout)
    answer = fixture.answer(broker)
    for topic, rows in with_lost_history_rejected(parts["answer"], answer).items():
        assert comparable(answer[topic]) == comparable(rows), topic
    return replayed


def test_the_fixture_has_something_everywhere(release):
    parts = fixture.Fixture(release).read()
    assert all(parts["answer"].values())
    assert fixture.idle_topics(parts["topics"]) == []


def test_it_carries_on_from_the_topics_alone(release, every_store, tmp_path):
    with fixture.new_broker() as broker:
        assert carry_on(release, every_store, broker, tmp_path) > MARKERS


def test_it_carries_on_from_the_folder_but_not_from_newer_formats(release, every_store, tmp_path):
    def refuses(words):
        message = fixture.run(every_store, broker, tmp_path, status=1).stderr.splitlines()[-1]
        assert message.startswith("incompatible state: ") and words in message

    fixture.Fixture(release).unpack_state(tmp_path)
    with fixture.new_broker() as broker:
        assert carry_on(release, every_store, broker, tmp_path) <= MARKERS

        for name, part, words in NEWER:
            last = (broker.read(f"{fixture.APP}-{name}") or [TRIMMED_AWAY])[-1]
            data = getattr(last, part)
            newer = last._replace(partition=0, **{part: LATER_VERSION + data[1:]})
            broker.produce(f"{fixture.APP}-{name}", [Record(*newer[:4])])
            refuses(words)
        identity = tmp_path / fixture.APP / "weir.id"
        identity.write_text(identity.read_text().replace("weir state ", "weir state 9"))
        refuses("use a later release")
