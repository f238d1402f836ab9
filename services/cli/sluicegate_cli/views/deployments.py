from sluicegate.resources import Deployment
from sluicegate_cli.terminal import Part, out
from sluicegate_cli.views import words

DEPLOYMENT_HEADER = ("Deployment", "Model", "Revision", "Changed")


def deployment_row(deployment: Deployment) -> list[Part]:
    latest = deployment.history[-1]
    return [deployment.name, deployment.agent["model"], str(latest.revision), words.when(latest.created_at)]


def show_deployment(deployment: Deployment) -> None:
    agent = deployment.agent
    out.line((f"Deployment {deployment.name}", "bold"), f" is {words.agent_name(agent['model'], agent)}.")
    out.facts({name: words.short(value, 100) for name, value in agent.items() if name != "model"}, indent=2)
    out.line()
    rows = (
        [
            str(change.revision),
            change.kind,
            change.agent["model"],
            change.gate_id or "-",
            change.created_by or "-",
            words.when(change.created_at),
        ]
        for change in deployment.history
    )
    out.table(("Revision", "Change", "Model", "Gate", "By", "When"), rows)
