"""What a deployment is set to, and what callers ask of its own gate."""

from datetime import timedelta
from typing import Self

from pydantic import Field, field_validator, model_validator

from sluicegate.core.durations import Duration, read_duration
from sluicegate.core.values import JsonObject, Spec
from sluicegate.specs.agent import AgentOrModel
from sluicegate.specs.requests import Labels, Parts, Workload
from sluicegate.stats.policy import Policy

CHECK_BLOCK_ALPHA = 0.001
"""Checks repeat, so each may raise a false alarm only this often."""
WATCH_LABEL, REFERENCE, CHECK_FOR_DRIFT = "watch", "reference", "check"
"""The label of a watch's gates and runs, and its two values."""


class OwnGateSpec(Workload):
    """A gate's spec without the sides."""

    policy: Policy = Field(default_factory=Policy)
    """What a candidate must show to be approved."""
    parts: Parts | None = None
    """Several suites by name, under one verdict."""
    reuse: Duration | None = "7d"
    """How old a stored play of the agent in service may be. Null plays it afresh each time."""

    @model_validator(mode="before")
    @classmethod
    def _has_no_sides(cls, given: object) -> object:
        for name in ("baseline", "candidate", "reuse_candidate") if isinstance(given, dict) else ():
            if name in given:  # type: ignore[operator]
                raise ValueError(
                    f"leave out `{name}`: the baseline is the agent in service, "
                    "and each request names a candidate, which is played afresh"
                )
        return given

    @property
    def has_budget(self) -> bool:
        return bool(self.limits.max_total_tokens or self.limits.max_cost_usd)

    def stored(self) -> JsonObject:
        """Only what was set, since a part inherits the rest."""
        return self.model_dump(mode="json", by_alias=True, exclude_unset=True)


class WatchSpec(Spec):
    """Checks the agent in service against its own earlier plays."""

    every: Duration
    """The time between checks, such as `24h`."""

    @field_validator("every")
    @classmethod
    def _is_a_period(cls, every: str) -> str:
        if read_duration(every) < timedelta(seconds=1):
            raise ValueError("must be at least 1s")
        return every

    @property
    def period(self) -> timedelta:
        return read_duration(self.every)


class DeploymentSpec(Spec):
    """What is left out stays as it is."""

    agent: AgentOrModel | None = None
    """The agent in service, or just its model's name. A new deployment needs one."""
    gate: OwnGateSpec | None = None
    """The gate that its candidates must pass. Null removes it."""
    watch: WatchSpec | None = None
    """Checks for drift with that gate, which must have a budget. Null ends them."""

    @model_validator(mode="after")
    def _sets_something(self) -> Self:
        if self.agent is None and not self.model_fields_set - {"agent"}:
            raise ValueError("give an `agent`, a `gate` or a `watch`")
        return self


class CandidateSpec(Spec):
    """A candidate for a deployment's own gate, which settles the cases and the policy."""

    candidate: AgentOrModel
    """The agent that might ship, or just its model's name."""
    version: str | None = Field(default=None, min_length=1, max_length=300)
    """Tells apart models that are served under one name, such as a checksum. Each gets one try."""
    canary: str | None = Field(default=None, min_length=1, max_length=700)
    """For a rollout controller: the name of the Service that has this `version` for as long as it asks."""
    apply: bool = False
    """On an approval, move the deployment to it, unless the deployment has changed meanwhile."""
    labels: Labels = Field(default_factory=dict)
    """Your own names and values, such as a training step, to filter lists by."""
    webhook: str | None = Field(default=None, max_length=2000)
    """A URL that is told when the gate ends."""

    @model_validator(mode="after")
    def _canary_has_a_version(self) -> Self:
        if self.canary and (self.apply or not self.version):
            raise ValueError(
                "a `canary` needs a `version`, and is promoted by its controller, not by `apply`"
            )
        return self
