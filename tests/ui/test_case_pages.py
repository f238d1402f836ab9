"""What a gate's list, a pair's page, the terminal and the reports say of one case."""

import json
import os
import re
from html import unescape
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect

from tests.api.fake_models import FakeModels
from tests.support import forks
from tests.support.cluster import SLUICEGATE, Api, Process
from tests.ui import site_pages
from tests.ui.case_scenery import APPS, GATES
from tests.ui.site_pages import words

CUT_OFF = "The reply was cut off at the max_tokens limit of 16. This scores 0."
ENDINGS = {
    "q0": CUT_OFF,
    "q1": "The model refused to answer. This scores 0.",
    "q2": "The provider's content filter stopped the reply. This scores 0.",
    "q3": "The prompt was too long for the model's context, so there is no reply. This scores 0.",
    "q4": "The reply was empty. This scores 0.",
}
CRASH = "The app failed: RuntimeError: no ledger. This scores 0."

browser, page = site_pages.browser, site_pages.page


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cases")
    (folder / "config.yaml").write_text(json.dumps({"apps": APPS}))
    env = {"SLUICEGATE_DATA_DIR": str(folder), "SLUICEGATE_CONFIG": str(folder / "config.yaml")}
    env |= {"SLUICEGATE_DRAIN_SECONDS": "0"}
    with FakeModels() as models, Process("serve", env=env) as server, Api(server.url) as api:
        yield SimpleNamespace(api=api, url=server.url, **{make.__name__: make(api, models) for make in GATES})
        assert "Traceback" not in server.log


def one_line(text):
    return " ".join(text.split())


def row_of(page, case_id):
    return page.locator("#cases tr").filter(has=page.get_by_role("link", name=case_id, exact=True))


def case_of(site, gate, case_id):
    return site.api.read(f"/gates/{gate['id']}/cases", case_id=case_id)["items"][0]


def printed(site, *arguments):
    done = forks.run([SLUICEGATE, *arguments], env=os.environ | {"SLUICEGATE_URL": site.url}, text=True)
    return one_line(done.stdout)


def told(site, gate):
    """The plain words of each report, and of the terminal."""
    markdown, junit, html = (
        site.api.get(f"/gates/{gate['id']}/report", params={"format": kind}).text
        for kind in ("markdown", "junit", "html")
    )
    texts = {
        "markdown": re.sub(r"\\(.)|\*\*", r"\1", markdown),
        "junit": unescape(junit),
        "html": unescape(re.sub("<[^>]*>", " ", html)),
        "terminal": printed(site, "gates", "show", gate["id"]),
    }
    return {name: one_line(text) for name, text in texts.items()}


def assert_all_say(texts, *phrases, never=()):
    for name, text in texts.items():
        assert [phrase for phrase in phrases if phrase not in text] == [], name
        assert [phrase for phrase in never if phrase in text] == [], name


@pytest.mark.parametrize(("case_id", "ending"), ENDINGS.items())
def test_the_pages_say_what_ended_a_reply_and_that_it_scores_0(page, site, case_id, ending):
    page.goto(f"/ui/gates/{site.stopped['id']}?case_id={case_id}")
    expect(page.locator("#cases .ending")).to_have_text(f"Candidate: {ending}")
    for link in (case_id, "Open the candidate's episode"):
        page.get_by_role("link", name=link, exact=True).click()
        expect(page.locator(".notice.ending")).to_have_text(ending)
        expect(page.locator("main")).not_to_contain_text(re.compile("no answer|no step was taken"))


def test_the_terminal_and_the_reports_say_so_too(site):
    texts = told(site, site.stopped)
    worst = [case["case_id"] for case in site.api.items(f"/gates/{site.stopped['id']}/cases")][:3]
    assert_all_say({"terminal": texts.pop("terminal")}, *(ENDINGS[case_id] for case_id in worst))
    assert_all_say(texts, *ENDINGS.values(), "0, because (cut off)", never=["the agent gave no answer"])
    episode_id = case_of(site, site.stopped, "q0")["candidate_episode_id"]
    assert site.api.read(f"/episodes/{episode_id}")["reasons"] == {"task": CUT_OFF}
    shown = {"episode": printed(site, "episodes", "show", episode_id)}
    assert_all_say(shown, CUT_OFF, "Reply (cut off) 0, because", never=["no answer"])


@pytest.mark.parametrize("case_id", ["look", "note"])
def test_a_crash_after_a_tool_call_is_no_answer_and_links_to_its_output(page, site, case_id):
    page.goto(f"/ui/gates/{site.crashed['id']}?case_id={case_id}")
    assert words(row_of(page, case_id).locator("[data-label=Candidate]")) == ["the app failed"]
    expect(page.locator("#cases .ending")).to_contain_text(CRASH)
    page.get_by_role("link", name="See its output").click()
    step = page.locator(".step:has(:target)")
    expect(step.locator(".output")).to_contain_text("ERROR the ledger is locked")
    assert not re.search(r"\x1b|ERROR\[0m", page.content())


