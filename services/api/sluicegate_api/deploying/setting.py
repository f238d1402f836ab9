"""Checks what a deployment is set to, and stores it."""

from copy import deepcopy

from sluicegate.backend import Backend
from sluicegate.core.errors import InvalidInput
from sluicegate.core.values import JsonObject
from sluicegate.deployments import history
from sluicegate.specs.deployments import DeploymentSpec, OwnGateSpec
from sluicegate.specs.requests import agent_json
from sluicegate.store.database import Session
from sluicegate.store.idempotency import write_once
from sluicegate_api.deploying.own_gates import gate_of, with_sides
from sluicegate_api.planning.spending import check_callable
from sluicegate_api.submitting.parts import plan_parts

_SIDES = ("baseline", "candidate")


async def set_deployment(backend: Backend, name: str, spec: DeploymentSpec, by: str | None) -> None:
    async with backend.database.read() as session:
        latest = await history.latest_change(session, name)
    changes: JsonObject = {}
    if spec.agent is not None:
        await check_callable(backend, spec.agent, "agent")
        agent = changes["agent"] = agent_json(spec.agent)
    elif latest is None:
        raise InvalidInput(f"is required, as there is no deployment {name!r} yet", field="agent")
    else:
        agent = latest.agent
    if "watch" in spec.model_fields_set:
        changes["watch"] = spec.watch.model_dump() if spec.watch else None
    if "gate" in spec.model_fields_set:
        changes["gate"] = await _checked(backend, spec.gate.stored(), agent) if spec.gate else None
    elif spec.watch and latest and latest.gate:  # Checks will spend on this caller's say.
        await _checked(backend, await gate_of(backend, latest), agent)

    async def write(session: Session) -> str:
        await history.set_deployment(session, name, changes, by)
        change = await history.current_change(session, name)
        if change.watch:
            _require_budget(change.gate)
        return name

    await write_once(backend.database, None, write)


def _require_budget(gate: JsonObject | None) -> None:
    if gate is None or not OwnGateSpec(limits=gate.get("limits", {})).has_budget:
        raise InvalidInput(
            "spends with nobody looking, so the deployment needs a gate with a budget; "
            "set `limits.max_total_tokens` or `limits.max_cost_usd` in its gate",
            field="watch",
        )


async def _checked(backend: Backend, gate: JsonObject, agent: JsonObject) -> JsonObject:
    """Planned as the agent against itself. Its suites are pinned, so only a revision changes its cases."""
    try:
        plans = await plan_parts(backend, await with_sides(gate, baseline=agent, candidate=agent, reuse=None))
    except InvalidInput as error:
        first, dot, rest = (error.field or "").partition(".")
        field = f"agent{dot}{rest}" if first in _SIDES else ".".join(filter(None, ["gate", error.field]))
        raise InvalidInput(error.message, field=field) from None
    pinned = gate | {"parts": deepcopy(gate["parts"])} if gate.get("parts") else dict(gate)
    for plan in plans:
        if plan.record.suite:
            own = pinned["parts"][plan.part] if plan.part else pinned
            (own if own.get("suite") else pinned)["suite"] = plan.record.suite
    return pinned
