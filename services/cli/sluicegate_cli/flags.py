"""The flags that stand for parts of a request. Each group lays itself over what a spec file says."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, Any

from sluicegate.core.errors import InvalidInput
from sluicegate.core.values import JsonObject
from sluicegate.files.options import Format
from sluicegate_cli.options import flag, given, json_pairs, text_pairs

AGENT, CASES, FILE, LIMITS, POLICY = "Agent", "Cases", "Reading a case file", "Limits", "Policy"


def section(holder: JsonObject, name: str, *, under: str = "") -> JsonObject:
    """The object under `name`, made if it is absent."""
    if holder.get(name) is None:
        holder[name] = {}
    found = holder[name]
    if not isinstance(found, dict):
        raise InvalidInput("must be an object of names and values", field=under + name)
    return found


@dataclass(frozen=True, slots=True)
class CaseFlags:
    cases: Annotated[
        list[Path] | None, flag(CASES, "FILE", "A spreadsheet, JSON, YAML or an audit log. Repeatable.")
    ] = None
    suite: Annotated[str | None, flag(CASES, "NAME", "An imported suite: `NAME` or `NAME@VERSION`.")] = None
    environment: Annotated[
        str | None, flag(CASES, "NAME", "By default `answer` if the cases have inputs, else `release`.")
    ] = None
    option: Annotated[
        list[str] | None,
        flag(CASES, "NAME=VALUE", "An option of the environment, such as `generated=100`. Repeatable."),
    ] = None
    match: Annotated[
        str | None,
        flag(
            CASES, "HOW", "How answers are scored: text, choice, number, math, json, exact, contains or none."
        ),
    ] = None
    repeats: Annotated[int | None, flag(CASES, "N", "Episodes for each case.")] = None
    max_turns: Annotated[int | None, flag(LIMITS, "N", "Replies from the agent in one episode.")] = None


@dataclass(frozen=True, slots=True)
class FileFlags:
    format: Annotated[
        Format | None, flag(FILE, "FORMAT", "csv, tsv, xlsx, json, jsonl, yaml or audit. Seldom needed.")
    ] = None
    input_column: Annotated[
        str | None,
        flag(FILE, "NAME", "The column that the model is asked, or a path such as `doc.question`."),
    ] = None
    target_column: Annotated[str | None, flag(FILE, "NAME", "The column or path of expected answers.")] = None
    id_column: Annotated[str | None, flag(FILE, "NAME", "The column or path of case ids.")] = None
    logged_column: Annotated[
        str | None, flag(FILE, "NAME", "The column or path of the replies that were given in service.")
    ] = None
    logged: Annotated[
        bool | None, flag(FILE, None, "Keep a chat's last reply as logged, not as the target.", "--logged")
    ] = None
    columns: Annotated[str | None, flag(FILE, "A,B", "The header, for a table that has none.")] = None
    sheet: Annotated[str | None, flag(FILE, "NAME", "The workbook's sheet.")] = None
    encoding: Annotated[str | None, flag(FILE, "NAME", "Such as cp1251, for text that isn't Unicode.")] = None
    min_cases: Annotated[int | None, flag(FILE, "N", "Refuse a file with fewer cases.")] = None
    max_cases: Annotated[int | None, flag(FILE, "N", "Take a sample of this many.")] = None
    seed: Annotated[int | None, flag(FILE, "N", "Picks the sample.")] = None
    all_verdicts: Annotated[
        bool | None, flag(FILE, None, "Audit logs: keep clean rejections too.", "--all-verdicts")
    ] = None
    passing_verdicts: Annotated[
        list[str] | None, flag(FILE, "A,B", "Audit logs: by default PASS,APPROVE,COMPLETE.")
    ] = None

    def given(self) -> JsonObject:
        return given(**asdict(self) | {"columns": None if self.columns is None else [self.columns]})


@dataclass(frozen=True, slots=True)
class LimitFlags:
    concurrency: Annotated[int | None, flag(LIMITS, "N", "Episodes at once.")] = None
    max_total_tokens: Annotated[int | None, flag(LIMITS, "N", "Stop after this many tokens.")] = None
    max_cost_usd: Annotated[float | None, flag(LIMITS, "DOLLARS", "Stop after spending this.")] = None

    def given(self) -> JsonObject:
        return given(**asdict(self))


@dataclass(frozen=True, slots=True)
class ScoringFlags:
    judge: Annotated[str | None, flag("Scoring", "MODEL", "A model that grades each episode.")] = None
    judge_url: Annotated[str | None, flag("Scoring", "URL", "The judge's OpenAI-compatible server.")] = None
    rubric: Annotated[
        str | None, flag("Scoring", "QUESTION", "What the judge is asked. By default, the trajectory rubric.")
    ] = None
    scorer: Annotated[list[str] | None, flag("Scoring", "NAME", "An installed scorer. Repeatable.")] = None
    within: Annotated[
        list[str] | None,
        flag(
            "Scoring", "LIMIT=N", "Score `within` 1 up to `latency_ms`, `cost_usd` or `tokens`. Repeatable."
        ),
    ] = None

    def scorers(self, *, pairwise: bool = False, controls: int | None = None) -> list[Any]:
        if controls is not None and not pairwise:
            raise InvalidInput("--controls needs --pairwise")
        scorers: list[Any] = list(self.scorer or ())
        if self.within:
            scorers.append({**json_pairs(self.within, "--within"), "type": "within"})
        if self.judge is None:
            if pairwise:
                raise InvalidInput("--pairwise needs --judge MODEL")
            if self.judge_url or self.rubric:
                raise InvalidInput("--judge-url and --rubric need --judge MODEL")
            return scorers
        kind, agent = "pairwise" if pairwise else "judge", given(model=self.judge, base_url=self.judge_url)
        return [*scorers, given(type=kind, agent=agent, rubric=self.rubric, controls=controls)]


Labels = Annotated[
    list[str] | None, flag("Output", "NAME=VALUE", "A label to find it by. Repeatable.", "--label")
]
DryRun = Annotated[bool, flag("Output", None, "Check it, and tell the most that it could use.", "--dry-run")]
JsonResult = Annotated[bool, flag("Output", None, "Print JSON alone on stdout.", "--json")]


def lay_over(body: JsonObject, limits: LimitFlags, labels: list[str] | None, scorers: list[Any]) -> None:
    """The parts that runs, gates and rescorings all have."""
    if limits.given():
        section(body, "limits").update(limits.given())
    if labels:
        section(body, "labels").update(text_pairs(labels, "--label"))
    if scorers:
        listed = body.get("scorers") or []
        if not isinstance(listed, list):
            raise InvalidInput("must be a list", field="scorers")
        names = [_scorer_name(scorer) for scorer in scorers]
        body["scorers"] = [*(scorer for scorer in listed if _scorer_name(scorer) not in names), *scorers]


def _scorer_name(scorer: object) -> object:
    if not isinstance(scorer, dict):
        return scorer
    return scorer.get("name", "preference" if scorer.get("type") == "pairwise" else scorer.get("type"))
