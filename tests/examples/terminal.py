"""A reader's terminals, in a scratch folder that has a copy of the examples. Only the ports differ."""

import os
import pty
import re
import shutil
import socket
import subprocess
import sys
from contextlib import ExitStack, suppress
from pathlib import Path

from tests.support.processes import free_port, wait_until

EXAMPLES = Path(__file__).parents[2] / "examples"
WIDTH = 100
_STYLE = re.compile(r"\x1b\[[0-9;?]*[a-zA-Z]")
_INHERITED = ("PATH", "LANG", "LD_LIBRARY_PATH", "PYTHONDONTWRITEBYTECODE")


class Terminals(ExitStack):
    """One terminal that keeps its folder and variables from command to command, and one for each server."""

    def __init__(self, scratch, programs=Path(sys.executable).parent):
        super().__init__()
        self._scratch, self._clone = scratch, scratch / "clone"
        self._ports = {printed: str(free_port()) for printed in ("8080", "8000")}
        shutil.copytree(EXAMPLES, self._clone / "examples", ignore=shutil.ignore_patterns("__pycache__"))
        for spec in self._clone.rglob("*.yaml"):
            spec.write_text(self._with_free_ports(spec.read_text()))
        (scratch / ".gitconfig").write_text("[user]\nname = Reader\nemail = reader@example.com\n")
        (scratch / "state").touch()
        self._env = {name: os.environ[name] for name in _INHERITED if name in os.environ} | {
            "PATH": f"{programs}{os.pathsep}{os.environ['PATH']}",
            "HOME": str(scratch),
            "TMPDIR": str(scratch),
            "TERM": "xterm",
            "COLUMNS": str(WIDTH),
        }

    def serve(self, commands):
        """Leaves the last command running, once it listens on the port that is its last word."""
        *setup, server = self._with_free_ports(commands).splitlines()
        log = self._scratch / f"server-{server.split()[-1]}.log"
        with log.open("w") as output:
            process = self.enter_context(self._bash([*setup, f"exec {server}"], output, output))
        self.callback(process.terminate)
        wait_until(lambda: process.poll() is not None or listens(int(server.split()[-1])), timeout=200)
        assert process.poll() is None, log.read_text()

    def run(self, commands):
        """Its `stdout` is what a terminal would show, without colours."""
        state, errors = self._scratch / "state", self._scratch / "stderr"
        remember = f"""trap '{{ export -p; echo "cd \\"$PWD\\""; }} > "{state}"' EXIT"""
        lines = [
            f'source "{state}"',
            remember,
            "set -o allexport -o errexit",
            self._with_free_ports(commands),
        ]
        screen, its_end = pty.openpty()
        with errors.open("w") as stderr, self._bash(lines, its_end, stderr) as process:
            os.close(its_end)
            shown = _STYLE.sub("", _read_all(screen))
        for printed, free in self._ports.items():
            shown = shown.replace(f":{free}", f":{printed}")
        shown = "".join(f"{line.rstrip()}\n" for line in shown.split("\n"))
        return subprocess.CompletedProcess(commands, process.returncode, shown, errors.read_text())

    def _bash(self, lines, stdout, stderr):
        return subprocess.Popen(
            ["bash", "-c", "\n".join(lines)],
            cwd=self._clone,
            env=self._env,
            stdin=subprocess.DEVNULL,
            stdout=stdout,
            stderr=stderr,
        )

    def _with_free_ports(self, text):
        return re.sub(r"\b(8080|8000)\b", lambda port: self._ports[port[0]], text)


def _read_all(screen):
    shown = b""
    with suppress(OSError):  # How Linux ends a terminal's output.
        while more := os.read(screen, 65536):
            shown += more
    os.close(screen)
    return shown.decode().replace("\ufeff", "")


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
