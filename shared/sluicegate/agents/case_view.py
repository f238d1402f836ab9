"""A case as an app may see it."""

from sluicegate.core.case import Case
from sluicegate.core.episode.logged import LOGGED
from sluicegate.core.scoring.paths import FORBIDDEN_ACTIONS, REFERENCE_PATH, REQUIRED_ACTIONS
from sluicegate.scorers.columns import giving_away

_EXPECTATIONS = {LOGGED, FORBIDDEN_ACTIONS, REFERENCE_PATH, REQUIRED_ACTIONS}


def case_for_app(case: Case, *, is_conversation: bool) -> Case:
    """Without what it is scored against. A conversation's params are its script, so they go too."""
    hidden = _EXPECTATIONS | giving_away(case)
    metadata = {name: value for name, value in case.metadata.items() if name not in hidden}
    return Case(
        id=case.id, input=case.input, params={} if is_conversation else case.params, metadata=metadata
    )
