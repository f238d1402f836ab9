"""Reads the case files that flags or a spec name, and joins several into one list."""

import json
import os
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from pydantic import ValidationError

from sluicegate.core.case import Case
from sluicegate.core.errors import InvalidInput
from sluicegate.core.problems import invalid_input
from sluicegate.core.text.wording import count
from sluicegate.core.values import JsonObject
from sluicegate.files.limits import MAX_CASES
from sluicegate.files.options import ImportOptions, ImportReport
from sluicegate.files.sampling import sample_ids
from sluicegate_cli.output.terminal import err
from sluicegate_cli.parsing.options import flag_name
from sluicegate_cli.requests.flags import FileFlags
from sluicegate_cli.views.suites import show_import_report


class CaseFile(NamedTuple):
    path: Path
    options: JsonObject
    """How a spec says to read it."""


class _Found(NamedTuple):
    case: Case
    file_name: str
    is_numbered: bool
    """Its id is only its position in the file."""


def files_in_spec(cases: object, locate: Callable[[str], Path]) -> list[CaseFile]:
    """Empty if the spec holds the cases themselves."""
    items = cases if isinstance(cases, list) else [cases]
    entries = [{"file": item} if isinstance(item, str) else item for item in items]
    named = [dict(entry) for entry in entries if isinstance(entry, dict) and "file" in entry]
    if named and len(named) < len(entries):
        raise InvalidInput("must list either files or cases, not both", field="cases")
    if not all(isinstance(entry["file"], str) for entry in named):
        raise InvalidInput("must be one file's path", field="cases.file")
    return [CaseFile(locate(entry.pop("file")), entry) for entry in named]


def import_options(flags: FileFlags, from_spec: JsonObject | None = None) -> ImportOptions:
    try:
        return ImportOptions.model_validate((from_spec or {}) | flags.given())
    except ValidationError as error:
        cause = invalid_input(error, model=ImportOptions)
        name = (cause.field or "").partition(".")[0]
        field = flag_name(name) if name in flags.given() else cause.field and f"cases.{cause.field}"
        raise InvalidInput(cause.message, field=field) from None


def read_case_files(files: Sequence[CaseFile], flags: FileFlags) -> list[Case]:
    """With several files, the flags that bound the number of cases apply to them all together."""
    from sluicegate.files.cases import read_cases

    distinct = _distinct(files)
    found = []
    for name, file in distinct.items():
        options = import_options(flags, file.options)
        if len(distinct) > 1:
            options = _leaving_bounds_to_the_whole(options, flags)
        read = read_cases(file.path, options)
        show_import_report(err, str(file.path), read.report, name_in_warnings=len(distinct) > 1)
        if len(distinct) == 1:
            return read.cases
        is_numbered = read.report.format != "audit" and "id" not in read.report.columns
        found += [_Found(case, name, is_numbered) for case in read.cases]
    report = ImportReport(format=read.report.format)
    cases = _with_distinct_ids(_without_copies(found, report))
    ids, least = [case.id for case in cases], flags.min_cases or 1
    kept = sample_ids(ids, least=least, most=flags.max_cases, seed=flags.seed or 0, report=report)
    err.line(f"Joined {len(distinct)} files into {count(len(kept), 'case')}.")
    for cause, number in report.skipped.items():
        err.line(f"  skipped {number:,}: {cause}")
    return [case for case in cases if case.id in kept]


def _distinct(files: Sequence[CaseFile]) -> dict[str, CaseFile]:
    """Each once, in the order of names that depend neither on the order given nor on the current folder."""
    by_place: dict[tuple[Path, str], CaseFile] = {}
    for file in files:
        place = file.path.parent.resolve() / file.path.name, str(file.options.get("sheet") or "")
        if by_place.setdefault(place, file).options != file.options:
            raise InvalidInput(f"{file.path} is listed twice, with different options", field="cases")
    named = {}
    for (path, sheet), file in by_place.items():
        root = os.path.commonpath([other.parent for other, _ in by_place if other.name == path.name])
        named[path.relative_to(root).as_posix() + (f":{sheet}" if sheet else "")] = file
    return dict(sorted(named.items()))


def _leaving_bounds_to_the_whole(options: ImportOptions, flags: FileFlags) -> ImportOptions:
    widest = {"min_cases": 1, "max_cases": MAX_CASES}
    return options.model_copy(update={name: widest[name] for name in widest.keys() & flags.given().keys()})


def _without_copies(found: list[_Found], report: ImportReport) -> list[_Found]:
    """A case that two files hold would count as two pieces of evidence."""
    firsts: dict[str, _Found] = {}
    kept = []
    for each in found:
        case = each.case
        asked = [case.input, case.target, case.params, case.metadata, None if each.is_numbered else case.id]
        first = firsts.setdefault(json.dumps(asked, sort_keys=True), each)
        if first.file_name == each.file_name:
            kept.append(each)
        else:
            first.case.tags.extend(tag for tag in case.tags if tag not in first.case.tags)
            report.skip("cases that another of the files has too")
    return kept


def _with_distinct_ids(found: list[_Found]) -> list[Case]:
    """A case keeps an id of its own where it can, as results from other tools are paired by it."""
    uses = Counter(each.case.id for each in found if not each.is_numbered)
    if shared := [case_id for case_id, number in uses.items() if number > 1]:
        err.warning(
            f"Different cases share {count(len(shared), 'id')} across the files, such as {shared[0]!r}. "
            "Their ids get their file's name in front."
        )
    return [
        case.model_copy(update={"id": f"{name}:{case.id}"}) if is_numbered or uses[case.id] > 1 else case
        for case, name, is_numbered in found
    ]
