"""Flagger takes any status up to 202 for a yes, so these answer 200 or refuse."""

from fastapi import Request

from sluicegate.backend import Backend
from sluicegate.core.errors import Conflict
from sluicegate.resources import Gate
from sluicegate.stats.policy import Verdict
from sluicegate_api.access.gate_keys import admit_key_in_body
from sluicegate_api.dependencies import ReadyBackend, api_router
from sluicegate_api.deploying.flagger import FlaggerCall, gate_for
from sluicegate_api.deploying.own_gates import refuse_held_approval
from sluicegate_api.routes.gates import get_gate

router = api_router("hooks")


@router.post("/hooks/flagger/approved")
async def ask_if_approved(call: FlaggerCall, request: Request, backend: ReadyBackend) -> Gate:
    """200 if the deployment's gate has approved this rollout, else 409. The first call starts that gate."""
    return await _only_if("approve", call, request, backend)


@router.post("/hooks/flagger/blocked")
async def ask_if_blocked(call: FlaggerCall, request: Request, backend: ReadyBackend) -> Gate:
    """200 if the deployment's gate has blocked this rollout, else 409. The first call starts that gate."""
    return await _only_if("block", call, request, backend)


async def _only_if(verdict: Verdict, call: FlaggerCall, request: Request, backend: Backend) -> Gate:
    caller = admit_key_in_body(request, call.metadata.key.get_secret_value())
    gate = await gate_for(backend, call, caller)
    if gate.verdict is None:
        raise Conflict(f"gate {gate.id} has no verdict: {gate.error or f'it is {gate.status}'}")
    if gate.verdict != verdict:
        raise Conflict(f"the verdict of gate {gate.id} is {gate.verdict}: {gate.decided.reason}")
    shown = await get_gate(gate.id, backend)
    refuse_held_approval(shown)
    return shown
