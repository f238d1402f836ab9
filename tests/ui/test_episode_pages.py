"""An episode's page and a pair's, in Chromium, from one server that starts with the data of 0.1.0."""

import gzip
import json
import os
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect

from tests.api.fake_models import FakeModels, solver, uses
from tests.api.test_api_pairwise import WHOLE, fair, traffic
from tests.support.cluster import Api, Process
from tests.ui import site_pages
from tests.ui.scenery import HOSTILE
from tests.ui.site_pages import words

OLD_DATA = Path(__file__).parents[1] / "data/releases/0.1.0/sluicegate.db.gz"
KEY = "sk-episode-pages-0123456789abcdef"
MALFORMED = '{"id": 17 "why": "<b>late</b>", "key": "KEY"}'
TOOLS = [
    {"name": "get_order", "returns": {"status": HOSTILE}},
    {"name": "cancel_order", "returns": "Done"},
    {"name": "notify", "returns": "Sent"},
]
EXPECTED = ["get_order", {"name": "cancel_order", "arguments": {"id": 17, "why": "late"}}, "notify"]
ON_TASK = WHOLE | {"signals": [{"score": "task"}]}


def chat_gate(api, models):
    start = [uses(("get_order", {"id": 17})), f"Packed. {HOSTILE}"]
    right = uses(("cancel_order", {"id": 17, "why": "late"}), ("notify", {}))
    wrong = [
        uses(("cancel_order", MALFORMED.replace("KEY", KEY))),
        uses(("cancel_order", {"id": 71, "why": "late"})),
    ]
    user = models.agent(lambda asked: "[DONE]" if "Cancelled" in str(asked) else "Cancel it, then.")
    params = {"goal": "Have order 17 cancelled.", "expected_calls": EXPECTED}
    return api.gate(
        baseline=models.agent([*start, right, "Cancelled."]),
        candidate=models.agent([*start, *wrong, "Cancelled."], api_key_env="SHOP_API_KEY"),
        environment={"name": "chat", "options": {"tools": TOOLS, "user": {"agent": user}}},
        cases=[{"id": "c", "input": "Where is order 17?", "params": params}],
        policy=ON_TASK,
    )


def judged_gate(api, models):
    return api.gate(
        baseline={"logged": True},
        candidate=models.agent(solver(HOSTILE.replace("1", "").replace("7", ""), lambda n: n == 0)),
        cases=traffic(3, model="<i>old</i>", input_tokens=12, output_tokens=5, latency_ms=840),
        scorers=[{"type": "pairwise", "agent": models.agent(fair)}],
        policy=WHOLE,
    )


def app_run(api, models):
    model = models.agent([uses(("search", '{"q": returns'), ("search", {"q": "returns"})), "Within 30 days."])
    cases = [
        {"id": name, "input": f"Returns? {name}", "target": "Within 30 days."} for name in ("ok", "crash")
    ]
    return api.run(agent={"app": "desk", **model}, cases=cases)


def results(output, task):
    return {"results": [{"case_id": "c", "scores": {"task": task}, "input": "2+2?", "output": output}]}


browser, page = site_pages.browser, site_pages.page


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("episodes")
    (folder / "sluicegate.db").write_bytes(gzip.decompress(OLD_DATA.read_bytes()))
    desk = {"python": "desk_app.py:answer", "directory": str(Path(__file__).parent), "answer": "$.text"}
    (folder / "config.yaml").write_text(json.dumps({"apps": {"desk": desk}}))
    env = {"SLUICEGATE_DATA_DIR": str(folder), "SLUICEGATE_CONFIG": str(folder / "config.yaml")}
    env |= {"SLUICEGATE_DRAIN_SECONDS": "0", "SHOP_API_KEY": KEY, "SLUICEGATE_KEY_VARIABLES": "SHOP_API_KEY"}
    with FakeModels() as models, Process("serve", env=env) as server, Api(server.url) as api:
        old_runs = [run["id"] for run in api.items("/runs")]
        chat, judged = chat_gate(api, models), judged_gate(api, models)
        given = api.gate(baseline=results("4", 1), candidate=results(HOSTILE, 0), policy=ON_TASK)
        four = {"id": "c", "input": "2+2?", "target": "4"}
        mixed = api.gate(baseline=results("4", 1), candidate=models.agent("5"), cases=[four], policy=ON_TASK)
        [talk], [loss] = (api.read(f"/gates/{gate['id']}/cases", limit=1)["items"] for gate in (chat, judged))
        episodes = {f"app {each['case_id']}": each["id"] for each in api.episodes(app_run(api, models)["id"])}
        episodes |= {
            "chat": talk["candidate_episode_id"],
            "logged": loss["baseline_episode_id"],
            "judge": loss["judge_episode_id"],
            "control": api.episodes(judged["pairwise"]["controls_run_id"])[0]["id"],
        }
        pages = {name: f"/ui/episodes/{episode_id}" for name, episode_id in episodes.items()}
        pages |= {
            f"pair {name}": f"/ui/gates/{gate['id']}/pair?case_id={'c0' if gate is judged else 'c'}"
            for name, gate in {"chat": chat, "judged": judged, "results": given, "mixed": mixed}.items()
        }
        yield SimpleNamespace(
            folder=folder,
            models=models,
            api=api,
            url=server.url,
            pages=pages,
            episodes=episodes,
            old_runs=old_runs,
        )
        assert "Traceback" not in server.log


