"""The loop that keeps the watches. Every API replica runs one, and SQL lets one of them take each step."""

import asyncio
import contextlib
from collections.abc import AsyncIterator

import structlog
from sqlmodel import col, select

from sluicegate.backend import Backend
from sluicegate.core.errors import Conflict, InvalidInput, Unavailable
from sluicegate.deployments.watches import period_of
from sluicegate.resources.callers import RIGHTS, Rights
from sluicegate.store.clock import NOW, time_in
from sluicegate.store.tables import WatchRow
from sluicegate_api.deploying.checks import (
    Overtaken,
    locked_if_unchanged,
    play_reference,
    read_watch,
    start_check,
)
from sluicegate_api.deploying.findings import settle_checks

log = structlog.get_logger(__name__)

_POLL_SECONDS = 1


@contextlib.asynccontextmanager
async def keeping_watch(backend: Backend, *, has_owner: bool) -> AsyncIterator[None]:
    """On its owner's data folder, a watch may name the variables that the owner could when it was set."""
    loop = asyncio.create_task(_run(backend, Rights(is_owner=has_owner)))
    try:
        yield
    finally:
        loop.cancel()
        await asyncio.wait([loop])


async def _run(backend: Backend, rights: Rights) -> None:
    RIGHTS.set(rights)
    while True:
        await asyncio.sleep(_POLL_SECONDS)
        try:
            await _look(backend)
        except Unavailable:
            pass  # Readiness reports it, and what is due stays due.
        except Exception:
            log.exception("can't keep the watches")


async def _look(backend: Backend) -> None:
    await backend.schema.require()
    await settle_checks(backend.database)
    due = select(WatchRow).where(col(WatchRow.due_at) <= NOW, col(WatchRow.open_gate_id).is_(None))
    async with backend.database.read() as session:
        watches = (await session.exec(due)).all()
    for watch in watches:
        with contextlib.suppress(Overtaken):
            await _take_step(backend, watch)


async def _take_step(backend: Backend, due: WatchRow) -> None:
    try:
        if due.reference_runs is None:
            await play_reference(backend, due.name)
        else:
            _, change = await read_watch(backend, due.name)
            await start_check(backend, due, change)
    except (Overtaken, Unavailable):
        raise
    except (InvalidInput, Conflict) as error:
        await _note_failure(backend, due, str(error))
    except Exception as error:  # One watch must not keep the others from their turn.
        log.exception("can't start a check", deployment=due.name)
        await _note_failure(backend, due, f"unexpected {type(error).__name__}; see the server's log")


async def _note_failure(backend: Backend, seen: WatchRow, cause: str) -> None:
    async with backend.database.write() as session:
        watch, now = await locked_if_unchanged(session, seen), await time_in(session)
        watch.status, watch.reason = "failed", f"The check couldn't start: {cause}"
        watch.checked_gate_id, watch.checked_at, watch.due_at = None, now, now + period_of(watch)
