"""Starts a run or gate, shows its progress, and cancels it on Ctrl-C."""

import signal
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import chain
from typing import Generic, TypeVar

from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

from sluicegate.client.connection import Paced
from sluicegate.core.errors import SluicegateError, Unavailable
from sluicegate.core.text.wording import count, dollars
from sluicegate.resources import Gate, Run
from sluicegate.wording.gates import progress
from sluicegate_cli.output.terminal import err
from sluicegate_cli.parsing.options import DEFAULT_CONCURRENCY
from sluicegate_cli.session import Session, command
from sluicegate_cli.views.next_steps import show_next_steps

Work = TypeVar("Work", Run, Gate)

_PATIENCE_SECONDS = 10
_LINE_EVERY_SECONDS = 30


class Warnings:
    """Says each one once."""

    def __init__(self) -> None:
        self._said: set[str] = set()

    def __call__(self, warnings: Iterable[str]) -> None:
        for warning in warnings:
            if warning not in self._said:
                self._said.add(warning)
                err.warning(warning)


Warn = Callable[[Iterable[str]], object]


def follow_run(session: Session, start: Callable[[], Run], warn: Warn) -> Run:
    client = session.client
    return _Follower[Run](session, "run", warn).follow(
        start, lambda run_id, show: client.wait_for_run(run_id, on_progress=show), client.cancel_run
    )


def follow_gate(session: Session, start: Callable[[], Gate], warn: Warn) -> Gate:
    client = session.client
    return _Follower[Gate](session, "gate", warn).follow(
        start, lambda gate_id, show: client.wait_for_gate(gate_id, on_progress=show), client.cancel_gate
    )


def close_progress(ended: Run | Gate, kind: str, *, as_json: bool) -> None:
    if not as_json:
        err.line()
    elif ended.status != "completed":
        err.line(f"{kind.capitalize()} {ended.id} stopped: {ended.error}")
        show_next_steps(ended, err)


def mention_unfinished(session: Session) -> None:
    """Someone who repeats a killed command would otherwise pay twice without knowing."""
    if session.start_worker is None:
        return
    for kind, list_work in (("gate", session.client.list_gates), ("run", session.client.list_runs)):
        for work in chain(list_work(status="running"), list_work(status="queued")):
            if isinstance(work, Gate) and work.awaits_people:
                continue
            retry = command(f"{kind}s", "retry", work.id)
            err.line(f"An earlier command left a {kind} unfinished. To go on with that one: {retry}")
            return


class _Follower(Generic[Work]):
    def __init__(self, session: Session, kind: str, warn: Warn) -> None:
        self._session, self._kind, self._warn = session, kind, warn
        self._began = time.monotonic()
        self._next_line = self._began + _PATIENCE_SECONDS
        self._next_wait_line = self._began
        self._expects_workers = session.start_worker is None
        self._interrupted = self._defers_interrupt = False
        columns = BarColumn(20), TextColumn("{task.description}", markup=False), TimeElapsedColumn()
        self._bar = Progress(*columns, console=err.console, transient=True, redirect_stdout=False)
        self._task = self._bar.add_task("")

    def follow(
        self,
        start: Callable[[], Work],
        wait: Callable[[str, Callable[[Work], None]], Work],
        cancel: Callable[[str], Work],
    ) -> Work:
        with self._handling_signals():
            # Until the reply comes there is no id to cancel, though the work may be stored already.
            self._defers_interrupt = True
            work = start()
            try:
                self._defers_interrupt = False
                if not (work.ended or self._interrupted):
                    return self._watch(work, wait)
            except KeyboardInterrupt:
                pass
            except Unavailable as error:
                raise Unavailable(f"{error}; {self._kind} {work.id} may still be going") from None
            if not work.ended:
                err.line(f"Cancelling {self._kind} {work.id}.")
                work = cancel(work.id)
        if self._interrupted and work.status != "cancelled":
            # Whoever pressed Ctrl-C doesn't want an approval acted on.
            show = command(f"{self._kind}s", "show", work.id)
            raise SluicegateError(f"interrupted, but the {self._kind} had ended; see `{show}`")
        self._warn(work.warnings)
        return work

    def _watch(self, work: Work, wait: Callable[[str, Callable[[Work], None]], Work]) -> Work:
        self._warn(work.warnings)
        err.line((f"Started {self._kind} {work.id}.", "dim"))
        if self._session.start_worker:
            asked = work.record.limits.concurrency
            self._session.start_worker(asked or DEFAULT_CONCURRENCY)
        if not err.console.is_interactive:
            # A log gets a line now and then, and a shared server may have hundreds of such followers.
            return wait(work.id, Paced(self._show, _PATIENCE_SECONDS if self._session.url else 1))
        self._show(work)
        with self._bar:
            return wait(work.id, self._show)

    def _show(self, work: Work) -> None:
        done, total, text = _progress_of(work)
        self._bar.update(self._task, completed=done, total=total, description=text)
        self._warn(work.warnings)
        now = time.monotonic()
        if work.waiting_for and now >= self._next_wait_line:
            self._next_wait_line = now + _LINE_EVERY_SECONDS
            for cause in work.waiting_for:
                err.line((f"Waiting to retry calls to {cause}", "yellow"))
        if work.status != "queued" or work.counts.running:
            self._expects_workers = False
        if self._expects_workers and now - self._began > _PATIENCE_SECONDS:
            self._expects_workers = False
            err.warning(
                f"No worker has picked this {self._kind} up yet. If none is running, start one with "
                f"`{command('worker')}`."
            )
        if not (err.console.is_interactive or work.ended) and now >= self._next_line:
            self._next_line = now + _LINE_EVERY_SECONDS
            err.line(f"{now - self._began:.0f} s: {text}")

    @contextmanager
    def _handling_signals(self) -> Iterator[None]:
        """SIGTERM too, which is how CI stops a job."""

        def interrupt(*_: object) -> None:
            is_first, self._interrupted = not self._interrupted, True
            if not (is_first and self._defers_interrupt):
                raise KeyboardInterrupt

        earlier = {number: signal.signal(number, interrupt) for number in (signal.SIGINT, signal.SIGTERM)}
        try:
            yield
        finally:
            for number, handler in earlier.items():
                signal.signal(number, handler)


def _progress_of(work: Run | Gate) -> tuple[int, int, str]:
    counts = work.counts
    errors = f", {counts.errored:,} errored" if counts.errored else ""
    cost = f", {dollars(work.usage.cost_usd)}" if work.usage.cost_usd else ""
    tail = f"{errors}, {counts.running:,} in flight, {count(work.usage.calls, 'call')}{cost}"
    if work.apps_starting:
        tail += "; the app is starting"
    if isinstance(work, Gate):
        return (
            work.cases_used,
            work.cases_total,
            f"{progress(work)} read{tail}",
        )
    done = counts.scored + counts.errored
    return done, counts.total, f"{done:,} of {count(counts.total, 'episode')}{tail}"
