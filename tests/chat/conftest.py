"""One embedded server for all of these tests, with a short step timeout and a list of allowed URLs."""

import json
import sys
from pathlib import Path

import pytest

from tests.api.fake_models import FakeModels
from tests.support.cluster import Api, Process
from tests.support.mcp_server import McpServer
from tests.support.processes import free_port

TIME_SERVER = [sys.executable, "-m", "mcp_server_time", "--local-timezone", "UTC"]
SECRETS = {
    "OPENAI_API_KEY": "sk-Zq81mVt0pLx7Rw3NcYb5",
    "SHOP": "Hd92kWe6uJf4Ta1GsOi8",
    "STOCK": "Bn37cXy5rPd0Mv2LqEz6",
}


@pytest.fixture(scope="package")
def models():
    with FakeModels() as server:
        yield server


@pytest.fixture(scope="package")
def mcp():
    with McpServer() as server:
        yield server


@pytest.fixture(scope="package")
def server(tmp_path_factory, models, mcp):
    folder = tmp_path_factory.mktemp("chat")
    servers = {
        "time": {"command": TIME_SERVER},
        "broken": {"command": ["sh", "-c", "echo no licence >&2; exit 3"]},
        "leaky": {
            "command": [sys.executable, str(Path(__file__).with_name("leaky_server.py"))],
            "env": {"TOKEN": "${STOCK}", "REGION": "${ZONE}a"},
        },
        "down": {"url": f"http://127.0.0.1:{free_port()}/mcp"},
        "adder": {"url": mcp.url, "only": ["math.add"]},
    }
    plugins = [str(Path(__file__).with_name(name)) for name in ("haggle.py", "leaky.py")]
    config = {"plugins": plugins, "mcp_servers": servers}
    (folder / "config.yaml").write_text(json.dumps(config))
    env = {
        "SLUICEGATE_DATA_DIR": str(folder),
        "SLUICEGATE_CONFIG": str(folder / "config.yaml"),
        "SLUICEGATE_DRAIN_SECONDS": "0",
        "SLUICEGATE_ALLOWED_URLS": f"{models.url},{mcp.url}",
        "SLUICEGATE_KEY_VARIABLES": "SHOP,UNSET",
        "ZONE": "eu-west-1",
        **SECRETS,
    }
    with Process("serve", env=env) as process:
        yield process
        assert process.log.count("Traceback") == process.log.count("\nValueError: bad key")  # leaky.py's


@pytest.fixture(scope="package")
def api(server):
    with Api(server.url) as client:
        yield client


@pytest.fixture
def play(api):
    """Runs one case, and returns the run and its episode."""

    def one_case(agent, target=None, options=None, **params):
        case = {"id": "c", "input": "Where is order 17?", "target": target, "params": params}
        run = api.run(agent=agent, cases=[case], environment={"name": "chat", "options": options or {}})
        return run, api.episodes(run["id"])[0]

    return one_case
