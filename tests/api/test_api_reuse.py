"""`reuse`: a side takes stored plays of the same agent, case by case."""

from datetime import UTC, datetime, timedelta
from itertools import count

import pytest

from tests.api.checks import refusal, sql
from tests.api.fake_models import questions, solver
from tests.api.test_api_pairwise import fair
from tests.api.test_api_same_model import served_by
from tests.worker.models.stub import fails

ALL = {"rule": "threshold", "min_cases": 3, "waive": ["decoy"]}
CHECK = {"reuse": "7d", "reuse_candidate": True}
DAY = 86_400


def reused(gate):
    return {each["side"]: each["episodes"] for each in gate["reused"]}


def outcome(gate):
    return gate["verdict"], gate["reason"], gate["cases_used"], gate["signals"], gate["guards"]


def age(api, gate, days):
    then = f"{datetime.now(UTC) - timedelta(days=days):%Y-%m-%d %H:%M:%S.%f}"
    runs = f"'{gate['baseline_run_id']}', '{gate['candidate_run_id']}'"
    sql(api, f"UPDATE episodes SET played_at = '{then}' WHERE run_id IN ({runs})")


def warned_of_trying_again(gate):
    return any("gated before" in warning for warning in gate["warnings"])


def sometimes_wrong(every):
    """Never the same twice, so that only reused plays give the same figures."""
    calls = count(1)
    return solver("no", lambda _: next(calls) % every == 0)


@pytest.fixture
def sides(fake_models):
    return {role: fake_models.agent(solver()) for role in ("baseline", "candidate")}


@pytest.fixture
def calls(fake_models, sides):
    return lambda: [len(fake_models.requests(agent)) for agent in sides.values()]


def test_the_baseline_is_played_once_and_a_new_case_costs_one_episode(api, sides, calls):
    cases = questions(6)
    api.run(agent=sides["baseline"], cases=cases[:3])
    first = api.gate(**sides, cases=cases[:5], policy=ALL, reuse="7d")
    assert (calls(), reused(first), first["episodes_played"]) == ([5, 5], {"baseline": 3}, 7)

    renamed = [case | {"id": f"new-{case['id']}"} for case in cases]
    asked = {**sides, "cases": renamed, "policy": ALL, "reuse": "7d"}
    assert api.submit("/gates/estimate", asked)["max_episodes"] == 7
    second = api.gate(**asked)
    assert (calls(), reused(second), second["verdict"]) == ([6, 11], {"baseline": 5}, "approve")

    assert reused(api.gate(**sides, cases=cases, policy=ALL)) == {}
    assert api.run(agent=sides["baseline"], cases=cases, reuse="1h")["usage"]["calls"] == 0
    assert calls() == [12, 17]


@pytest.mark.parametrize("change", [{"system_prompt": "Be brief."}, {"params": {"temperature": 1}}])
def test_another_agent_lends_no_play(embedded, sides, change):
    embedded.run(agent=sides["baseline"] | change, cases=questions(3))
    assert reused(embedded.gate(**sides, cases=questions(3), policy=ALL, reuse="7d")) == {}


def test_a_copy_of_a_copy_is_as_old_as_the_original(embedded, sides, calls):
    asked = {**sides, "cases": questions(3), "policy": ALL}
    age(embedded, embedded.gate(**asked), days=5)
    for _ in range(2):
        [told] = embedded.gate(**asked, reuse="7d")["reused"]
        assert told["oldest_seconds"] == pytest.approx(5 * DAY, abs=600)
    assert (reused(embedded.gate(**asked, reuse="4d")), calls()[0]) == ({}, 6)


def test_one_play_never_serves_two_cases(embedded, sides, calls):
    [case, *others] = questions(3)
    twins = [case | {"id": name, "target": target} for name, target in (("a", "0"), ("b", "1"))]
    for twin in twins:
        embedded.run(agent=sides["baseline"], cases=[twin, *others], reuse="7d")
    assert calls()[0] == 3
    gate = embedded.gate(**sides, cases=[*twins, *others], policy=ALL, reuse="7d")
    assert (calls()[0], reused(gate)) == (4, {"baseline": 3})


