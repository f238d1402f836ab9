from sluicegate_cli.output.terminal import print_json
from sluicegate_cli.requests.spec_schema import spec_schema


def schema() -> None:
    """Print the JSON Schema of a spec, for editors.

    `sluicegate schema > sluicegate.schema.json`, and start a spec with
    `# yaml-language-server: $schema=sluicegate.schema.json`
    """
    print_json(spec_schema())