def test_a_chat_reads_as_a_conversation_with_its_simulated_user_marked(page, site):
    page.goto(site.pages["chat"])
    assert words(page.locator(".said .who, .step .action")) == [
        *("User", "get_order", "Agent", "Simulated user"),
        *("cancel_order", "cancel_order", "Agent", "Simulated user"),
    ]
    assert words(page.locator(".said .text")) == ["Where is order 17?", "Cancel it, then."]
    expect(page.locator("#step-2 .text")).to_have_text(f"Packed. {HOSTILE}")
    expect(page.locator("#step-3 .written .text")).to_have_text(MALFORMED.replace("KEY", "[redacted]"))


def test_expected_calls_stand_beside_those_made(page, site):
    page.goto(site.pages["pair chat"])
    expect(page.locator("#calls .baseline .badge")).to_have_text(["Right"] * 3)
    rows = page.locator("#calls .candidate tbody")
    assert [words(row.locator("td")) for row in rows.all()[:3]] == [
        ["get_order with any arguments", "get_order step 1 Right id 17"],
        [
            'cancel_order id 17 why "late"',
            'cancel_order step 4 id 71 why "late"',
            "cancel_order: id was 71, expected 17",
        ],
        ["notify with any arguments", "not called", "notify: a call is missing"],
    ]
    expect(rows.locator(".unlike dd")).to_have_text(["17", "71"])
    expect(rows.last).to_contain_text('{"id": 17 "why"')
    page.get_by_role("link", name="step 4").last.click()
    expect(page.locator(":target")).to_contain_text("71")


def test_an_app_shows_its_input_calls_and_whole_reply_in_order(page, site):
    page.goto(site.pages["app ok"])
    assert words(page.locator("#opening")) == ["The app's input Returns? ok"]
    expect(page.locator("#step-1 .written .text")).to_have_text('{"q": returns')
    expect(page.locator("#step-2 dd")).to_have_text(["returns", "30 days"])
    page.locator("#step-1").get_by_text("Model call 1").click()
    expect(page.get_by_text("Cite a source.")).to_be_visible()
    expect(page.locator("#step-3")).to_contain_text("Model call 2")
    expect(page.locator("#step-3 .whole-reply")).to_contain_text("returns.md")


def test_a_crash_shows_the_end_of_its_output(page, site):
    page.goto(site.pages["app crash"])
    expect(page.locator("#step-3 .step-head")).to_contain_text("the app failed")
    expect(page.locator(".output > .text")).to_contain_text("RuntimeError: the index is gone")
    expect(page.locator(".output .fold")).to_contain_text("<b>opening</b> the index")


def test_from_a_judged_pair_to_the_judge_and_the_log(page, site):
    verdicts = ["Baseline first: baseline wins", "Candidate first: baseline wins"]
    page.goto(site.pages["pair judged"])
    replies = words(page.locator(".step-body > .text"))
    assert replies[0] == "It is 0." and "<script>" in replies[1]
    for link in ("Open the judge's episode", "This case in its gate"):
        expect(page.locator(".judgement .badge")).to_have_text(verdicts)
        expect(page.locator(".judgement .text")).to_have_text(["looked for <0>"] * 2)
        assert link.startswith("Open") or words(page.locator(".reply .text")) == replies
        page.get_by_role("link", name=link).click()
    page.goto(site.pages["logged"])
    assert words(page.locator(".logged")) == [
        "from a log by <i>old</i>, 12 input tokens, 5 output tokens, 840 ms"
    ]


