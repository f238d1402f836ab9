"""Variations on the guide's gate of a log."""

import json
import re

import pytest

from tests.examples.guides import ROOT


@pytest.fixture(scope="module")
def command(model_url):
    guide = (ROOT / "docs/guides/logs.md").read_text()
    printed = re.search(r"sluicegate gate --baseline logged:.*?--pairwise", guide, re.DOTALL)[0]
    return printed.replace("http://127.0.0.1:8080/v1", model_url)


def test_an_equal_model_is_approved_at_a_margin_of_its_own(shell, command):
    done = shell(command.replace("my-small-model", "my-finetune") + " --margin 0.2 --json")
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
