"""What a side that replies from a log needs of its cases."""

from collections.abc import Iterator, Sequence

from sluicegate.agents.providers import listed_tariff
from sluicegate.core.case import Case
from sluicegate.core.episode.logged import logged_in
from sluicegate.core.episode.pricing import Tariff
from sluicegate.core.errors import InvalidInput
from sluicegate.core.scoring.usage import COST, LATENCY, TOKENS
from sluicegate.core.values import Spec
from sluicegate.envs.profile import Profile
from sluicegate.specs.agent import Price
from sluicegate.stats.policy import Policy
from sluicegate.stats.signals import signals_of

_TOKENS = ("input_tokens", "output_tokens")
_NEEDED = {COST: _TOKENS, TOKENS: _TOKENS, LATENCY: ("latency_ms",)}


def check_logged(profile: Profile, options: Spec, cases: Sequence[Case]) -> None:
    for case in cases:
        is_text = isinstance(logged_in(case).reply, str)
        user_goes_on = case.params.get("follow_ups") or case.params.get("goal")
        ends_there = profile.environment.takes_replies and is_text and not user_goes_on
        if not (ends_there or profile.most_turns(options, case) == 1):
            raise InvalidInput(
                f"case {case.id!r} goes on after its first reply in {profile.environment.name}, "
                "but a log has only one",
                field="cases",
            )


def logged_price(cases: Sequence[Case]) -> Price | None:
    """The standard rates of `logged_tariff`."""
    if (tariff := logged_tariff(cases)) is None:
        return None
    return Price(**{name: getattr(tariff.standard, name) for name in Price.model_fields})


def logged_tariff(cases: Sequence[Case]) -> Tariff | None:
    """The listed rates, if every reply's model has the same. May import litellm, which takes seconds."""
    models = {logged_in(case).model for case in cases}
    tariff, *others = {listed_tariff(model) if model else None for model in models}
    return None if others else tariff


def states_costs(cases: Sequence[Case]) -> bool:
    """Whether every reply has the cost that its provider stated."""
    return all(logged_in(case).cost_usd is not None for case in cases)


def logged_usage_warnings(policy: Policy, cases: Sequence[Case]) -> Iterator[str]:
    """Refuses a deciding signal that no logged reply has the figures for."""
    for position, signal in enumerate(signals_of(policy)):
        needed = _NEEDED[signal.score] if signal.is_usage else ()
        lacking = sum(any(getattr(logged_in(case), name) is None for name in needed) for case in cases)
        if lacking == len(cases) and not signal.advisory:
            raise InvalidInput(
                f"{signal.score} can't be measured, as the log has no {' and '.join(needed)}",
                field=f"policy.signals.{position}.score",
            )
        if lacking:
            yield (
                f"{lacking:,} of {len(cases):,} logged replies have no {' and '.join(needed)}, "
                f"so they count as errored pairs in {signal.score}."
            )
