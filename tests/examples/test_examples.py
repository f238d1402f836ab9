"""Runs each example by the command that it gives, with only its addresses changed."""

import json
import re
import sys
from pathlib import Path

import pytest

from tests.support.cluster import Process

EXAMPLES = Path(__file__).parents[2] / "examples"


def command_in(name):
    return re.search(rf"sluicegate \w+ examples/{name}.*", (EXAMPLES / name).read_text())[0] + " --json"


def test_the_index_lists_every_example():
    listed = set(re.findall(r"\]\((.+?)\)", (EXAMPLES / "README.md").read_text()))
    assert listed == {path.name for path in EXAMPLES.iterdir()} - {"README.md", "data", "__pycache__"}


def test_the_run_scores_every_repeat(shell, model_url):
    done = shell(command_in("run_questions.yaml"), model_url)
    assert done.returncode == 0, done.stderr
    task = json.loads(done.stdout)["scores"]["task"]
    assert (task["mean"], task["count"], task["pass_hat_k"]["3"]) == (1, 300, 1)


@pytest.mark.parametrize(
    ("name", "verdict", "cases"),
    [
        ("gate_models.yaml", "approve", 100),
        ("gate_prompts.yaml", "approve", 100),
        ("gate_classification.yaml", "approve", 24),
        ("gate_extraction.yaml", "approve", 24),
        ("gate_rag.yaml", "approve", 24),
        ("support_agent.yaml", "approve", 3),
        ("gate_audit_log.yaml", "approve", 36),
        ("gate_results.yaml", "block", 60),
    ],
)
def test_each_gate_reaches_its_verdict(shell, model_url, name, verdict, cases):
    done = shell(command_in(name), model_url)
    assert done.returncode == (verdict == "block"), done.stderr
    gate = json.loads(done.stdout)
    assert (gate["verdict"], gate["cases_total"]) == (verdict, cases)


@pytest.mark.parametrize("name", ["gate_classification.yaml", "gate_extraction.yaml", "gate_rag.yaml"])
def test_the_stand_ins_small_model_is_blocked(shell, model_url, name):
    done = shell(f"{command_in(name)} --candidate my-small-model", model_url)
    assert done.returncode == 1, done.stdout + done.stderr


def test_the_openenv_gate_plays_our_own_server(shell, model_server):
    with Process("env", "serve", "release", env={}, probe="/health") as environment:
        done = shell(command_in("gate_openenv.yaml"), model_server.base_url, environment.url)
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)["signals"][0]["candidate"] == 1


def test_the_python_program_keeps_the_old_agent(shell):
    done = shell(f"{sys.executable} examples/gate_from_python.py scripted/hasty")
    assert (done.returncode, done.stderr) == (1, "")
    assert done.stdout.startswith("Blocked") and done.stdout.endswith("kept_old\n")
