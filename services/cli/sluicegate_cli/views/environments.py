from sluicegate.core.values import JsonObject
from sluicegate.resources import EnvironmentInfo
from sluicegate_cli.output.terminal import out


def show_environment(environment: EnvironmentInfo) -> None:
    out.prose((environment.name, "bold"), f" (version {environment.version}) {environment.description}")
    if options := environment.options.get("properties"):
        out.line(("  Options", "dim"))
        for name, schema in options.items():
            out.block(
                f"{name}: {' '.join(schema.get('description', '').split())}".removesuffix(": "), indent=4
            )
    if environment.actions:
        out.line(("  Actions", "dim"))
        for action in environment.actions:
            show_action(action["name"], action["description"], action["parameters"])


def show_action(name: str, description: str, parameters: JsonObject) -> None:
    usage = " ".join([name, *(f"{argument}=…" for argument in parameters.get("properties", ()))])
    out.block(f"{usage}: {description}".removesuffix(": "), indent=4)
