"""Gives stored errors their typed cause, and inconclusive gates their remedies, from the sentences stored."""

import hashlib
import json
import re
from collections.abc import Iterator
from typing import Any

import sqlalchemy as sa
from alembic import op

_Json = dict[str, Any]

# The first that matches counts. Named groups are facts.
_CODES = [
    (r"^stopped early: its source", "source_unfinished"),
    (r"^stopped early: gate (?P<gate_id>\w+) reached", "gate_decided"),
    (r"^stopped early: gate (?P<gate_id>\w+)", "gate_stopped"),
    (r"^stopped early: another part", "other_part_blocked"),
    (r"cancelled on request", "cancelled"),
    (
        r"the budget is spent \((?P<limit>max_total_tokens|max_cost_usd) "
        r"is (?P<amount>\d+(?:\.\d+)?(?:e[-+]\d\d?)?)\)",
        "budget_spent",
    ),
    (r"so the limit can't be enforced", "usage_unknown"),
    (r"failed its controls: .*use a stronger judge", "controls_failed"),
    (r"the app never called the model", "app_never_called"),
    (r"the app \S+ can't be imported|the app's .* has changed", "app_broken"),
    (r"the app at \S+: HTTP 40[13]", "app_key_refused"),
    (
        r"the variable (?P<variable>\w+(?: or \w+)*)"
        r"(?: is not set|,? (?:which )?holds (?:no key|characters))",
        "key_missing",
    ),
    (r"its worker died or froze", "worker_died"),
    (r"credit or quota is spent", "out_of_credit"),
    (r"set `(?P<setting>actions|json_schema): (?P<remedy>json|false)`\)", "setting_refused"),
    (r"\(check (?P<setting>params\.\w+)\)", "setting_refused"),
    (r": HTTP 40[13](?:.*\(the key in (?P<variable>\w+) was sent)?", "key_refused"),
    (r": HTTP 40[45]|: HTTP 4\d\d.*(?i:invalid model|model.{0,100}not (?:found|exist))", "unknown_model"),
    (r": can't connect", "unreachable"),
    (r": HTTP 429", "throttled"),
    (r": HTTP (?:5\d\d|408|409|425|499)", "server_error"),
    (r": HTTP 4\d\d", "request_rejected"),
]
_ID = re.compile(r"\b(?=[\w-]*\d)[\w-]{6,}")
_AT_ONCE = 1000

_runs, _gates, _episodes = (
    sa.table(
        name,
        *map(sa.column, ("id", "error", "run_id", "parent_id", "verdict", "reach_warning")),
        *(sa.column(column, sa.JSON()) for column in ("spec", "cause", "decision", "warnings")),
    )
    for name in ("runs", "gates", "episodes")
)


def convert() -> None:
    connection = op.get_bind()
    for table in (_runs, _gates):
        for row in _rows(sa.select(*table.c["id", "error", "spec"]).where(table.c.error.is_not(None))):
            connection.execute(
                table.update().where(table.c.id == row.id).values(cause=_cause(row.error, row.spec))
            )
    _convert_episodes()
    _add_remedies()
    _set_reach_warnings_apart()


def _rows(query: Any) -> Iterator[Any]:
    """In batches by id, so that memory doesn't grow with the database."""
    key, last = query.selected_columns.id, ""
    while rows := op.get_bind().execute(query.where(key > last).order_by(key).limit(_AT_ONCE)).all():
        yield from rows
        last = rows[-1].id


def _convert_episodes() -> None:
    errored = sa.select(*_episodes.c["id", "error"]).where(_episodes.c.error.is_not(None))
    update = _episodes.update().where(_episodes.c.id == sa.bindparam("key"))
    changes = []
    for row in _rows(errored):
        cause = _cause(row.error, {})
        wording = _ID.sub("", row.error) if cause["code"] in ("request_rejected", "other") else ""
        group = hashlib.sha256(f"{json.dumps(cause)}{wording}".encode()).hexdigest()[:16]
        changes.append({"key": row.id, "cause": cause | {"group": group}})
        if len(changes) == _AT_ONCE:
            op.get_bind().execute(update, changes)
            changes = []
    if changes:
        op.get_bind().execute(update, changes)


