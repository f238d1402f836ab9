"""The errored episodes among the pairs that a gate has read."""

from collections.abc import Sequence

from sluicegate.core.causes import CauseCode, Failure, commonest
from sluicegate.core.text.wording import count, shortened
from sluicegate.gates.side_guards.protocol import ROLES, SideGuard, Sides
from sluicegate.stats.advice import ErrorOutlook

_HOPELESS_ERRORS = 32
"""A side whose first episodes, in reading order, all errored can't be used at all."""
_LONGEST_EXAMPLE = 300


class ErrorsRead:
    def __init__(self) -> None:
        self._first: dict[str, list[Failure]] = {role: [] for role in ROLES}
        """Of each side that has scored nothing so far."""
        self._passing = self._lasting = 0
        self._lasting_example = ""
        self._in_results = False

    def hopeless_side(self, sides: Sides, *, is_last: bool) -> tuple[str, Failure] | None:
        """Its role, and its commonest failure. Ask before a guard has marked any episode."""
        for role, episodes in zip(ROLES, sides, strict=True):
            if not episodes or any(episode.status == "scored" for episode in episodes):
                self._first.pop(role, None)
            elif (failures := self._first.get(role)) is not None:
                failures += [episode.failure for episode in episodes]
                if is_last or len(failures) >= _HOPELESS_ERRORS:
                    return role, _all_errored(failures, is_last=is_last)
        return None

    def add(self, sides: Sides, *, in_results: bool) -> None:
        """`in_results`: a side of results lacks a score for this pair."""
        self._in_results |= in_results
        for failure in (each.failure for side in sides for each in side if each.status == "errored"):
            if not failure.cause.is_lasting:
                self._passing += 1
            elif failure.cause.code is not CauseCode.GUARD_FAILED:  # A guard has its own remedy.
                self._lasting += 1
                self._lasting_example = self._lasting_example or failure.message

    def outlook(self, guards: Sequence[SideGuard], *, was_retried: bool) -> ErrorOutlook:
        clauses = [
            f"a retry can't mend the pairs that {guard.name} errored; {guard.remedy()}"
            for guard in guards
            if guard.has_errored_pairs
        ]
        some_may_pass = bool(self._passing or (self._lasting and not was_retried))
        if self._lasting and was_retried:  # A server may refuse a request once by mistake.
            example = shortened(self._lasting_example, _LONGEST_EXAMPLE)
            clauses.append(
                f"a retry can't mend {count(self._lasting, 'episode')} whose request was refused "
                f"({example}); change those cases or the agent's settings, and gate again"
            )
        if self._in_results:
            clauses.append(
                "run the errored cases again in the tool that wrote the results, and gate the new ones"
            )
        return ErrorOutlook("; ".join(clauses) or None, some_may_pass, was_retried)


def _all_errored(failures: Sequence[Failure], *, is_last: bool) -> Failure:
    usual = commonest(failures)
    alike = sum(failure.group() == usual.group() for failure in failures)
    which = "every episode" if is_last else f"its first {len(failures):,} episodes all"
    share = "" if alike == len(failures) else f", {alike:,} of {len(failures):,} with this cause"
    return usual.after(f"{which} errored{share}")
