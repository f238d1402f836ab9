"""Gates on scores that already exist, from any tool."""

from collections.abc import Collection, Iterable, Mapping
from numbers import Integral
from typing import Any, Self, TypeAlias, TypeVar

from pydantic import Field, ValidationError, field_validator, model_validator

from sluicegate.core.errors import InvalidInput
from sluicegate.core.problems import invalid_input
from sluicegate.core.text.wording import count
from sluicegate.core.values import Spec
from sluicegate.stats.comparison import Comparison
from sluicegate.stats.decision import Decision
from sluicegate.stats.guards.other_scores import Fall, OtherScoresHold, clear_falls
from sluicegate.stats.measures import measure_of
from sluicegate.stats.pairs import Pair, case_order
from sluicegate.stats.policy import Policy
from sluicegate.stats.rounds import with_rounds
from sluicegate.stats.signals import TASK, TRAJECTORY, resolve_signals, signals_of

_SpecT = TypeVar("_SpecT", bound=Spec)
_TEXTS = ("input", "target", "output", "error")


class CaseResult(Spec):
    """The scores of one try at a case. Results with the same `case_id` are repeats."""

    case_id: str = Field(min_length=1, max_length=200)
    """Pairs this result with the other side's for the same case."""
    scores: dict[str, float]
    """Leave a score out where the try errored."""
    tags: list[str] = Field(default_factory=list)
    """The case's tags, for signals that keep to one."""
    doc_hash: str | None = Field(default=None, max_length=200)
    """Stands for the case's content. Where both sides give one, they must agree."""
    input: str | None = Field(default=None, max_length=10_000)
    """What was asked, for the gate's cases to show."""
    output: str | None = Field(default=None, max_length=10_000)
    """What was answered, for the gate's cases to show."""
    target: str | None = Field(default=None, max_length=10_000)
    """The right answer, for the gate's cases to show."""
    error: str | None = Field(default=None, max_length=10_000)
    """Why the try has no `scores`, for the gate's cases to show."""

    @model_validator(mode="after")
    def _error_has_no_score(self) -> Self:
        if self.error and self.scores:
            raise ValueError("a try with an `error` has no score, so its `scores` must be empty")
        return self

    @field_validator("case_id", mode="before", json_schema_input_type=str | int)
    @classmethod
    def _number_as_text(cls, value: object) -> object:
        return str(value) if isinstance(value, Integral) and not isinstance(value, bool) else value


Results: TypeAlias = Iterable[CaseResult | Mapping[str, Any]] | Mapping[str, float] | Mapping[int, float]


class ResultSet:
    """One side's results, grouped by case. `side` is "baseline" or "candidate", for error messages."""

    def __init__(self, results: Results, side: str) -> None:
        self._field = f"{side}.results"
        self.repeats: dict[str, list[dict[str, float]]] = {}
        """Each case's scores, one mapping for each repeat."""
        self.tags: dict[str, set[str]] = {}
        """The tags of the cases that have any."""
        self.texts: dict[str, list[dict[str, str]]] = {}
        """Each case's `input`, `target`, `output` and `error`, one mapping for each repeat."""
        self.score_names: set[str] = set()
        self._hashes: dict[str, str] = {}
        for result in self._parse(results):
            self.repeats.setdefault(result.case_id, []).append(result.scores)
            self.score_names.update(result.scores)
            texts = {name: text for name in _TEXTS if (text := getattr(result, name)) is not None}
            self.texts.setdefault(result.case_id, []).append(texts)
            if result.tags:
                self.tags.setdefault(result.case_id, set()).update(result.tags)
            if (
                result.doc_hash
                and self._hashes.setdefault(result.case_id, result.doc_hash) != result.doc_hash
            ):
                raise InvalidInput(
                    f"the results for case {result.case_id!r} differ in doc_hash, so they aren't repeats; "
                    "give each case its own id",
                    field=self._field,
                )
        if not self.repeats:
            raise InvalidInput("there are no results", field=self._field)

    @property
    def fewest_repeats(self) -> int:
        return min(map(len, self.repeats.values()))

    def check(self, policy: Policy, case_ids: Collection[str]) -> None:
        """Refuse cases other than the other side's `case_ids`, and a signal's score outside its scale."""
        expected = set(case_ids)
        differences = []
        if lacking := expected - self.repeats.keys():
            differences.append(f"lacks {_some_cases(lacking)}")
        if extra := self.repeats.keys() - expected:
            differences.append(f"alone has {_some_cases(extra)}")
        if differences:
            raise InvalidInput(
                f"both sides must have the same cases, but this one {' and '.join(differences)}",
                field=self._field,
            )
        for measure in map(measure_of, signals_of(policy)):
            for case_id, repeats in self.repeats.items():
                measure.check(repeats, case_id, self._field)

    def check_content(self, other: "ResultSet") -> None:
        """Refuse an id that stands for one case here and another on the other side."""
        if differing := [case for case, own in self._hashes.items() if other._hashes.get(case, own) != own]:
            raise InvalidInput(
                f"the sides were given different cases: doc_hash differs in {_some_cases(differing)}",
                field=self._field,
            )

    def _parse(self, results: Results) -> Iterable[CaseResult]:
        if isinstance(results, Mapping):
            for case_id, score in results.items():
                result = {"case_id": case_id, "scores": {TASK: score}}
                yield _validated(CaseResult, result, f"{self._field}.{case_id}")
        elif isinstance(results, Iterable) and not isinstance(results, str | bytes):
            for position, row in enumerate(results):
                yield _validated(CaseResult, row, f"{self._field}.{position}")
        else:
            raise InvalidInput(
                f"expected a list of results or a mapping of case id to score, not {type(results).__name__}",
                field=self._field,
            )


