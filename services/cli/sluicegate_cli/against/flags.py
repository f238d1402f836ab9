"""The flags of a gate against a revision."""

from dataclasses import asdict, dataclass
from typing import Annotated

from sluicegate.core.errors import InvalidInput
from sluicegate.core.values import JsonObject
from sluicegate_cli.parsing.options import flag, flag_name
from sluicegate_cli.requests.parts import parts_in

_PANEL = "Against a revision"


@dataclass(frozen=True, slots=True)
class AgainstFlags:
    against: Annotated[
        str | None,
        flag(
            _PANEL, "REVISION", "Gate one agent, as it is in the working tree, against itself at a revision."
        ),
    ] = None
    model: Annotated[
        str | None, flag(_PANEL, "MODEL", "The model that gets the app's calls on both sides.")
    ] = None
    baseline_interpreter: Annotated[
        str | None, flag(_PANEL, "PYTHON", "Has the revision's dependencies, if they differ.")
    ] = None
    external: Annotated[
        list[str] | None, flag(_PANEL, "URL", "A server that isn't built from this repository. Repeatable.")
    ] = None
    prompts_as_data: Annotated[
        bool,
        flag(_PANEL, None, "Edited text or tools that cases share are test data.", "--prompts-as-data"),
    ] = False
    baseline_only: Annotated[
        bool, flag(_PANEL, None, "Just play the revision, for later gates to reuse.", "--baseline-only")
    ] = False

    def check(self, spec: JsonObject, **sides: object) -> None:
        """`sides` are the flags that name two sides."""
        if "reuse_candidate" in spec:
            raise InvalidInput(
                "is set by --against alone, as a name can hide a new model", field="reuse_candidate"
            )
        if self.against == "":
            raise InvalidInput("is empty; name a revision, such as origin/main", field="--against")
        if self.against is not None:
            if any("baseline_options" in holder for holder in (spec, *parts_in(spec))):
                raise InvalidInput("is set by --against, from the revision", field="baseline_options")
            if named := [name for name, value in sides.items() if value]:
                raise InvalidInput(
                    "can't go with --against, which makes both sides", field=flag_name(named[0])
                )
        elif given := [name for name, value in asdict(self).items() if value]:
            raise InvalidInput(
                "needs --against REVISION; otherwise, name the sides with --baseline and --candidate",
                field=flag_name(given[0]),
            )
        elif "agent" in spec:
            raise InvalidInput(
                "a gate has two sides; to make them from one agent, add --against REVISION",
                field="agent",
            )
