"""Every operation, written once. Each has the name that it has in the OpenAPI document."""

import json
import os
from collections.abc import AsyncGenerator, Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, Self, TypeAlias, TypedDict, Unpack
from uuid import uuid4

import httpx
from pydantic import ValidationError

from sluicegate.client.channels import AsyncChannel
from sluicegate.client.connection import Connection, Model, segment
from sluicegate.client.reviews import ReviewOperations
from sluicegate.core.case import Case
from sluicegate.core.problems import invalid_input
from sluicegate.core.values import JsonObject
from sluicegate.files.options import ImportOptions
from sluicegate.resources import (
    Applied,
    Change,
    Deployment,
    EnvironmentInfo,
    Episode,
    EpisodeStatus,
    EpisodeSummary,
    Estimate,
    Gate,
    GateCase,
    Page,
    Pruned,
    Run,
    Status,
    Suite,
)
from sluicegate.resources.classes import GateClasses, RunClasses
from sluicegate.resources.suites import SuiteChanges, SuiteRun
from sluicegate.resources.tags import GateTag, RunTag
from sluicegate.specs.agent import Agent
from sluicegate.specs.deployments import OwnGateSpec, WatchSpec
from sluicegate.specs.requests import GateSpec, RescoreSpec, RunSpec, SpendingLimits, SuiteSpec
from sluicegate.stats.policy import Verdict

Fields: TypeAlias = Mapping[str, Any]


class EpisodeFilters(TypedDict, total=False):
    status: EpisodeStatus | None
    case_id: str | None
    tag: str | None
    stop_reason: str | None
    score: str | None
    min_score: float | None
    max_score: float | None


class ExportOptions(EpisodeFilters, total=False):
    usage: bool
    tags: bool


class DeploymentGuards(TypedDict, total=False):
    gate: OwnGateSpec | Fields | None
    watch: WatchSpec | Fields | None


