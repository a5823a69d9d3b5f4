"""The real `quadrank` command, in a folder of its own.

def test_search(quadrank):
    quadrank("run", site.url())
    assert quadrank.json("search", "word")["total"] == 1
    with quadrank.serving() as server:
        assert server.json("/search", q="word")["total"] == 1
"""

import csv
import io
import json
import os
import re
import subprocess
import sys
import time
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from urllib.error import HTTPError
from urllib.parse import urlencode
from urllib.request import ProxyHandler, build_opener

COMMAND = (sys.executable, "-m", "quadrank.cli")
PATIENCE = 120


def eventually(check, seconds=PATIENCE):
    """The first true result of `check`."""
    give_up = time.monotonic() + seconds
    while not (result := check()):
        assert time.monotonic() < give_up, "it never happened"
        time.sleep(0.02)
    return result


class Quadrank:
    def __init__(self, folder):
        folder.mkdir(parents=True, exist_ok=True)
        self.folder = folder
        self.data = folder / "quadrank-data"
        self.environment = {k: v for k, v in os.environ.items() if not k.startswith("QUADRANK_")}
        self.environment.pop("PYTHONDONTWRITEBYTECODE", None)  # it doubles the time to start
        self._logs = count()

    def __call__(self, *arguments, status=0, stdin=None):
        """Run it to its end, which must come with `status` (None is any) and no traceback."""
        done = subprocess.run(
            [*COMMAND, *map(str, arguments)],
            cwd=self.folder,
            env=self.environment,
            input=stdin,
            capture_output=True,
            encoding="utf-8",
            timeout=2 * PATIENCE,
        )
        assert "Traceback" not in done.stderr, done.stderr
        assert status in (None, done.returncode), f"status {done.returncode}: {done.stderr}"
        return done

    def json(self, *arguments, status=0):
        return json.loads(self(*arguments, "--json", status=status).stdout)

    def table(self, name, *arguments):
        """The rows of `export`, as dicts."""
        return list(csv.DictReader(io.StringIO(self("export", name, *arguments).stdout)))

    def configure(self, text):
        (self.folder / "quadrank.toml").write_text(text)

    @contextmanager
    def with_fault(self, name):
        """Processes that start inside have a fault of faults/ while the yielded file exists."""
        switch, plain = self.folder / name, self.environment
        paths = [str(Path(__file__).with_name("faults")), str(Path(__file__).parents[2])]
        fault = {"PYTHONPATH": os.pathsep.join(paths), "FAULT": name, "FAULT_SWITCH": str(switch)}
        self.environment = plain | fault
        try:
            yield switch
        finally:
            self.environment = plain

    def start(self, *arguments, prefix=()):
        """In the background. The caller ends it."""
        return Process([*prefix, *COMMAND, *arguments], self, f"log-{next(self._logs)}")

    @contextmanager
    def serving(self, *arguments, command="serve"):
        with self.start(command, "--port", 0, *arguments) as process:
            yield Server(process.wait_for(r"Search is at (\S+)/")[1], process)


class Process(subprocess.Popen):
    def __init__(self, arguments, quadrank, name):
        self._log = quadrank.folder / name
        with self._log.open("wb") as log:
            super().__init__(
                list(map(str, arguments)),
                cwd=quadrank.folder,
                env=quadrank.environment,
                stdout=log,
                stderr=log,
            )

    @property
    def output(self):
        return self._log.read_text()

    def wait_for(self, pattern):
        def look():
            has_ended, found = self.poll() is not None, re.search(pattern, self.output)
            assert found or not has_ended, self.output
            return found

        return eventually(look)

    def __exit__(self, *exception):
        self.terminate()
        try:
            self.wait(30)
        finally:
            self.kill()


class Server:
    def __init__(self, url, process):
        self.url = url  # with no closing slash
        self.process = process

    def get(self, path, headers=None, **query):
        """The response, whatever its status, with its body in `text`."""
        opener = build_opener(ProxyHandler({}))
        opener.addheaders = list((headers or {}).items())
        address = self.url + path + (f"?{urlencode(query, doseq=True)}" if query else "")
        try:
            response = opener.open(address, timeout=PATIENCE)
        except HTTPError as refusal:
            response = refusal
        with response:
            response.text = response.read().decode(errors="replace")
        return response

    def json(self, path, **query):
        response = self.get(path, **query)
        assert response.status == 200, response.text
        return json.loads(response.text)
