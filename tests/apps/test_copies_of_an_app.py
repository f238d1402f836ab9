import json
import os
import subprocess
import sys

import pytest

from sluicegate.agents.definitions import Definitions
from sluicegate.config import Config
from sluicegate.core.errors import InvalidInput
from sluicegate.settings import Settings
from sluicegate_cli.requests.agent_flags import AgentFlags, set_agent, set_sides
from sluicegate_cli.requests.specs import Draft
from sluicegate_worker.agents.apps.interpreters import interpreter_for
from tests.apps.conftest import PROGRAMS
from tests.apps.test_app_identity import commit_all, git, write
from tests.support.cluster import SLUICEGATE

BOT = """
def answer(question):
    with open("asked.txt", "a") as asked:
        asked.write(question)
    return open("prompt.txt").read()
"""
GATE = ("gate", "--cases", "q.csv", "--rule", "threshold", "--min-cases", "1", "--waive", "decoy")
QUESTIONS = "question,answer\nWell?,yes\n"


@pytest.fixture
def here(tmp_path, monkeypatch):
    (tmp_path / "here").mkdir()
    monkeypatch.chdir(tmp_path / "here")
    monkeypatch.setenv("SLUICEGATE_DATA_DIR", str(tmp_path / "data"))
    for name in ("VIRTUAL_ENV", "CONDA_PREFIX"):
        monkeypatch.delenv(name, raising=False)
    return tmp_path / "here"


def defined(agent):
    return Definitions(Settings(), Config()).app(agent["app"])


def app_of(flags, body=None):
    set_agent(draft := Draft(body or {}, Draft.read(None).folder), None, flags)
    return defined(draft.body["agent"])


@pytest.mark.parametrize(
    ("files", "directories"),
    [
        (("../main/bot.py", "bot.py"), ("../main", ".")),
        (("../main/src/bot.py", "src/bot.py"), ("../main", ".")),
        (("bot.py", "new/bot.py"), (".", "new")),
        (("old/src/bot.py", "new/src/bot.py"), ("old", "new")),
        (("../bot.py", "bot.py"), ("..", ".")),
        (("../main/first.py", "second.py"), ("../main", ".")),
        (("src/bot.py", "src/bot.py"), (".", ".")),
    ],
)
def test_each_side_runs_in_its_own_copy(here, files, directories):
    write(here, dict.fromkeys(files, ""))
    draft, roles = Draft.read(None), ("baseline", "candidate")
    set_sides(
        draft,
        {role: (f"app:{file}:answer", None) for role, file in zip(roles, files, strict=True)},
        AgentFlags(),
    )
    for role, file, directory in zip(roles, files, directories, strict=True):
        app = defined(draft.body[role])
        assert (app.directory, app.python) == (
            str((here / directory).resolve()),
            f"{os.path.relpath(file, directory)}:answer",
        )


def test_one_app_alone_runs_in_its_copy_unless_it_says_where(here):
    write(here, {"src/bot.js": "", "old/src/bot.js": "", "shared.json": ""})
    command = {"command": ["node", "old/src/bot.js", "shared.json", "--quiet"]}
    app = app_of(AgentFlags(), {"agent": {"app": command}})
    assert (app.directory, app.command) == (
        str(here / "old"),
        ["node", "src/bot.js", str(here / "shared.json"), "--quiet"],
    )
    assert app_of(AgentFlags(), {"agent": {"app": command | {"directory": "."}}}).directory == str(here)


def test_which_python_runs_an_app(here, monkeypatch):
    def environment(name):
        (here / name / "bin").mkdir(parents=True)
        (here / name / "bin/python").symlink_to(sys.executable)
        return str(here / name / "bin/python")

    write(here, {"src/bot.py": ""})
    flags = AgentFlags(app="src/bot.py:answer")
    assert interpreter_for(app_of(flags)) == sys.executable
    active = environment("active")
    with monkeypatch.context() as activated:
        activated.setenv("VIRTUAL_ENV", str(here / "active"))
        app = app_of(flags)
    assert interpreter_for(app) == active
    assert environment(".venv") == interpreter_for(app)
    for named in ("active", "active/bin/python"):
        assert interpreter_for(app_of(AgentFlags(app=flags.app, interpreter=named))) == active
    with pytest.raises(InvalidInput, match="no Python at nowhere"):
        app_of(AgentFlags(app=flags.app, interpreter="nowhere"))
    with pytest.raises(InvalidInput, match="applies to an app that is a function"):
        app_of(AgentFlags(app="http://127.0.0.1:1/ask", interpreter="active"))


def test_a_worse_prompt_is_blocked_against_a_working_tree_inside(shell, tmp_path):
    write(tmp_path, {"bot.py": BOT, "prompt.txt": "yes", "q.csv": QUESTIONS})
    commit_all(tmp_path)
    git(tmp_path, "worktree", "add", "main")
    write(tmp_path, {"prompt.txt": "no"})
    gate = shell(
        *GATE, "--baseline", "app:main/bot.py:answer", "--candidate", "app:bot.py:answer", "--json"
    ).json
    assert (gate["verdict"], gate["signals"][0]["baseline"]) == ("block", 1)


def test_the_data_folder_may_be_the_apps_own(shell, tmp_path):
    write(tmp_path, {"bot.py": BOT, "prompt.txt": "yes", "q.csv": QUESTIONS})
    here = {"SLUICEGATE_DATA_DIR": "."}
    assert shell("deployments", "set", "prod", "--app", "bot.py:answer", **here).code == 0
    gate = shell(*GATE, "--baseline", "deployment:prod", "--candidate", "app:bot.py:answer", **here)
    assert gate.code == 0, gate


def test_a_deployment_outlasts_the_gates_files_and_its_own_but_not_an_edited_prompt(
    shell, tmp_path, upstream
):
    bot = BOT + "import plain\nown = answer\nanswer = lambda question: plain.ask(own(question))\n"
    write(
        tmp_path,
        {
            "bot.py": bot,
            "prompt.txt": "yes",
            "q.csv": "",
            "asked.txt": "",
            "serving.yaml": "default_model: m\n",
        },
    )
    write(tmp_path, {"plain.py": (PROGRAMS / "plain.py").read_text()})
    app = ("--app", "bot.py:answer", "--base-url", f"{upstream.url}/v1")
    assert shell("deployments", "set", "prod", "--model", "m", *app).code == 0
    write(tmp_path, {"q.csv": QUESTIONS})
    gate = (*GATE, "--baseline", "deployment:prod", *app, "--candidate")
    shipping = (
        SLUICEGATE,
        *gate,
        "next",
        "--apply",
        "--write",
        "serving.yaml",
        "--markdown",
        "report.md",
        "--json",
    )
    subprocess.run(
        ["sh", "-c", '"$@" 2>said.txt | tee gate.json', "sh", *shipping], cwd=tmp_path, capture_output=True
    )
    assert json.loads((tmp_path / "gate.json").read_text())["verdict"] == "approve"
    write(tmp_path, {"prompt.txt": "no"})
    assert "the app's prompt.txt has changed" in shell(*gate, "last").error(2)
    write(tmp_path, {"prompt.txt": "yes"})
    assert shell(*gate, "last").code == 0
