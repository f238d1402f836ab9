import json
import re
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.processes import free_port, wait_until

STAND_IN = Path(__file__).parents[2] / "examples/last_week/stand_in.py"


@pytest.fixture(scope="module")
def command():
    port = free_port()

    def listens():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with subprocess.Popen([sys.executable, STAND_IN, str(port)]) as server:
        try:
            wait_until(listens)
            yield re.search(r"sluicegate gate .*\n.*", STAND_IN.read_text())[0].replace("8080", str(port))
        finally:
            server.terminate()


def test_the_terse_model_is_blocked_with_both_replies(shell, command):
    done = shell(command)
    assert done.returncode == 1, done.stderr
    told = " ".join(done.stdout.split())
    assert "Please see our help pages." in told and "candidate first: baseline wins" in told


def test_the_thorough_model_is_approved_at_a_margin_of_its_own(shell, command):
    done = shell(command.replace("terse", "thorough") + " --margin 0.2 --json")
    assert done.returncode == 0, done.stderr
    [signal] = json.loads(done.stdout)["signals"]
    assert (signal["score"], signal["margin"]) == ("preference", 0.2)


@pytest.mark.parametrize(
    ("more", "told"),
    [
        ("--cases examples/data/capitals.csv", "logged:FILE gives the cases"),
        ("--controls -1", "controls"),
        ("--rule rounds", "the same replies in every round"),
    ],
)
def test_a_mistake_is_refused(shell, command, more, told):
    done = shell(f"{command} {more}")
    assert done.returncode == 2 and told in " ".join(done.stderr.split())


def test_the_judges_errors_are_named(shell, command, model_server):
    spec = {
        "type": "pairwise",
        "controls": 0,
        "agent": {"model": "m,echo=1", "base_url": model_server.base_url},
    }
    without_judge = re.sub(r"--judge(-url)? \S+|--pairwise", "", command)
    done = shell(f"echo '{json.dumps({'scorers': [spec]})}' > judge.json && {without_judge} judge.json")
    assert done.returncode == 3, done.stderr
    assert re.search(r"Errors\s+judge, \d+ episodes: \w", done.stdout), done.stdout