def test_the_terminal_and_the_reports_tell_of_a_crash(site):
    texts, episode_id = told(site, site.crashed), case_of(site, site.crashed, "note")["candidate_episode_id"]
    assert_all_say(texts, CRASH, never=["a note", "null", "ERROR[0m", "ledger[0m"])
    assert "ERROR the ledger is locked" in texts.pop("html")
    assert_all_say(texts, f"sluicegate episodes show {episode_id}", never=["is locked"])
    shown = {"episode": printed(site, "episodes", "show", episode_id)}
    assert_all_say(shown, "ERROR the ledger is locked", 'Step 1: answer text="a note"')


def test_results_show_the_repeats_that_differ_with_target_error_and_empty(page, site):
    page.goto(f"/ui/gates/{site.epochs['id']}?change=all")
    shown = {name: words(row_of(page, name).locator(".sample")) for name in ("q2", "q3", "q5")}
    assert shown["q2"] == [
        "What is the capital of Canada? Target: Ottawa",
        "Ottawa repeat 1 of 2",
        "Toronto repeat 2 of 2",
    ]
    assert shown["q3"][2] == "empty repeat 2 of 2"
    assert shown["q5"][2] == "Errored: RuntimeError: the sandbox died repeat 2 of 2"
    for case_id, replies in {"q2": "Toronto", "q3": "empty", "q5": "RuntimeError: the sandbox died"}.items():
        page.goto(f"/ui/gates/{site.epochs['id']}/pair?case_id={case_id}")
        expect(page.locator(".candidate.reply")).to_have_text(replies)
        expect(page.locator(".heads .candidate")).to_contain_text("repeat 2 of 2")
    expect(page.locator(".columns dd").last).to_have_text("Oslo")


def test_the_reports_show_those_repeats(site):
    texts = told(site, site.epochs)
    assert "(errored: RuntimeError: the sandbox died)" in texts["html"]
    for name, text in texts.items():
        assert re.search(r"(?i)target:? Canberra", text), name
    del texts["terminal"]  # It shows the worst three.
    assert_all_say(texts, "Toronto", "(empty)", "the candidate's repeat 2 of 2")


def test_cases_that_cost_more_have_regressed_by_what_they_cost(page, site):
    assert site.dearer["verdict"] == "block"
    assert site.dearer["changes"] == {"worse": 5, "better": 0, "same": 1, "errored": 0}
    page.goto(f"/ui/gates/{site.dearer['id']}?change=all")
    figures = {name: words(row_of(page, name).locator(".num")) for name in ("q0", "q1", "q2")}
    assert figures["q0"][0] == "+666.7% usage.cost" and figures["q1"][0] == "+1.9% usage.cost"
    assert figures["q2"] == ["+18.1% usage.cost", "1.000 → 1.000", "$0.0105 → $0.0124"]
    expect(page.locator("#cases .legend")).to_contain_text("usage.cost is at most 10% worse")
    page.get_by_role("link", name="q2", exact=True).click()
    assert "usage.cost $0.0105 $0.0124 +18.1%" in words(page.locator(".figures tr"))


def test_the_reports_give_a_cost_in_dollars(site):
    assert_all_say(told(site, site.dearer), "usage.cost $0.0105 to $0.0124 (+18.1%)", "(+666.7%)")


def test_a_call_with_another_result_is_where_the_sides_part(page, site):
    page.goto(f"/ui/gates/{site.other_result['id']}")
    page.get_by_role("link", name="step 3").click()
    expect(page.locator("#parting")).to_have_text("They part at step 3: the same call had different results")
    first = page.locator(".side-by-side.apart").first
    expect(first.locator(".number")).to_have_text(["3", "3"])
    expect(first.locator(".unlike dd")).to_have_text(["shipped", "unknown"])


def test_a_call_that_the_app_failed_in_has_no_result(page, site):
    page.goto(f"/ui/gates/{site.no_result['id']}/pair?case_id=c")
    expect(page.locator("#parting")).to_have_text("They part at step 1: the candidate's call got no result")
    assert_all_say(told(site, site.no_result), "look order=3 → (no result)", never=["null"])


def test_an_apps_silence_names_what_its_model_did(site):
    assert_all_say(
        told(site, site.refused_in_an_app), "returned nothing after the provider", "content filter"
    )


def test_the_reports_part_at_that_step_too(site):
    texts = told(site, site.other_result)
    assert_all_say(texts, "look order=2 → shipped", "look order=2 → unknown", "And order 2?")
    assert all("step 3" in text.lower() and "step 2" not in text.lower() for text in texts.values())


