"""The page on which people answer, and who may use it."""

import pytest
from playwright.sync_api import expect

from tests.api.fake_models import FakeModels, questions, solver
from tests.api.reviewing import EXACT, WIDE, at_rest, fair_winner, open_reviews
from tests.support.cluster import Api, Process
from tests.ui.browsing import chromium, watched_page

MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture(scope="module")
def server():
    keys = "ci:write:w-secret,ann:review:r-secret,guest:read:g-secret"
    with FakeModels() as models:
        env = {"SLUICEGATE_API_KEYS": keys, "SLUICEGATE_ALLOWED_URLS": models.url.removesuffix("/v1")}
        with Process("serve", env=env) as process:
            process.models = models
            yield process


@pytest.fixture
def api(server):
    with Api(server.url, headers={"Authorization": "Bearer w-secret"}) as api:
        yield api


@pytest.fixture
def gate(server, api):
    wordy = server.models.agent(lambda request: f"{MARKUP} {solver()(request)}")
    first = api.gate(
        baseline=server.models.agent(solver()),
        candidate=wordy,
        cases=questions(30),
        environment=EXACT,
        policy=WIDE,
    )
    return at_rest(api, api.submit(f"/gates/{first['id']}/review", {"question": f"Right? {first['id']}"}))


@pytest.mark.parametrize(("secret", "answers", "reads"), [("r", 200, 403), ("w", 200, 200), ("g", 403, 200)])
def test_a_sign_in_answers_reviews_and_never_spends_or_ships(server, api, gate, secret, answers, reads):
    path = f"/gates/{gate['id']}"
    review, marks = f"{path}/reviews/{open_reviews(api, gate)[0]['id']}", {"first": 1, "second": 1}
    with Api(server.url) as browser:
        browser.post("/ui/sign-in", data={"key": f"{secret}-secret"})
        for headers in ({"Origin": "http://other.test"}, {"Sec-Fetch-Site": "same-site"}):
            assert browser.put(review, json=marks, headers=headers).status_code == 403
        assert browser.put(review, json=marks, headers={"Origin": server.url}).status_code == answers
        assert {browser.get(page).status_code for page in (path, f"{path}/cases", f"/ui{path}")} == {reads}
        for verb in ("review", "rescore", "override", "apply", "cancel", "retry"):
            assert browser.post(f"{path}/{verb}", json={}).status_code == 403
            assert api.post(f"{path}/{verb}", headers={"Authorization": "Bearer r-secret"}).status_code == 403


@pytest.mark.parametrize("template", [None, "In {tongue}: {input}"])
def test_reviewers_see_what_the_agents_saw_of_the_case(server, api, template):
    image = "data:image/gif;base64,R0lGODlhAQABAIAAAAAAAP///yH5BAEAAAAALAAAAAABAAEAAAIBRAA7"
    given = {"context": "A passage", "system": "Be brief", "tongue": "Welsh", "image": image}
    baseline, candidate = (server.models.agent(text) | {"system_prompt": "Own words"} for text in "ab")
    first = api.gate(
        baseline=baseline,
        candidate=candidate,
        cases=[case | {"target": "a", "metadata": given} for case in questions(30)],
        environment={"name": "answer", "options": {"match": "exact", "template": template}},
        policy=WIDE,
    )
    gate = api.submit(f"/gates/{first['id']}/review", {})
    review = open_reviews(api, gate)[0]
    sheet = api.get(f"/gates/{gate['id']}/reviews/export").text
    for text in ("A passage", "Be brief", *(["In Welsh: "] if template else [])):
        assert text in review["context"] and text in sheet
    assert "Own words" not in str(review) and review["images"][0] in sheet
    with chromium() as browser, watched_page(browser, server.url) as page:
        page.goto(f"/ui/reviews/{gate['id']}")
        page.locator("[name=key]").press_sequentially("r-secret\n")
        expect(page.locator("#context")).to_contain_text("A passage")
        expect(page.locator("#images img")).to_have_js_property("naturalWidth", 1)


def test_a_review_by_keyboard_alone_on_a_phone(server, api, gate, tmp_path):
    with (
        chromium() as browser,
        watched_page(browser, server.url, viewport={"width": 360, "height": 700}) as page,
    ):
        page.goto(f"/ui/reviews/{gate['id']}")
        page.locator("[name=key]").press_sequentially("r-secret\n")
        pair = page.locator("#pair")

        def press(key):
            shown = pair.get_attribute("data-review")
            page.keyboard.press(key)
            expect(pair).not_to_have_attribute("data-review", shown)
            expect(page.locator("#pair:visible, #ended:visible")).to_be_visible()

        expect(pair).to_contain_text(MARKUP)
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
        page.screenshot(path=tmp_path / "review.png")
        first = pair.get_attribute("data-review")
        page.keyboard.type(f"c{MARKUP}\n")
        press("0")
        press("u")
        expect(pair).to_have_attribute("data-review", first)
        while pair.is_visible():
            shown = {name: page.locator(f"#{name}").text_content() for name in ("first", "second", "target")}
            press({"first": "1", "second": "2", "tie": "3"}[fair_winner(shown)["winner"]])
        expect(page.locator("#ended")).to_be_visible()
    assert api.ended(gate)["verdict"] == "approve"
    history = api.read(f"/gates/{gate['id']}/reviews")["items"][0]["history"]
    assert [(each["by"], each["first"], each["comment"]) for each in history] == [
        ("ann", 0, MARKUP),
        ("ann", None, None),
        ("ann", 1, None),
    ]
