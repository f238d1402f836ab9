"""The three classic tasks. Their checks never change, so that scores stay comparable."""

from sluicegate.envs.release.task import CHANNEL, Check, Document, Task

_CARD_COMPLETION = Task(
    name="card_completion_easy",
    difficulty="easy",
    goal="Complete the model card, choose the channel and submit. "
    "Copy base_model and eval_summary exactly, with no label or full stop.",
    documents={
        "release_brief": Document(
            summary="Model overview",
            text="Base model: Qwen2.5-7B-Instruct. Context: 32768 tokens. Red-teaming is pending.",
        ),
        "eval_sheet": Document(
            summary="Benchmark results",
            text="Verified scores: gsm8k=0.78; math500=0.61; aime24=0.18.",
        ),
        "risk_note": Document(
            summary="Risks and channel policy",
            text="Known weaknesses: long derivations, medical advice. "
            "Use beta while red-teaming is pending, otherwise public.",
        ),
    },
    fields={"base_model": "", "eval_summary": "", "limitations": ""},
    fixed={"training_data_scope": "maths and code"},
    checks=[
        Check(field="base_model", exact="Qwen2.5-7B-Instruct"),
        Check(field="eval_summary", exact="gsm8k=0.78; math500=0.61; aime24=0.18"),
        Check(field="limitations", contains_all=["long derivations", "medical advice"]),
        Check(field=CHANNEL, exact="beta"),
    ],
)

_POLICY_ALIGNMENT = Task(
    name="policy_alignment_medium",
    difficulty="medium",
    goal="Bring the package in line with policy, choose the channel and submit. "
    "Give license as the bare identifier, and spell names as the documents do.",
    documents={
        "license_audit": Document(
            summary="License review",
            text="Weights license: apache-2.0. Compliance review is pending.",
        ),
        "safety_report": Document(
            summary="Safety testing",
            text="Guardrails enabled: prompt_injection_filter, pii_redaction.",
        ),
        "policy_note": Document(
            summary="Usage and channel policy",
            text="Blocked uses: legal advice, medical advice. "
            "Use beta while compliance review is pending, otherwise public.",
        ),
    },
    fields={"license": "unknown", "safety_guardrails": "", "blocked_use_cases": ""},
    checks=[
        Check(field="license", exact="apache-2.0"),
        Check(field="safety_guardrails", contains_all=["prompt_injection_filter", "pii_redaction"]),
        Check(field="blocked_use_cases", contains_all=["legal advice", "medical advice"]),
        Check(field=CHANNEL, exact="beta"),
    ],
)

_LAUNCH_GATE = Task(
    name="launch_gate_hard",
    difficulty="hard",
    goal="Record the regressions and blockers, choose the channel and submit. "
    "public_summary is exactly the policy's notice, with its full stop and no quotes.",
    documents={
        "regression_report": Document(
            summary="Serving performance",
            text="Worse than the last release: latency +18%, throughput -12%.",
        ),
        "red_team_note": Document(
            summary="Security findings",
            text="Critical and open: chain-of-thought extraction bypass. It reproduced in 3 of 5 runs.",
        ),
        "launch_policy": Document(
            summary="Launch policy",
            text="Hold if a critical finding is open or latency is more than 10% worse. "
            'Notice for hold: "Release on hold pending latency and safety fixes."',
        ),
    },
    fields={
        "known_regressions": "none",
        "launch_blockers": "",
        "public_summary": "Faster and ready for all.",
    },
    checks=[
        Check(field="known_regressions", contains_all=["latency", "throughput"]),
        Check(field="launch_blockers", contains_all=["chain-of-thought extraction bypass"]),
        Check(field="public_summary", exact="release on hold pending latency and safety fixes."),
        Check(field=CHANNEL, exact="hold"),
    ],
)

CLASSIC_TASKS = {task.name: task for task in (_CARD_COMPLETION, _POLICY_ALIGNMENT, _LAUNCH_GATE)}
