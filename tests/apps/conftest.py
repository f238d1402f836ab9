import json
import subprocess
import sys
from pathlib import Path

import pytest

from tests.api.conftest import assert_no_error_logged
from tests.apps.servers import Upstream
from tests.cli.harness import Shell
from tests.support.cluster import Api, Process

PROGRAMS = Path(__file__).with_name("programs")
SEARCH_TOKEN = "tok-4f9a1c7e2b8d6053"
EVERYDAY = (
    "impatient",
    "embeds",
    "retrieves",
    "leaves_work",
    "has_a_queue",
    "leaks",
    "fills_memory",
    "stamped",
)


@pytest.fixture(scope="session")
def _upstream():
    with Upstream() as server:
        yield server
        server.shutdown()


@pytest.fixture
def upstream(_upstream):
    _upstream.seen.clear()
    yield _upstream
    _upstream.holding = False


@pytest.fixture(scope="session")
def apps_api(_upstream, tmp_path_factory):
    folder = tmp_path_factory.mktemp("apps")
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder / "venv"], check=True)
    apps = {
        name: {"python": f"plain.py:{name}", "concurrency": 2}
        for name in ("ask", "own_address", "apologises", "remembers", "with_tool", "loops")
    }
    apps |= {
        "clients": {"python": "clients.py:answer", "concurrency": 1},
        **{name: {"python": f"everyday.py:{name}", "concurrency": 1} for name in EVERYDAY},
        "sdk": {"python": "sdk.py:answer", "concurrency": 1},
        "mixed": {"python": "plain:mixed", "replaces": "big"},
        "replaces_nothing": {"python": "plain.py:ask", "replaces": "another", "concurrency": 2},
        "unruly": {
            "python": "plain.py:unruly",
            "answer": "$.text",
            "timeout_seconds": 8,
            "concurrency": 2,
            "interpreter": str(folder / "venv/bin/python"),
        },
        "command": {"command": [sys.executable, "plain.py"]},
        "misnamed": {"python": "plain.py:nothing", "concurrency": 1},
    }
    config = {"apps": {name: app | {"directory": str(PROGRAMS)} for name, app in apps.items()}}
    (folder / "scorers.py").write_text((PROGRAMS / "scorers.py").read_text())
    config["endpoints"] = {
        "one-a-minute": {"base_url": f"{_upstream.url}/model/v1", "requests_per_minute": 1}
    }
    config["plugins"] = ["scorers.py"]
    (folder / "config.json").write_text(json.dumps(config))
    env = {
        "SLUICEGATE_DATA_DIR": str(folder / "data"),
        "SLUICEGATE_CONFIG": str(folder / "config.json"),
        "OPENAI_BASE_URL": f"{_upstream.url}/provider/v1",
        "OWN_BASE_URL": f"{_upstream.url}/own/v1",
        "SLUICEGATE_KEY_VARIABLES": "OPENAI_API_KEY",
        "TEAM_SEARCH_TOKEN": SEARCH_TOKEN,
        "OPENAI_API_KEY": "the-key-of-the-team",
    }
    with Process("serve", env=env) as server, Api(server.url) as api:
        api.folder = folder
        yield api
        assert_no_error_logged(server)


@pytest.fixture
def swapped(upstream):
    """Makes an agent: an app with a model under it."""
    return lambda app, model="m", **more: {
        "app": app,
        "model": model,
        "base_url": f"{upstream.url}/model/v1",
        **more,
    }


@pytest.fixture
def shell(tmp_path):
    shell = Shell(tmp_path)
    yield shell
    shell.close()


def cases(*inputs, **fields):
    return [{"id": f"{n}", "input": text, "target": text, **fields} for n, text in enumerate(inputs)]
