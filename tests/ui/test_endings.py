"""How a gate or run goes on from each ending, and a deployment's history. Commands are run as shown."""

import json
import os
import re
import subprocess
import time
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from aiohttp import web
from playwright.sync_api import expect

from sluicegate.resources import Submitted
from sluicegate_api.ui.formats import took
from tests.api.fake_models import FakeModels, questions, results, solver
from tests.support.cluster import SLUICEGATE, Api, Process
from tests.worker.models.stub import fails

KEY = "sk-0123456789abcdefghij"
QUICK = {"rule": "threshold", "min_cases": 3}

expect.set_options(timeout=30_000)


class LockedModels(FakeModels):
    """Wants a key from those whose prompt is "locked"."""

    async def _handle(self, request):
        is_locked = (await request.json())["messages"][0]["content"] == "locked"
        if is_locked and request.headers.get("authorization") != f"Bearer {KEY}":
            raise web.HTTPUnauthorized
        return await super()._handle(request)


def variable_for(models):
    return f"MODEL_API_KEY_127_0_0_1_{urlsplit(models.url).port}"


@pytest.fixture(scope="module")
def api(tmp_path_factory, models):
    env = {"SLUICEGATE_DATA_DIR": str(tmp_path_factory.mktemp("endings")), "SLUICEGATE_DRAIN_SECONDS": "0"}
    keys = {variable_for(models): KEY, "OLD_KEY": KEY[::-1]}
    env["SLUICEGATE_KEY_VARIABLES"] = ",".join(keys)
    with Process("serve", env=env | keys) as server, Api(server.url) as api:
        yield api


@pytest.fixture(scope="module")
def models():
    with LockedModels() as server:
        yield server


def paste(page, place=0, **placeholders):
    """Runs one of the page's commands in a shell."""
    command = page.locator("#next .command").nth(place).inner_text()
    for name, value in placeholders.items():
        command = command.replace(f"={name}", f"={value}")
    path = f"{Path(SLUICEGATE).parent}{os.pathsep}{os.environ['PATH']}"
    return subprocess.run(
        ["sh", "-c", command], env=os.environ | {"PATH": path}, capture_output=True, text=True
    )


def visit(page, work):
    page.goto(f"/ui/{work['id'].partition('_')[0]}s/{work['id']}")
    return page.locator("#next")


def newest(api, kind):
    return api.read(f"/{kind}", limit=1)["items"][0]


def test_a_key_that_was_never_sent_is_named_in_a_new_gate_with_the_same_policy(page, api, models):
    old, new = (models.agent(solver(), system_prompt="locked") for _ in range(2))
    policy = QUICK | {"alpha": 0.01, "signals": [{"score": "task", "minimum": 0.9}]}
    failed = api.gate(baseline=old, candidate=new, cases=questions(4), policy=policy, labels={"pr": "7"})
    expect(visit(page, failed)).to_contain_text("No key was sent, and a retry would send none")
    done = paste(page)
    assert done.returncode == 0, done
    again = newest(api, "gates")
    assert again["candidate_agent"] == new | {"api_key_env": variable_for(models)}
    assert [again[name] for name in ("policy", "labels", "cases_used")] == [failed["policy"], {"pr": "7"}, 4]


def test_a_redo_takes_a_suite_in_place_of_the_cases(page, api, models):
    agent = models.agent(solver())
    visit(page, gate := api.gate(baseline=agent, candidate=agent, cases=questions(2), policy=QUICK))
    api.submit("/suites", {"name": f"more-for-{gate['id']}", "cases": questions(3)})
    done = paste(page, 1)
    assert (done.returncode, newest(api, "gates")["cases_total"]) == (0, 3), done


def test_a_refused_key_is_named_by_its_variable_alone(page, api, models):
    agent = models.agent(solver(), system_prompt="locked", api_key_env="OLD_KEY")
    expect(visit(page, api.run(agent=agent, cases=questions(1)))).to_contain_text(
        "The key in OLD_KEY was sent"
    )
    assert KEY[::-1] not in page.content()


def test_a_failed_gate_follows_its_retry_and_does_not_count_the_time_between(page, api, models):
    sides = {"baseline": models.agent(solver()), "candidate": models.agent(solver())}
    limits = {"max_total_tokens": 1, "concurrency": 1}
    gate = api.gate(**sides, cases=questions(3), policy=QUICK, limits=limits)
    stopped = time.monotonic()
    expect(visit(page, gate)).to_contain_text(f"--max-total-tokens {2 * gate['usage']['total_tokens']}")
    time.sleep(1)
    lay = time.monotonic() - stopped
    ended = api.ended(api.submit(f"/gates/{gate['id']}/retry", {"limits": {"max_total_tokens": None}}))
    expect(page.locator("#verdict .state")).to_have_text("Approved")
    for work in (ended, api.read(f"/runs/{gate['candidate_run_id']}")):
        assert work["stopped_seconds"] > lay
        assert took(Submitted(**work), None) != took(Submitted(**work | {"stopped_seconds": 0}), None)


def test_a_live_gate_says_what_it_waits_for(page, api, models):
    busy = models.agent(fails(429, "Slow <b>down</b>"))
    sides = {"baseline": models.agent(solver()), "candidate": busy}
    visit(page, api.submit("/gates", {**sides, "policy": QUICK, "parts": {"a": {"cases": questions(3)}}}))
    expect(page.locator(".waiting")).to_contain_text(
        f"{busy['model']} at {models.url}: HTTP 429: Slow <b>down"
    )
    expect(page.locator("#verdict")).to_contain_text("3 episodes in flight")
    models.change(busy, solver())
    expect(page.locator("#verdict .state")).to_have_text("Approved")
    expect(page.locator(".waiting")).to_have_count(0)


