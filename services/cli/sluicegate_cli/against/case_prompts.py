"""Refuses an edit of a prompt that lies in the cases, where it would reach both sides and go unmeasured."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from sluicegate.core.case import Case
from sluicegate.core.errors import InvalidInput
from sluicegate.core.text.json_text import as_text
from sluicegate.core.text.wording import count
from sluicegate.core.values import JsonObject
from sluicegate.envs.columns import is_system
from sluicegate.envs.inputs import messages_in
from sluicegate_cli.against.environments import TWO_RUNS
from sluicegate_cli.against.revision import Revision

_SYSTEM_ROLES = ("system", "developer")
_CASES_OF_A_PROMPT, _SHARE_OF_A_PROMPT = 5, 0.1
"""An edit of fewer cases than both mends those cases, and is no change of the agent."""


class _Piece(NamedTuple):
    """A place where cases can hold what belongs to the agent."""

    name: str
    text_in: Callable[[Case], str]
    remedy: str


def _system_column(case: Case) -> str:
    return _joined(text for column, text in case.metadata.items() if is_system(column))


def _system_message(case: Case) -> str:
    return _joined(each.get("content") for each in messages_in(case) if each["role"] in _SYSTEM_ROLES)


def _tools(case: Case) -> str:
    return json.dumps(case.params.get("tools") or [], sort_keys=True, default=str)


_COLUMN = _Piece(
    "system column",
    _system_column,
    "leave the column as it was, and put the new text in the agent's `system_prompt`",
)
_OTHERS = _Piece("system message", _system_message, TWO_RUNS), _Piece("list of tools", _tools, TWO_RUNS)


def require_same_prompts(
    revision: Revision, baseline: JsonObject, before: Sequence[Case], after: Sequence[Case]
) -> None:
    """`before` are the revision's cases, and `after` the working tree's."""
    if "app" in baseline:  # It writes its own prompts.
        return
    is_sent_the_column = baseline.get("system_prompt") is None
    for piece in (_COLUMN, *_OTHERS) if is_sent_the_column else _OTHERS:
        edited = _count_edited(piece, before, after)
        if edited > 1 and edited >= min(_CASES_OF_A_PROMPT, _SHARE_OF_A_PROMPT * len(before)):
            raise InvalidInput(
                f"the {piece.name} of {count(edited, 'case')} differs from {revision.name}'s. Both sides "
                "play the working tree's cases, so that change would pass untested. To test it, "
                f"{piece.remedy}. If it is only test data, add --prompts-as-data",
                field="cases",
            )


def _count_edited(piece: _Piece, before: Sequence[Case], after: Sequence[Case]) -> int:
    """How many of the revision's cases are still asked, but never with the piece that they had."""
    now = defaultdict[str, set[str]](set)
    for case in after:
        now[_question(case)].add(piece.text_in(case))
    still_asked = ((case, texts) for case in before if (texts := now.get(_question(case))))
    return sum(piece.text_in(case) not in texts for case, texts in still_asked)


def _question(case: Case) -> str:
    """The same for a text and for a chat of only that text."""
    said = [each.get("content") for each in messages_in(case) if each["role"] not in _SYSTEM_ROLES]
    return _joined(said or [case.input])


def _joined(texts: Iterable[object]) -> str:
    return "\n\n".join(as_text(text).strip() for text in texts if text)
