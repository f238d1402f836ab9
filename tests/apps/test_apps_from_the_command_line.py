import re
import shlex
import shutil
import sys
import time

import psutil
import pytest

from tests.apps.conftest import PROGRAMS
from tests.apps.test_local_code import has_ended
from tests.cli.harness import EXAMPLES
from tests.support.cluster import Process


@pytest.fixture
def folder(tmp_path):
    shutil.copy(PROGRAMS / "plain.py", tmp_path)
    (tmp_path / "q.csv").write_text("question,answer\nhello,hello\nraise,raise\n")
    return tmp_path


def test_the_example_gates_a_retriever_and_a_model(shell, tmp_path, upstream):
    shutil.copytree(EXAMPLES / "support_bot", tmp_path / "examples/support_bot")
    text = (EXAMPLES / "support_bot/bot.py").read_text().replace("\\\\\n", "")
    text = text.replace("http://127.0.0.1:8080", upstream.url)
    retrievers, models = (shlex.split(line) for line in re.findall(r"sluicegate (gate .*)", text))
    gate = shell(*retrievers, "--json").json
    assert (gate["verdict"], gate["signals"][0]["baseline"]) == ("block", 1)
    gate = shell(*models, "--json", "--concurrency", 2).json
    assert (gate["status"], gate["candidate_name"]) == (
        "completed",
        "my-finetune in support_bot-bot.py-answer",
    )
    assert {body["model"] for body in upstream.bodies("/v1")} == {"my-model", "my-finetune"}


def test_a_killed_conversation_goes_on_with_its_memory(shell, folder, upstream):
    (folder / "run.yaml").write_text(f"""
agent: {{app: {{python: "plain.py:remembers"}}, model: m, base_url: "{upstream.url}/v1"}}
cases: [{{input: first, target: first hold last, params: {{follow_ups: [hold, last]}}}}]
""")
    upstream.holding = True
    command = shell.start("run", "run.yaml")
    while len(upstream.seen) < 2:
        assert command.poll() is None, command.stderr.read()
        time.sleep(0.05)
    children = psutil.Process(command.pid).children(recursive=True)
    command.kill()
    assert children and all(has_ended(child.pid) for child in children)
    upstream.holding = False
    [run] = shell("runs", "list", "--json").json
    assert shell("runs", "retry", run["id"], "--json").json["scores"]["task"]["mean"] == 1
    assert [body["messages"][-1]["content"] for body in upstream.bodies("/v1")] == [
        "first",
        "hold",
        "hold",
        "last",
    ]


def test_code_runs_while_serve_owns_the_folder(folder, upstream, monkeypatch, capsys):
    from sluicegate_cli.main import main

    def cli(*arguments):
        monkeypatch.setattr(sys, "argv", ["sluicegate", *arguments])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, "".join(capsys.readouterr())

    monkeypatch.chdir(folder)
    monkeypatch.setenv("SLUICEGATE_DATA_DIR", str(folder / "data"))
    (folder / "serving.yaml").write_text("default_model: m\n")
    with Process("serve", env={}):
        code, said = cli("run", "--app", "plain.py:unruly", "--cases", "q.csv", "--match", "contains")
        assert code == 0, said
        _, said = cli("episodes", "list", re.search(r"run_\w{16}", said)[0])
        crashed = re.search(r"(\S+) .*app_error", said)[1]
        assert "about to raise" in cli("episodes", "show", crashed)[1]

        at_model = ("--app", "plain.py:ask", "--base-url", f"{upstream.url}/v1")
        assert "is m in plain.py-ask" in cli("deployments", "set", "prod", "--model", "m", *at_model)[1]
        gate = ("gate", "--baseline", "deployment:prod", "--cases", "q.csv", "--rule", "threshold")
        gate += ("--min-cases", "1", "--apply", "--write", "serving.yaml")
        code, said = cli(*gate, "--candidate", "next", *at_model)
        assert (code, (folder / "serving.yaml").read_text()) == (0, "default_model: next\n"), said
        assert "names no model" in cli(*gate, "--candidate", "app:plain.py:ask")[1]

        with (folder / "plain.py").open("a") as source:
            source.write("# Edited.\n")
        code, said = cli(*gate, "--candidate", "next", *at_model)
        assert (code, "plain.py has changed" in said) == (2, True), said
