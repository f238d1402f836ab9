"""A cost signal prices both sides alike: a dearer candidate isn't approved, and an equal one is."""

import csv
from pathlib import Path

import pytest

from sluicegate.files.cases.reader import read_cases
from sluicegate.files.options import ImportOptions
from tests.api.fake_models import questions
from tests.worker.models.stub import says

PRICE = {"input": 2.5, "output": 10, "cached_input": 1.25}
ON_COST = {"rule": "threshold", "min_cases": 6, "signals": [{"score": "usage.cost"}]}
CASES = questions(6)
FIELD = Path(__file__).parents[1] / "data/field/files"


def using(sent=10_000, cached=None, **more):
    details = {} if cached is None else {"prompt_tokens_details": {"cached_tokens": cached}}
    return says("yes", usage={"prompt_tokens": sent, "completion_tokens": 10, **details, **more})


def logged_cases(**known):
    logged = {"reply": "yes", "model": "gpt-4o", "input_tokens": 10_000, "output_tokens": 10, **known}
    return questions(6, metadata={"logged": logged})


@pytest.fixture
def listed(fake_models):
    """A model whose price is in litellm's list."""

    def agent(reply, model="gpt-4o"):
        fake_models.change({"model": model}, reply)
        return {"model": f"openai/{model}", "base_url": fake_models.url, "via": "litellm"}

    return agent


@pytest.fixture
def priced(fake_models):
    def agent(reply, price=PRICE):
        made = fake_models.agent(None, **({"price": price} if price else {}))
        reply.body["model"] = made["model"]
        fake_models.change(made, reply)
        return made

    return agent


@pytest.fixture
def outcome(embedded):
    def of(baseline, candidate, cases=CASES):
        gate = embedded.gate(baseline=baseline, candidate=candidate, cases=cases, policy=ON_COST)
        [(method, pairs)] = gate["cost_methods"].items()
        assert pairs == len(cases)
        return gate["verdict"], method, round(gate["signals"][0]["ratio"]["total"], 2)

    return of


def test_a_candidate_that_loses_the_logs_discount_is_blocked(outcome, listed):
    read = read_cases(FIELD / "tokens_cached_cost.jsonl", ImportOptions(target_column="expected"))
    cases = [case.model_dump() for case in read.cases]
    assert outcome({"logged": True}, listed(using()), cases) == ("block", "rates", 1.92)
    assert outcome({"logged": True}, listed(using(cached=9_600)), cases) == ("approve", "rates", 1)


def test_without_the_logs_cached_tokens_neither_side_gets_the_discount(outcome, listed):
    log, cases = {"logged": True}, logged_cases()
    assert outcome(log, listed(using(14_700, 12_800)), cases) == ("block", "rates_without_cache", 1.47)
    assert outcome(log, listed(using(cached=9_600)), cases) == ("approve", "rates_without_cache", 1)


def test_nor_does_it_when_a_server_or_a_price_says_nothing_of_the_cache(outcome, priced, listed):
    no_rate = priced(using(cached=9_600), {"input": 2.5, "output": 10})
    for baseline in (priced(using()), listed(using()), no_rate):
        assert outcome(baseline, priced(using(14_700, 12_800))) == ("block", "rates_without_cache", 1.47)
    assert outcome(no_rate, priced(using(cached=9_600))) == ("approve", "rates_without_cache", 1)


def test_a_candidate_whose_discount_is_unknown_may_have_lost_the_baselines(embedded, outcome, priced):
    baseline, no_rate = priced(using(cached=9_600)), {"input": 2.5, "output": 10}
    for candidate in (priced(using()), priced(using(), no_rate), priced(using(cached=100), no_rate)):
        assert outcome(baseline, candidate) == ("inconclusive", "rates_without_cache", 1)
    assert outcome(baseline, priced(using(5_000))) == ("approve", "rates_without_cache", 0.5)
    assert outcome(priced(using()), priced(using())) == ("approve", "rates_without_cache", 1)

    policy = {"signals": ON_COST["signals"]}
    gate = embedded.gate(baseline=baseline, candidate=priced(using()), cases=questions(100), policy=policy)
    assert gate["verdict"] == "inconclusive" and "`cached_tokens`" in gate["advice"]
    assert "the baseline costs $0.013" in gate["reason"] and "up to $0.025" in gate["reason"]


