"""A gate on cost that has no settled rates, as 0.2.0 stored them."""

from tests.api.checks import sql
from tests.api.fake_models import questions, solver


def test_a_retry_settles_them(embedded, fake_models):
    baseline, candidate = (fake_models.agent(solver()) | {"price": {"input": n, "output": n}} for n in (1, 5))
    policy = {"rule": "threshold", "signals": [{"score": "task"}, {"score": "usage.cost"}]}
    gate = embedded.gate(baseline=baseline, candidate=candidate, cases=questions(20), policy=policy)
    unfinished = "status = 'cancelled', verdict = NULL, spec = json_remove(spec, '$.prices')"
    sql(embedded, f"UPDATE gates SET {unfinished} WHERE id = '{gate['id']}'")
    again = embedded.ended(embedded.submit(f"/gates/{gate['id']}/retry", {}))
    assert again["spec"]["prices"] == gate["spec"]["prices"]
    assert (again["verdict"], again["cases_errored"], again["signals"]) == ("block", 0, gate["signals"])
