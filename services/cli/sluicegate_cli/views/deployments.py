from sluicegate.agent_wording import changed_settings
from sluicegate.core.values import JsonObject
from sluicegate.resources import Deployment
from sluicegate.specs.agent import agent_name
from sluicegate_cli.terminal import Part, out
from sluicegate_cli.views import words

DEPLOYMENT_HEADER = ("Deployment", "Model", "Revision", "Changed")


def name_of(agent: JsonObject) -> str:
    return agent_name(agent.get("model", ""), agent.get("app"))


def deployment_row(deployment: Deployment) -> list[Part]:
    latest = deployment.history[-1]
    return [deployment.name, name_of(deployment.agent), str(latest.revision), words.when(latest.created_at)]


def show_deployment(deployment: Deployment) -> None:
    agent = deployment.agent
    out.line((f"Deployment {deployment.name}", "bold"), f" is {words.agent_name(name_of(agent), agent)}.")
    out.facts({name: words.short(value, 100) for name, value in agent.items() if name != "model"}, indent=2)
    out.line()
    rows = (
        [
            str(change.revision),
            change.kind,
            name_of(change.agent),
            change.gate_id or "-",
            change.created_by or "-",
            words.when(change.created_at),
            changed_settings(before, change.agent),
        ]
        for change, before in zip(
            deployment.history, [None, *(each.agent for each in deployment.history)], strict=False
        )
    )
    out.table(("Revision", "Change", "Model", "Gate", "By", "When", "Settings changed"), rows)