@pytest.mark.parametrize(
    ("cases", "policy"), [(300, {}), (12, {"rule": "rounds", "signals": [{"score": "task", "margin": 0.3}]})]
)
def test_the_same_check_again_has_the_same_verdict_for_free(
    embedded, fake_models, sides, calls, cases, policy
):
    fake_models.change(sides["baseline"], sometimes_wrong(11))
    fake_models.change(sides["candidate"], sometimes_wrong(2 if cases > 100 else 13))
    asked = {**sides, **CHECK, "cases": questions(cases), "policy": policy}
    first = embedded.gate(**asked)
    assert first["cases_used"] < cases or first["rounds_used"] > 1
    embedded.run(agent=sides["baseline"], cases=questions(cases)[:40])  # Newer plays don't come between.
    for _ in range(2):
        again = embedded.gate(**asked)
        assert (outcome(again), again["usage"]["calls"]) == (outcome(first), 0)
        assert not warned_of_trying_again(again)


def test_a_check_is_another_try_with_other_plays_or_another_policy(embedded, sides):
    asked = {**sides, **CHECK, "cases": questions(3), "policy": ALL}
    first = embedded.gate(**asked)
    for change in ({"policy": ALL | {"seed": 5}}, {"reuse_candidate": False}):
        assert warned_of_trying_again(
            {"warnings": embedded.submit("/gates/estimate", asked | change)["warnings"]}
        )
    age(embedded, first, days=8)
    assert warned_of_trying_again(embedded.gate(**asked))


def test_one_agent_on_both_sides_keeps_its_two_samples(embedded, fake_models):
    agent = fake_models.agent(sometimes_wrong(3))
    asked = {"baseline": agent, "candidate": agent, **CHECK, "cases": questions(8), "policy": ALL}
    first, again = embedded.gate(**asked), embedded.gate(**asked)
    assert first["changes"]["same"] < 8
    assert (outcome(again), again["changes"], again["usage"]["calls"]) == (
        outcome(first),
        first["changes"],
        0,
    )


def test_judges_and_their_decoys_are_paid_once(embedded, fake_models, sides):
    def grade(request):
        shown = request["messages"][-1]["content"]
        is_right = any(f"[[{n}]]" in shown and f'"{n}"' in shown for n in range(24))
        return {"kind": {"reason": "So.", "score": 5 if is_right else 1}}

    judge = {"type": "judge", "agent": fake_models.agent(grade), "rubric": {"kind": "It is right."}}
    cases = [{"id": case["id"], "input": case["input"]} for case in questions(24)]
    asked = {**sides, **CHECK, "cases": cases, "scorers": [judge], "policy": {"rule": "threshold"}}
    first = embedded.gate(**asked)
    assert first["verdict"] == "approve" and first["usage"]["calls"] > 4 * 24
    again = embedded.gate(**asked)
    assert (outcome(again), again["usage"]["calls"]) == (outcome(first), 0)


def test_a_pairwise_judge_is_paid_once_for_each_pair_of_replies(embedded, fake_models, sides):
    fake_models.change(sides["candidate"], solver("no", lambda n: n % 3))
    judge = {"type": "pairwise", "agent": fake_models.agent(fair)}
    asked = {**sides, **CHECK, "cases": questions(120), "scorers": [judge]}
    first = embedded.gate(**asked)
    again = embedded.gate(**asked)
    assert (outcome(again), again["pairwise"]["losses"]) == (outcome(first), first["pairwise"]["losses"])
    assert (first["verdict"], again["usage"]["calls"]) == ("block", 0)

    for gate in (first, again):
        sql(embedded, f"UPDATE episodes SET played_at = NULL WHERE run_id = '{gate['candidate_run_id']}'")
    fake_models.change(sides["candidate"], lambda request: f"It is {solver()(request)}")
    mended = embedded.gate(**asked | {"cases": questions(12), "policy": ALL})
    assert (mended["pairwise"]["losses"], mended["pairwise"]["ties"]) == (0, 12)


def test_only_an_errored_episode_is_played_again(embedded, fake_models, sides, calls):
    fake_models.change(sides["candidate"], solver(fails(400), lambda n: n == 1))
    asked = {**sides, **CHECK, "cases": questions(4), "policy": ALL}
    assert embedded.gate(**asked)["cases_errored"] == 1
    fake_models.change(sides["candidate"], solver())
    again = embedded.gate(**asked)
    assert (again["verdict"], again["usage"]["calls"]) == ("approve", 1)
    assert reused(again) == {"baseline": 4, "candidate": 3} and not warned_of_trying_again(again)


