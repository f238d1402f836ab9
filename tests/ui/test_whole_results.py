"""What a gate or run says of itself as a whole, alike on its page, in the terminal and in the reports."""

import html
import json
from itertools import count

import pytest
from markdown_it import MarkdownIt
from playwright.sync_api import expect

from tests.api.fake_models import FakeModels, questions, results, solver
from tests.api.test_api_tags import side
from tests.cli.harness import Shell
from tests.support.cluster import Api, Process
from tests.worker.models.stub import fails

WHOLE = {"rule": "threshold", "min_cases": 1}
REQUEST_IDS = (f"req_{n:06}x" for n in count())

expect.set_options(timeout=30_000)


class HastyModels(FakeModels):
    """Asks for a failed call to be sent again at once."""

    async def _handle(self, request):
        response = await super()._handle(request)
        response.headers["Retry-After"] = "0.001"
        return response


@pytest.fixture(scope="module")
def models():
    with HastyModels() as server:
        yield server


@pytest.fixture(scope="module")
def api(tmp_path_factory, models):
    env = {"SLUICEGATE_DATA_DIR": str(tmp_path_factory.mktemp("whole")), "SLUICEGATE_DRAIN_SECONDS": "0"}
    with Process("serve", env=env) as server, Api(server.url) as api:
        yield api


@pytest.fixture
def shown(page, api, tmp_path):
    """Everything that is said of a gate or run, as one line for each place. The page stays open."""

    def read(work):
        group = f"{work['id'].partition('_')[0]}s"
        said = {"terminal": Shell(tmp_path)(group, "show", work["id"], SLUICEGATE_URL=str(api.base_url)).out}
        if group == "gates":
            for kind in ("markdown", "junit", "html"):
                report = api.get(f"/gates/{work['id']}/report", params={"format": kind}).text
                said[kind] = html.unescape(MarkdownIt().render(report) if kind == "markdown" else report)
        page.goto(f"/ui/{group}/{work['id']}")
        said["page"] = page.locator("main").inner_text()
        return {place: " ".join(text.split()) for place, text in said.items()}

    return read


def assert_in_order(said, *phrases, but=()):
    for place in said.keys() - set(but):
        rest = said[place]
        for phrase in phrases:
            assert phrase in rest, f"{place} lacks {phrase!r}, or has it too early: {said[place][-3000:]}"
            rest = rest.partition(phrase)[2]


@pytest.mark.parametrize(
    ("scores", "phrases"),
    [
        (
            [0] * 70,
            [
                "Blocked after 20 of 70 cases: the candidate is worse than the baseline. "
                "The task score fell from 1.000 to 0.000.",
                "Don't ship this.",
                "is blocked like this at most 5% of the time",
            ],
        ),
        (
            [1] * 70,
            [
                "the candidate held up against the baseline. The task score stayed at 1.000.",
                "is approved at most 5% of the time",
            ],
        ),
        ([1] * 21, ["not enough evidence to approve or to block", "Add about 45 more", "error rate of 5%"]),
    ],
)
def test_what_happened_comes_first_then_what_to_do_then_the_statistics(api, shown, scores, phrases):
    gate = api.gate(baseline=results([1] * len(scores)), candidate=results(scores))
    assert_in_order(shown(gate), *phrases)


def test_a_rise_in_cost_is_shown_in_dollars_and_a_tags_is_not_clipped(api, shown, page):
    tags = [["long"], *[["short"]] * 39]
    old = side([{"usage.cost": cost} for cost in (0.003, *[0.417 / 39] * 39)], tags)
    new = side([{"usage.cost": cost} for cost in (0.023, *[0.473 / 39] * 39)], tags)
    signal = {"score": "usage.cost", "scale": "ratio", "better": "lower", "tolerance": 0.1}
    said = shown(api.gate(baseline=old, candidate=new, policy=WHOLE | {"signals": [signal]}))
    assert_in_order(said, "costs more than the baseline", "$0.0105 to $0.0124 (+18.1%)", "$0.0105", "$0.0124")
    assert_in_order(said, "long", "$0.0030", "$0.0230", "+666.7%", but=["junit"])
    assert not any("1.000" in said[place] for place in ("terminal", "markdown", "page"))
    expect(page.locator("#tags tbody tr").first).to_contain_text("+666.7%")


