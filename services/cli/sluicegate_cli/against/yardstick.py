"""How the working tree's cases, scorers and policy differ from the revision's.

They are the ones that count, so a change could weaken its own gate. Each difference becomes a notice.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from sluicegate.config import load_config
from sluicegate.core.case import Case
from sluicegate.core.errors import InvalidInput
from sluicegate.core.text.json_text import as_text, same_json
from sluicegate.core.text.wording import count, shortened
from sluicegate.core.values import JsonObject
from sluicegate_cli.against.case_versions import CaseVersions
from sluicegate_cli.against.revision import Revision
from sluicegate_cli.requests.specs import Draft

_NO_YARDSTICK = ("agent", "labels", "webhook")
_MOST_NAMED = 8
_LONGEST_VALUE = 60


def changed_cases(revision: Revision, cases: CaseVersions) -> Iterator[str]:
    for name, *versions in cases.of_changed_files():
        before, after = (
            Counter(case.model_dump_json(exclude={"id"}) for case in each)  # An id may be only a position.
            for each in versions
        )
        if before != after:
            lost, gained = (before - after).total(), (after - before).total()
            yield (
                f"{name} differs from {revision.name}'s: of its {count(before.total(), 'case')}, "
                f"{lost:,} changed or went, and it has {gained:,} new or changed."
            )


def require_same_arguments(revision: Revision, cases: CaseVersions) -> None:
    """For MCP servers that differ by side, whose schemas aren't known before they are played."""
    for _, before, after in cases.of_changed_files():
        known = {as_text(case.input): _expected_arguments(case) for case in before}
        for case in after:
            wanted = _expected_arguments(case)
            if added := wanted - known.get(as_text(case.input), wanted):
                raise InvalidInput(
                    f"case {case.id!r} now expects {min(added)}, which {revision.name}'s MCP server may not "
                    "take, and a baseline that can't pass would flatter any change; gate the change on cases "
                    "that both sides can pass, and add the others afterwards",
                    field="cases",
                )


def _expected_arguments(case: Case) -> set[str]:
    calls = case.params.get("expected_calls")
    return {
        f"{call.get('name')}({name})"
        for call in (calls if isinstance(calls, list) else ())
        if isinstance(call, dict) and isinstance(call.get("arguments"), dict)
        for name in call["arguments"]
    }


def changed_spec(revision: Revision, before: JsonObject, after: JsonObject) -> Iterator[str]:
    old, new = ({k: v for k, v in body.items() if k not in _NO_YARDSTICK} for body in (before, after))
    if changes := list(differences(old, new)):
        yield f"The gate's own settings differ from {revision.name}'s: {some_of(changes, '; ')}."


def changed_helpers(revision: Revision, draft: Draft, known: Sequence[str]) -> Iterator[str]:
    """The other files that a spec names, such as tools."""
    texts = _texts_in({name: value for name, value in draft.body.items() if name != "agent"})
    names = revision.changed & {revision.name_of(draft.folder / text) for text in texts}
    if others := sorted(names.difference(known)):
        yield f"Files that the gate uses differ from {revision.name}'s: {some_of(others)}."


def changed_config(revision: Revision, path: Path) -> Iterator[str]:
    """It holds the scorers and environments that are plugins."""
    if names := sorted({*changed_plugins(revision, path), *revision.changed & {revision.name_of(path)}}):
        yield f"The config or its plugins differ from {revision.name}'s: {some_of(names)}."


def changed_plugins(revision: Revision, path: Path) -> list[str]:
    plugins = load_config(path).plugins
    files = {revision.name_of(Path(each)) for each in plugins}
    modules = [f"/{each.replace('.', '/')}/" for each in plugins if not each.endswith(".py")]
    return [
        name
        for name in sorted(revision.changed)
        if name in files or any(module in f"/{name.removesuffix('.py')}/" for module in modules)
    ]


def changed_workflows(revision: Revision) -> Iterator[str]:
    for name in sorted(revision.changed):
        old = revision.copy / name
        if name.startswith(".github/workflows/") and old.is_file() and b"sluicegate" in old.read_bytes():
            yield f"{name}, which may set the gate's flags, differs from {revision.name}'s."


def some_of(items: Sequence[str], between: str = ", ") -> str:
    more = len(items) - _MOST_NAMED
    return between.join(items[:_MOST_NAMED]) + (f"{between}and {more:,} more" if more > 0 else "")


def differences(old: object, new: object, path: str = "") -> Iterator[str]:
    if isinstance(old, dict | None) and isinstance(new, dict | None):
        before, after = old or {}, new or {}
        for name in before | after:
            yield from differences(before.get(name), after.get(name), f"{path}.{name}".lstrip("."))
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        for place, pair in enumerate(zip(old, new, strict=True)):
            yield from differences(*pair, f"{path}.{place}")
    elif not same_json(old, new):
        yield f"{path}: {_spelt(old)} → {_spelt(new)}"


def _spelt(value: object) -> str:
    if isinstance(value, list) and len(as_text(value)) > _LONGEST_VALUE:
        return count(len(value), "item")
    return "not set" if value is None else shortened(" ".join(as_text(value).split()), _LONGEST_VALUE)


def _texts_in(value: object) -> Iterator[str]:
    """Those that may be a file's name."""
    if (
        isinstance(value, str)
        and "." in value
        and value.isprintable()
        and len(value) < 200
        and " " not in value
    ):
        yield value
    elif isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _texts_in(each)