def test_a_judge_that_failed_its_controls_is_replaced(page, api, models):
    def fair(request):
        asked = json.loads(request["messages"][-1]["content"])
        number = re.search(r"\d+", asked["request"][-1]["content"])[0]
        right = [place for place in ("first", "second") if number in re.findall(r"\d+", str(asked[place]))]
        return {"reason": "r", "winner": right[0] if len(right) == 1 else "tie"}

    judge = {"type": "pairwise", "agent": models.agent({"reason": "r", "winner": "first"})}
    cases = [case | {"metadata": {"logged": {"reply": case["target"]}}} for case in questions(12)]
    sides = {"baseline": {"logged": True}, "candidate": models.agent(solver())}
    visit(page, api.gate(**sides, cases=cases, scorers=[judge], policy=QUICK))
    expect(page.locator("#judge")).to_contain_text(re.compile(r"Controls passed\s*0 of 10"))
    done = paste(page, MODEL=models.agent(fair)["model"])
    assert done.returncode == 0, done
    visit(page, gate := newest(api, "gates"))
    expect(page.locator("#judge dd")).to_have_text(["0", "12", "0", "–", "–", "10 of 10"])
    page.get_by_role("link", name="10 of 10").click()
    expect(page.locator(".crumbs")).to_contain_text(gate["pairwise"]["controls_run_id"])


def test_a_deployment_follows_an_apply_and_a_rollback(page, api, models):
    old = models.agent(solver(), system_prompt="You are the help desk of a bank. " * 5 + "Be long.")
    new = old | {"system_prompt": old["system_prompt"].replace("long", "brief"), "params": {"top_p": 0.5}}
    api.put("/deployments/desk", json={"agent": old}).raise_for_status()
    spec = {"baseline": {"deployment": "desk"}, "cases": questions(4), "policy": QUICK}
    api.gate(**spec, candidate=models.agent(solver("no", lambda n: n % 2)))
    late, gate = api.gate(**spec, candidate=new), api.gate(**spec, candidate=new)
    page.goto("/ui")
    row = page.locator(f"#{gate['id']}")
    expect(row).to_contain_text(re.compile(r"top_p: not set → 0.5; system_prompt: .*Be long\. → .*Be brief"))
    expect(row).to_contain_text("1.000 → 1.000 task 0.000")

    history = page.context.new_page()
    history.goto("/ui/deployments/desk")
    expect(history.locator("svg.history circle.hollow")).to_have_count(3)
    expect(visit(page, gate)).to_contain_text("It has not been applied")
    assert paste(page).returncode == 0
    expect(page.locator("#next")).to_contain_text(
        "applied to the deployment desk, as revision 2, and its model is in"
    )
    expect(history.locator("#revision-2")).to_contain_text("params")
    expect(history.locator("svg.history circle.hollow")).to_have_count(2)
    assert paste(page).returncode == 0
    expect(page.locator("#next")).to_contain_text("A later change has replaced that")
    expect(history.locator("#revision-3")).to_contain_text("Rolled back")
    expect(visit(page, late)).to_contain_text("desk has moved since")


@pytest.mark.parametrize(
    ("policy", "ground"),
    [
        ({}, "comes from a separate test, which had enough evidence after"),
        (QUICK, "comes from the means, which went from 1.000 to 0.950"),
        (
            {"signals": [{"score": "task", "minimum": 0.99}]},
            "of 0.99, as the candidate's mean is 0.95",
        ),
    ],
)
def test_a_block_whose_interval_reaches_0_shows_what_decided(page, api, policy, ground):
    scores = [int(n % 20 > 0) for n in range(40 if policy else 400)]
    gate = api.gate(baseline=results([1] * len(scores)), candidate=results(scores), policy=policy)
    visit(page, gate)
    expect(page.locator(".ground")).to_contain_text(ground)
    assert ground in api.get(f"/gates/{gate['id']}/report").text


def test_a_request_with_parts_makes_the_same_gate(api, models):
    parts = {
        "a": {"cases": questions(3), "policy": {"alpha": 0.01}},
        "b": {"cases": questions(5), "repeats": 2},
    }
    first = api.gate(
        baseline=models.agent(solver()), candidate=models.agent(solver()), parts=parts, policy=QUICK
    )
    request = api.read(f"/gates/{first['id']}/request")
    second = api.gate(**request)
    assert [each["id"] for each in second["earlier_gates"]] == [first["id"]]
    assert api.read(f"/gates/{second['id']}/request") == request
    assert request["parts"]["a"]["policy"]["alpha"] == 0.01


def test_a_rescoring_of_a_stopped_run_leads_to_its_source(page, api, models):
    limits = {"max_total_tokens": 1, "concurrency": 1}
    source = api.run(agent=models.agent(solver()), cases=questions(3), limits=limits)
    scorers = [{"type": "match", "match": "contains"}]
    rescoring = api.ended(api.submit(f"/runs/{source['id']}/rescore", {"scorers": scorers}))
    expect(visit(page, rescoring)).to_contain_text(f"runs retry {source['id']}")
    api.ended(api.submit(f"/runs/{source['id']}/retry", {"limits": {"max_total_tokens": None}}))
    assert paste(page, 1).returncode == 0
    expect(page.locator("h1 .badge")).to_have_text("Completed")
    again = api.submit(f"/runs/{source['id']}/rescore", api.read(f"/runs/{rescoring['id']}/request"))
    assert api.ended(again)["scores"]["match"]["count"] == 3
