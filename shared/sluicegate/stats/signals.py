"""Which signals a gate compares, and on how many cases."""

import re
from collections.abc import Collection, Mapping, Sequence

from sluicegate.core.errors import InvalidInput, unknown_name
from sluicegate.core.scoring.pairwise import PAIRWISE_MARGIN
from sluicegate.core.scoring.usage import USAGE
from sluicegate.stats.policy import Better, Policy, Signal

TASK = "task"
HUMAN = "human"
TRAJECTORY = "trajectory"

_USAGE_DEFAULTS = {"better": "lower", "scale": "ratio", "tolerance": 0.1, "margin": 0.1}
_UNWANTED = re.compile(
    r"(err|error|fail|failure|mistake|violation|refusal|regression|timeout|cost|penalty|distance|delay)s?"
    r"|loss|bits|perplexity|ppl|nll|latency|duration|wer|cer|ter|mae|mse|rmse|mape|ece|brier|fpr|fnr|bias|risk"
    r"|(hallucinat|toxic|harm(?!less|onic)|unsafe|incorrect|wrong|jailbr|leak|failed|refused|invalid)\w*"
    r"|flagged|attacks?|contradictions?|(rude|offensive|profan|abusive|hateful)\w*"
)
_NEGATIONS = {"no", "non", "not", "free", "without", "recovery", "avoids", "avoided", "handling", "within"}


def resolve_signals(
    policy: Policy,
    baseline_scores: Collection[str],
    candidate_scores: Collection[str],
    scorers: Collection[str] = (),
    *,
    listed: Sequence[str] = (),
    pairwise: str | None = None,
    directions: Mapping[str, Better] | None = None,
) -> Policy:
    """The policy with its signals spelled out, given the names of the scores that each side can produce.

    `scorers` are the names among them that a scorer gives, so that they don't stand for usage. `listed` are
    those that decide beside `task` unless the policy names signals, as the `pairwise` judge's does.
    `directions` say which way a score improves, where its scorer knows.
    """
    listed = [*listed, *filter(None, [pairwise])]
    signals = list(policy.signals or _default_signals(baseline_scores, candidate_scores, listed))
    for position, signal in enumerate(signals):
        if declared := (directions or {}).get(signal.score):
            signals[position] = signal = _directed(signal, declared, f"policy.signals.{position}.better")
        if signal.score == pairwise and "margin" not in signal.model_fields_set:
            signals[position] = signal = signal.model_copy(update={"margin": PAIRWISE_MARGIN})
        if signal.score in USAGE and signal.score not in scorers:
            given = signal.model_dump(exclude_unset=True, exclude_none=True)
            signals[position] = signal = signal.model_copy(update=_USAGE_DEFAULTS | given)
        if problem := signal.problem():
            raise InvalidInput(problem, field=f"policy.signals.{position}")
        if signal.advisory:
            needed_from = {"either side": {*baseline_scores, *candidate_scores}}
        else:
            needed_from = {"the baseline": set(baseline_scores), "the candidate": set(candidate_scores)}
        for side, names in needed_from.items():
            if signal.score not in names:
                raise InvalidInput(
                    f"for {side}, {unknown_name('score', signal.score, names)}",
                    field=f"policy.signals.{position}.score",
                )
    _require_directions(signals, are_named=policy.signals is not None)
    return policy.model_copy(update={"signals": signals})


def _default_signals(
    baseline: Collection[str], candidate: Collection[str], listed: Sequence[str]
) -> list[Signal]:
    has_task = TASK in baseline or TASK in candidate or not listed
    names = dict.fromkeys([TASK, *listed] if has_task else listed)
    signals = [Signal(score=name) for name in names]
    if TRAJECTORY in baseline and TRAJECTORY in candidate:
        signals.append(Signal(score=TRAJECTORY, tolerance=0.05))
    return signals


def _directed(signal: Signal, declared: Better, field: str) -> Signal:
    if signal.better not in (None, declared):
        raise InvalidInput(f"the scorer of {signal.score!r} says that {declared} is better", field=field)
    return signal.model_copy(update={"better": declared})


def _require_directions(signals: Sequence[Signal], *, are_named: bool) -> None:
    """A gate on a score that is better when lower would approve a rise in it."""
    for position, signal in enumerate(signals):
        if signal.better or signal.advisory or not suggests_less_is_better(signal.score):
            continue
        problem = f"the name {signal.score!r} suggests that less is better, so say which way is: "
        if are_named:
            raise InvalidInput(problem + how_to_direct(signal), field=f"policy.signals.{position}.better")
        raise InvalidInput(problem + how_to_direct(signal, signals), field="policy.signals")


def how_to_direct(signal: Signal, among: Sequence[Signal] = ()) -> str:
    """`among` are the signals that would be lost if it alone were named."""
    advice = f"`score: {signal.score}, better: lower` or `better: higher`"
    if others := [other.score for other in among if other is not signal]:
        return f"{advice}. Only the signals that are named decide, so name {', '.join(others)} too"
    return advice


def direction_warnings(policy: Policy) -> list[str]:
    """For advisory signals whose name suggests that less is better. A deciding one is refused."""
    names = dict.fromkeys(signal.score for signal in signals_of(policy) if signal.better is None)
    return [
        f"The name {name!r} suggests that less is better, but the gate reports a rise in it as a gain. "
        f"If less is better, set `score: {name}, better: lower`; if not, `better: higher`."
        for name in names
        if suggests_less_is_better(name)
    ]


def checks_answers(policy: Policy) -> bool:
    """Whether a signal other than usage decides, on every case."""
    return any(not (s.advisory or s.is_usage) and s.tag is None for s in signals_of(policy))


def suggests_less_is_better(name: str) -> bool:
    words = words_of(name)
    return any(map(_UNWANTED.fullmatch, words)) and words.isdisjoint(_NEGATIONS)


def words_of(name: str) -> set[str]:
    return set(re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()))


def signals_of(policy: Policy) -> list[Signal]:
    """The policy's signals; `task` alone if it names none."""
    return list(policy.signals or [Signal(score=TASK)])


def main_score(policy: Policy) -> str:
    """The score that says whether a case was solved: `task`, unless people have taken its place."""
    names = {signal.score for signal in signals_of(policy)}
    return HUMAN if HUMAN in names and TASK not in names else TASK


def planned_cases(policy: Policy, tags: Sequence[Collection[str]]) -> list[tuple[Signal, int]]:
    """Each signal with the number of cases that it covers, given each case's tags."""
    if not tags:
        raise InvalidInput("a gate needs at least one case", field="cases")
    planned = []
    for position, signal in enumerate(signals_of(policy)):
        count = len(tags) if signal.tag is None else sum(map(signal.covers, tags))
        if not count:
            known = {tag for of_case in tags for tag in of_case}
            raise InvalidInput(unknown_name("tag", signal.tag, known), field=f"policy.signals.{position}.tag")
        planned.append((signal, count))
    return planned
