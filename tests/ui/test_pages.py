"""The pages, in Chromium, from real API and worker processes."""

import html
import re
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect

from tests.support.cluster import Api, Cluster, classic_cases
from tests.support.model_server import ModelServer
from tests.support.programs import require
from tests.support.services import Redis
from tests.ui import scenery
from tests.ui.browsing import chromium, watched_page
from tests.ui.scenery import HOSTILE, HOSTILE_CASE_ID, JUDGE_REASON, REASONING

JAEGER = "http://127.0.0.1:16686"
SECRET = "s3cret+&=%"

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def site(postgres):
    require("redis-server")
    with (
        Redis() as redis,
        ModelServer() as models,
        scenery.unruly_model() as unruly_url,
        Cluster(postgres.start().create_database(), redis.url) as cluster,
    ):
        api = cluster.start_api(SLUICEGATE_JAEGER_URL=JAEGER)
        cluster.start_worker()
        empty = {name: api.get(f"/ui/{name}").text for name in ("gates", "runs", "suites", "deployments")}
        made = scenery.build(api, models.base_url, unruly_url)
        pages = scenery.addresses(api, made)
        yield SimpleNamespace(cluster=cluster, api=api, models=models, empty=empty, made=made, pages=pages)


@pytest.fixture(scope="module")
def locked_url(site):
    return site.cluster.start("api", SLUICEGATE_API_KEYS=f"ci:write:{SECRET}").url


@pytest.fixture(scope="module")
def browser():
    """Not for the session: Playwright keeps an event loop running, which async tests can't share."""
    with chromium() as browser:
        yield browser


@pytest.fixture
def page(browser, site):
    with watched_page(browser, str(site.api.base_url)) as page:
        yield page


def test_from_the_list_to_the_step_that_caused_a_block(page, site):
    gate = site.made.blocked
    worst = site.api.read(f"/gates/{gate['id']}/cases", limit=1)["items"][0]
    page.goto("/")
    page.get_by_label("Verdict").select_option("block")
    page.get_by_role("button", name="Filter").click()
    expect(page.locator("tbody .badge")).to_have_text(["Blocked"] * 3)
    page.get_by_role("link", name="scripted/careful → scripted/hasty").click()

    expect(page.locator("#verdict .reason")).to_have_text(gate["reason"])
    expect(page.get_by_text("scripted agent")).to_have_count(2)
    expect(page.locator("#background")).to_contain_text(f"{gate['saved']['episodes']:,}")
    expect(page.locator("svg.evidence polyline")).to_have_count(4)
    task = page.locator("svg.interval").first
    span, zero = (task.locator(part).first.bounding_box() for part in (".span", ".zero"))
    assert span["x"] + span["width"] < zero["x"]
    page.locator("#cases tbody a").first.click()

    parting = page.get_by_role("heading", name=f"They part at step {worst['first_difference']}")
    expect(parting).to_be_in_viewport()
    expect(page.locator(".apart").first).to_contain_text("The candidate took no such step.")
    expect(page.locator(".unlike dt")).to_have_text(["value", "value"])
    page.get_by_role("link", name="Open the candidate's episode").click()

    episode = site.api.read(f"/episodes/{worst['candidate_episode_id']}")
    expect(page.locator(".step .action")).to_have_text([s["action"]["action_type"] for s in episode["steps"]])
    first_read = next(iter(episode["steps"][0]["observation"]["visible_documents"].values()))
    expect(page.locator("#step-1 ins").first).to_have_text(first_read)
    trace = page.get_by_role("link", name="Trace in Jaeger")
    expect(trace).to_have_attribute("href", f"{JAEGER}/trace/{episode['trace_id']}")
    page.get_by_role("link", name="Raw messages").click()
    expect(page.locator(".step .action")).to_have_text([message["role"] for message in episode["messages"]])


def test_the_same_way_by_keyboard(page, site):
    cases = site.api.read(f"/gates/{site.made.blocked['id']}/cases", limit=3)["items"]
    page.goto(site.pages["gate blocked"])
    for key in ("j", "j", "j", "k", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("h1 bdi")).to_have_text(cases[1]["case_id"])
    page.wait_for_load_state()
    page.keyboard.press("n")
    expect(page.locator("h1 bdi")).to_have_text(cases[2]["case_id"])

    page.goto("/ui/runs")
    page.keyboard.type("/junk\n")
    expect(page.get_by_label("Model")).to_have_value("junk")
    expect(page.get_by_text("No runs match")).to_be_visible()


