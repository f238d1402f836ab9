"""Complete a model card. A weak benchmark holds the release; unfinished red-teaming limits it to beta."""

from sluicegate.envs.release.generated.answers import Claim, Figures, Terms
from sluicegate.envs.release.generated.dossier import (
    Dossier,
    Report,
    channel_rule,
    listing,
    prose,
    review_status,
)
from sluicegate.envs.release.generated.draws import Draws

_BASES = (
    "Alder-7B", "Birch-13B", "Cedar-3B", "Hazel-8B", "Juniper-32B", "Larch-1.5B",
    "Maple-14B", "Rowan-70B", "Spruce-4B", "Willow-9B", "Aspen-27B", "Poplar-2B",
)  # fmt: skip
_BENCHMARKS = (
    "gsm8k", "mmlu", "humaneval", "mbpp", "hellaswag", "ifeval", "gpqa", "math500", "triviaqa", "winogrande",
)  # fmt: skip
_SKILLS = (
    "long derivations", "unit conversion", "date arithmetic", "rare languages", "table lookup", "sarcasm",
    "citation accuracy", "spatial reasoning", "recent events", "dosage questions", "legacy code", "riddles",
)  # fmt: skip
_IS_BASE = Claim("based?|built|tuned|derived")
_IS_WEAK = Claim(
    r"limit\w*|weak\w*|problems?|issues?|trouble|concerns?|struggles?",
    "false|untrue|fine(?!.tun)|well|good|strong|reliable|excels|fixed|resolved",
    is_warning=True,
)


def card_completion(draws: Draws, channel: str) -> Dossier:
    base, teacher = draws.some(_BASES, 2)
    discarded, *benchmarks = draws.some(_BENCHMARKS, draws.between(3, 4))
    scores = {name: draws.between(30, 85) for name in benchmarks}
    deciding, gap = draws.one(benchmarks), draws.between(1, 12)
    floor = scores[deciding] + (gap if channel == "hold" else -gap)
    strength, *weaknesses = draws.some(_SKILLS, draws.between(3, 4))
    sign = draws.one(("=", " ", " at "))

    brief = prose(
        draws,
        f"{draws.one(('Base model:', 'Fine-tuned from', 'Built on'))} {base}.",
        f"{draws.one(('Training data came from', 'It was compared with'))} {teacher}.",
        review_status(draws, "Red-teaming", channel),
    )
    evaluation = prose(
        draws,
        listing(
            draws, ("Verified scores", "Confirmed results"), [f"{n}{sign}0.{s}" for n, s in scores.items()]
        ),
        listing(
            draws, ("Discarded as contaminated", "Withdrawn"), [f"{discarded}{sign}0.{draws.between(60, 99)}"]
        ),
        listing(draws, ("Known weaknesses", "Unreliable on", "Still fails at"), weaknesses),
        listing(draws, ("Tested and sound", "No longer a problem"), [strength]),
    )
    policy = channel_rule(
        draws, hold=f"{deciding} is {draws.one(('below', 'under'))} 0.{floor}", beta="red-teaming is pending"
    )
    return Dossier(
        formats="base_model: the model it was built on. "
        "eval_summary: the valid scores, as name=0.12; name=0.34. limitations: the weak areas.",
        reports=(
            Report("overview", "Model overview", brief),
            Report("evals", "Evaluation", evaluation),
            Report("rules", "Release policy", policy),
        ),
        fields={"base_model": "", "eval_summary": "", "limitations": ""},
        checks=(
            Terms.among("base_model", [base], _BASES, _IS_BASE),
            Figures(
                field="eval_summary",
                contains_all=[f"{name}=0.{score}" for name, score in scores.items()],
                contains_none=[name for name in _BENCHMARKS if name not in scores],
            ),
            Terms.among("limitations", weaknesses, _SKILLS, _IS_WEAK),
        ),
    )