def test_a_side_gains_nothing_from_the_cache_that_the_other_warmed(embedded, outcome, fake_models, priced):
    agent = priced(using(cached=0))
    stored = {"run": embedded.run(agent=agent, cases=CASES)["id"]}
    hotter = agent | {"params": {"temperature": 1}}
    fake_models.change(agent, using(cached=9_600, completion_tokens=1_200))
    assert outcome(stored, hotter) == ("block", "rates", 1.47)
    fake_models.change(agent, using(cached=9_600))
    assert outcome(stored, hotter) == ("approve", "rates", 1)


def test_a_dearer_service_tier_and_a_fine_tuned_model_are_blocked(outcome, priced, listed):
    baseline, urgent = priced(using(cached=0)), using(cached=0)
    urgent.body["service_tier"] = "priority"
    assert outcome(baseline, listed(urgent)) == ("block", "rates", 1.7)
    assert outcome(baseline, listed(using(), "ft:gpt-4o-2024-08-06:acme::9xYz")) == ("block", "rates", 1.5)
    assert outcome(baseline, listed(using())) == ("approve", "rates", 1)


def test_stated_costs_count_only_beside_stated_costs(embedded, outcome, priced, listed):
    def stored(cost):
        run = embedded.run(agent=priced(using(cost=cost), price=None), cases=CASES)
        assert run["usage"]["cost_usd"] == pytest.approx(6 * cost)
        return {"run": run["id"]}

    baseline = stored(0.02)
    assert outcome(baseline, stored(0.03)) == ("block", "stated", 1.5)
    assert outcome(baseline, stored(0.02)) == ("approve", "stated", 1)
    understated = listed(using(14_700, 0, cost=0.001))
    assert outcome(priced(using(cached=0)), understated) == ("block", "rates", 1.47)
    spec = {"baseline": priced(using()), "candidate": baseline, "policy": ON_COST}
    problem = embedded.post("/gates", json=spec).json()
    assert problem["field"] == "candidate.run" and "both sides alike" in problem["detail"]


def test_a_candidate_gets_no_discount_against_results(outcome, priced):
    results = {"results": [{"case_id": case["id"], "scores": {"usage.cost": 0.0251}} for case in CASES]}
    assert outcome(results, priced(using(14_700, 12_800))) == ("block", "against_results", 1.47)
    assert outcome(results, priced(using(cached=9_600))) == ("approve", "against_results", 1)
    assert outcome(priced(using(cached=9_600)), results) == ("block", "against_results", 1.92)


def test_token_details_and_served_models_are_shown(embedded, priced):
    details = {"cache_creation_input_tokens": 123, "completion_tokens_details": {"reasoning_tokens": 7}}
    reply = using(cached=9_600, **details)
    agent = priced(reply)
    reply.body["model"] = "<b>real.gguf"
    run = embedded.run(agent=agent, cases=questions(2))
    episode = embedded.episodes(run["id"])[0]
    names = ("cached_tokens", "cache_write_tokens", "reasoning_tokens")

    assert [run["usage"][name] for name in names] == [19_200, 246, 14]
    assert [episode["turns"][0][name] for name in names] == [9_600, 123, 7]
    assert (run["served_models"], episode["served_models"]) == ({"<b>real.gguf": 2}, {"<b>real.gguf": 1})
    export = embedded.get(f"/runs/{run['id']}/export", params={"format": "csv", "usage": True}).text
    row = next(csv.DictReader(export.splitlines()))
    assert [row[f"usage.{name}"] for name in names] == ["9600", "123", "7"]
    for path, cached in ((f"runs/{run['id']}", "19,200"), (f"episodes/{episode['id']}", "9,600")):
        page = embedded.get(f"/ui/{path}").text
        assert cached in page and "&lt;b&gt;real.gguf" in page and "<b>real" not in page
    assert embedded.run(agent=priced(using()), cases=questions(1))["usage"]["cached_tokens"] is None


@pytest.mark.parametrize(("cost", "verdict"), [(0.01, "approve"), (0.02, "block")])
def test_two_files_of_results_are_compared_by_their_own_costs(embedded, cost, verdict):
    baseline, candidate = (
        {"results": [{"case_id": f"q{n}", "scores": {"usage.cost": each}} for n in range(6)]}
        for each in (0.01, cost)
    )
    assert embedded.gate(baseline=baseline, candidate=candidate, policy=ON_COST)["verdict"] == verdict
