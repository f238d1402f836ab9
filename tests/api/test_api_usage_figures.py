"""Scorers and the CSV export get the usage that gates compare."""

import csv

from tests.api.checks import refusal
from tests.api.fake_models import questions, solver

PRICE = {"input": 100, "output": 100}


def test_within_and_the_export_agree(embedded, fake_models):
    agent = fake_models.agent(solver("", lambda n: n == 1), price=PRICE)
    scorers = [
        {"type": "within", "name": "fast", "latency_ms": 60_000, "cost_usd": 1},
        {"type": "within", "name": "brief", "tokens": 1},
    ]
    run = embedded.run(agent=agent, cases=questions(2), scorers=scorers)
    answered, silent = embedded.episodes(run["id"])
    assert [(e["scores"]["fast"], e["scores"]["brief"]) for e in (answered, silent)] == [(1, 0), (0, 0)]
    assert "over the limit of 1" in answered["reasons"]["brief"] and "was empty" in silent["reasons"]["fast"]

    def first_row(run_id, **query):
        text = embedded.get(f"/runs/{run_id}/export", params={"format": "csv", **query}).text
        return next(csv.DictReader(text.splitlines()))

    assert "usage.cost" not in first_row(run["id"])
    again = embedded.ended(embedded.submit(f"/runs/{run['id']}/rescore", {"scorers": scorers}))
    assert again["scores"]["fast"]["mean"] == 0.5
    for row in (first_row(each["id"], usage=True) for each in (run, again)):
        assert float(row["usage.tokens"]) == answered["usage"]["total_tokens"]
        assert round(float(row["usage.cost"]), 10) == answered["usage"]["cost_usd"]
        assert float(row["usage.latency"]) > 0


def test_within_needs_a_limit_and_for_cost_a_price(embedded, fake_models):
    spec = {"agent": fake_models.agent(solver()), "cases": questions(1)}
    for limit, cause in (({}, "nothing to check"), ({"cost_usd": 1}, "price")):
        assert cause in refusal(
            embedded.post("/runs", json=spec | {"scorers": [{"type": "within", **limit}]})
        )
