"""From "which part got worse?" to its episodes, and through a sign-in, in Chromium."""

import csv
import html
import json
import re
import sqlite3
from contextlib import closing

import pytest
from playwright.sync_api import expect

from sluicegate_api.access.throttle import MOST_WRONG_KEYS
from tests.api.fake_models import FakeModels, questions, solver
from tests.api.test_api_pairwise import LOGGED, fair, traffic
from tests.api.test_api_tags import side
from tests.support.cluster import Api, Process
from tests.ui.browsing import watched_page

SECRET = "a-secret-for-these-tests"
WORST = "Refunds & <b>returns</b> #1"
WHOLE = {"rule": "threshold", "min_cases": 1}

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def api(tmp_path_factory, models):
    folder = tmp_path_factory.mktemp("tags")
    env = {"SLUICEGATE_DATA_DIR": str(folder), "SLUICEGATE_DRAIN_SECONDS": "0"}
    env |= {"SLUICEGATE_API_KEYS": f"ci:write:{SECRET}", "SLUICEGATE_ALLOWED_URLS": models.url}
    with (
        Process("serve", env=env) as server,
        Api(server.url, headers={"Authorization": f"Bearer {SECRET}"}) as api,
    ):
        api.file = folder / "sluicegate.db"
        yield api


@pytest.fixture(scope="module")
def models():
    with FakeModels() as server:
        yield server


@pytest.fixture(scope="module")
def gate(api, models):
    """Of 71 tags, the one that broke is among the rarest."""
    cases = [case | {"tags": [f"topic-{n % 70:02}"]} for n, case in enumerate(questions(142))]
    cases[-2]["tags"], cases[-1]["tags"] = [WORST], [WORST.upper()]
    sides = {
        "baseline": models.agent(solver()),
        "candidate": models.agent(solver("לא יודע!", lambda n: n > 138)),
    }
    return api.gate(**sides, cases=cases, policy=WHOLE)


@pytest.fixture
def page(browser, api):
    headers = {"Authorization": api.headers["Authorization"]}
    with watched_page(browser, str(api.base_url), extra_http_headers=headers) as page:
        yield page


def test_from_a_gates_worst_tag_to_a_case_in_two_clicks(page, gate):
    page.goto(f"/ui/gates/{gate['id']}")
    expect(page.locator("#tags tbody tr").first).to_contain_text(WORST, ignore_case=True)
    expect(page.locator("#partial")).to_have_count(0)
    page.locator("#tags tbody a").first.click()
    expect(page.locator("#cases .tabs [aria-current]")).to_have_text("Regressed 2")
    listed = page.locator("#cases a[data-stop]")
    expect(listed).to_have_text([re.compile("q14[01]")] * 2)
    expect(listed.first).to_be_in_viewport()
    listed.first.click()
    expect(page.locator("main")).to_contain_text("לא יודע!")

    page.go_back()
    page.get_by_role("link", name="Candidate's episodes").click()
    expect(page.locator("#episodes td[data-label=task]")).to_have_text(["0.000"] * 2)


def test_from_a_runs_worst_tag_to_an_episode_in_two_clicks(page, api, gate):
    page.goto(f"/ui/runs/{gate['candidate_run_id']}")
    page.locator("#tags tbody a").first.click()
    expect(page.locator("#episodes .chip")).to_have_text([WORST] * 2, ignore_case=True)
    export = page.locator("#episodes").get_by_role("link", name="scores with tags").get_attribute("href")
    exported = csv.DictReader(api.get(export).text.splitlines())
    assert {row["case_id"]: row["tags"] for row in exported} == {"q140": WORST, "q141": WORST.upper()}
    page.locator("#episodes a[data-stop]").first.click()
    expect(page.locator("main")).to_contain_text("לא יודע!")


