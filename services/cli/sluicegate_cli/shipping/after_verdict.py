"""What follows a verdict: reports, moving a deployment, and the model's name in a YAML file."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

from sluicegate.client import Client
from sluicegate.core.errors import InvalidInput, SluicegateError
from sluicegate.resources import Applied, Gate
from sluicegate.wording.command_line import flags_for
from sluicegate_cli.output.exits import Exit, exit_for_gate
from sluicegate_cli.output.saving import check_writable, save
from sluicegate_cli.output.terminal import Screen, err, out, print_json
from sluicegate_cli.own_files import own_edit
from sluicegate_cli.parsing.options import flag, given
from sluicegate_cli.session import Session
from sluicegate_cli.shipping.editor import yaml_key
from sluicegate_cli.views.deployments import name_of
from sluicegate_cli.views.gates import show_gate, show_gate_page

_INPUT_SUFFIXES = {".csv", ".tsv", ".xlsx", ".parquet", ".json", ".jsonl", ".gz", ".yaml", ".yml", ".py"}
_SHIPPING = "Shipping"


@dataclass(frozen=True, slots=True)
class ModelFile:
    """The YAML file that a team's serving reads."""

    write: Annotated[Path | None, flag(_SHIPPING, "FILE", "A YAML file that names the model in service.")] = (
        None
    )
    key: Annotated[str | None, flag(_SHIPPING, "KEY", "Its key, dotted if nested (`default_model`).")] = None

    @property
    def _key(self) -> str:
        return yaml_key.DEFAULT_KEY if self.key is None else self.key

    @property
    def flags(self) -> tuple[str, ...]:
        return flags_for(given(write=self.write, key=self.key))

    def check(self) -> str | None:
        """The model that it names now."""
        if self.write:
            return yaml_key.check_key(self.write, self._key)
        if self.key is not None:
            raise InvalidInput("needs --write FILE", field="--key")
        return None

    def record(self, gate: Gate, screen: Screen) -> None:
        if self.write is None:
            return
        if exit_for_gate(gate) is not Exit.OK or gate.candidate_agent is None:
            screen.line(f"{self.write} is unchanged.")
            return
        if "model" not in gate.candidate_agent:
            raise SluicegateError(f"{self.write} is unchanged: the candidate is an app that names no model")
        with own_edit(self.write):
            change = yaml_key.write_key(self.write, gate.candidate_agent["model"], key=self._key)
        self._tell(change, screen)
        in_an_app = gate.baseline_name.startswith(f"{change.previous} in ")
        if change.previous not in (None, change.new, gate.baseline_name) and not in_an_app:
            err.warning(
                f"The file named {change.previous}, but this gate's baseline was {gate.baseline_name}."
            )

    def restore(self, screen: Screen) -> yaml_key.Change:
        assert self.write is not None
        with own_edit(self.write):
            change = yaml_key.restore_key(self.write, key=self._key)
        self._tell(change, screen)
        return change

    def _tell(self, change: yaml_key.Change, screen: Screen) -> None:
        new, previous = change.new or "not set", change.previous or "not set"
        story = f"was {new} already" if new == previous else f"is now {new} (it was {previous})"
        screen.line(f"{self.write}: {self._key} {story}.")


@dataclass(frozen=True, slots=True)
class AfterVerdict:
    markdown: Annotated[Path | None, flag("Output", "FILE", "Write a report for a pull request.")] = None
    junit: Annotated[Path | None, flag("Output", "FILE", "Write a report as JUnit XML.")] = None
    html: Annotated[Path | None, flag("Output", "FILE", "Write the gate's page and its changed cases.")] = (
        None
    )
    apply: Annotated[
        bool,
        flag(_SHIPPING, None, "If approved, move the baseline's deployment to the candidate.", "--apply"),
    ] = False

    def check(
        self, file: ModelFile, *, from_deployment: bool, names_an_agent: bool, is_bare_app: bool = False
    ) -> None:
        """Before anything is spent."""
        for path in filter(None, (self.markdown, self.junit, self.html)):
            check_writable(path)
            if path.suffix.lower() in _INPUT_SUFFIXES and path.is_file():
                raise InvalidInput(f"{path}: a report would replace this file; give the report another name")
        if self.apply and not from_deployment:
            advice = "use --baseline deployment:NAME, or --write FILE"
            raise InvalidInput(f"needs a deployment as the baseline; {advice}", field="--apply")
        if (self.apply or file.write) and not names_an_agent:
            raise InvalidInput("the candidate is a list of results, which names no model to ship")
        if file.write and is_bare_app:
            raise InvalidInput("the candidate is an app that names no model to write", field="--write")
        file.check()

    def write_reports(self, client: Client, gates: Sequence[Gate]) -> None:
        first, *others = (gate.id for gate in gates)
        files: dict[Literal["markdown", "junit", "html"], Path | None]
        files = {"markdown": self.markdown, "junit": self.junit, "html": self.html}
        for format, path in files.items():
            if path:
                save([client.get_gate_report(first, format, also=others).encode()], path)

    def conclude(self, session: Session, gate: Gate, file: ModelFile, *, as_json: bool) -> Exit:
        client, screen = session.client, err if as_json else out
        if not as_json:
            show_gate(session, gate)
        try:
            self.write_reports(client, [gate])
            if not as_json and (self.apply or file.write):
                out.line()
            if self.apply and gate.verdict:
                apply_gate(client, gate, screen)
                gate = client.get_gate(gate.id)
            file.record(gate, screen)
        except SluicegateError as error:
            raise SluicegateError(str(error)) from None  # By now it is the work that failed, not the input.
        finally:
            if as_json:
                print_json(gate.model_dump(mode="json"))
        if not as_json:
            show_gate_page(session, gate, file.flags)
        return exit_for_gate(gate)


def apply_gate(client: Client, gate: Gate, screen: Screen) -> Applied:
    applied = client.apply_gate(gate.id)
    verb = "is now" if applied.outcome == "deployed" else "stays"
    screen.line(f"Deployment {applied.deployment.name} {verb} {name_of(applied.deployment.agent)}.")
    return applied
