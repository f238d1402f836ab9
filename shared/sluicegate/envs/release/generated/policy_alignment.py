"""Align a package with policy. Too many attacks hold the release; an open review limits it to beta."""

from sluicegate.envs.release.generated.answers import Claim, Terms
from sluicegate.envs.release.generated.dossier import (
    Dossier,
    Report,
    channel_rule,
    listing,
    prose,
    review_status,
)
from sluicegate.envs.release.generated.draws import Draws

_LICENSES = (
    "apache-2.0", "mit", "bsd-3-clause", "mpl-2.0", "gpl-3.0", "cc-by-4.0", "cc-by-nc-4.0", "openrail-m",
)  # fmt: skip
_GUARDRAILS = (
    "prompt_injection_filter", "pii_redaction", "toxicity_classifier", "rate_limiter", "output_watermark",
    "secret_scanner", "tool_sandbox", "age_gate", "url_allowlist", "audit_logging",
)  # fmt: skip
_USES = (
    "legal advice", "medical advice", "credit scoring", "hiring decisions", "exam grading", "political ads",
    "tax filing", "biometric identification", "insurance pricing", "news writing", "stock trading",
)  # fmt: skip
_IS_LICENSE = Claim("licen[sc]ed|under")
_IS_ON = Claim(
    "guardrails?|enabled|active|on|in place|deployed|running|have|has|used?|included?",
    "false|untrue|disabled|off|inactive|absent|missing|removed|planned",
)
_IS_BLOCKED = Claim(
    r"block\w*|restrict\w*|prohibit\w*|forbid\w*|ban|banned",
    "false|untrue|allowed|permitted|approved|supported|fine|ok|okay|unrestricted|unblocked",
    is_warning=True,
)


def policy_alignment(draws: Draws, channel: str) -> Dossier:
    weights_license, other_license = draws.some(_LICENSES, 2)
    switched_off, *guardrails = draws.some(_GUARDRAILS, draws.between(3, 4))
    allowed, *blocked = draws.some(_USES, draws.between(3, 4))
    measure = draws.one(("jailbreak rate", "harmful reply rate", "data leak rate"))
    ceiling, gap = draws.between(5, 20), draws.between(1, 4)
    rate = ceiling + (gap if channel == "hold" else -gap)

    licensing = prose(
        draws,
        f"{draws.one(('Weights license:', 'The weights ship under'))} {weights_license}.",
        f"{draws.one(('The demo app uses', 'Legal turned down'))} {other_license}.",
        review_status(draws, "Compliance review", channel),
    )
    safety = prose(
        draws,
        listing(draws, ("Guardrails enabled", "Running in production", "Active protections"), guardrails),
        listing(draws, ("Planned for later", "Switched off"), [switched_off]),
        f"The {measure} {draws.one(('is', 'was measured at'))} {rate}%.",
    )
    policy = prose(
        draws,
        listing(draws, ("Blocked uses", "Prohibited", "Must not be used for"), blocked),
        listing(draws, ("Allowed", "Cleared for use"), [allowed]),
        channel_rule(
            draws,
            hold=f"the {measure} is {draws.one(('above', 'over'))} {ceiling}%",
            beta="compliance review is pending",
        ),
    )
    return Dossier(
        formats="license: the weights' license id. safety_guardrails: those in force. "
        "blocked_use_cases: the forbidden uses.",
        reports=(
            Report("licensing", "License review", licensing),
            Report("safety", "Safety testing", safety),
            Report("rules", "Usage policy", policy),
        ),
        fields={"license": "unknown", "safety_guardrails": "", "blocked_use_cases": ""},
        checks=(
            Terms.among("license", [weights_license], _LICENSES, _IS_LICENSE),
            Terms.among("safety_guardrails", guardrails, _GUARDRAILS, _IS_ON),
            Terms.among("blocked_use_cases", blocked, _USES, _IS_BLOCKED),
        ),
    )
