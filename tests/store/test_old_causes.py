"""Revision 0003 reads the sentences that 0.1.0 and 0.2.0 stored."""

import pytest

from sluicegate.core.causes import Cause
from sluicegate_migrations.to_0003.causes import _cause, _remedies

NEW = {"model": "new", "base_url": "http://new.test/v1"}
AT = "candidate: new at http://new.test/v1"


@pytest.mark.parametrize(
    ("error", "code", "path", "facts"),
    [
        (
            f"{AT}: HTTP 403 (no key was sent; name it)",
            "key_refused",
            "candidate",
            {"key_sent": False, **NEW},
        ),
        (f"{AT}: HTTP 401 (the key in K was sent, as", "key_refused", "candidate", {"variable": "K"}),
        ("candidate: new: the variable K is not set on the worker", "key_missing", None, {"variable": "K"}),
        (f"{AT}: HTTP 400: Invalid model name", "unknown_model", "candidate", {"status": 400}),
        (
            f"{AT}: HTTP 400: hot (check params.top_p)",
            "setting_refused",
            "candidate",
            {"setting": "params.top_p"},
        ),
        (
            f"{AT}: HTTP 429 (the account's credit or quota is spent; raise it)",
            "out_of_credit",
            "candidate",
            {},
        ),
        (
            "the budget is spent (max_cost_usd is 0.5); retry",
            "budget_spent",
            "limits.max_cost_usd",
            {"amount": 0.5},
        ),
        ("stopped early: gate gate_1 reached its verdict", "gate_decided", None, {"gate_id": "gate_1"}),
        ("stopped early: another part blocked", "other_part_blocked", None, {}),
        ("unexpected KeyError; see the worker's log", "other", None, {}),
    ],
)
def test_an_old_error_gets_its_cause(error, code, path, facts):
    cause = Cause(**_cause(error, {"baseline": {"model": "old"}, "candidate": NEW}))
    assert (cause.code, cause.path) == (code, path) and facts.items() <= cause.facts.items()


def test_old_advice_gets_its_remedies():
    decision = {"cases_errored": 1, "advice": "Add about 41 more cases (66 in all); or use --rule rounds."}
    assert [remedy["action"] for remedy in _remedies(decision)] == ["retry", "more_cases", "use_rounds"]
    assert _remedies({"advice": "Retry with --max-rounds 10."}) == [
        {"action": "more_rounds", "max_rounds": 10}
    ]