def policy_for_results(policy: Policy, old: ResultSet, new: ResultSet) -> Policy:
    """The policy with its signals resolved, when both sides are results. Refuses sides whose cases differ."""
    new.check_content(old)
    if policy.signals is None and TRAJECTORY in old.score_names ^ new.score_names:
        # Dropping the signal would approve a candidate whose judge failed every time.
        side = "baseline" if TRAJECTORY in old.score_names else "candidate"
        raise InvalidInput(
            f"only the {side} has the score {TRAJECTORY!r}; "
            "give it for both sides, or list the signals to compare",
            field="policy.signals",
        )
    return resolve_signals(policy, old.score_names, new.score_names)


def unnamed_falls(asked: Policy, old: ResultSet, new: ResultSet) -> list[Fall]:
    """Scores that clearly got worse, where the policy as it was `asked` for names no signals."""
    if asked.signals is not None:
        return []
    unnamed = (old.score_names & new.score_names) - {TASK, TRAJECTORY}
    return list(clear_falls(old.repeats, new.repeats, unnamed))


def pair_results(
    old: ResultSet, new: ResultSet, policy: Policy
) -> tuple[Policy, list[Pair], list[Collection[str]]]:
    """The policy with its signals resolved, then the pairs and the cases' tags in reading order."""
    policy = policy_for_results(policy, old, new)
    new.check(policy, old.repeats)
    old.check(policy, new.repeats)
    order = case_order(old.repeats, policy.seed)
    tags: list[Collection[str]] = [(*old.tags.get(case, ()), *new.tags.get(case, ())) for case in order]
    policy = with_rounds(policy, tags, {"baseline": old.fewest_repeats, "candidate": new.fewest_repeats})
    tries = [slice(n, n + 1) for n in range(policy.max_rounds)] if policy.max_rounds else [slice(None)]
    pairs = [Pair(case, old.repeats[case][n], new.repeats[case][n]) for n in tries for case in order]
    return policy, pairs, tags


def compare(
    baseline: Results, candidate: Results, policy: Policy | Mapping[str, Any] | None = None
) -> Decision:
    """Decide whether the candidate may replace the baseline.

    Each side is a list of `{"case_id": ..., "scores": {...}}`, or a mapping from case id to `task` score.
    Raises `InvalidInput` if the sides can't be compared.
    """
    valid_policy = _validated(Policy, {} if policy is None else policy, "policy")
    old, new = ResultSet(baseline, "baseline"), ResultSet(candidate, "candidate")
    resolved, pairs, tags = pair_results(old, new, valid_policy)
    comparison = Comparison(resolved, tags, guards=[OtherScoresHold(unnamed_falls(valid_policy, old, new))])
    for pair in pairs:
        comparison.add(pair)
    return comparison.decision()


def _validated(spec: type[_SpecT], value: object, field: str) -> _SpecT:
    try:
        return spec.model_validate(value)
    except ValidationError as error:
        raise invalid_input(error, under=field, model=spec) from None


def _some_cases(case_ids: Collection[str]) -> str:
    shown = ", ".join(map(repr, sorted(case_ids)[:3]))
    return f"{count(len(case_ids), 'case')} ({shown}{', …' if len(case_ids) > 3 else ''})"
