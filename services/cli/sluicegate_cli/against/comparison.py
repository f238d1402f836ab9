"""What `--against` has found out, and what that adds to a gate's request."""

from dataclasses import dataclass, field

from sluicegate.core.text.wording import shortened
from sluicegate.core.values import JsonObject
from sluicegate_cli.against.revision import Revision

_MOST_NOTICES, _LONGEST_NOTICE, _LONGEST_LABEL = 20, 1000, 100


@dataclass(slots=True)
class Comparison:
    revision: Revision
    differs: bool = False
    notices: list[str] = field(default_factory=list)
    """What a reader of the verdict must know."""
    has_other_tools: bool = False
    """What the agent plays with may have changed, in a way that stored plays don't show."""
    has_remote_tools: bool = False
    """An address can hide new code, so the candidate is played afresh."""
    baseline_options: dict[str | None, JsonObject] = field(default_factory=dict)
    """By part."""
    candidate_servers: dict[str | None, list[JsonObject]] = field(default_factory=dict)
    """By part, where the baseline has MCP servers of its own."""

    def note(self, *notices: str) -> None:
        self.notices = [*dict.fromkeys([*self.notices, *notices])]

    def add_to(self, request: JsonObject) -> None:
        notices = self.notices
        if self.has_other_tools and request.pop("reuse", None):
            notices = [*notices, "No plays are reused, as they may have been made with other tools."]
        if len(notices) > _MOST_NOTICES:
            notices = [*notices[: _MOST_NOTICES - 1], " ".join(notices[_MOST_NOTICES - 1 :])]
        request["notices"] = [shortened(notice, _LONGEST_NOTICE) for notice in notices]
        name = shortened(self.revision.name, _LONGEST_LABEL)
        request["side_labels"] = {"baseline": name, "candidate": "working tree"}
        request["reuse_candidate"] = not self.has_remote_tools  # Its files are compared.
        for part, options in self.baseline_options.items():
            holder = request if part is None else request["parts"][part]
            holder["baseline_options"] = options
            if servers := self.candidate_servers.get(part):
                (holder.get("environment") or request["environment"])["options"]["mcp"] = servers
