"""A request with `parts`, as one request for each, and the gate that stands for them all."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace

from sluicegate.core.errors import Conflict, InvalidInput
from sluicegate.specs.requests import GateSpec, PartSpec
from sluicegate.store.clock import time_in
from sluicegate.store.database import Session
from sluicegate.store.ids import id_at
from sluicegate.store.suites import digest_of
from sluicegate.store.tables import GateRow
from sluicegate_api.planning.gate_plan import GatePlan
from sluicegate_api.planning.storing import Origin, gate_row, store_gate

_SAID_ONCE = ("baseline", "candidate", "webhook", "limits.max_cost_usd")


def part_request(spec: GateSpec, part: PartSpec) -> GateSpec:
    """What the part leaves out comes from the top level, down to single fields of `policy` and `limits`."""
    own = {name: getattr(part, name) for name in part.model_fields_set if getattr(part, name) is not None}
    for name in own.keys() & {"policy", "limits"}:
        given = {field: getattr(own[name], field) for field in own[name].model_fields_set}
        own[name] = getattr(spec, name).model_copy(update=given)
    if own.keys() & {"cases", "suite"}:
        own = {"cases": None, "suite": None} | own
    return spec.model_copy(update=own | {"parts": None})


@contextmanager
def within_part(name: str | None) -> Iterator[None]:
    try:
        yield
    except InvalidInput as error:
        if name is None:
            raise
        if error.field and error.field.startswith(_SAID_ONCE):
            raise InvalidInput(f"in part {name}, {error.message}", field=error.field) from None
        raise InvalidInput(
            error.message, field=".".join(filter(None, ["parts", name, error.field]))
        ) from None


async def store_parts(session: Session, spec: GateSpec, plans: Mapping[str, GatePlan], origin: Origin) -> str:
    first = next(iter(plans.values()))
    if len({plan.sides[0].deployment and plan.sides[0].deployment.revision for plan in plans.values()}) > 1:
        raise Conflict("the deployment moved while the gate was being checked; send it again")
    now = await time_in(session)
    ids = dict(zip(plans, sorted(id_at("gate", now) for _ in plans), strict=True))
    whole = spec.model_dump(mode="json", include={"limits", "labels", "webhook", "policy"})
    whole |= {side.role: side.spec for side in first.sides} | {"parts": ids}
    fingerprint = digest_of(sorted(digest_of([p.fingerprint, p.spec["environment"]]) for p in plans.values()))
    gate = gate_row(replace(first, spec=whole, fingerprint=fingerprint), origin)
    gate.case_count = sum(len(plan.tags) for plan in plans.values())
    session.add(gate)
    for name, plan in plans.items():
        part_of = {"gate_id": gate.id, "name": name, "parts": len(ids), "gate_ids": [*ids.values()]}
        limits = plan.spec["limits"] | share_of_limits(whole["limits"], len(ids))
        stored = plan.spec | {"part_of": part_of, "limits": limits, "webhook": None}
        await store_gate(session, replace(plan, spec=stored), origin._replace(lane_id=ids[name]))
        part = await session.get_one(GateRow, ids[name])
        # With nothing to ship, no client can take a part's approval for the whole's.
        part.parent_id, part.candidate_agent, part.deployment = gate.id, None, None
    return gate.id


def share_of_limits(limits: Mapping[str, int | None], parts: int) -> dict[str, int | None]:
    """Tokens and cost are counted over all parts, while each has its share of the concurrency."""
    concurrency = limits["concurrency"]
    budget = {name: limits[name] for name in ("max_total_tokens", "max_cost_usd")}
    return {**budget, "concurrency": concurrency and max(1, concurrency // parts)}
