"""Starting, ending and installing the program."""

import os
import subprocess
import sys
import sysconfig
import venv
from importlib.metadata import version
from pathlib import Path

import httpx
import pytest

from sluicegate_cli.parsing.app import COMMANDS
from tests.cli.harness import EXAMPLES
from tests.support.cluster import Process
from tests.support.processes import free_port

ROOT = Path(__file__).parents[2]

HELP_FOR_ALL = """
import sys
from sluicegate_cli.parsing.app import COMMANDS, dispatch
dispatch(["--help"])
assert not {"httpx", "sluicegate.resources"} & set(sys.modules)
assert [dispatch([name, "--help"]) for name in COMMANDS] == [0] * len(COMMANDS)
heavy = {"litellm", "fastapi", "uvicorn", "sqlalchemy", "redis", "sluicegate_api", "sluicegate_worker"}
assert not heavy & set(sys.modules), heavy & set(sys.modules)
"""

# The help's last line break is a write of its own, which `head` leaves before only now and then.
LEAVES_AFTER_THE_HELP = """
import os
from typer import rich_utils

def show_then_break(show=rich_utils.rich_format_help, **arguments):
    show(**arguments)
    reader, writer = os.pipe()
    os.close(reader)
    os.dup2(writer, 1)

rich_utils.rich_format_help = show_then_break
"""


def test_help_imports_neither_litellm_nor_the_servers():
    subprocess.run([sys.executable, "-c", HELP_FOR_ALL], check=True, stdout=subprocess.DEVNULL)


def test_the_manual_names_every_command(cli):
    manual = (ROOT / "docs/reference/cli.md").read_text()
    assert [name for name in COMMANDS if f"`{name}" not in manual] == []
    assert cli("--version").out == f"sluicegate {version('sluicegate')}\n"


@pytest.mark.parametrize(
    "fault", ["raise RuntimeError('boom')", "raise SystemExit(0)", "raise SystemExit(1)"]
)
def test_a_crash_never_looks_like_a_verdict(shell, fault):
    (shell.folder / "typer.py").write_text(fault)
    assert shell("gate", PYTHONPATH=str(shell.folder)).error(4).startswith("unexpected")


def test_a_closed_pipe_is_quiet_and_keeps_the_exit_code(shell, served):
    for name, value in (("old", 1), ("new", 0)):
        (shell.folder / f"{name}.csv").write_text(
            "id,score\n" + "".join(f"c{n},{value}\n" for n in range(30))
        )
    gate = "gate", "--baseline", "old.csv", "--candidate", "new.csv"
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer) as pipe:
        for arguments, code in ((gate, 1), ((*gate, "--json"), 1), (("--help",), 0)):
            result = shell(*arguments, stdout=pipe, SLUICEGATE_URL=served.url)
            assert result.code == code
            assert "pipe" not in result.err.lower()
        for arguments, code in ((gate, 1), (("gate", "--nonsense"), 2)):
            assert shell(*arguments, stdout=pipe, stderr=pipe, SLUICEGATE_URL=served.url).code == code


def test_a_reader_may_leave_in_the_middle_of_the_help(shell):
    (shell.folder / "sitecustomize.py").write_text(LEAVES_AFTER_THE_HELP)
    result = shell("--help", PYTHONPATH=os.pathsep.join([str(shell.folder), *sys.path]))
    assert (result.code, result.err) == (0, "")
    assert "Usage" in result.out


def test_an_unreachable_server_is_named(cli, monkeypatch):
    monkeypatch.setenv("SLUICEGATE_URL", url := f"http://127.0.0.1:{free_port()}")
    assert url in cli("runs", "list").error(4)


@pytest.mark.parametrize("command", ["api", "serve"])
def test_without_keys_it_refuses_to_serve_other_machines(shell, command):
    assert "SLUICEGATE_API_KEYS" in shell(command, "--host", "0.0.0.0", "--port", free_port()).error(2)


def test_env_serve_takes_its_defaults_from_flags_and_variables():
    variables = {"MODEL_RELEASE_TASK": "launch_gate_hard", "MODEL_RELEASE_MAX_STEPS": "5"}
    with Process("env", "serve", "release", "--max-steps", "3", env=variables, probe="/health") as server:
        seen = httpx.post(f"{server.url}/reset", json={}, trust_env=False).json()["observation"]
    assert (seen["task_name"], seen["remaining_steps"]) == ("launch_gate_hard", 3)


def test_env_list_shows_options_and_actions(cli):
    shown = cli("env", "list").out
    assert "max_steps:" in shown
    assert "set_field target=… value=…" in shown


@pytest.mark.parametrize(
    ("arguments", "typed", "ending"),
    [
        (["release", "--task", "launch_gate_hard"], "oops\nset_decision hold\nsubmit\n", "Task score 0.250"),
        (["release"], '{"action_type": "set_decision", "value": "beta"}\n', "Task score 0.250"),
        (["guess", "--case-id", "secret-4"], "guess 9\nguess number=4\n", "Task score 1.000"),
    ],
)
def test_a_person_can_play_an_episode(shell, arguments, typed, ending):
    config = str(EXAMPLES / "plugins/config.yaml")
    (shell.folder / "typed").write_text(typed)
    with (shell.folder / "typed").open() as keyboard:
        result = shell("env", "play", *arguments, stdin=keyboard, SLUICEGATE_CONFIG=config)
    assert result.code == 0
    assert result.out.splitlines()[-1].startswith(ending)


def test_the_demo_runs_from_a_wheel_in_a_new_environment(tmp_path):
    def call(*command):
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    build = [sys.executable, "-m", "hatchling", "build", "--target", "wheel", "--directory", tmp_path]
    subprocess.run(build, cwd=ROOT, check=True, capture_output=True)
    venv.create(tmp_path / "env", with_pip=True, symlinks=True)
    python = tmp_path / "env/bin/python"
    call(python, "-m", "pip", "install", "--no-index", "--no-deps", "--no-compile", *tmp_path.glob("*.whl"))
    # The dependencies are borrowed. A folder named in a .pth file doesn't bring its own editable installs.
    packages = Path(call(python, "-c", "import sysconfig; print(sysconfig.get_path('purelib'))"))
    (packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    assert str(ROOT / "shared") not in call(python, "-c", "import sys; print(sys.path)")
    assert "BLOCKED" in call(tmp_path / "env/bin/sluicegate", "demo")


LISTS_GATES = """
import sys
from sluicegate_cli.parsing.app import dispatch
assert dispatch(["gates", "list"]) == 0
needless = {"alembic", "arq", "fakeredis", "jinja2", "jsonschema", "redis", "sluicegate_worker", "uvicorn"}
print(*sorted(needless & set(sys.modules)), sep=",", end=".")
"""


def test_a_command_that_only_reads_imports_nothing_that_plays_or_serves(tmp_path):
    for _ in ("makes the data folder", "reads it"):
        listed = subprocess.run(
            [sys.executable, "-c", LISTS_GATES], cwd=tmp_path, capture_output=True, text=True, check=True
        )
    assert (listed.stdout + listed.stderr).replace("No gates found.", "").strip() == "."
