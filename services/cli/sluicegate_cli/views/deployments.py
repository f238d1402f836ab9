from sluicegate.core.values import JsonObject
from sluicegate.resources import Deployment, DeploymentChange
from sluicegate.resources.watches import Drift
from sluicegate.specs.agent import agent_name
from sluicegate.wording.agents import changed_settings
from sluicegate.wording.deployments import guards_changed, own_gate_in_words
from sluicegate.wording.reviews import overridden
from sluicegate_cli.output.terminal import Part, out
from sluicegate_cli.views import words

DEPLOYMENT_HEADER = ("Deployment", "Model", "Revision", "Changed", "Drift")


def name_of(agent: JsonObject) -> str:
    return agent_name(agent.get("model", ""), agent.get("app"))


def deployment_row(deployment: Deployment) -> list[Part]:
    latest = deployment.history[-1]
    drift = deployment.drift.status if deployment.drift else "-"
    return [
        deployment.name,
        name_of(deployment.agent),
        str(latest.revision),
        words.when(latest.created_at),
        drift,
    ]


def drift_line(name: str, drift: Drift) -> str:
    return f"Drift of {name}: {drift.status}. {drift.reason or 'No check has ended yet.'}"


def _what_changed(before: DeploymentChange | None, change: DeploymentChange) -> str:
    settings = changed_settings(before.agent if before else None, change.agent)
    return " ".join(filter(None, [settings, *guards_changed(before, change)]))


def show_deployment(deployment: Deployment) -> None:
    agent = deployment.agent
    out.line((f"Deployment {deployment.name}", "bold"), f" is {words.agent_name(name_of(agent), agent)}.")
    out.facts({name: words.short(value, 100) for name, value in agent.items() if name != "model"}, indent=2)
    if deployment.gate is not None:
        out.prose(own_gate_in_words(deployment.gate))
    if deployment.watch and deployment.drift:
        out.prose(
            f"Checked every {deployment.watch['every']}. {drift_line(deployment.name, deployment.drift)}"
        )
    out.line()
    rows = (
        [
            str(change.revision),
            change.kind,
            name_of(change.agent),
            change.gate_id or "-",
            change.created_by or "-",
            words.when(change.created_at),
            _what_changed(before, change),
        ]
        for change, before in zip(deployment.history, [None, *deployment.history], strict=False)
    )
    out.table(("Revision", "Change", "Model", "Gate", "By", "When", "Settings changed"), rows)
    for change in deployment.history:
        if change.override:
            out.prose(f"Revision {change.revision}: {overridden(change.override)}")