def test_the_message_that_led_to_a_wrong_call_is_in_view(page, site):
    page.goto(f"/ui/gates/{site.wrong_call['id']}/pair?case_id=c")
    expect(page.locator(".shared > summary")).to_have_text("Both take the same 1 step first")
    expect(page.locator(".candidate .said.user")).to_contain_text("Cancel order 17, then.")
    expect(page.locator(".candidate .said.user")).to_be_visible()
    expect(page.locator("#parting")).to_have_text("They part at step 3")


def test_the_terminal_gives_the_scorers_reason(site):
    assert_all_say(told(site, site.wrong_call), "Cancel order 17, then.", "cancel: id was 71, expected 17")


def test_judged_conversations_read_as_conversations(page, site):
    page.goto(f"/ui/gates/{site.judged['id']}")
    assert words(row_of(page, "c").locator("[data-label=Candidate]"))[0].startswith("It is unknown.")
    expect(page.locator("#cases .reasons")).to_contain_text("They part at step 3")
    for link in ("c", "Open the judge's episode"):
        page.get_by_role("link", name=link, exact=True).click()
        reply = page.locator(".candidate.reply")
        expect(reply.locator(".who")).to_have_text(["Candidate", "The app", "Assistant", "User", "Assistant"])
        expect(reply).to_contain_text('look({"order": 2}) → unknown')
        expect(page.locator("main")).not_to_contain_text('"role"')


def test_the_terminal_reads_them_so_too(site):
    case = case_of(site, site.judged, "c")
    texts = {
        "api": case["candidate_reply"],
        "judge": printed(site, "episodes", "show", case["judge_episode_id"]),
    }
    assert_all_say(texts, "user: And order 2?", "assistant: It is unknown.", never=['"role"'])


def test_a_wrong_choice_is_named_by_its_text(page, site):
    page.goto(f"/ui/gates/{site.chosen['id']}")
    texts = told(site, site.chosen) | {"page": one_line(page.locator("#cases").inner_text())}
    assert_all_say(texts, "C. Rome", 'chose B ("Paris")')


def test_the_next_case_keeps_to_the_tag(page, site):
    page.goto(f"/ui/gates/{site.tagged['id']}?tag=odd")
    listed = words(page.locator("#cases td.lead > a:first-child"))
    page.get_by_role("link", name=listed[0], exact=True).click()
    for case_id in listed[1:]:
        page.get_by_role("link", name="Next regressed case tagged odd").click()
        expect(page.locator("h1 bdi")).to_have_text(case_id)
    expect(page.locator("a[rel=next]")).to_have_count(0)
    page.get_by_role("link", name=site.tagged["id"]).click()
    assert words(page.locator("#cases td.lead > a:first-child")) == listed and len(listed) == 4


@pytest.mark.parametrize("order", [1, -1])
def test_a_tag_and_a_range_narrow_a_run_together_and_are_counted(page, site, order):
    page.goto(f"/ui/runs/{site.tagged['candidate_run_id']}")
    tag = page.locator("#tags").get_by_role("link", name="odd")
    for link in [tag, page.get_by_role("link", name="8 episodes from 0 to 0.1")][::order]:
        link.click()
    expect(page.locator("#matching")).to_have_text("4 of 12 match")
    expect(page.locator("#episodes tbody tr")).to_have_count(4)


def test_a_filtered_list_of_runs_is_counted(page, site):
    page.goto(f"/ui/runs?model={site.tagged['candidate_name']}")
    expect(page.locator("#matching")).to_have_text("1 matches.")


def test_a_pairs_address_on_a_gate_of_parts_leads_to_its_part(page, site):
    address = f"/ui/gates/{site.parts['id']}/pair?case_id="
    parts = {part["name"]: part["gate_id"] for part in site.parts["parts"]}
    page.goto(address + "q1")
    assert page.url.endswith(f"/ui/gates/{parts['more']}/pair?case_id=q1")
    page.goto(address + "q0")
    page.get_by_role("link", name="few").click()
    assert page.url.endswith(f"/ui/gates/{parts['few']}/pair?case_id=q0")
    assert page.goto(address + "q9").status == 404


def test_an_error_in_results_is_told_and_no_retry_is_offered(page, site):
    page.goto(f"/ui/gates/{site.epochs['id']}")
    expect(page.locator("#candidate-errors")).to_contain_text("1 episode: RuntimeError: the sandbox died")
    assert_all_say(told(site, site.epochs), "RuntimeError: the sandbox died")
    assert "the sandbox died" in printed(site, "gates", "cases", site.epochs["id"], "--change", "errored")
