"""Checks a gate's `baseline_options`, so that the baseline is never set a task that it can't do."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from sluicegate.core.case import Case
from sluicegate.core.errors import InvalidInput
from sluicegate.core.values import JsonObject, Spec
from sluicegate.envs.profile import Profile
from sluicegate.gates.sides.own_options import side_options
from sluicegate.gates.sides.protocol import GateSide
from sluicegate.specs.requests import EnvironmentSpec

FIELD = "baseline_options"
_ADVICE = "gate the change on cases that both sides can pass, and add the others afterwards"


def check_sides(sides: Sequence[GateSide], own: JsonObject) -> None:
    baseline = sides[0]
    if baseline.deployment:
        raise InvalidInput(
            "can't go with a deployment, which would get the candidate's agent without its options",
            field=FIELD,
        )
    if any(side.results for side in sides):
        raise InvalidInput("has no effect on results", field=FIELD)
    played = baseline.run.record.environment.options if baseline.run else own
    if unlike := [name for name in own if played.get(name) != own[name]]:
        raise InvalidInput("isn't what the baseline's run was played with", field=f"{FIELD}.{unlike[0]}")


def baseline_environment(
    settled: JsonObject, asked: EnvironmentSpec | None, own: JsonObject
) -> EnvironmentSpec:
    """`settled` is the candidate's. What it pinned of the scoring holds, and the rest is settled anew."""
    name = settled["name"]
    allowed = side_options(name)
    if refused := [option for option in own if option not in allowed]:
        raise InvalidInput(
            f"must be the same for both sides; in {name}, {', '.join(allowed) or 'no option'} can differ",
            field=f"{FIELD}.{refused[0]}",
        )
    met = (asked.options if asked else {}) | own
    options = {option: value for option, value in settled["options"].items() if option not in allowed}
    options |= {option: met[option] for option in allowed if met.get(option) is not None}
    return EnvironmentSpec(name=name, options=options)


def require_fitting_cases(profile: Profile, baseline: Spec, candidate: Spec, cases: Sequence[Case]) -> None:
    """A baseline that fails for want of a renamed argument would flatter any candidate."""
    of_both = profile.unfit_cases(candidate, cases)
    for case_id, why in profile.unfit_cases(baseline, cases).items():
        if case_id not in of_both:
            raise InvalidInput(f"case {case_id!r} can't be passed, as {why}", field="cases")


@contextmanager
def for_the_baseline() -> Iterator[None]:
    """Around checks that the candidate's options have passed."""
    try:
        yield
    except InvalidInput as error:
        if error.field == "cases":
            message = f"with the baseline's prompt and tools, {error.message}; {_ADVICE}"
            raise InvalidInput(message, field="cases") from None
        if error.field and error.field.startswith("environment.options"):
            field = error.field.replace("environment.options", FIELD, 1)
            raise InvalidInput(error.message, field=field) from None
        raise
