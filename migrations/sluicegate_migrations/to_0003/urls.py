"""Takes the keys out of stored URLs. Each URL is kept whole in `hidden_urls`, which no route shows."""

import hashlib
import json
import re
import secrets
from collections.abc import Iterator, Mapping
from typing import Any

import sqlalchemy as sa
from alembic import op

_KEY = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")
_URL = re.compile(
    r"(?P<scheme>[a-z][\w+.-]*://)(?P<user>[^/?\s]*@)?(?P<place>[^?\s]+)(\?(?P<query>\S*))?", re.I
)
_APP_IN_AN_ERROR = re.compile(r"the app at (\S+): ")
_NAMES_A_KEY = re.compile(r"key|secret|pass|pwd|auth|credential|cookie|header|token|sig|code|jwt", re.I)
_SHORTEST_UNNAMED_KEY = 16
_IN_A_NAME = 200
"""An agent's name holds this much of its app's URL."""

# For each table: its primary key, its documents and its texts.
_HOLDERS = {
    "runs": (["id"], ["spec", "score_sources", "warnings", "summary"], ["model", "error"]),
    "gates": (
        ["id"],
        ["spec", "candidate_agent", "warnings", "decision", "explanation"],
        ["baseline_name", "candidate_name", "error"],
    ),
    "deployment_changes": (["name", "revision"], ["agent"], []),
    "episodes": (["id"], [], ["error"]),
    "events": (["id"], ["data"], []),
    "deliveries": (["event_id", "url"], [], ["body"]),
}


def convert() -> None:
    hidden_urls = op.create_table(
        "hidden_urls",
        sa.Column("shown", _KEY, nullable=False),
        sa.Column("url", sa.String(), nullable=False),
        sa.PrimaryKeyConstraint("shown", name="pk_hidden_urls"),
    )
    connection = op.get_bind()
    urls = {*_stored_urls(connection), *_urls_in_errors(connection)}
    shown = {url: hidden for url in urls if (hidden := _without_key(url))}
    if not shown:
        return
    op.bulk_insert(hidden_urls, [{"shown": hidden, "url": url} for url, hidden in shown.items()])
    clipped = {url[:_IN_A_NAME]: hidden for url, hidden in shown.items() if "?" in url[:_IN_A_NAME]}
    replacements = dict(sorted((clipped | shown).items(), key=lambda pair: -len(pair[0])))
    for name in _HOLDERS:
        _replace_in(connection, name, replacements)


def _table(name: str) -> sa.TableClause:
    key, documents, texts = _HOLDERS[name]
    as_json = (sa.column(each, sa.JSON(none_as_null=True)) for each in documents)
    return sa.table(name, *map(sa.column, [*key, *texts]), *as_json)


def _stored_urls(connection: sa.Connection) -> Iterator[str]:
    """Those that are called. One in a prompt, a case or a tool's result is the user's own text."""
    for name, column in (("runs", "spec"), ("gates", "spec"), ("deployment_changes", "agent")):
        for spec in connection.scalars(sa.select(_table(name).c[column])):
            agents = [spec, *(spec.get(role) or {} for role in ("agent", "baseline", "candidate"))]
            found = [
                spec.get("webhook"),
                *(a["app"]["url"] for a in agents if isinstance(a.get("app"), dict)),
            ]
            environment = spec.get("environment") or {}
            options = environment.get("options", {})
            if environment.get("name") == "chat":
                found += [server.get("url") for server in options.get("mcp", ())]
            elif environment.get("name") != "answer":
                found += options.values()
            for scorer in spec.get("scorers", ()):
                found += scorer.get("options", {}).values()
            yield from (each for each in found if isinstance(each, str))


def _urls_in_errors(connection: sa.Connection) -> Iterator[str]:
    """An app in the operator's config is stored by name, so only its errors have its URL."""
    for name in ("runs", "episodes"):
        error = _table(name).c.error
        for message in connection.scalars(sa.select(error).where(error.contains("the app at ")).distinct()):
            yield from _APP_IN_AN_ERROR.findall(message)


def _without_key(url: str) -> str | None:
    """`None` if it holds none. The mark is random, so that nobody can test a guess against it."""
    if (parts := _URL.fullmatch(url)) is None:
        return None
    pairs = (pair.partition("=") for pair in (parts["query"] or "").split("&"))
    has_key = any(
        _NAMES_A_KEY.search(name) or len(value or name) >= _SHORTEST_UNNAMED_KEY for name, _, value in pairs
    )
    if not (has_key or parts["user"]):
        return None
    return f"{parts['scheme']}{parts['place']}?hidden={secrets.token_hex(8)}"


def _replace_in(connection: sa.Connection, name: str, replacements: Mapping[str, str]) -> None:
    table, (key, documents, texts) = _table(name), _HOLDERS[name]
    has_a_url = sa.or_(*(sa.cast(table.c[each], sa.Text).contains("://") for each in [*documents, *texts]))
    for found in connection.execute(sa.select(*(table.c[each] for each in key)).where(has_a_url)).all():
        is_row = [table.c[each] == value for each, value in zip(key, found, strict=True)]
        row = connection.execute(sa.select(table).where(*is_row)).mappings().one()
        values = {each: _replaced(row[each], replacements) for each in [*documents, *texts]}
        if changes := {each: value for each, value in values.items() if value != row[each]}:
            connection.execute(table.update().where(*is_row).values(changes))


def _replaced(value: Any, replacements: Mapping[str, str]) -> Any:
    if isinstance(value, str):
        for url, hidden in replacements.items() if "://" in value else ():
            value = value.replace(url, hidden)
        return value
    if isinstance(value, list):
        return [_replaced(each, replacements) for each in value]
    if not isinstance(value, dict):
        return value
    changed = {_replaced(name, replacements): _replaced(each, replacements) for name, each in value.items()}
    if isinstance(value.get("app"), dict) and value.get("app_identity") and changed["app"] != value["app"]:
        changed["app_identity"]["definition"] = _digest_of(changed["app"])
    return changed


def _digest_of(app: Mapping[str, Any]) -> str:
    """As an app's identity has it."""
    essentials = {name: each for name, each in app.items() if name not in ("timeout_seconds", "concurrency")}
    text = json.dumps(essentials, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
    return hashlib.sha256(text.encode()).hexdigest()[:16]