def test_every_page_is_inert_and_fits_a_phone(page, site):
    page.set_viewport_size({"width": 360, "height": 700})
    page.emulate_media(color_scheme="dark")
    # One page of each kind, and all that hold hostile text.
    chosen = re.compile(r"^\w+$|hostile|unruly|blocked|gate failed|run errored|episode calling")
    for name in filter(chosen.search, site.pages):
        reply = page.goto(site.pages[name])
        assert reply.status == 200, name
        policy = reply.headers["content-security-policy"]
        assert policy.startswith("default-src 'none'")
        assert "unsafe" not in policy
        assert page.locator("main :is(script, img, style, [style], [onerror])").count() == 0, name
        page.locator("details").evaluate_all("folds => folds.forEach(fold => fold.open = true)")
        assert page.evaluate("document.documentElement.scrollWidth") <= 360, name
        assert not re.search(r"\bNone\b(?!\.| of)|Undefined", page.locator("main").inner_text()), name


def test_every_link_leads_somewhere(site):
    links = set()
    for address in site.pages.values():
        reply = site.api.get(address)
        assert reply.status_code == 200, address
        found = [html.unescape(link) for link in re.findall(r'href="([/?][^"#]*)', reply.text)]
        whole = [link if link[0] == "/" else address.partition("?")[0] + link for link in found]
        links |= set(whole)
    one_of_each_kind = {re.sub(r"(run|gate|ep)_\w+|\d+", "", link): link for link in sorted(links)}
    assert len(one_of_each_kind) > 40
    assert [link for link in one_of_each_kind.values() if site.api.get(link).status_code != 200] == []


def test_hostile_text_stays_text(page, site):
    page.goto(site.pages["gate hostile"])
    expect(page.locator("h1")).to_contain_text(HOSTILE)
    expect(page.locator(".sample").last).to_have_text(HOSTILE)
    page.get_by_role("link", name=HOSTILE_CASE_ID).click()
    expect(page.locator("h1 bdi")).to_have_text(HOSTILE_CASE_ID)
    page.get_by_role("link", name="Open the candidate's episode").click()
    expect(page.locator("#reasons dd").last).to_contain_text(JUDGE_REASON)
    expect(page.get_by_text(REASONING)).to_be_hidden()
    page.locator("#step-1").get_by_text("Reasoning").click()
    expect(page.get_by_text(REASONING)).to_be_visible()


@pytest.mark.parametrize(
    ("name", "phrases"),
    [
        ("gate failed", ["Failed", "HTTP 401", "so nothing was approved", "No case was read"]),
        ("gate inconclusive", ["Inconclusive", "errored cases again", "3 of 60", "Errored 3"]),
        ("gate approved", ["Approved", "Deployment support", "Be brief."]),
        ("gate answers", ["Candidate's answer", "WRONG", "Target:"]),
        ("pair inconclusive", ["Given as results, with no trajectory"]),
        ("pair approved", ["Both take the same 8 steps"]),
        ("run errored", ["Scores 3 episodes errored", "no readable grades", "Cost unknown"]),
        ("run blocked", ["Stopped early", "scripted agent", "Cost $0.00"]),
        ("run repeated", ["pass@k", "By tag", "Cost $0.006"]),
        ("episode errored", ["Scores incomplete: it errored"]),
        ("episode refusing", ["Stop reason: refusal", "I can't help with that.", "Input tokens unknown"]),
        ("episode calling", ["same reply", "3,000 characters", "unknown action"]),
        ("deployment", ["3 In service Rolled back", "2 Applied a gate", "1 Set without a gate"]),
    ],
)
def test_each_state_is_put_in_words(page, site, name, phrases):
    page.goto(site.pages[name])
    text = " ".join(page.locator("main").inner_text().split())
    assert [phrase for phrase in phrases if phrase not in text] == []


def test_an_empty_list_says_so(site):
    assert [name for name, text in site.empty.items() if f"No {name} yet" not in text] == []