def _cause(error: str, spec: _Json) -> _Json:
    matches = ((re.search(pattern, error), code) for pattern, code in _CODES)
    found, code = next(((found, code) for found, code in matches if found), (None, "other"))
    facts: _Json = {name: fact for name, fact in found.groupdict().items() if fact} if found else {}
    path = None
    if status := re.search(r": HTTP (\d{3})", error):
        facts["status"] = int(status[1])
    if code == "budget_spent":
        facts["amount"], path = float(facts["amount"]), f"limits.{facts['limit']}"
    elif code == "controls_failed":
        judges = [place for place, each in enumerate(spec.get("scorers", ())) if each["type"] == "pairwise"]
        path = f"scorers.{judges[0]}" if judges else None
    elif code == "key_refused" and ("variable" in facts or "(no key was sent" in error):
        facts["key_sent"] = "variable" in facts
    for place, agent in _agents_in(spec):
        where = f"endpoint {agent['endpoint']}" if agent.get("endpoint") else agent.get("base_url")
        label = f"{agent['model']} at {where}" if where else agent["model"]
        if re.search(rf"(^|: ){re.escape(label)}: ", error):
            facts |= {name: agent[name] for name in ("model", "base_url", "endpoint") if agent.get(name)}
            path = path or place
            break
    deployment = spec.get("baseline", {}).get("deployment")
    if deployment and "status" in facts and re.search(r"(^|: )baseline: ", error):
        facts["deployment"], path = deployment, "baseline"
    return {"code": code, "path": path, "facts": facts}


def _agents_in(value: Any, path: str = "") -> Iterator[tuple[str, _Json]]:
    if isinstance(value, dict) and isinstance(value.get("model"), str) and path != "labels":
        yield path, value
    elif isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _agents_in(item, f"{path}.{key}" if path else str(key))


def _add_remedies() -> None:
    undecided = sa.select(*_gates.c["id", "spec", "decision"]).where(_gates.c.verdict == "inconclusive")
    for gate in _rows(undecided):
        remedies = _remedies(gate.decision)
        if "parts" in gate.spec:
            parts = op.get_bind().execute(
                undecided.where(_gates.c.parent_id == gate.id).order_by(_gates.c.id)
            )
            remedies = [
                remedy | {"part": part.spec["part_of"]["name"]}
                for part in parts
                for remedy in _remedies(part.decision)
            ]
        decision = gate.decision | {"remedies": remedies}
        op.get_bind().execute(_gates.update().where(_gates.c.id == gate.id).values(decision=decision))


def _set_reach_warnings_apart() -> None:
    op.add_column("gates", sa.Column("reach_warning", sa.String()))
    for gate in _rows(sa.select(*_gates.c["id", "warnings"]).where(_gates.c.verdict.is_(None))):
        if found := [each for each in gate.warnings if each.startswith("Approval is out of reach")]:
            others = [each for each in gate.warnings if each not in found]
            change = _gates.update().values(warnings=others, reach_warning=found[0])
            op.get_bind().execute(change.where(_gates.c.id == gate.id))


def _remedies(decision: _Json) -> list[_Json]:
    advice = decision.get("advice") or ""
    remedies: list[_Json] = [{"action": "retry"}] if decision.get("cases_errored") else []
    if rounds := re.search(r"--max-rounds (\d+)", advice):
        remedies.append({"action": "more_rounds", "max_rounds": int(rounds[1])})
    if "more case" in advice:
        remedies.append({"action": "more_cases"})
    if "--rule rounds" in advice:
        remedies.append({"action": "use_rounds"})
    return remedies
