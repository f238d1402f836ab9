"""A spec's `parts`: their files are read, and the policy's flags laid over each."""

from sluicegate.client import Client
from sluicegate.core.values import JsonObject
from sluicegate_cli.parsing.options import given
from sluicegate_cli.requests.flags import CaseFlags, FileFlags, section
from sluicegate_cli.requests.policy_flags import PolicyFlags, set_policy
from sluicegate_cli.requests.specs import Draft


def parts_in(body: JsonObject) -> list[JsonObject]:
    """The server says what is wrong with any that aren't objects."""
    parts = body.get("parts")
    return [part for part in parts.values() if isinstance(part, dict)] if isinstance(parts, dict) else []


def read_parts(draft: Draft) -> None:
    for part in parts_in(draft.body):
        Draft(part, draft.folder).set_cases(CaseFlags(), FileFlags())


def set_policies(draft: Draft, flags: PolicyFlags, reading: FileFlags, client: Client) -> None:
    body = draft.body
    if not (parts := parts_in(body)):
        set_policy(draft, flags, reading, client)
        return
    policy = section(body, "policy")
    for part in parts:
        left_out = {"parts", "cases", "suite"} if part.keys() & {"cases", "suite"} else {"parts"}
        alone = {name: value for name, value in body.items() if name not in left_out} | part
        alone["policy"] = policy | section(part, "policy", under="parts.")
        set_policy(Draft(alone, draft.folder), flags, reading, client)
        part["policy"] = alone["policy"]
    policy.update(given(early_stop=flags.early_stop, alpha=flags.alpha))