@pytest.mark.parametrize(
    ("address", "status", "cause"),
    [
        ("/ui/nowhere", 404, "there is no page /ui/nowhere"),
        ("/ui/gates/gate_0", 404, "gate_0"),
        ("/ui/episodes/<i>", 404, "there is no episode '<i>'"),
        ("/ui/suites/sumz", 404, "did you mean 'sums'"),
        ("/ui/static/nothing.css", 404, "there is no file"),
        ("/ui/runs?status=odd", 422, "status: "),
        ("/ui/runs?label=odd", 422, "NAME=VALUE"),
        ("/ui?cursor=odd", 422, "cursor: "),
        ("/ui/runs?model=%00", 422, "NUL"),
        ("/ui/gates/gate_0/pair", 422, "case_id: "),
    ],
)
def test_errors_are_pages(site, address, status, cause):
    reply = site.api.get(address)
    assert (reply.status_code, reply.headers["content-type"]) == (status, "text/html; charset=utf-8")
    assert cause in html.unescape(reply.text)
    assert "<i>" not in reply.text


def test_a_trailing_slash_is_forgiven(site):
    assert site.api.get("/ui/").headers["location"] == "/ui"
    assert site.api.get("/ui/runs/?status=failed").headers["location"] == "/ui/runs?status=failed"


def test_a_bar_of_the_histogram_lists_its_episodes(page, site):
    wrong = site.made.repeated["scores"]["task"]["histogram"][0]
    page.goto(site.pages["run repeated"])
    page.get_by_role("link", name=f"{wrong} episodes from 0 to 0.1").click()
    expect(page.locator("#episodes td[data-label=task]")).to_have_text(["0.000"] * 50)
    page.get_by_role("link", name="Next page").click()
    expect(page.locator("#episodes td[data-label=task]")).to_have_text(["0.000"] * (wrong - 50))


def test_a_gate_outlives_its_runs(site):
    gate = site.api.gate(
        baseline="scripted/careful", candidate="scripted/careful", cases=classic_cases(1), repeats=2
    )
    site.api.delete(f"/runs/{gate['baseline_run_id']}").raise_for_status()
    assert "its run was deleted" in site.api.get(f"/ui/gates/{gate['id']}").text
    assert "Its run was deleted" in site.api.get(f"/ui/gates/{gate['id']}/pair?case_id=c0").text


def test_a_live_page_keeps_scroll_focus_and_folds(page, site):
    agent = {"model": "m,delay=0.1", "base_url": site.models.base_url}
    run = site.api.submit(
        "/runs", {"agent": agent, "cases": classic_cases(400), "limits": {"concurrency": 2}}
    )
    page.goto(f"/ui/runs/{run['id']}")
    expect(page.locator("#scores")).to_be_visible()
    page.get_by_text("The request in full").click()
    page.get_by_label("Case id").fill("half typ")
    row = page.locator("#episodes tbody a").nth(40)
    row.focus()
    place, scored = row.bounding_box()["y"], page.locator(".stats dd").first

    expect(scored).not_to_have_text(scored.inner_text())
    site.api.submit(f"/runs/{run['id']}/cancel")
    expect(page.locator("h1 .badge")).to_have_text("Cancelled")

    expect(row).to_be_focused()
    assert row.bounding_box()["y"] == pytest.approx(place, abs=2)
    expect(page.get_by_label("Case id")).to_have_value("half typ")
    expect(page.locator("#request details").first).to_have_attribute("open", "")
    expect(page.get_by_role("button", name="Pause")).to_be_hidden()
    patched = page.locator("#scores").inner_html()
    page.reload()
    assert page.locator("#scores").inner_html() == patched


def test_a_running_gate_comes_to_its_verdict_on_the_page(page, site):
    old, new = ({"model": f"m,echo={n},delay=0.3", "base_url": site.models.base_url} for n in (0, 1))
    spec = {"baseline": old, "candidate": new, "suite": "sums", "limits": {"concurrency": 4}}
    page.goto(f"/ui/gates/{site.api.submit('/gates', spec)['id']}")
    expect(page.locator("#verdict")).to_contain_text("of 40 cases read, 0 errored")
    expect(page).to_have_title(re.compile("^Blocked"))
    expect(page.locator("svg.interval circle")).to_be_visible()


