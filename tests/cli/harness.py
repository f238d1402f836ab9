"""Ways to call the command line."""

import json
import os
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

from tests.support import forks
from tests.support.cluster import SLUICEGATE

DATA = Path(__file__).parents[1] / "data"
EXAMPLES = Path(__file__).parents[2] / "examples"


@dataclass
class Outcome:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    def id_of(self, kind):
        return re.search(rf"{kind}_[0-9a-z]{{16}}", self.out + self.err)[0]

    def error(self, code):
        """The one line of an error that ended the command with `code`."""
        assert (self.code, self.out) == (code, ""), self
        assert "Traceback" not in self.err
        *before, last = self.err.splitlines()
        assert last.startswith("error: ")
        assert not any(line.startswith("error") for line in before)
        return last.removeprefix("error: ")


class Shell:
    """Runs the real program in one folder, so in embedded mode unless a variable says otherwise."""

    def __init__(self, folder):
        self.folder = folder
        self._started = []

    def start(
        self, *arguments, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.PIPE, **env
    ):
        process = forks.start(
            [SLUICEGATE, *map(str, arguments)],
            cwd=self.folder,
            env=os.environ | env,
            stdin=stdin,
            stdout=stdout,
            stderr=stderr,
            text=True,
        )
        self._started.append(process)
        return process

    def __call__(self, *arguments, **options):
        return finish(self.start(*arguments, **options))

    def close(self):
        for process in self._started:
            with process:
                process.kill()


def finish(process):
    with process:
        out = process.stdout.read() if process.stdout else ""
        return Outcome(process.wait(), out, process.stderr.read() if process.stderr else "")


def read_until(process, text):
    """The first line of its stderr that holds `text`."""
    seen = []
    for line in process.stderr:
        if text in line:
            return line
        seen.append(line)
    raise AssertionError(f"it ended without saying {text!r}: {seen}")


def write_questions(path, count):
    """Questions that the model server's `echo` answers."""
    rows = (f"q{n},Repeat [[word{n}]],word{n}\n" for n in range(count))
    path.write_text("id,question,answer\n" + "".join(rows))
    return path
