"""The test application (app.c) with topics of its own, its input, and the right answers."""

import json
import signal
from collections import Counter, defaultdict

from support.broker import wait_until

USERS = 90  # orders name 100 users, so a tenth find none
START_MS = 1_700_000_000_000
QUICK_FAILOVER = [
    "session.timeout.ms=3000",
    "heartbeat.interval.ms=300",
    "transaction.timeout.ms=6000",
]


def order(n):
    return f"o{n}", f"u{n * 7 % 100},{n}", START_MS + n


def text(records):
    return [(r.key.decode(), r.value and r.value.decode()) for r in records]


def parse(output):
    """The last of each kind of line that the application printed."""
    found = {}
    for line in output.splitlines(keepends=True):
        if line.endswith("\n"):
            found.update(json.loads(line))
    return found


class Instance:
    """A process that runs until it is stopped. Its output goes to files."""

    def __init__(self, command, args, stem):
        self.out, self.err = stem.with_suffix(".out"), stem.with_suffix(".err")
        with self.out.open("w") as out, self.err.open("w") as err:
            self.process = command.start(*args, stdout=out, stderr=err)

    @property
    def printed(self):
        return parse(self.out.read_text())

    @property
    def log(self):
        return self.err.read_text()

    def assert_alive(self):
        status = self.process.poll()
        assert status is None, f"it ended with {status}:\n{self.log[-4000:]}"

    def wait_for(self, **wanted):
        """Waits until its report has these values."""

        def holds():
            self.assert_alive()
            return wanted.items() <= self.printed.get("report", {}).items()

        wait_until(holds, f"{wanted} in {self.out}")
        return self

    def wait(self, status=0):
        assert self.process.wait(90) == status, self.log[-4000:]
        return self

    def stop(self):
        self.process.send_signal(signal.SIGTERM)
        return self.wait()

    def kill(self):
        self.process.kill()
        self.process.wait()


class Shop:
    def __init__(self, command, broker, folder):
        self.command, self.broker, self.folder = command, broker, folder
        self.app = broker.unique("shop")
        self.defaults = {"brokers": broker.address, "prefix": self.app, "app": self.app}
        self.defaults["T"] = "cleanup.policy=delete"  # the checks read every update of a table
        self.ordered = 0
        self.tiers = {}
        self.patience_s = 180  # for one run
        self._starts = 0

    def topic(self, name):
        return f"{self.app}.{name}"

    def create(self, parts, partitions=2, config=None):
        """Creates the sources of those parts of the topology, and loads the users."""
        self.defaults["parts"] = parts
        self.broker.create_topic(self.topic("orders"), partitions, config)
        for part, source in {"enriched": "users", "paid": "payments", "tiers": "accounts"}.items():
            if part in parts:
                self.broker.create_topic(self.topic(source), partitions)
        if "enriched" in parts:
            self.write("users", [(f"u{n}", f"name{n}", 1) for n in range(USERS)])
        return self

    def write(self, name, records, config=None):
        self.broker.produce(self.topic(name), records, config)

    def read(self, name):
        return self.broker.read(self.topic(name))

    def order(self, count):
        self.write("orders", map(order, range(self.ordered, self.ordered + count)))
        self.ordered += count
        return self

    def _args(self, options):
        options = {**self.defaults, "state": "state", **options}
        options["state"] = self.folder / options["state"]
        lists = {name: v if isinstance(v, list) else [v] for name, v in options.items()}
        return [f"{name}={value}" for name, values in lists.items() for value in values]

    def run(self, **options):
        """Runs to the end of the input, and returns what it printed and its "log"."""
        done = self.command(*self._args({"exit_at_end": 1, **options}), timeout=self.patience_s)
        return {**parse(done.stdout), "log": done.stderr}

    def refusal(self, status=1, **options):
        """The one error of a run that must fail."""
        done = self.command(*self._args({"exit_at_end": 1, **options}), status=status, timeout=60)
        self.last_output = done.stdout + done.stderr
        return only_error(done.stderr)

    def start(self, **options):
        self._starts += 1
        return Instance(self.command, self._args(options), self.folder / f"run{self._starts}")

    # The answers are worked out here, from the input alone.

    def _orders(self):
        return [
            (key, value, value.split(",")[0]) for key, value, _ in map(order, range(self.ordered))
        ]

    def check_copies(self):
        assert Counter(text(self.read("copies"))) == Counter(o[:2] for o in self._orders())

    def check_enriched(self):
        known = [(v, user) for _, v, user in self._orders() if int(user[1:]) < USERS]
        wanted = Counter((user, f"{v},name{user[1:]}") for v, user in known)
        assert Counter(text(self.read("enriched"))) == wanted
        rejects = self.broker.read(f"{self.app}-rejects")
        assert Counter(dict(r.headers)["weir.reason"] for r in rejects) == {
            b"no match": self.ordered - len(known)
        }

    def check_counts(self):
        """Each user's updates are 1, 2, 3 and so on, so any loss or repeat shows."""
        updates = defaultdict(list)
        for record in self.read("counts"):
            updates[record.key.decode()].append(int.from_bytes(record.value, "big"))
        totals = Counter(user for _, _, user in self._orders())
        assert updates == {user: list(range(1, n + 1)) for user, n in totals.items()}

    def check_paid(self):
        wanted = Counter((key, f"{value},paid") for key, value, _ in self._orders())
        assert Counter(text(self.read("paid"))) == wanted

    def check_tiers(self):
        rows = {key: value for key, value in dict(text(self.read("tiers"))).items() if value}
        assert rows == {
            key: f"{value},{self.tiers[user]}"
            for key, value, user in self._orders()
            if self.tiers.get(user)
        }


def only_error(log):
    errors = [line for line in log.splitlines() if line.startswith("error: ")]
    assert len(errors) == 1, log
    return errors[0]
