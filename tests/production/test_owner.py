"""A server on a data folder: what its owner may do, and what the machine's other users may not."""

import stat
import subprocess

import pytest

from sluicegate import Client
from sluicegate.client.owner import TOKEN_FILE
from sluicegate.core.errors import InvalidInput
from sluicegate.resources.callers import OWNER_HEADER
from sluicegate.settings import load_settings
from sluicegate_cli.servers.folder import DataFolder
from tests.api.fake_models import questions
from tests.production.helpers import INSTANT_GATE
from tests.support.cluster import SLUICEGATE, Api, Process

SECRET = "Zq81mVt0pLx7Rw3NcYb5Hd92"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """As an earlier release left it."""
    folder = tmp_path_factory.mktemp("owner")
    folder.chmod(0o755)
    (folder / "sluicegate.db").touch(0o644)
    return folder


@pytest.fixture(scope="module")
def server(folder, recorder):
    recorder.answers["v1"] = lambda _: (401, {}, b"")
    env = {"SLUICEGATE_DATA_DIR": str(folder), "SLUICEGATE_KEY_VARIABLES": "OTHER, LISTED"}
    with Process("serve", env=env | {"PRIVATE": SECRET, "LISTED": "listed-key"}) as server:
        yield server


def requests_naming(variable, url):
    plain = {"model": "m", "base_url": f"{url}/v1"}
    keyed, cases = plain | {"api_key_env": variable}, {"cases": questions(2)}
    headers = {"X-Team": f"a ${{LISTED}} ${{{variable}}}"}
    judged = cases | {"scorers": [{"type": "judge", "agent": keyed, "rubric": "Is it right?"}]}

    def chat(**options):
        return {"agent": plain, "environment": {"name": "chat", "options": options}} | cases

    sides = {"baseline": plain, "candidate": plain | {"model": "n"}}
    return [
        ("/runs", {"agent": keyed} | cases),
        ("/runs", {"agent": {"app": {"url": f"{url}/v1", "headers": headers}}} | cases),
        ("/runs", {"agent": plain} | judged),
        ("/runs", chat(user={"agent": keyed})),
        ("/runs", chat(mcp=[{"url": f"{url}/v1", "headers": headers}])),
        ("/gates", sides | {"baseline": keyed} | cases),
        ("/gates", sides | {"candidate": keyed} | cases),
        ("/gates", sides | {"scorers": [{"type": "pairwise", "agent": keyed, "rubric": "Which?"}]} | cases),
        ("/gates", sides | {"parts": {"one": cases, "two": judged}}),
    ]


def test_a_stranger_may_name_only_listed_variables(server, recorder):
    with Api(server.url, headers={OWNER_HEADER: "guessed"}) as api:
        refusals = [api.post(path, json=body) for path, body in requests_naming("PRIVATE", recorder.url)]
        agent = {"model": "m", "base_url": recorder.url, "api_key_env": "PRIVATE"}
        refusals.append(api.put("/deployments/d", json={"agent": agent}))
        for refusal in refusals:
            assert refusal.status_code == 422
            assert "PRIVATE; the operator can add it to SLUICEGATE_KEY_VARIABLES" in refusal.text
        for path, body in requests_naming("LISTED", recorder.url):
            api.submit(f"{path}/estimate", body)
    assert recorder.received == []


def test_the_owners_client_and_command_may_name_any(server, folder, recorder, monkeypatch):
    _, spec = requests_naming("PRIVATE", recorder.url)[0]
    with Client(server.url) as client, pytest.raises(InvalidInput, match="SLUICEGATE_DATA_DIR"):
        client.create_run(spec)
    monkeypatch.setenv("SLUICEGATE_DATA_DIR", str(folder))
    with Client(server.url.replace("127.0.0.1", "localhost")) as client, Api(server.url) as stranger:
        run = stranger.ended({"id": client.create_run(spec).id})
        assert stranger.post(f"/runs/{run['id']}/retry").status_code == 422
    assert recorder.at("/v1")[-1].headers["authorization"] == f"Bearer {SECRET}"
    done = subprocess.run([SLUICEGATE, "runs", "retry", run["id"]], capture_output=True, text=True)
    assert "HTTP 401" in done.stdout, done.stderr


def test_no_other_server_is_sent_the_token(server, folder, recorder, monkeypatch):
    monkeypatch.setenv("SLUICEGATE_DATA_DIR", str(folder))
    with Client(recorder.url) as client, pytest.raises(Exception, match="doesn't answer"):
        client.create_gate(INSTANT_GATE)
    assert (folder / TOKEN_FILE).read_text() not in str(recorder.at("/gates")[-1])


def test_the_folder_is_closed_to_other_users(server, folder):
    for name in (".", TOKEN_FILE, "sluicegate.db", "sluicegate.db-wal", "sluicegate.db-shm"):
        assert stat.S_IMODE((folder / name).stat().st_mode) & 0o077 == 0, name


@pytest.mark.parametrize(("before", "after"), [(None, 0o700), (0o1777, 0o1777)])
def test_a_new_folder_is_private_and_one_like_tmp_is_left(tmp_path, before, after):
    path = tmp_path / "data"
    if before:
        path.mkdir()
        path.chmod(before)
    with DataFolder(path).in_use():
        assert stat.S_IMODE(path.stat().st_mode) == after


def test_a_list_of_variables_is_checked_at_start(monkeypatch):
    monkeypatch.setenv("SLUICEGATE_KEY_VARIABLES", "A_KEY B_KEY")
    with pytest.raises(InvalidInput, match=r"^SLUICEGATE_KEY_VARIABLES: must be names"):
        load_settings()