def refusing(request):
    """One case in a rare way, 35 in a common one, and a dozen in a way each."""
    number = int(solver()(request))
    if number >= 48:
        return str(number)
    why = "a rare fault" if number == 0 else "too many images" if number <= 35 else f"fault {'z' * number}"
    return fails(400, f"{why} (request {next(REQUEST_IDS)})")


def test_errors_are_grouped_and_all_counted_and_a_tag_that_errored_is_named(
    api, models, shown, page, tmp_path
):
    cases = [case | {"tags": ["pictures" if n < 48 else f"topic{n}"]} for n, case in enumerate(questions(70))]
    gate = api.gate(
        baseline=models.agent(solver()), candidate=models.agent(refusing), cases=cases, policy=WHOLE
    )
    said = shown(gate)
    assert_in_order(said, "35 episodes", "too many images", "11 episodes", "other causes")
    assert_in_order(said, "every case errored", "pictures", but=["junit", "html", "page"])
    expect(page.locator("#tags tbody tr").first).to_contain_text("pictures All errored", use_inner_text=True)

    run = api.read(f"/runs/{gate['candidate_run_id']}")
    said = shown(run)
    assert_in_order(said, "48 of 70 episodes errored, 35 of them with this cause", "too many images")
    assert_in_order(said, "other causes")
    assert_in_order(said, "No episode was scored in 1 tag", "pictures")
    assert sum(map(int, page.locator("#errors .num").all_inner_texts())) == 48
    assert run["errored_tags"] == {"pictures": 48}
    listed = Shell(tmp_path)("runs", "tags", run["id"], SLUICEGATE_URL=str(api.base_url))
    assert "pictures (48 errored)" in listed.err


def test_a_side_that_always_errors_is_blamed_on_its_commonest_cause(api, models):
    gate = api.gate(baseline=models.agent(solver()), candidate=models.agent(refusing), cases=questions(20))
    assert "every episode errored, 19 of 20 with this cause" in gate["error"]
    assert "too many images" in gate["error"]


def test_pairs_without_a_verdict_count_against_a_judges_agreement(api, models, shown, page):
    def judge(request):
        asked = json.loads(request["messages"][-1]["content"])["request"][-1]["content"]
        return {"reason": "Alike.", "winner": "tie"} if "[[0]]" in asked else "I can't say."

    scorer = {"type": "pairwise", "agent": models.agent(judge), "controls": 0}
    sides = {"baseline": models.agent("Yes."), "candidate": models.agent("No.")}
    cases = [{"input": case["input"]} for case in questions(5)]
    said = shown(api.gate(**sides, cases=cases, scorers=[scorer], policy=WHOLE))
    assert_in_order(said, "no verdict on 4 of 5 pairs", "agreed in 20%", but=["html", "page"])
    expect(page.locator("#judge")).to_contain_text("No verdict 4 Both orders agreed 20%", use_inner_text=True)
    assert_in_order(said, "the verdict depends on cases that errored. 4 of 5 cases errored")
    expect(page.locator("#judge-errors")).to_contain_text("4 episodes")


def test_calls_that_all_failed_are_not_shown_as_nothing(api, models, shown, page):
    agent = models.agent(fails(500, "out of order"))
    run = api.run(agent=agent, cases=questions(1))
    said = shown(run)
    assert_in_order(said, "HTTP 500", "gave up after 8 attempts")
    assert "no call was answered" in said["terminal"] and "Answered calls" in said["page"]
    page.locator("#episodes tbody a").first.click()
    tried = page.locator(".empty")
    expect(tried).to_contain_text(f"The model {agent['model']} was called, but no call was answered")
    expect(tried).to_contain_text("8 attempts")


def test_a_filtered_list_of_gates_is_counted(api, page):
    api.gate(baseline=results([1]), candidate=results([1]), labels={"only": "one"})
    page.goto("/ui/gates?label=only%3Done")
    expect(page.locator("#matching")).to_have_text("1 matches.")
