"""Makes the two sides as the command would, and plays nothing."""

import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from sluicegate.agents.app_identity import identity_of
from sluicegate.agents.definitions import Definitions
from sluicegate.config import Config
from sluicegate.core.errors import InvalidInput
from sluicegate.settings import Settings
from sluicegate_cli.against.flags import AgainstFlags
from sluicegate_cli.against.sides import compared
from sluicegate_cli.requests.agent_flags import AgentFlags
from sluicegate_cli.requests.flags import CaseFlags, FileFlags
from sluicegate_cli.requests.specs import Draft
from tests.against.conftest import questions

APP = {
    "agent.yaml": "agent: {app: 'bot.py:answer'}\ncases: cases.csv\n",
    "bot.py": "",
    "cases.csv": questions(3),
}


def sides(revision="main", spec="agent.yaml", flags=None, **more):
    spec = spec and Path(spec)
    draft = Draft.read(spec)
    against = AgainstFlags(revision, **more)
    with compared(draft, spec, against, flags or AgentFlags(), CaseFlags(), FileFlags()) as comparison:
        comparison.revision.is_played = True
    comparison.add_to(draft.body)
    found = SimpleNamespace(**draft.body | {"notices": " ".join(draft.body["notices"])})
    found.differs = comparison.differs
    found.copy = comparison.revision.copy
    return found


def app_of(agent):
    return Definitions(Settings(), Config()).app(agent["app"])


def identity(agent):
    return identity_of(app_of(agent), None, Settings())


def run_in(agent, code, python=sys.executable):
    app = app_of(agent)
    variables = os.environ | app.checkout.variables
    return subprocess.run(
        [python, "-c", code], cwd=app.directory, env=variables, capture_output=True, text=True
    )


def refusal(**given):
    with pytest.raises(InvalidInput) as raised:
        sides(**given)
    return str(raised.value)


def make_environment(folder):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
    return next(folder.glob("lib/*/site-packages"))
