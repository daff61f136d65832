"""Runs a built program, and ends whatever a test leaves running."""

import subprocess


class Command:
    def __init__(self, path):
        self.path = path
        self._started = []

    def __fspath__(self):
        return str(self.path)

    def __call__(self, *args, status=0, timeout=300, **options):
        """Runs it to its end and checks its exit status, unless `status` is None."""
        if "input" not in options:
            options.setdefault("stdin", subprocess.DEVNULL)
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, **options}
        done = subprocess.run([self.path, *map(str, args)], timeout=timeout, **options)
        assert status in (None, done.returncode), f"exit {done.returncode}:\n{done.stderr}"
        return done

    def start(self, *args, **options):
        """Starts it in the background. The options are those of subprocess.Popen."""
        options = {"stdin": subprocess.DEVNULL, "text": True, **options}
        process = subprocess.Popen([self.path, *map(str, args)], **options)
        self._started.append(process)
        return process

    def close(self):
        for process in self._started:
            process.kill()
            process.wait()
