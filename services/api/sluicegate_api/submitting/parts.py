"""A gate's request, planned and stored part by part. A plain gate is its own one part, which has no name."""

from asyncio import to_thread
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from sluicegate.backend import Backend
from sluicegate.core.errors import Conflict, InvalidInput
from sluicegate.gates.sides.catalog import SIDE_KINDS, SideKinds
from sluicegate.specs.records import GateRecord, PartOf
from sluicegate.specs.requests import GateSpec, PartSpec, SpendingLimits
from sluicegate.store.clock import time_in
from sluicegate.store.database import Session
from sluicegate.store.ids import id_at
from sluicegate.store.suites import digest_of
from sluicegate.store.tables import GateRow
from sluicegate_api.planning.gate_plan import GatePlan, plan_gate
from sluicegate_api.planning.reuse import with_stored_plays
from sluicegate_api.planning.validating import validate_gate
from sluicegate_api.submitting.storing import Origin, gate_row, store_part

_SAID_ONCE = ("baseline", "candidate", "webhook", "limits.max_cost_usd")


async def plan_parts(backend: Backend, spec: GateSpec, kinds: SideKinds = SIDE_KINDS) -> list[GatePlan]:
    if spec.parts is None:
        return [await _plan(backend, spec, None, kinds)]
    plans = []
    for name, part in spec.parts.items():
        with _within_part(name):
            plans.append(await _plan(backend, _part_request(spec, part), name, kinds))
    return plans


async def _plan(backend: Backend, spec: GateSpec, part: str | None, kinds: SideKinds) -> GatePlan:
    valid = await validate_gate(backend, spec, part, kinds)
    # In a thread, as 100,000 cases take seconds, and users' own code runs here.
    planned = await to_thread(plan_gate, backend.registry, backend.config, valid)
    return await with_stored_plays(backend, planned)


def _part_request(spec: GateSpec, part: PartSpec) -> GateSpec:
    """What the part leaves out comes from the top level, down to single fields of `policy` and `limits`."""
    own = {name: getattr(part, name) for name in part.model_fields_set if getattr(part, name) is not None}
    for name in own.keys() & {"policy", "limits"}:
        given = {field: getattr(own[name], field) for field in own[name].model_fields_set}
        own[name] = getattr(spec, name).model_copy(update=given)
    if own.keys() & {"cases", "suite"}:
        own = {"cases": None, "suite": None, "import_options": None} | own
    if "environment" in own:
        own = {"baseline_options": {}} | own
    return spec.model_copy(update=own | {"parts": None})


@contextmanager
def _within_part(name: str) -> Iterator[None]:
    try:
        yield
    except InvalidInput as error:
        if error.field and error.field.startswith(_SAID_ONCE):
            raise InvalidInput(f"in part {name}, {error.message}", field=error.field) from None
        raise InvalidInput(
            error.message, field=".".join(filter(None, ["parts", name, error.field]))
        ) from None


async def store_gate(session: Session, spec: GateSpec, plans: Sequence[GatePlan], origin: Origin) -> str:
    if spec.parts is None:
        return (await store_part(session, plans[0], origin)).id
    if len({plan.sides[0].deployment and plan.sides[0].deployment.revision for plan in plans}) > 1:
        raise Conflict("the deployment moved while the gate was being checked; send it again")
    now = await time_in(session)
    ids = dict(zip(spec.parts, sorted(id_at("gate", now) for _ in plans), strict=True))
    whole = _whole_row(spec, plans, ids, origin)
    session.add(whole)
    for (name, part_id), plan in zip(ids.items(), plans, strict=True):
        place = PartOf(gate_id=whole.id, name=name, parts=len(ids), gate_ids=[*ids.values()])
        record = plan.record.with_limits(share_of_limits(whole.record)).replacing(part_of=place, webhook=None)
        part = await store_part(session, replace(plan, record=record), origin._replace(lane_id=part_id))
        # With nothing to ship, no client can take a part's approval for the whole's.
        part.parent_id, part.candidate_agent, part.deployment = whole.id, None, None
    return whole.id


def _whole_row(spec: GateSpec, plans: Sequence[GatePlan], ids: dict[str, str], origin: Origin) -> GateRow:
    first = plans[0]
    record = GateRecord(
        limits=spec.limits,
        labels=spec.labels,
        webhook=spec.webhook,
        policy=spec.policy,
        baseline=first.record.baseline,
        candidate=first.record.candidate,
        parts=ids,
        block_alpha=first.record.block_alpha,
        **spec.model_dump(
            include={"reuse", "reuse_candidate", "notices", "side_labels"}, exclude_defaults=True
        ),
    )
    fingerprint = digest_of(sorted(map(_fingerprint_with_environment, plans)))
    whole = gate_row(replace(first, record=record, fingerprint=fingerprint), origin)
    whole.case_count = sum(len(plan.tags) for plan in plans)
    return whole


def _fingerprint_with_environment(plan: GatePlan) -> str:
    environment = plan.record.environment
    return digest_of([plan.fingerprint, environment.model_dump(mode="json") if environment else None])


def share_of_limits(gate: GateRecord) -> SpendingLimits:
    """A part's. Tokens and cost are counted over all parts, while each has its share of the concurrency."""
    limits, parts = gate.limits, len(gate.parts) or 1
    return SpendingLimits(
        concurrency=limits.concurrency and max(1, limits.concurrency // parts),
        max_total_tokens=limits.max_total_tokens,
        max_cost_usd=limits.max_cost_usd,
    )