def test_every_tag_can_be_reached(page, gate):
    for address in (f"/ui/gates/{gate['id']}", f"/ui/runs/{gate['candidate_run_id']}"):
        page.goto(address)
        tags, seen = page.locator("#tags tbody a"), set()
        for rows in (10, 50, 11):
            if seen:
                page.get_by_role("link", name="More tags").click()
            expect(tags).to_have_count(rows)
            seen |= set(tags.all_inner_texts())
        assert len(seen) == 71


def text_of(api, address):
    reply = api.get(address).raise_for_status()
    return " ".join(html.unescape(re.sub("<[^>]*>", "", reply.text)).split())


def test_a_judged_gate_shows_its_reasons_and_that_it_stopped_early(api, models):
    scorers = [{"type": "pairwise", "agent": models.agent(fair)}]
    gate = api.gate(baseline=LOGGED, candidate=models.agent("no"), cases=traffic(60), scorers=scorers)
    text = text_of(api, f"/ui/gates/{gate['id']}")
    assert f"This list is partial. The gate stopped after {gate['cases_used']} of 60 cases" in text
    assert re.search(r"Say \[\[(\d+)]] It is \1\. ?no Baseline first: baseline wins: looked for <\1>", text)


def test_a_case_outside_the_signal_is_not_compared_and_a_repeat_is_told_once(api):
    old, new = (side([{"task": 1}, {"task": last}], [["safety"], []]) for last in (1, 0))
    spec = {
        "baseline": old,
        "candidate": new,
        "policy": WHOLE | {"signals": [{"score": "task", "tag": "safety"}]},
    }
    api.gate(**spec)
    text = text_of(api, f"/ui/gates/{api.gate(**spec)['id']}")
    assert "Same 1 All 2" in text and "q1 Not compared 1.000 → 0.000" in text
    assert text.count("This pair was gated") == 1


def test_each_bar_lists_the_episodes_that_it_counts(api, models):
    """Rewards often add up to just beside an edge."""
    run = api.run(agent=models.agent(solver()), cases=questions(6))
    scores = [0.7 + 0.1, 0.8, 0.1 + 0.2, 0.0999995, 0.1, sum([0.1] * 9, 0.1)]
    with closing(sqlite3.connect(api.file)) as database, database:
        for position, score in enumerate(scores):
            values = json.dumps({"task": score}), run["id"], position
            database.execute("UPDATE episodes SET scores = ? WHERE run_id = ? AND position = ?", values)
        database.execute("UPDATE runs SET summary = NULL")
    address = f"/ui/runs/{run['id']}"
    bars = re.findall(
        r'href="([^"#]*)#episodes"\s+aria-label="(\d) episodes? from (\S+)', api.get(address).text
    )
    assert {low: int(count) for _, count, low in bars} == {"0": 1, "0.1": 1, "0.3": 1, "0.8": 2, "0.9": 1}
    for link, count, _ in bars:
        assert api.get(address + html.unescape(link)).text.count("/ui/episodes/") == int(count)


def test_a_sign_in_keeps_the_anchor_and_a_second_tab_can_sign_out(browser, api, gate):
    def sign_in(page, secret):
        page.wait_for_load_state()
        page.get_by_label("API key").fill(secret)
        with page.expect_navigation():
            page.keyboard.press("Enter")

    address = f"/ui/gates/{gate['id']}?change=all#cases"
    with watched_page(browser, str(api.base_url)) as page:
        page.goto(address)
        sign_in(page, "wrong")
        sign_in(page, SECRET)
        expect(page).to_have_url(address)

        second = page.context.new_page()
        second.goto("/ui/runs")
        for tab in (page, second):
            tab.get_by_role("button", name="Sign out").click()
            expect(tab.get_by_label("API key")).to_be_visible()
        sign_in(second, SECRET)
        expect(second).to_have_url("/ui")


def test_a_throttled_sign_in_is_told_to_wait(api):
    for n in range(MOST_WRONG_KEYS + 1):
        reply = api.post("/ui/sign-in", data={"key": f"wrong-{n}"})
    assert (reply.status_code, "API key" in reply.text) == (429, True)
    assert f"try again in {reply.headers['Retry-After']} s" in reply.text