def test_a_control_says_what_it_is(page, site):
    page.goto(site.pages["control"])
    expect(page.locator("h1")).to_contain_text("A control")
    own, other = words(page.locator(".reply .text"))
    assert own != other and f"[[{own[-2]}]]" in page.locator("#case").inner_text()


@pytest.mark.parametrize(("name", "replies"), [("pair results", ["4", HOSTILE]), ("pair mixed", ["4", "5"])])
def test_results_show_their_input_and_outputs(page, site, name, replies):
    page.goto(site.pages[name])
    expect(page.locator(".columns dd").first).to_have_text("2+2?")
    expect(page.locator(".reply > .text, .step-body > .text")).to_have_text(replies)


def test_a_case_outside_every_signal_is_not_called_the_same(page, site):
    cases = [{"id": t, "input": f"2+2, {t}?", "target": "4", "tags": [t]} for t in ("in", "out & about")]
    sides = {"baseline": site.models.agent("4"), "candidate": site.models.agent("5")}
    gate = site.api.gate(**sides, cases=cases, policy=WHOLE | {"signals": [{"score": "task", "tag": "in"}]})
    page.goto(f"/ui/gates/{gate['id']}/pair?case_id=out+%26+about")
    expect(page.locator("h1 .badge")).to_have_text("Not compared")
    expect(page.locator("h1 a")).to_have_attribute("href", f"/ui/gates/{gate['id']}?tag=out+%26+about#cases")


def test_every_failed_task_of_0_1_0_has_a_reason(site):
    failed = [
        episode
        for run_id in site.old_runs
        for each in site.api.read(f"/runs/{run_id}/episodes", max_score=0.99, limit=3).get("items", ())
        for episode in [site.api.read(f"/episodes/{each['id']}")]
    ]
    reasons = [episode["reasons"]["task"] for episode in failed]
    assert "missed the checks of blocked_use_cases, release_channel" in reasons
    assert all('id="reasons"' in site.api.get(f"/ui/episodes/{each['id']}").text for each in failed)


def forget(site, statement, *episodes):
    with closing(sqlite3.connect(site.folder / "sluicegate.db", timeout=30)) as database, database:
        database.executemany(statement, [(episode["id"],) for episode in episodes])


def test_malformed_arguments_are_bounded_and_may_be_missing(page, site):
    case = {"input": "Go", "params": {"tools": [{"name": "get"}], "expected_calls": ["get"]}}
    run = site.api.run(agent=site.models.agent(uses(("get", '{"a" ' * 9000))), cases=[case])
    [episode] = site.api.episodes(run["id"])
    assert len(episode["steps"][0]["unreadable_call"]["arguments"]) == 10_000
    removal = "UPDATE turns SET details = json_remove(details, '$.written_arguments') WHERE episode_id = ?"
    forget(site, removal, episode)
    page.goto(f"/ui/episodes/{episode['id']}")
    expect(page.locator("#step-1 .action")).to_have_text("get")
    expect(page.locator("#step-1")).to_contain_text("Its arguments weren't kept.")


@pytest.mark.parametrize(
    ("name", "phrases"),
    [
        ("chat", ['the model wrote: {"id": 17 "why"', "simulated user: Cancel it", "id was 71, expected 17"]),
        ("logged", ["From a log", "by <i>old</i>, 12 input tokens"]),
        ("judge", ["Baseline's reply It is 0.", "looked for <0>"]),
    ],
)
def test_the_terminal_says_the_same(site, name, phrases):
    command = [Path(sys.executable).with_name("sluicegate"), "episodes", "show", site.episodes[name]]
    env = os.environ | {"SLUICEGATE_URL": site.url, "COLUMNS": "400"}
    printed = " ".join(subprocess.check_output(command, env=env, text=True).split())
    assert [phrase for phrase in phrases if phrase not in printed] == []


def test_no_page_is_wider_than_a_phone(page, site):
    page.set_viewport_size({"width": 360, "height": 700})
    for name, address in site.pages.items():
        assert page.goto(address).ok
        page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
        assert page.evaluate("document.documentElement.scrollWidth") <= 360, name
