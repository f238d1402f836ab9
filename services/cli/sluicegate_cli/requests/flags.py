"""The flags that stand for parts of a request. Each group lays itself over what a spec file says."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, Any

from sluicegate.core.errors import InvalidInput
from sluicegate.core.values import JsonObject
from sluicegate.files.options import Format
from sluicegate.files.records.documents import read_document, read_text
from sluicegate.specs.scorers import SCORERS
from sluicegate_cli.parsing.options import flag, given, json_pairs, text_pairs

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
        list[Path] | None,
        flag(CASES, "FILE", "A file of cases, such as a spreadsheet, JSON, YAML or a log. Repeatable."),
    ] = None
    suite: Annotated[str | None, flag(CASES, "NAME", "An imported suite: `NAME` or `NAME@VERSION`.")] = None
    environment: Annotated[
        str | None,
        flag(
            CASES, "NAME", "Where the cases are played. By default they choose `answer`, `chat` or `release`."
        ),
    ] = None
    option: Annotated[
        list[str] | None,
        flag(CASES, "NAME=VALUE", "An option of the environment, such as `generated=100`. Repeatable."),
    ] = None
    match: Annotated[
        str | None,
        flag(
            CASES,
            "HOW",
            "How answers are scored: auto (the default), phrase, class, choice, number, math, json, text, "
            "exact, contains or none.",
        ),
    ] = None
    repeats: Annotated[int | None, flag(CASES, "N", "How many times each case is played.")] = None
    max_turns: Annotated[int | None, flag(LIMITS, "N", "The most replies from the agent in one episode.")] = (
        None
    )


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
    encoding: Annotated[
        str | None, flag(FILE, "NAME", "The file's encoding, such as cp1251, if it isn't Unicode.")
    ] = None
    min_cases: Annotated[
        int | None, flag(FILE, "N", "Refuse a file with fewer cases. A gate also reads at least this many.")
    ] = None
    max_cases: Annotated[int | None, flag(FILE, "N", "Take a sample of this many.")] = None
    seed: Annotated[
        int | None, flag(FILE, "N", "Picks the sample. In a gate, it also fixes the order of the cases.")
    ] = None
    all_verdicts: Annotated[
        bool | None,
        flag(
            FILE,
            None,
            "Keep an audit log's clean rejections, as is the default.",
            "--all-verdicts/--no-all-verdicts",
        ),
    ] = None
    passing_verdicts: Annotated[
        list[str] | None, flag(FILE, "A,B", "The verdicts that pass in an audit log (PASS,APPROVE,COMPLETE).")
    ] = None

    def given(self) -> JsonObject:
        return given(**asdict(self) | {"columns": None if self.columns is None else [self.columns]})


@dataclass(frozen=True, slots=True)
class LimitFlags:
    concurrency: Annotated[int | None, flag(LIMITS, "N", "The most episodes to play at once.")] = None
    max_total_tokens: Annotated[int | None, flag(LIMITS, "N", "Stop after this many tokens.")] = None
    max_cost_usd: Annotated[float | None, flag(LIMITS, "DOLLARS", "Stop after spending this.")] = None

    def given(self) -> JsonObject:
        return given(**asdict(self))


@dataclass(frozen=True, slots=True)
class ScoringFlags:
    judge: Annotated[str | None, flag("Scoring", "MODEL", "A model that grades each episode.")] = None
    judge_url: Annotated[str | None, flag("Scoring", "URL", "The judge's OpenAI-compatible server.")] = None
    rubric: Annotated[
        str | None,
        flag(
            "Scoring",
            "RUBRIC",
            "What the judge is asked: your own question, to which yes is the good answer, or the built-in "
            "`correct`, `grounded`, `declines`, `no_personal_data` or `trajectory`.",
        ),
    ] = None
    scorer: Annotated[
        list[str] | None,
        flag("Scoring", "NAME", "Add the scorer `tests`, `sql`, `path` or an installed one. Repeatable."),
    ] = None
    schema: Annotated[Path | None, flag("Scoring", "FILE", "A JSON Schema that replies must fit.")] = None
    require: Annotated[list[str] | None, flag("Scoring", "REGEX", "What a reply must say. Repeatable.")] = (
        None
    )
    forbid: Annotated[list[str] | None, flag("Scoring", "REGEX", "What no reply may say. Repeatable.")] = None
    sql_setup: Annotated[
        Path | None, flag("Scoring", "FILE", "Score `sql`, on the database that these statements build.")
    ] = None
    within: Annotated[
        list[str] | None,
        flag(
            "Scoring",
            "LIMIT=N",
            "Score whether an episode keeps within `latency_ms`, `cost_usd` or `tokens`. Repeatable.",
        ),
    ] = None

    def scorers(self, *, pairwise: bool = False, controls: int | None = None) -> list[Any]:
        if controls is not None and not pairwise:
            raise InvalidInput("--controls needs --pairwise")
        scorers: list[Any] = [name for name in self.scorer or () if not (name == "sql" and self.sql_setup)]
        if self.sql_setup:
            scorers.append({"type": "sql", "setup": read_text(self.sql_setup)})
        if self.schema:
            scorers.append({"type": "schema", "schema": read_document(self.schema)})
        if self.require or self.forbid:
            scorers.append(given(type="pattern", required=self.require, forbidden=self.forbid))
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
Reuse = Annotated[
    str | None, flag(LIMITS, "AGE", "Take stored plays of the same agent that are no older, such as `7d`.")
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
    kind = SCORERS.get(str(scorer.get("type")))
    return scorer.get("name", kind.model_fields["name"].default if kind else scorer.get("type"))
