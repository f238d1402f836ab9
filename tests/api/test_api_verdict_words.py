"""What is said of the endings that a gate's stored reason doesn't explain alone."""

import pytest

from sluicegate.resources import Gate
from sluicegate.wording.gates import signal_verdict
from sluicegate.wording.verdicts import what_happened, what_to_do
from tests.api.fake_models import results


@pytest.fixture
def blocked(embedded):
    return embedded.gate(baseline=results([1] * 20), candidate=results([0] * 20))


def test_a_check_for_drift_speaks_of_the_deployment(blocked):
    check = Gate.model_validate(blocked | {"spec": blocked["spec"] | {"block_alpha": 0.001}})
    assert what_happened(check).startswith("The deployment does worse now than when its reference was")
    assert "ship" not in what_to_do(check)


def test_an_overridden_block_is_not_advised_against(blocked):
    override = {"reason": "The key is wrong", "by": None, "at": blocked["created_at"]}
    assert what_to_do(Gate.model_validate(blocked | {"override": override})) is None


def test_no_signal_of_a_cancelled_gate_reads_as_its_verdict(blocked):
    gate = Gate.model_validate(blocked | {"status": "cancelled", "verdict": None, "error": "on request"})
    assert what_happened(gate).startswith("The gate was cancelled before it had a verdict")
    assert (signal_verdict(gate, gate.signals[0]), what_to_do(gate)) == (None, None)


@pytest.mark.parametrize(("distinct_results", "is_told"), [(0, False), (1, True)])
def test_tool_use_is_spoken_of_only_if_a_side_called_a_tool(embedded, distinct_results, is_told):
    def side(task, distinct):
        scores = {"task": task, "trajectory": 1, "distinct_results": distinct, "loops": 0}
        return {"results": [{"case_id": n, "scores": scores} for n in range(20)]}

    gate = embedded.gate(baseline=side(1, distinct_results), candidate=side(0, 0))
    report = embedded.get(f"/gates/{gate['id']}/report").text
    assert ("trajectory is 1.00 while" in report, "| loops |" in report) == (is_told, is_told)


def test_a_review_says_that_it_waits_for_people(blocked):
    gate = Gate.model_validate(blocked | {"status": "running", "verdict": None, "awaits_people": True})
    assert what_happened(gate).endswith("It is waiting for people to answer its reviews.")
