"""What a step knows of its job, and how it answers."""

import json
import os
import re
from dataclasses import dataclass
from pathlib import Path

from sluicegate.core.errors import InvalidInput
from sluicegate.core.values import JsonObject


@dataclass(frozen=True, slots=True)
class Job:
    name: str
    """Tells the gates of one repository apart."""
    event_name: str
    event: JsonObject
    folder: Path
    """Outside the checkout, so that nothing in it is taken for a change."""

    @classmethod
    def current(cls) -> "Job":
        if not re.fullmatch(r"\w[\w-]{0,59}", name := given("name"), re.ASCII):
            raise InvalidInput("must be up to 60 letters, digits, - and _", field="name")
        folder = Path(os.environ["RUNNER_TEMP"], f"sluicegate-{name}")
        folder.mkdir(exist_ok=True)
        event = json.loads(Path(os.environ["GITHUB_EVENT_PATH"]).read_bytes())
        return cls(name, os.environ["GITHUB_EVENT_NAME"], event, folder)

    @property
    def data(self) -> Path:
        return self.folder / "data"

    @property
    def markdown(self) -> Path:
        return self.folder / "gate.md"

    @property
    def html(self) -> Path:
        return self.folder / "gate.html"

    @property
    def pull_request(self) -> JsonObject | None:
        return self.event["pull_request"] if self.event_name == "pull_request" else None

    @property
    def why_no_secrets(self) -> str | None:
        if (request := self.pull_request) is None:
            return None
        if (request["head"].get("repo") or {}).get("full_name") != os.environ["GITHUB_REPOSITORY"]:
            return (
                "This pull request comes from a fork, so GitHub gives it no secrets and no right to comment. "
                "Once you have read its code, push it to a branch of this repository to gate it."
            )
        if os.environ.get("GITHUB_ACTOR") == "dependabot[bot]":
            return "GitHub gives Dependabot's pull requests only the secrets that are stored for Dependabot."
        return None

    def report_failure(self, cause: str) -> None:
        fence = "`" * max(3, 1 + max(map(len, re.findall("`+", cause)), default=0))
        heading = "### No verdict\n\nThe gate couldn't run, so this check fails."
        self.markdown.write_text(f"{heading}\n\n{fence}\n{cause}\n{fence}\n", "utf-8")

    def publish(self, *, passed: bool) -> None:
        """Puts the report into the job's summary."""
        if not passed and (why := self.why_no_secrets):
            self.markdown.write_text(f"> {why}\n\n{self.markdown.read_text('utf-8')}", "utf-8")
            annotate("error", why)
        _append("GITHUB_STEP_SUMMARY", self.markdown.read_text("utf-8"))


def given(name: str) -> str:
    """One of the Action's inputs."""
    return os.environ.get(f"INPUT_{name.upper().replace('-', '_')}", "").strip()


def set_output(name: str, *lines: str) -> None:
    _append("GITHUB_OUTPUT", "\n".join([f"{name}<<END_OF_OUTPUT", *lines, "END_OF_OUTPUT"]))


def annotate(level: str, message: str) -> None:
    escaped = message.replace("%", "%25").replace("\r", "%0D").replace("\n", "%0A")
    print(f"::{level} title=sluicegate::{escaped}", flush=True)


def _append(variable: str, text: str) -> None:
    with Path(os.environ[variable]).open("a", encoding="utf-8") as file:
        file.write(text + "\n")
