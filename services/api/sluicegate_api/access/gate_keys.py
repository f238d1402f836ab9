"""What a key with the scope `gate` may do. It stands in a manifest, so it can neither ship nor browse."""

import re

from fastapi import HTTPException, Request

from sluicegate.backend import Backend
from sluicegate.resources.callers import RIGHTS, Rights
from sluicegate.store.database import Session
from sluicegate.store.tables import DeploymentGateRow, GateRow
from sluicegate_api.access.keys import Key
from sluicegate_api.access.throttle import Throttled

KEY_IN_BODY = ("/hooks/flagger/approved", "/hooks/flagger/blocked")
"""Flagger can't send headers. The guard lets these through, and they call `admit_key_in_body`."""

_STARTING = re.compile(r"/deployments/[^/]+/gates")
_GATE_ID = re.compile(r"gate_[0-9a-z]+")
_READING = re.compile(rf"/gates/({_GATE_ID.pattern})(/(report|cases|tags|classes))?")


async def is_open_to_gate_keys(request: Request) -> bool:
    path = request.scope["path"]
    if request.method == "POST":
        return _STARTING.fullmatch(path) is not None
    if request.method != "GET" or (found := _READING.fullmatch(path)) is None:
        return False
    backend: Backend = request.app.state.backend
    await backend.schema.require()
    async with backend.database.read() as session:
        for gate_id in {found[1], *request.query_params.getlist("also")}:  # A report may hold further gates.
            if not await _is_a_deployments_own(session, gate_id):
                return False
    return True


async def _is_a_deployments_own(session: Session, gate_id: str) -> bool:
    gate = await session.get(GateRow, gate_id) if _GATE_ID.fullmatch(gate_id) else None
    own = await session.get(DeploymentGateRow, gate.parent_id or gate.id) if gate else None
    return own is not None and own.purpose != "check"


def refuse_applying(request: Request) -> None:
    if RIGHTS.get().only_reads:
        raise HTTPException(403, f"the key {request.state.caller!r} can't ship; leave out `apply`")


def admit_key_in_body(request: Request, secret: str) -> str | None:
    """The name of the key, or `None` when the server has no keys."""
    if not request.app.state.keys:
        return None
    key: Key | None = request.app.state.keys.with_secret(secret)
    try:
        request.app.state.throttle.admit(request, secret, key)
    except Throttled as error:
        raise HTTPException(429, str(error), {"Retry-After": str(error.seconds)}) from None
    if key is None:
        raise HTTPException(401, "`metadata.key` must be the secret of a key with the scope `gate`")
    if key.scope not in ("gate", "write"):
        raise HTTPException(403, f"the key {key.name!r} can't start gates; use one with the scope `gate`")
    RIGHTS.set(Rights(only_reads=not key.may_write))
    return key.name
