"""Suites, deployments, environments and the answers to an operator."""

from datetime import datetime
from typing import Literal

from sluicegate.core.values import JsonObject
from sluicegate.files.options import ImportReport
from sluicegate.resources.callers import ShownRequest
from sluicegate.resources.common import Resource
from sluicegate.resources.reviews import Override
from sluicegate.resources.watches import Drift


class Suite(Resource):
    """One version of a named set of cases. It never changes."""

    name: str
    """Shared by all of its versions."""
    version: int
    """Counted from 1. `NAME@VERSION` names this one."""
    case_count: int
    """How many cases it has."""
    report: ImportReport | None
    """How its cases were read, if they came from a file."""
    created_by: str | None
    """The name of the caller's key. Null on a server without keys."""
    created_at: datetime
    """When this version was stored."""


class DeploymentChange(Resource):
    """One entry in a deployment's history."""

    revision: int
    """Its place in the history, counted from 1."""
    kind: Literal["set", "apply", "rollback"]
    """Set without a gate, moved by applying a gate, or rolled back."""
    agent: JsonObject
    """The agent in service after this change."""
    gate: ShownRequest | None = None
    """The gate that it carried from then on."""
    watch: JsonObject | None = None
    """Its watch from then on."""
    gate_id: str | None
    """The gate that was applied, if one was."""
    override: Override | None = None
    """That gate's override, if it took one."""
    created_by: str | None
    """The name of the caller's key. Null on a server without keys."""
    created_at: datetime
    """When the change was made."""


class Deployment(Resource):
    """A name for the agent in service, with its history."""

    name: str
    """What a gate's side or a route calls it."""
    agent: JsonObject
    """The agent in service."""
    gate: ShownRequest | None = None
    """The gate that its candidates must pass. Cases that came with it are given as `case_count`."""
    watch: JsonObject | None = None
    """How often it is checked for drift."""
    drift: Drift | None = None
    """What those checks have found. Null without a watch."""
    history: list[DeploymentChange]
    """Oldest first."""


class Applied(Resource):
    """What came of applying a gate."""

    outcome: Literal["deployed", "kept_old"]
    """`deployed` if this gate moved the deployment, else `kept_old`."""
    deployment: Deployment
    """The deployment as it stands."""


class Pruned(Resource):
    """What was deleted, or would be without `dry_run`."""

    runs: int
    """How many runs, each with its episodes."""
    gates: int
    """How many gates."""


class EnvironmentInfo(Resource):
    """An installed environment."""

    name: str
    """What a request calls it."""
    version: str
    """The version that it declares."""
    description: str
    """What it is, in one line."""
    options: JsonObject
    """The JSON Schema of its options."""
    actions: list[JsonObject]
    """Each action's `name`, `description` and `parameters`, a JSON Schema."""


class Backlog(Resource):
    """The work that there is for workers."""

    episodes: int
    """Running, or able to run now if there were room."""
