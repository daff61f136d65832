"""Helpers for the tests that run the command on files."""

import json


def declare(name, columns, *settings, kind="STREAM"):
    listed = ", ".join([f"KAFKA_TOPIC='{name}'", "VALUE_FORMAT='JSON'", *settings])
    return f"CREATE {kind} {name} ({columns}) WITH ({listed});\n"


def json_lines(rows):
    return "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)


def parse_lines(text):
    return [json.loads(line) for line in text.split("\n") if line]


class Folder:
    """Runs pipelines in a folder of their own, with a folder of their own for temporary files."""

    def __init__(self, weir, path, monkeypatch):
        self.weir, self.path, self.temporary = weir, path / "work", path / "temporary"
        self.path.mkdir()
        self.temporary.mkdir()
        monkeypatch.chdir(self.path)
        monkeypatch.setenv("TMPDIR", str(self.temporary))

    def write(self, name, content):
        (self.path / name).write_bytes(content.encode() if isinstance(content, str) else content)

    def read(self, name):
        return (self.path / name).read_bytes().decode()

    def rows(self, name):
        return parse_lines(self.read(name))

    def names(self):
        return {file.name for folder in (self.path, self.temporary) for file in folder.iterdir()}

    def run(self, sql, *args, **options):
        """The finished process. Its `rows` are the JSON Lines that it printed."""
        self.write("job.sql", sql)
        done = self.weir("run", "job.sql", *args, **options)
        done.rows = parse_lines(done.stdout or "")
        return done

    def start(self, sql, *args, **options):
        self.write("job.sql", sql)
        return self.weir.start("run", "job.sql", *args, **options)

    def steps(self, name="ledger.json"):
        """The steps of a ledger, each checked to balance."""
        steps = json.loads(self.read(name))["steps"]
        for step in steps:
            fates = step["passed"] + step["absorbed"] + step["waiting"]
            assert step["in"] == fates + sum(step["rejected"].values()), step
        return steps

    def rejected(self, reason):
        return sum(step["rejected"].get(reason, 0) for step in self.steps())
