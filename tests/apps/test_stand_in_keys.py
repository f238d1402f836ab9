"""An app that catches the error from a stand-in key is never scored without what the key opens."""

import json
import shutil
import ssl
import subprocess
import sys
from contextlib import nullcontext

import pytest

from sluicegate.core.errors import Unusable
from sluicegate.specs.app import CodeApp
from sluicegate_worker.agents.apps.unwatched_keys import require_watched_keys
from tests.apps.conftest import PROGRAMS, cases
from tests.apps.servers import SEARCH_KEY, Upstream
from tests.support.cluster import Api, Process
from tests.support.programs import require

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def api(_upstream, tmp_path_factory):
    folder = tmp_path_factory.mktemp("stand-ins")
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=a -keyout key -out cert"
    subprocess.run([require("openssl"), *request.split()], cwd=folder, check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(folder / "cert", folder / "key")
    (folder / "app").mkdir()
    for name in ("plain.py", "swallowing.py"):
        shutil.copy(PROGRAMS / name, folder / "app")
    kinds = {
        "function": {"python": "swallowing.py:answer"},
        "command": {"command": [sys.executable, "swallowing.py"]},
    }
    apps = {name: app | {"directory": "app", "concurrency": 1} for name, app in kinds.items()}
    key = {"env": {"VOYAGE_API_KEY": "${VOYAGE_API_KEY}"}}
    apps |= {f"{name}-with-key": app | key for name, app in apps.items()}
    (folder / "config.json").write_text(json.dumps({"apps": apps}))
    with Upstream(tls) as search:
        env = {
            "SLUICEGATE_DATA_DIR": str(folder / "data"),
            "SLUICEGATE_CONFIG": str(folder / "config.json"),
            "OPENAI_BASE_URL": f"{_upstream.url}/provider/v1",
            "OWN_BASE_URL": f"{_upstream.url}/own/v1",
            "SEARCH_URL": search.url,
            "VOYAGE_API_KEY": SEARCH_KEY,
        }
        with Process("serve", env=env) as server, Api(server.url) as client:
            yield client
        search.shutdown()


@pytest.mark.parametrize(
    ("app", "question", "told"),
    [
        ("function", "sync", "refused a stand-in key"),
        ("function", "async", "VOYAGE_API_KEY"),
        ("function", "own address", "refused a stand-in key"),
        ("function", "passed on", "HTTP 401; export OPENAI_API_KEY"),
        ("command", "command", "swallowing.py may call a provider with VOYAGE_API_KEY"),
    ],
)
def test_a_refused_key_stops_the_run(api, swapped, app, question, told):
    run = api.run(agent=swapped(app), cases=cases(question))
    assert (run["status"], run["counts"]["scored"]) == ("failed", 0)
    assert told in run["error"]


@pytest.mark.parametrize(
    ("app", "question"),
    [("function-with-key", "sync"), ("command-with-key", "command"), ("function", "any key")],
)
def test_an_app_whose_calls_are_taken_is_scored(api, swapped, app, question):
    run = api.run(agent=swapped(app), cases=cases(question))
    assert [episode["scores"]["task"] for episode in api.episodes(run["id"])] == [1]


@pytest.mark.parametrize(
    ("kind", "code", "is_refused"),
    [
        ({"command": ["node"]}, "import { CohereClient } from 'cohere-ai'", True),
        ({"command": ["node"]}, "fetch('https://api.openai.com/v1/embeddings')", True),
        ({"command": ["node"]}, "fetch(process.env.OPENAI_BASE_URL ?? 'https://api.openai.com/v1')", False),
        ({"command": ["node"]}, "import OpenAI from 'openai' // Gemini was slower.", False),
        ({"command": ["python"]}, "# Don't use Gemini here.\nfrom app.llm import ask", False),
        ({"command": ["python"]}, "key = os.environ['LLM_API_KEY']", True),
        ({"python": "bot.py:answer"}, "import google.generativeai", True),
        ({"python": "bot.py:answer"}, "import cohere", False),
    ],
)
def test_calls_that_cannot_be_watched_are_looked_for_in_the_code(
    tmp_path, monkeypatch, kind, code, is_refused
):
    for name in ("CO_API_KEY", "GEMINI_API_KEY", "OPENAI_API_KEY", "LLM_API_KEY"):
        monkeypatch.setenv(name, f"the-real-value-of-{name}")
    (tmp_path / "bot.py").write_text(code)
    with pytest.raises(Unusable, match="stand-in") if is_refused else nullcontext():
        require_watched_keys(CodeApp(**kind, directory=str(tmp_path)))
