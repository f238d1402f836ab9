"""A deployment's and a suite's pages, as their histories grow."""

import pytest
from playwright.sync_api import expect

from tests.api.fake_models import FakeModels, questions, solver
from tests.support import forks
from tests.support.cluster import Api, Process
from tests.ui.browsing import chromium, watched_page
from tests.worker.models.stub import fails

LAX = {"rule": "threshold", "min_cases": 1, "waive": ["decoy"]}
MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture(scope="module")
def models():
    with FakeModels() as server:
        yield server


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    env = {"SLUICEGATE_DATA_DIR": str(tmp_path_factory.mktemp("data")), "SLUICEGATE_DRAIN_SECONDS": "0"}
    with Process("serve", env=env) as server:
        yield server.url


@pytest.fixture(scope="module")
def api(url):
    with Api(url) as api:
        yield api


@pytest.fixture(scope="module")
def page(url):
    with chromium() as browser, watched_page(browser, url) as page:
        yield page


def test_the_chart_follows_what_is_in_service(api, models, page):
    def scoring(right):
        return models.agent(solver("no", lambda n: n >= right))

    def ship(candidate):
        return api.ended(api.submit("/deployments/prod/gates", {"candidate": candidate, "apply": True}))

    def chart():
        """The model whose score the line ends on, if it reaches the present, and the changes marked."""
        page.goto("/ui/deployments/prod")
        across, down = page.locator("#scores polyline").last.get_attribute("points").split()[-1].split(",")
        heights = [each.get_attribute("cy") for each in page.locator("#scores circle").all()]
        models = dict(zip([heights[0], heights[1], heights[3]], ["first", "second", "third"], strict=True))
        marks = [each.get_attribute("class") for each in page.locator("#scores svg .move").all()]
        return models[f"{down}%"] if across == "100" else None, [mark.split()[1] for mark in marks]

    settings = {"agent": scoring(2), "gate": {"cases": questions(4), "policy": LAX}}
    api.put("/deployments/prod", json=settings).raise_for_status()
    second, _ = ship(scoring(3)), ship(scoring(4))
    assert chart() == ("third", ["apply", "apply"])
    api.submit("/deployments/prod/rollback")
    assert chart() == ("second", ["apply", "apply", "rollback"])
    page.goto(f"/ui/gates/{second['id']}")
    expect(page.locator("#next")).to_contain_text("in service")
    expect(page.locator("#next")).not_to_contain_text("replaced")
    api.put("/deployments/prod", json={"agent": scoring(1)})
    assert chart() == (None, ["apply", "apply", "rollback", "set"])
    api.put("/deployments/prod", json={"agent": settings["agent"]})
    assert chart()[0] == "first"
    page.locator("#scores svg .move.rollback text").click()
    expect(page.locator(":target")).to_contain_text("Rolled back")


def test_a_failed_check_is_in_the_chart(api, models, page):
    agent = models.agent(solver())
    gate = {"cases": questions(4), "policy": LAX, "limits": {"max_total_tokens": 100_000}}
    api.put("/deployments/watched", json={"agent": agent})
    api.put("/deployments/watched", json={"gate": gate, "watch": {"every": "24h"}}).raise_for_status()
    for behaviour in (solver(), fails(401), "no"):
        models.change(agent, behaviour)
        api.ended(api.submit("/deployments/watched/check"))
    page.goto("/ui/deployments/watched")
    for mark in ("circle.approve", ".move.failed", "circle.block"):
        expect(page.locator(f"#drift svg {mark}")).to_have_count(1)
    expect(page.locator("#revision-2")).to_contain_text("Settings changed")
    page.goto("/ui/deployments")
    expect(page.locator("#deployment-watched")).to_contain_text("Settings changed")


def test_a_suite_tells_what_changed_and_which_runs_used_it(api, models, page, url):
    cases = [case | {"id": ""} for case in questions(30)]  # Their ids are then their positions.
    api.submit("/suites", {"name": "sums", "cases": cases})
    run = api.run(agent=models.agent(solver()), suite="sums")
    cases[5]["target"], cases[6]["tags"] = MARKUP, ["hard"]
    api.submit("/suites", {"name": "sums", "cases": [{"input": "New"}, *cases[:-12]]})
    told = (
        "Since version 1: 2 cases edited, 1 case added, 12 cases removed, 16 cases unchanged but for the id."
    )

    page.goto("/ui/suites/sums")
    for text in (told, MARKUP, "hard", "And 2 more cases."):
        expect(page.locator("#changes")).to_contain_text(text)
    expect(page.locator("#runs")).to_contain_text("No run has used this version.")
    page.get_by_role("link", name="Version 1").click()
    expect(page.locator("main")).to_contain_text("There is a newer version")
    page.locator("#runs").get_by_role("link", name=run["model"]).click()
    expect(page).to_have_url(f"/ui/runs/{run['id']}")

    def shown(suite):
        done = forks.run([forks.SLUICEGATE, "suites", "show", suite], env={"SLUICEGATE_URL": url})
        return " ".join(done.stdout.decode().split())

    assert all(text in shown("sums") for text in (told, "target: 5 → <img"))
    assert run["id"] in shown("sums@1")