@pytest.mark.parametrize(
    "timed",
    [
        {"policy": ALL | {"signals": [{"score": "task"}, {"score": "usage.latency", "advisory": True}]}},
        {"policy": ALL, "scorers": [{"type": "within", "latency_ms": 60_000}]},
    ],
)
def test_latency_is_measured_now(embedded, sides, calls, timed):
    for _ in range(2):
        gate = embedded.gate(**sides, **CHECK, **timed, cases=questions(3))
    assert (calls(), reused(gate)) == ([6, 6], {})
    assert any("`usage.latency` must be measured now" in warning for warning in gate["warnings"])


@pytest.mark.parametrize("pairwise", [False, True])
def test_a_fresh_reply_from_another_model_ends_the_reuse(api, fake_models, pairwise):
    """Against the old model's wrong answers, the candidate would be approved."""
    main = fake_models.agent(
        lambda request: served_by("may")(request | {"messages": [{"content": "[[77]]"}]})
    )
    api.run(agent=main, cases=questions(8))

    def june(request):
        is_broken = request["messages"][0]["content"] == "Be vague."
        return served_by("june")({"messages": [{"content": "[[77]]"}]} if is_broken else request)

    fake_models.change(main, june)
    judges = [{"type": "pairwise", "agent": fake_models.agent(fair), "controls": 0}] if pairwise else []
    asked = {"baseline": main, "cases": questions(8), "policy": ALL, "reuse": "7d", "scorers": judges}
    gate = api.gate(**asked, candidate=main | {"system_prompt": "Be vague."})
    assert (gate["verdict"], gate["changes"]["worse"], reused(gate)) == ("block", 8, {})
    assert any("changed from 'may' to 'june'" in warning for warning in gate["warnings"])
    assert len(fake_models.requests(main)) == 24 and (not pairwise or gate["pairwise"]["losses"] == 8)
    assert api.delete(f"/gates/{gate['id']}").status_code == 204

    later = api.gate(**asked, candidate=main | {"system_prompt": "Be brief."})
    assert (reused(later), later["signals"][0]["baseline"] >= 0.5) == ({"baseline": 8}, True)


def test_a_change_that_another_prompt_showed_counts_too(embedded, fake_models, sides):
    fake_models.change(sides["baseline"], served_by("may"))
    embedded.run(agent=sides["baseline"], cases=questions(3))
    fake_models.change(sides["baseline"], served_by("june"))
    embedded.run(agent=sides["baseline"] | {"system_prompt": "Be brief."}, cases=questions(1))
    gate = embedded.gate(**sides, cases=questions(3), policy=ALL, reuse="7d")
    assert reused(gate) == {} and any("replies now name 'june'" in each for each in gate["warnings"])


def test_a_url_app_is_reused_only_as_the_baseline(embedded, fake_models, sides):
    def app(agent):
        body = {"model": agent["model"], "messages": "{messages}"}
        return {"app": {"url": f"{fake_models.url}/chat/completions", "body": body}}

    asked = (
        {role: app(agent) for role, agent in sides.items()} | CHECK | {"cases": questions(3), "policy": ALL}
    )
    embedded.gate(**asked)
    assert reused(embedded.gate(**asked)) == {"baseline": 3}


def test_each_part_reuses_its_own_plays(embedded, sides):
    parts = {"a": {"cases": questions(3)}, "b": {"cases": questions(7)[3:]}}
    for _ in range(2):
        gate = embedded.gate(**sides, **CHECK, parts=parts, policy=ALL)
    assert (gate["usage"]["calls"], sum(each["episodes"] for each in gate["reused"])) == (0, 14)


@pytest.mark.parametrize("given", [7, "7", "7M", "-1d", "1e9d", "99999w", True])
def test_an_age_needs_a_unit(embedded, sides, given):
    problem = refusal(embedded.post("/gates", json={**sides, "cases": questions(3), "reuse": given}))
    assert "reuse" in problem and ("such as 7d" in problem or "at most" in problem)
