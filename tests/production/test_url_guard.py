"""With keys on, callers can name only what the operator allows."""

import posixpath
from urllib.parse import unquote

import httpx
import pytest
from hypothesis import given
from hypothesis import strategies as st
from yarl import URL

from sluicegate.agents.providers import check_agent
from sluicegate.config import Config, load_config
from sluicegate.core.errors import InvalidInput
from sluicegate.settings import Settings
from sluicegate.specs.agent import Agent
from sluicegate_api.urls import AllowedUrls
from tests.production.helpers import INSTANT_GATE, KEYS, RESULTS, WEBHOOK_SECRET, client
from tests.production.recorder import Recorder
from tests.support.cluster import classic_cases

# These are only parsed. What a server is asked to call is always one that the test started.
GUARD = AllowedUrls(
    Settings(allowed_urls="http://models.test/team/a/, https://[::1]:8443, ws://env.test:81/ws")
)
SCRIPTED = "scripted/careful"


def allows(url, guard=GUARD):
    try:
        guard.check(url, "url")
    except InvalidInput as error:
        assert "hunter2" not in str(error)
        return False
    return True


@pytest.mark.parametrize(
    "url",
    [
        "http://models.test/team/a",
        "http://models.test/team/a/",
        "HTTP://Models.Test:80/team/a/v1?api-version=1",
        "http://models.test/team/a/a%20b/v1.5/..x",
        "https://[::1]:8443/anything",
        "http://env.test:81",
    ],
)
def test_allowed(url):
    assert allows(url)


@pytest.mark.parametrize(
    "url",
    [
        *(
            f"http://models.test{path}"
            for path in ("", "/team", "/team/ab", "/team/A", "//team/a", "/hunter2")
        ),
        *(
            f"http://models.test/team/a{end}"
            for end in ("%2f..", "\\..\\b", ";x", "#x", "\n", " ", "/%", "/é")
        ),
        *(
            f"http://models.test/team/a/{up}/b"
            for up in ("..", ".", "%2e%2E", ".%2e", "%252e%252e", "..;x", "..%20", "..%00", "%c0%ae%c0%ae")
        ),
        *(f"http://models.test/team/a/{up}b" for up in ("..%2f", "..%5C", "..%252f", ".\t./")),
        "https://models.test/team/a",
        "https://models.test:80/team/a",
        "http://models.test:8080/team/a",
        "http://models.test:65616/team/a",
        "http://models.test.other.test/team/a",
        "http://models.test./team/a",
        "http://modelſ.test/team/a",
        "http://models.test@other.test/team/a",
        "http://user:hunter2@models.test/team/a",
        "http://models.test\\@other.test/team/a",
        "http://other.test#@models.test/team/a",
        "http://other.test/?http://models.test/team/a",
        "http://models.test?/team/a",
        "//models.test/team/a",
        "https://[::1]/",
        pytest.param("http://models.test/team/a/" + "x" * 2000, id="too long"),
    ],
)
def test_refused(url):
    assert not allows(url)


_PIECES = ["/", "/", "/b", "..", ".", "%2e", "%2f", "%25", "2e", "\\", "@", ":", "80", ";", "?", "#", "\t"]


@given(
    st.sampled_from(["http://models.test", "http://models.test/team/a", "http://models.test/team/a/"]),
    st.lists(st.sampled_from([*_PIECES, "/team/a", "other.test"]), max_size=6),
)
def test_the_clients_read_an_allowed_url_as_the_guard_does(start, pieces):
    url = start + "".join(pieces)
    if allows(url):
        for read in (URL(url), URL(url, encoded=True), httpx.URL(url)):
            assert (read.host, read.port or 80) == ("models.test", 80)
            assert f"{posixpath.normpath(unquote(read.path))}/".startswith("/team/a/")


def test_the_list_holds_whenever_there_are_keys_or_entries():
    assert allows("http://models.test", AllowedUrls(Settings()))
    assert not allows("http://models.test", AllowedUrls(Settings(api_keys=KEYS)))


@pytest.mark.parametrize(
    "entry", ["models.test", "*", "http://a.test/*", "http://a.test?x", "http://u:p@a.test"]
)
def test_a_malformed_entry_is_named(entry):
    with pytest.raises(InvalidInput, match=r"^SLUICEGATE_ALLOWED_URLS, entry 2: "):
        AllowedUrls(Settings(allowed_urls=f"http://a.test,{entry}"))


def test_an_endpoints_key_has_one_destination(tmp_path):
    (tmp_path / "config.yaml").write_text("endpoints: {claude: {api_key_env: TEAM_KEY}}")
    with pytest.raises(InvalidInput, match=r"endpoints\.claude: api_key_env needs base_url or provider"):
        load_config(tmp_path / "config.yaml")
    config = Config(endpoints={"claude": {"api_key_env": "TEAM_KEY", "provider": "anthropic"}})
    check_agent(Agent(model="anthropic/m", endpoint="claude"), config, field="agent")
    for model in ("deepseek/m", "gpt-4o", "anthropic"):
        with pytest.raises(InvalidInput, match="must start with anthropic/"):
            check_agent(Agent(model=model, endpoint="claude"), config, field="agent")


@pytest.fixture(scope="module")
def outsider():
    """A server that isn't allowed, and must never hear from sluicegate."""
    with Recorder() as server:
        yield server
    assert server.received == []


@pytest.fixture(scope="module")
def api(cluster, recorder):
    cluster.env["SLUICEGATE_WEBHOOK_SECRET"] = WEBHOOK_SECRET
    allowed = f"{recorder.url}/allowed"
    with client(cluster.start("api", SLUICEGATE_API_KEYS=KEYS, SLUICEGATE_ALLOWED_URLS=allowed)) as opened:
        yield opened