class AsyncClient(ReviewOperations):
    """A client of the server at `url`, by default `SLUICEGATE_URL`, with the key `SLUICEGATE_API_KEY`.

    A request that gets no answer in `timeout` seconds, or a passing refusal, is tried `retries` more times.
    """

    def __init__(
        self,
        url: str | None = None,
        *,
        api_key: str | None = None,
        timeout: float = 120,
        retries: int = 4,
        transport: httpx.AsyncBaseTransport | None = None,
    ) -> None:
        self._server = Connection(AsyncChannel, url, api_key, timeout, retries, transport)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exc_info: object) -> None:
        await self.close()

    async def close(self) -> None:
        await self._server.channel.close()

    # Runs

    async def create_run(self, spec: RunSpec | Fields, *, idempotency_key: str | None = None) -> Run:
        """Queue a run, and return at once."""
        return await self._post_once(Run, "/runs", spec, idempotency_key)

    async def estimate_run(self, spec: RunSpec | Fields) -> Estimate:
        """Check a run and tell the most that it could use. Nothing is stored or spent."""
        return await self._server.call(Estimate, "POST", "/runs/estimate", body=spec)

    async def get_run(self, run_id: str) -> Run:
        return await self._server.call(Run, "GET", f"/runs/{segment(run_id)}")

    async def get_run_request(self, run_id: str) -> JsonObject:
        """What `create_run` takes to make it again, or for a rescoring, what `rescore_run` takes."""
        return dict(json.loads(await self._server.fetch("GET", f"/runs/{segment(run_id)}/request")))

    async def wait_for_run(
        self, run_id: str, *, timeout: float | None = None, on_progress: Callable[[Run], object] | None = None
    ) -> Run:
        """The run once it has ended, in whichever way. After `timeout` seconds, raises `TimeoutError`."""
        return await self._server.wait(Run, f"/runs/{segment(run_id)}", timeout, on_progress)

    def list_runs(
        self, *, status: Status | None = None, model: str | None = None, labels: Fields | None = None
    ) -> AsyncGenerator[Run, None]:
        """Newest first."""
        query = {"status": status, "model": model, "label": _as_pairs(labels)}
        return self._server.items(Page[Run], "/runs", query)

    def list_run_tags(self, run_id: str, *, score: str = "task") -> AsyncGenerator[RunTag, None]:
        """One score for every tag of an ended run, worst first."""
        return self._server.items(Page[RunTag], f"/runs/{segment(run_id)}/tags", {"score": score})

    async def get_run_classes(self, run_id: str) -> RunClasses:
        """Each class's figures, and what was confused with what. A `Conflict` unless its match is `class`."""
        return await self._server.call(RunClasses, "GET", f"/runs/{segment(run_id)}/classes")

    async def cancel_run(self, run_id: str) -> Run:
        """Stop a run, and a gate that drives it. What was played is kept."""
        return await self._server.call(Run, "POST", f"/runs/{segment(run_id)}/cancel")

    async def retry_run(self, run_id: str, *, limits: SpendingLimits | Fields | None = None) -> Run:
        """Run again only what errored or never ran. The `limits` that are set replace the earlier ones."""
        body = {"limits": limits or {}}
        return await self._server.call(Run, "POST", f"/runs/{segment(run_id)}/retry", body=body)

    async def rescore_run(
        self, run_id: str, spec: RescoreSpec | Fields, *, idempotency_key: str | None = None
    ) -> Run:
        """Score a run's stored trajectories with new scorers, as a new run."""
        return await self._post_once(Run, f"/runs/{segment(run_id)}/rescore", spec, idempotency_key)

    def export_run(
        self,
        run_id: str,
        format: Literal["chat", "csv"] = "chat",
        **filters: Unpack[ExportOptions],
    ) -> AsyncGenerator[bytes, None]:
        """Episodes as JSON Lines in chat format, or their scores as CSV, in chunks of UTF-8.

        `usage` adds the agent's own cost, tokens and latency to the CSV, and `tags` each case's tags.
        """
        query = {"format": format, **filters}
        return self._server.stream(f"/runs/{segment(run_id)}/export", query)

    async def delete_run(self, run_id: str) -> None:
        await self._server.fetch("DELETE", f"/runs/{segment(run_id)}")

    async def prune(self, older_than_days: float, *, dry_run: bool = False) -> Pruned:
        """Delete old runs and gates, except those that a deployment's history rests on."""
        body = {"older_than_days": older_than_days, "dry_run": dry_run}
        return await self._server.call(Pruned, "POST", "/prune", body=body)

    # Episodes

    def list_episodes(
        self, run_id: str, **filters: Unpack[EpisodeFilters]
    ) -> AsyncGenerator[EpisodeSummary, None]:
        """`min_score` and `max_score` apply to `score`, which is `task` unless you name another."""
        return self._server.items(Page[EpisodeSummary], f"/runs/{segment(run_id)}/episodes", filters)

    async def get_episode(self, episode_id: str) -> Episode:
        """With its messages and steps."""
        return await self._server.call(Episode, "GET", f"/episodes/{segment(episode_id)}")

    # Gates

    async def create_gate(self, spec: GateSpec | Fields, *, idempotency_key: str | None = None) -> Gate:
        """Start comparing a candidate with a baseline, and return at once."""
        return await self._post_once(Gate, "/gates", spec, idempotency_key)

    async def estimate_gate(self, spec: GateSpec | Fields) -> Estimate:
        """Check a gate, and tell the most that it could use and whether it could approve."""
        return await self._server.call(Estimate, "POST", "/gates/estimate", body=spec)

    async def get_gate(self, gate_id: str) -> Gate:
        return await self._server.call(Gate, "GET", f"/gates/{segment(gate_id)}")

    async def get_gate_request(self, gate_id: str) -> JsonObject:
        """What `create_gate` takes to make it again."""
        return dict(json.loads(await self._server.fetch("GET", f"/gates/{segment(gate_id)}/request")))

    async def wait_for_gate(
        self,
        gate_id: str,
        *,
        timeout: float | None = None,
        on_progress: Callable[[Gate], object] | None = None,
    ) -> Gate:
        """The gate once it has ended, in whichever way. After `timeout` seconds, raises `TimeoutError`."""
        return await self._server.wait(Gate, f"/gates/{segment(gate_id)}", timeout, on_progress)

    def list_gates(
        self,
        *,
        status: Status | None = None,
        verdict: Verdict | None = None,
        model: str | None = None,
        labels: Fields | None = None,
    ) -> AsyncGenerator[Gate, None]:
        """Newest first."""
        query = {"status": status, "verdict": verdict, "model": model, "label": _as_pairs(labels)}
        return self._server.items(Page[Gate], "/gates", query)

    def list_gate_cases(
        self,
        gate_id: str,
        *,
        change: Change | None = None,
        case_id: str | None = None,
        tag: str | None = None,
    ) -> AsyncGenerator[GateCase, None]:
        """The cases that the gate read, from the largest drop to the largest gain."""
        query = {"change": change, "case_id": case_id, "tag": tag}
        return self._server.items(Page[GateCase], f"/gates/{segment(gate_id)}/cases", query)

    def list_gate_tags(self, gate_id: str) -> AsyncGenerator[GateTag, None]:
        """How the cases that the gate read changed, tag by tag, from the largest mean drop."""
        return self._server.items(Page[GateTag], f"/gates/{segment(gate_id)}/tags")

    async def get_gate_classes(self, gate_id: str) -> GateClasses:
        """Both sides' figures for each class. A `Conflict` unless their match is `class`."""
        return await self._server.call(GateClasses, "GET", f"/gates/{segment(gate_id)}/classes")

    async def get_gate_report(
        self,
        gate_id: str,
        format: Literal["markdown", "junit", "html"] = "markdown",
        *,
        also: Sequence[str] = (),
    ) -> str:
        """`also` are further gates for the same report."""
        path = f"/gates/{segment(gate_id)}/report"
        return (await self._server.fetch("GET", path, query={"format": format, "also": [*also]})).decode()

    async def cancel_gate(self, gate_id: str) -> Gate:
        """Stop a gate and the runs that it drives. What was played is kept."""
        return await self._server.call(Gate, "POST", f"/gates/{segment(gate_id)}/cancel")

    async def retry_gate(
        self, gate_id: str, *, limits: SpendingLimits | Fields | None = None, max_rounds: int | None = None
    ) -> Gate:
        """Go on with a gate that failed, was cancelled, or is inconclusive by errors or `max_rounds`."""
        body = {"limits": limits or {}} | ({} if max_rounds is None else {"max_rounds": max_rounds})
        return await self._server.call(Gate, "POST", f"/gates/{segment(gate_id)}/retry", body=body)

    async def apply_gate(self, gate_id: str) -> Applied:
        """Move the baseline's deployment to the candidate, if that was approved."""
        return await self._server.call(Applied, "POST", f"/gates/{segment(gate_id)}/apply")

    async def delete_gate(self, gate_id: str) -> None:
        await self._server.fetch("DELETE", f"/gates/{segment(gate_id)}")

    # Suites

    async def create_suite(self, spec: SuiteSpec | Fields, *, idempotency_key: str | None = None) -> Suite:
        """Make a suite, or its next version, from cases or from a run's successful episodes."""
        return await self._post_once(Suite, "/suites", spec, idempotency_key)

    async def import_suite(
        self,
        name: str,
        path: str | os.PathLike[str],
        options: ImportOptions | Fields | None = None,
        *,
        idempotency_key: str | None = None,
    ) -> Suite:
        """Read a case file or an audit log on this machine, and send only its cases."""
        from sluicegate.files.cases import read_cases

        try:
            chosen = ImportOptions.model_validate(options or {})
        except ValidationError as error:
            raise invalid_input(error, model=ImportOptions) from None
        read = await self._server.channel.compute(lambda: read_cases(Path(path), chosen))
        spec = {"name": name, "cases": read.cases, "report": read.report}
        return await self.create_suite(spec, idempotency_key=idempotency_key)

    async def get_image(self, digest: str) -> bytes:
        """`digest` may be the whole address, as a case or a message holds it."""
        return await self._server.fetch("GET", f"/images/{segment(digest.removeprefix('/images/'))}")

    async def get_suite(self, suite: str) -> Suite:
        """By `NAME`, for the latest version, or by `NAME@VERSION`."""
        return await self._server.call(Suite, "GET", f"/suites/{segment(suite)}")

    def list_suites(self, *, name: str | None = None) -> AsyncGenerator[Suite, None]:
        """Every version, newest first."""
        return self._server.items(Page[Suite], "/suites", {"name": name})

    def list_suite_cases(self, suite: str) -> AsyncGenerator[Case, None]:
        return self._server.items(Page[Case], f"/suites/{segment(suite)}/cases")

    async def get_suite_changes(self, suite: str) -> SuiteChanges:
        """What this version changed of the one before."""
        return await self._server.call(SuiteChanges, "GET", f"/suites/{segment(suite)}/changes")

    def list_suite_runs(self, suite: str) -> AsyncGenerator[SuiteRun, None]:
        """Those that used this version, newest first."""
        return self._server.items(Page[SuiteRun], f"/suites/{segment(suite)}/runs")

    def export_suite(self, suite: str) -> AsyncGenerator[bytes, None]:
        """The cases as JSON Lines, in chunks of UTF-8."""
        return self._server.stream(f"/suites/{segment(suite)}/export")

    # Deployments and environments

    async def set_deployment(
        self, name: str, agent: Agent | Fields | str | None = None, **guards: Unpack[DeploymentGuards]
    ) -> Deployment:
        """Set the agent in service, the `gate` or the `watch`. `None` removes either of the last two."""
        body = {**guards} if agent is None else {"agent": agent, **guards}
        return await self._server.call(Deployment, "PUT", f"/deployments/{segment(name)}", body=body)

    async def create_deployment_gate(
        self,
        name: str,
        candidate: Agent | Fields | str,
        *,
        version: str | None = None,
        apply: bool = False,
        labels: Fields | None = None,
        webhook: str | None = None,
        idempotency_key: str | None = None,
    ) -> Gate:
        """Start the deployment's own gate. With `apply`, an approval moves the deployment on the server."""
        body = {"candidate": candidate, "apply": apply, "labels": labels or {}, "webhook": webhook}
        body["version"] = version
        return await self._post_once(Gate, f"/deployments/{segment(name)}/gates", body, idempotency_key)

    async def check_deployment(self, name: str, *, idempotency_key: str | None = None) -> Gate:
        """Start a check for drift now. Once it has ended, the deployment's `drift` has its outcome."""
        return await self._post_once(Gate, f"/deployments/{segment(name)}/check", None, idempotency_key)

    async def get_deployment(self, name: str) -> Deployment:
        return await self._server.call(Deployment, "GET", f"/deployments/{segment(name)}")

    def list_deployments(self) -> AsyncGenerator[Deployment, None]:
        return self._server.items(Page[Deployment], "/deployments")

    async def roll_back_deployment(self, name: str, *, idempotency_key: str | None = None) -> Deployment:
        """Return to the previous agent. Each further rollback goes back one more."""
        path = f"/deployments/{segment(name)}/rollback"
        return await self._post_once(Deployment, path, None, idempotency_key)

    def list_environments(self) -> AsyncGenerator[EnvironmentInfo, None]:
        return self._server.items(Page[EnvironmentInfo], "/environments")

    async def _post_once(self, returns: type[Model], path: str, body: object, key: str | None) -> Model:
        return await self._server.call(returns, "POST", path, body=body, key=key or uuid4().hex)


def _as_pairs(labels: Fields | None) -> Sequence[str]:
    return [f"{name}={value}" for name, value in (labels or {}).items()]
