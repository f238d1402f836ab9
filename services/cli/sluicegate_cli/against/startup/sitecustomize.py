"""Keeps each side of `--against` to its own copy of the repository.

Every Python that the app starts runs this first, so it needs only the standard library of 3.9 or later.
An editable install, an installed copy or a path that is written out would otherwise lead to the other side.
"""

from __future__ import annotations

import importlib.machinery
import importlib.util
import json
import os
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NoReturn
from urllib.parse import unquote, urlsplit

LEFT_ITS_COPY = 214  # As in sluicegate.specs.app, which can't be imported here.

_GIVEN = json.loads(os.environ.get("SLUICEGATE_COPIES", "{}"))
_OWN = Path(_GIVEN.get("own", ""))
_COPIES = sorted([_OWN, *map(Path, _GIVEN.get("others", ()))], key=lambda copy: -len(copy.parts))


def refuse(cause: str) -> NoReturn:
    """An exception could be caught by the app, which would then be scored."""
    os.write(2, f"\n{cause}\n".encode(errors="replace"))
    os._exit(LEFT_ITS_COPY)


def place_of(path: str) -> tuple[Path, Path] | None:
    """The copy that it lies in, and its name there. Installed packages belong to none."""
    real = Path(os.path.realpath(path))
    if "site-packages" in real.parts or str(real).startswith(os.path.dirname(os.__file__)):  # noqa: PTH120
        return None
    return next(((copy, real.relative_to(copy)) for copy in _COPIES if real.is_relative_to(copy)), None)


def in_own_copy(path: str) -> str:
    place = place_of(path) if isinstance(path, str) else None
    return str(_OWN / place[1]) if place and place[0] != _OWN else path


def installed_copies() -> Iterator[tuple[str, Path]]:
    """The top-level modules that `pip install .` has copied out of the repository, each with its project."""
    for entry in filter(lambda entry: entry.endswith("-packages"), sys.path):
        for note in Path(entry).glob("*.dist-info/direct_url.json"):
            origin, record = json.loads(note.read_bytes()), note.with_name("RECORD")
            address = urlsplit(origin.get("url", ""))
            place = place_of(unquote(address.path)) if address.scheme == "file" else None
            if place is None or origin.get("dir_info", {}).get("editable") or not record.exists():
                continue
            project = _OWN / place[1]
            if "archive_info" in origin:  # A wheel: somebody else's, or built from the project above `dist`.
                if project.parent.name != "dist":
                    continue
                project = project.parent.parent
            files = (line.split(",")[0] for line in record.read_text("utf-8").splitlines())
            names = {file.split("/")[0].removesuffix(".py") for file in files if file.endswith(".py")}
            yield from ((name, project) for name in names if name.isidentifier())


class OwnCopyFinder:
    def __init__(self) -> None:
        self._installed = dict(installed_copies())

    def find_spec(self, name: str, path: Sequence[str] | None = None, target: Any = None) -> Any:
        spec = self._found_by_others(name, path and [in_own_copy(each) for each in path], target)
        if name in self._installed and not (spec and spec.has_location and place_of(spec.origin)):
            return self._from_its_sources(name, spec)
        if spec is None or not spec.has_location or (origin := in_own_copy(spec.origin)) == spec.origin:
            return spec
        if not Path(origin).exists():
            raise ModuleNotFoundError(f"No module named {name!r}", name=name)
        return importlib.util.spec_from_file_location(name, origin)

    def _found_by_others(self, name: str, path: Sequence[str] | None, target: Any) -> Any:
        later = sys.meta_path[sys.meta_path.index(self) + 1 :]
        specs = (each.find_spec(name, path, target) for each in later if hasattr(each, "find_spec"))
        return next(filter(None, specs), None)

    def _from_its_sources(self, name: str, installed: Any) -> Any:
        project = self._installed[name]
        if not project.is_dir():
            raise ModuleNotFoundError(f"No module named {name!r}", name=name)
        folders = [str(project / each) for each in ("src", "", "lib", "python")]
        if (spec := importlib.machinery.PathFinder.find_spec(name, folders)) is None:
            refuse(f"{name} is installed from the repository, from unknown sources; use `pip install -e`")
        if not spec.has_location:  # A namespace, in which other projects may have packages too.
            others = (installed and installed.submodule_search_locations) or ()
            spec.submodule_search_locations = [*(spec.submodule_search_locations or ()), *others]
        return spec


def watch_opened_files(listing: str) -> None:
    """`listing` names the files that differ between the sides."""
    changed = set(json.loads(Path(listing).read_bytes()))
    last_parts = {name.rpartition("/")[2] for name in changed}

    def notice(event: str, arguments: tuple[Any, ...]) -> None:
        if event != "open" or isinstance(arguments[0], int):
            return
        path = os.fsdecode(arguments[0])
        place = place_of(path) if path.rpartition("/")[2] in last_parts else None
        if place and place[0] != _OWN and place[1].as_posix() in changed:
            refuse(f"the baseline opened {path}, which is the candidate's; give the path from the app's file")

    sys.addaudithook(notice)


def run_the_hidden_one() -> None:
    """The environment may have a `sitecustomize` of its own."""
    spec = importlib.machinery.PathFinder.find_spec("sitecustomize")
    if spec is not None and spec.loader is not None:
        spec.loader.exec_module(importlib.util.module_from_spec(spec))


def start() -> None:
    here = str(Path(__file__).parent)
    sys.path[:] = [in_own_copy(entry) for entry in sys.path if entry != here]
    try:
        sys.meta_path.insert(0, OwnCopyFinder())
        if "changed" in _GIVEN:
            watch_opened_files(_GIVEN["changed"])
    except Exception as error:  # Python would only print it, and go on unguarded.
        refuse(f"its imports can't be led to its own copy: {error!r}")
    run_the_hidden_one()


if _GIVEN:
    start()