@pytest.fixture(scope="module")
def lax_api(cluster, api):
    """The same database, as it was served before the operator set keys."""
    return cluster.start_api()


def cancelled_run(api, **spec):
    run = api.submit("/runs", {"agent": SCRIPTED, "cases": classic_cases(1), **spec})
    return api.submit(f"/runs/{run['id']}/cancel")["id"]


def refused_field(reply):
    assert reply.status_code == 422, reply.text
    return reply.json()["field"]


def requests_that_name(url, run_id):
    agent = {"model": "m", "base_url": url}
    run = {"agent": SCRIPTED, "cases": classic_cases(1)}
    gate = {"baseline": SCRIPTED, "candidate": SCRIPTED, "cases": classic_cases(1)}
    judged = {"scorers": [{"type": "judge", "agent": agent}]}
    anywhere = {
        "scorers.0.agent.base_url": judged,
        "webhook": {"webhook": url},
        "environment.options.url": {"environment": {"name": "openenv", "options": {"url": url}}},
    }
    for ending in ("", "/estimate"):
        yield "POST", f"/runs{ending}", run | {"agent": agent}, "agent.base_url"
        through_litellm = agent | {"model": "openai/m", "via": "litellm"}
        yield "POST", f"/runs{ending}", run | {"agent": through_litellm}, "agent.base_url"
        for side in ("baseline", "candidate"):
            yield "POST", f"/gates{ending}", gate | {side: agent}, f"{side}.base_url"
        for field, part in anywhere.items():
            yield "POST", f"/runs{ending}", run | part, field
            yield "POST", f"/gates{ending}", gate | part, field
        yield "POST", f"/gates{ending}", INSTANT_GATE | {"webhook": url}, "webhook"
    yield "POST", f"/runs/{run_id}/rescore", judged, "scorers.0.agent.base_url"
    yield "POST", f"/runs/{run_id}/rescore", {"webhook": url}, "webhook"
    yield "PUT", "/deployments/guarded", {"agent": agent}, "agent.base_url"


def test_every_place_that_takes_a_url_is_guarded(api, recorder, outsider):
    run_id = cancelled_run(api)
    for url in (f"{outsider.url}/allowed", f"{recorder.url}/allowed-not"):
        for method, path, body, field in requests_that_name(url, run_id):
            assert refused_field(api.request(method, path, json=body)) == field
    assert next(api.items("/runs"))["id"] == run_id
    for method, path, body, _ in requests_that_name(f"{recorder.url}/allowed/v1", run_id):
        reply = api.request(method, path, json=body)
        assert reply.is_success, reply.text


def test_a_caller_cannot_name_a_variable(api, recorder):
    agent = {"model": "m", "base_url": f"{recorder.url}/allowed", "api_key_env": "TEAM_KEY"}
    judged = {"agent": SCRIPTED, "scorers": [{"type": "judge", "agent": agent}]}
    assert refused_field(api.post("/runs", json={"agent": agent})) == "agent.api_key_env"
    assert refused_field(api.post("/runs", json=judged)) == "scorers.0.agent.api_key_env"
    assert refused_field(api.put("/deployments/keyed", json={"agent": agent})) == "agent.api_key_env"


@pytest.mark.parametrize("name", ["api_base", "api_key", "extra_headers", "mock_response", "fallbacks"])
def test_params_carry_no_way_around(api, outsider, name):
    reply = api.post("/runs", json={"agent": {"model": SCRIPTED, "params": {name: outsider.url}}})
    assert refused_field(reply) == "agent.params"
    assert outsider.url not in reply.text


def test_what_was_stored_under_laxer_settings_is_checked_again(api, lax_api, outsider):
    agent, cases = {"model": "m", "base_url": outsider.url}, classic_cases(1)
    run_id = cancelled_run(lax_api, agent=agent)
    gate = lax_api.submit("/gates", {"baseline": SCRIPTED, "candidate": agent, "cases": cases})
    lax_api.submit(f"/gates/{gate['id']}/cancel")
    lax_api.put("/deployments/old", json={"agent": agent}).raise_for_status()

    assert refused_field(api.post(f"/runs/{run_id}/retry")) == "agent.base_url"
    assert refused_field(api.post(f"/gates/{gate['id']}/retry")) == "candidate.base_url"
    for side in ({"run": run_id}, {"deployment": "old"}):
        for other in (SCRIPTED, RESULTS):
            reply = api.post("/gates", json={"baseline": side, "candidate": other, "cases": cases})
            assert refused_field(reply) == "baseline.base_url"
    assert api.post(f"/runs/{run_id}/rescore", json={}).status_code == 202  # It calls no agent.


def test_a_redirect_leads_nowhere(cluster, api, recorder, outsider):
    for run in api.items("/runs"):
        api.submit(f"/runs/{run['id']}/cancel")
    recorder.answers["allowed"] = lambda _: (307, {"location": outsider.url}, b"")
    cluster.start_worker()
    url, cases = f"{recorder.url}/allowed", classic_cases(1)
    for spec in (
        {"agent": {"model": "m", "base_url": url}},
        {"agent": SCRIPTED, "scorers": [{"type": "judge", "agent": {"model": "m", "base_url": url}}]},
        {"agent": SCRIPTED, "environment": {"name": "openenv", "options": {"url": url}}},
    ):
        run = api.run(cases=cases, **spec)
        assert (run["status"], "redirect" in run["error"]) == ("failed", True), run["error"]
    assert outsider.received == []