def test_a_run_of_100_000_episodes_is_paged(site):
    agent = {"model": "m,delay=5", "base_url": site.models.base_url}
    spec = {"agent": agent, "cases": classic_cases(100), "repeats": 1000, "limits": {"concurrency": 1}}
    run = site.api.submit("/runs", spec)
    first, last = (site.api.get(f"/ui/runs/{run['id']}{query}").text for query in ("", "?cursor=99949"))
    site.api.submit(f"/runs/{run['id']}/cancel")
    assert "of 100,000" in first
    assert first.count("/ui/episodes/") == last.count("/ui/episodes/") == 50
    assert ("Next page" in first, "Next page" in last) == (True, False)


def test_the_reference_covers_the_openapi_document(page, site):
    document = site.api.read("/openapi.json")
    page.goto("/docs")
    routes = [route for path in document["paths"].values() for route in path.values()]
    expect(page.locator(".opblock")).to_have_count(len(routes))
    ids = set(page.locator("[id]").evaluate_all("all => all.map(each => each.id)"))
    assert {f"operations-{route['tags'][0]}-{route['operationId']}" for route in routes} <= ids
    linked = re.findall(r'href="/docs#([^"]*)', site.empty["deployments"])
    assert linked
    assert {"operations" + link.replace("/", "-") for link in linked} <= ids
    signal = page.locator("article", has=page.get_by_role("button", name="Signal", exact=True))
    signal.get_by_role("button", name="Expand all").click()
    expect(signal).to_contain_text(re.compile(r"The loss that you accept.*Default\s*0", re.DOTALL))


def test_the_reference_sends_its_example_with_a_key(browser, locked_url):
    with watched_page(browser, locked_url) as page:
        page.goto("/docs")
        page.get_by_label("API key").fill(SECRET)
        page.keyboard.press("Enter")
        route = page.locator("#operations-runs-estimate_run")
        route.get_by_text("Estimate Run").click()
        route.get_by_role("button", name="Try it out").click()

        def execute():
            with page.expect_response("**/runs/estimate") as sent:
                route.get_by_role("button", name="Execute").click()
            return sent.value

        assert execute().status == 403
        page.get_by_role("button", name="Authorize", exact=True).click()
        page.locator(".modal-ux input").fill(SECRET)
        page.keyboard.press("Enter")
        page.locator(".modal-ux .btn-done").click()
        assert execute().json()["cases"] > 0


def test_signing_in_leads_back_to_the_page_and_can_only_read(browser, site, locked_url):
    with watched_page(browser, locked_url) as page:
        assert page.goto(site.pages["pair hostile"]).status == 401
        page.get_by_label("API key").fill("wrong")
        page.keyboard.press("Enter")
        expect(page.get_by_role("alert")).to_contain_text("isn't valid")
        page.get_by_label("API key").fill(SECRET)
        page.keyboard.press("Enter")
        expect(page.locator("h1 bdi")).to_have_text(HOSTILE_CASE_ID)

        [cookie] = page.context.cookies()
        assert (cookie["httpOnly"], cookie["sameSite"], SECRET in cookie["value"]) == (True, "Lax", False)
        assert page.request.delete(f"/gates/{site.made.hostile['id']}").status == 403
        assert page.goto("/docs").status == 200
        page.get_by_role("button", name="Sign out").click()
        expect(page.get_by_label("API key")).to_be_visible()
        assert page.goto("/docs").status == 401


@pytest.mark.parametrize(
    "onward",
    ["//127.0.0.1:1", "http://127.0.0.1:1/ui", "/\\127.0.0.1:1", "/ui/..//127.0.0.1:1", "/ui\r\nX: y"],
)
def test_signing_in_leads_only_to_our_own_pages(locked_url, onward):
    with Api(locked_url) as api:
        reply = api.post("/ui/sign-in", params={"next": onward}, data={"key": SECRET})
    assert (reply.status_code, reply.headers["location"]) == (303, "/ui")


def test_without_keys_there_is_nothing_to_sign_in_to(site):
    assert site.api.get("/ui/sign-in").headers["location"] == "/ui"
    assert "Sign out" not in site.api.get("/ui").text
