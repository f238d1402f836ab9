"""Which of these guards a gate has."""

from sluicegate.core.values import JsonObject
from sluicegate.gates.side_guards.app_calls import AppCalls
from sluicegate.gates.side_guards.protocol import SideGuard
from sluicegate.gates.side_guards.same_model import SameModel
from sluicegate.store.tables import GateRow


def side_guards(gate: GateRow, baseline: JsonObject, candidate: JsonObject) -> list[SideGuard]:
    """`baseline` and `candidate` are the sides' agents, and empty for results."""
    guards: list[SideGuard] = []
    if "app" in baseline or "app" in candidate:
        guards.append(AppCalls(same_app=_app_of(baseline) == _app_of(candidate)))
    models = baseline.get("model", ""), candidate.get("model", "")
    if all(models) and models[0] != models[1] and SameModel.name not in gate.record.policy.waive:
        guards.append(SameModel(models, share_address=gate.record.sides_share_address))
    return guards


def _app_of(agent: JsonObject) -> JsonObject:
    """Its cache may be among its ignored files."""
    return {name: value for name, value in agent.get("app_identity", {}).items() if name != "ignored_files"}
