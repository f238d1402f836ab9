"""Several candidates against one baseline. Shipping whichever passes is several tries at approval."""

from pydantic import ValidationError

from sluicegate.core.values import JsonObject
from sluicegate.stats.policy import Policy


def with_shared_alpha(request: JsonObject, candidates: int) -> JsonObject:
    """The request for each of their gates, which has its share of the error rate, in every part.

    What is malformed stays as it is, for the server to name.
    """
    shared = _with_share(request, candidates, Policy().alpha)
    if isinstance(parts := request.get("parts"), dict):
        shared["parts"] = {
            name: _with_share(part, candidates, None) if isinstance(part, dict) else part
            for name, part in parts.items()
        }
    return shared


def _with_share(holder: JsonObject, candidates: int, default: float | None) -> JsonObject:
    """A part has no `default`, as it inherits the gate's share."""
    policy = holder.get("policy", {})
    if not isinstance(policy, dict):
        return dict(holder)
    try:
        # As in a request, a number may be written as text.
        alpha = Policy(alpha=policy.get("alpha", default)).alpha
    except ValidationError:
        return dict(holder)
    return holder | {"policy": policy | {"alpha": alpha / candidates}}
