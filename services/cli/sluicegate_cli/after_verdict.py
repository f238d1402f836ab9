"""What follows a verdict: reports, moving a deployment, and the model's name in a YAML file."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated
from xml.etree.ElementTree import Element, fromstring, tostring

from sluicegate.client import Client
from sluicegate.core.errors import InvalidInput, SluicegateError
from sluicegate.files.editor import yaml_key
from sluicegate.resources import Applied, Gate
from sluicegate_cli.exits import Exit, exit_for_gate
from sluicegate_cli.options import flag
from sluicegate_cli.saving import check_writable, save
from sluicegate_cli.session import Session
from sluicegate_cli.terminal import Screen, err, out, print_json
from sluicegate_cli.views.deployments import name_of
from sluicegate_cli.views.gates import show_gate, show_gate_page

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
        change = yaml_key.write_key(self.write, gate.candidate_agent["model"], key=self._key)
        self._tell(change, screen)
        in_an_app = gate.baseline_name.startswith(f"{change.previous} in ")
        if change.previous not in (None, change.new, gate.baseline_name) and not in_an_app:
            err.warning(
                f"The file named {change.previous}, but this gate's baseline was {gate.baseline_name}."
            )

    def restore(self, screen: Screen) -> yaml_key.Change:
        assert self.write is not None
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
    apply: Annotated[
        bool,
        flag(_SHIPPING, None, "If approved, move the baseline's deployment to the candidate.", "--apply"),
    ] = False

    def check(
        self, file: ModelFile, *, from_deployment: bool, names_an_agent: bool, is_bare_app: bool = False
    ) -> None:
        """Before anything is spent."""
        for path in filter(None, (self.markdown, self.junit)):
            check_writable(path)
        if self.apply and not from_deployment:
            advice = "use --baseline deployment:NAME, or --write FILE"
            raise InvalidInput(f"needs a deployment as the baseline; {advice}", field="--apply")
        if (self.apply or file.write) and not names_an_agent:
            raise InvalidInput("the candidate is a list of results, which names no model to ship")
        if file.write and is_bare_app:
            raise InvalidInput("the candidate is an app that names no model to write", field="--write")
        file.check()

    def write_reports(self, client: Client, gates: Sequence[Gate]) -> None:
        if self.markdown:
            save(["\n".join(client.get_gate_report(gate.id) for gate in gates).encode()], self.markdown)
        if self.junit:
            save([_joined([client.get_gate_report(gate.id, "junit") for gate in gates])], self.junit)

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
            show_gate_page(session, gate)
        return exit_for_gate(gate)


def _joined(junit_reports: Sequence[str]) -> bytes:
    if len(junit_reports) == 1:
        return junit_reports[0].encode()
    root = Element("testsuites", name="sluicegate")
    root.extend(suite for report in junit_reports for suite in fromstring(report))
    return bytes(tostring(root, encoding="utf-8", xml_declaration=True))


def apply_gate(client: Client, gate: Gate, screen: Screen) -> Applied:
    applied = client.apply_gate(gate.id)
    verb = "is now" if applied.outcome == "deployed" else "stays"
    screen.line(f"Deployment {applied.deployment.name} {verb} {name_of(applied.deployment.agent)}.")
    return applied
