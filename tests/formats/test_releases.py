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


def price_at(parts, key, time):
    """The value that the table of prices had for `key` at that time, or "" if it had none."""
    stored = [m for part in parts["topics"]["prices"]["partitions"] for m in part["messages"]]
    versions = [(at, k, value) for _, at, k, value in stored]
    versions += [(at, k, value) for k, value, at in parts["inputs"]["prices"]]
    earlier = [(at, value or "") for at, k, value in versions if k == key and at <= time]
    return max(earlier, default=(0, ""))[1]


def with_lost_history_mended(parts, answer):
    """Release 0.1 gave a null for a view whose price had left the table's history. Such a view now
    gets its price, or is rejected if 0.1 had already dropped that version."""
    expected = parts["answer"]
    joined, rejects = [], list(expected["kept-rejects"])
    for key, value in expected["stream.as-of"]:
        view, _, price = value.partition("+")
        right = [key, f"{view}+{price_at(parts, key, int(view.partition('/v')[2]))}"]
        if price or right in answer["stream.as-of"]:
            joined.append(right)
        else:
            rejects.append([key, view])
    mended = {"stream.as-of": joined, "kept-rejects": rejects}
    return expected | {topic: sorted(rows, key=repr) for topic, rows in mended.items()}


def carry_on(release, every_store, broker, state):
    """Returns how much of a changelog it had to replay."""
    parts = fixture.Fixture(release).read()
    fixture.load(broker, parts["topics"])
    fixture.produce(broker, parts["inputs"])
    replayed = int(fixture.run(every_store, broker, state).stdout)
    answer = fixture.answer(broker)
    for topic, rows in with_lost_history_mended(parts, answer).items():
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
