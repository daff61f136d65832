"""State that release 0.1 built on misplaced keys, or left in the future, carries on rightly."""

import json
import lzma

from formats import fixture, mishaps
from formats.mishaps import KEYS, T


def test_each_application_carries_on(weir, tmp_path):
    def load(app):
        fixture.load(broker, dumps[app], app)

    def send(app, placement, time=T + 3):
        mishaps.send(broker, f"{app}-orders", placement, time)

    def counts(topic):
        return set({r.key: r.value for r in broker.read(topic)}.values())

    def joined(app):
        rows = [r.value for r in broker.read(f"{app}-j")]
        return rows.count(b"%d,%d" % (T + 3, T))

    dumps = json.loads(lzma.decompress(mishaps.RECORDED.read_bytes()))
    with fixture.new_broker() as broker:
        # State lies where CRC32 put it, and keys from any other producer now find it there. In the
        # second, retention has left no record to tell that by.
        for app in ("crc32", "expired"):
            load(app)
            send(app, "crc32")
            send(app, "murmur2")
            mishaps.run(weir, broker, app, tmp_path)
            assert counts(f"{app}-n") == {b"4"}, app
        assert joined("crc32") == 2 * len(KEYS)

        load("custom")
        send("custom", "by number")
        mishaps.run(weir, broker, "custom", tmp_path)
        assert counts("custom-n") == {b"3"} and joined("custom") == len(KEYS)

        load("mixed")
        send("mixed", "murmur2")
        mishaps.run(weir, broker, "mixed", tmp_path)
        assert joined("mixed") == len(KEYS)

        load("split")
        refusal = mishaps.run(weir, broker, "split", tmp_path, status=None)
        assert refusal.returncode and "equal keys in different partitions" in refusal.stderr

        load("frozen")
        send("frozen", "murmur2", T + 60000)
        send("frozen", "murmur2", T + 60001)
        mishaps.run(weir, broker, "frozen", tmp_path)
        assert counts("frozen-n") == {b"4"}
        later = {r.key: r.value for r in broker.read("frozen-w") if r.timestamp > T + 1}
        assert list(later.values()) == [b"2"] * len(KEYS)
