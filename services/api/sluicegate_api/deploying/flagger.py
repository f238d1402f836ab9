"""The one gate for a rollout that Flagger keeps asking about."""

from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field, SecretStr, ValidationError

from sluicegate.backend import Backend
from sluicegate.core.causes import Cause, CauseCode
from sluicegate.core.errors import InvalidInput
from sluicegate.core.problems import invalid_input
from sluicegate.core.values import JsonObject, Name, Spec
from sluicegate.lanes.lifecycle import fetch
from sluicegate.specs.agent import Agent
from sluicegate.specs.deployments import CandidateSpec
from sluicegate.specs.requests import GateRetrySpec
from sluicegate.store.idempotency import RequestKey
from sluicegate.store.suites import digest_of
from sluicegate.store.tables import GateRow
from sluicegate_api.deploying.canaries import note_asking
from sluicegate_api.deploying.own_gates import gate_candidate, in_service
from sluicegate_api.submitting.retries import retry_gate

_Text = Annotated[str, Field(min_length=1, max_length=300)]
_INHERITED = ("app", "params", "system_prompt", "actions", "json_schema")


class FlaggerMetadata(Spec):
    """The `metadata` of the webhook in a Canary."""

    deployment: Name
    """The deployment whose own gate decides."""
    model: _Text
    """The model that the canary serves."""
    base_url: str | None = None
    """The canary's address."""
    endpoint: Name | None = None
    """A named endpoint, in place of `base_url`."""
    api_key_env: str | None = None
    """The variable on the worker that holds the canary's own key, if it needs one."""
    key: SecretStr = SecretStr("")
    """The secret of a `gate` key. A server without keys needs none."""


class FlaggerCall(BaseModel):
    """What Flagger posts. Its `phase`, and any field that it may add, are ignored."""

    model_config = ConfigDict(use_attribute_docstrings=True)

    name: _Text
    """The Canary's name, which Flagger fills in."""
    namespace: _Text
    """The Canary's namespace, which Flagger fills in."""
    checksum: _Text
    """Flagger's checksum of the rollout. It keeps an old approval from promoting new pods."""
    metadata: FlaggerMetadata
    """The hook's metadata, which you write in the Canary."""


async def gate_for(backend: Backend, call: FlaggerCall, by: str | None) -> GateRow:
    """Started at the first call. Another would be a second try, so one that has failed is retried."""
    change = await in_service(backend, call.metadata.deployment)
    rollout = call.model_dump(include={"name", "namespace", "checksum"})
    named = call.metadata.model_dump(exclude={"deployment", "key"}, exclude_none=True)
    digest = digest_of(["flagger", rollout, named, change.name, change.revision])
    asked = CandidateSpec(
        candidate=_candidate(change.agent, named),
        version=call.checksum,
        canary=f"{call.namespace}/{call.name}",
        labels=rollout,
    )
    gate_id = await gate_candidate(backend, change, asked, RequestKey(digest, digest), by)
    await note_asking(backend, gate_id, None)  # A canary that Flagger gives up has no pods to answer.
    async with backend.database.read() as session:
        gate = await fetch(session, GateRow, gate_id)
    if gate.status == "failed" and Cause.model_validate(gate.cause or {}).code is not CauseCode.BUDGET_SPENT:
        await retry_gate(backend, gate_id, GateRetrySpec())
    return gate


def _candidate(serving: JsonObject, named: JsonObject) -> Agent:
    """Metadata is flat text, so the prompt and the settings are those of the agent in service."""
    if not named.keys() & {"base_url", "endpoint"}:
        raise InvalidInput("needs the canary's `base_url` or `endpoint`", field="metadata")
    kept = (*_INHERITED, "price") if serving.get("model") == named["model"] else _INHERITED
    try:
        return Agent.model_validate({name: serving[name] for name in kept if name in serving} | named)
    except ValidationError as error:
        raise InvalidInput(str(invalid_input(error, model=Agent)), field="metadata") from None
