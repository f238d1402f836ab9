"""The modules of its repository that a Python app imports, found without running it."""

import ast
import sys
import warnings
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

from sluicegate.agents.app_identity.listing import files_in


def imported_modules(starts: Iterable[Path], repository: Path) -> set[Path]:
    """An app can put any folder on its path, so a name that isn't beside its importer may be anywhere."""
    by_stem = defaultdict(list)
    for path in files_in(repository, "*.py"):
        by_stem[_module_path(path).name].append(path)
    found = set(starts)
    pending = list(found)
    while pending:
        importer = pending.pop()
        for level, parts in _imports_in(importer):
            if level:
                modules = _modules_at(importer.parents[min(level, len(importer.parents)) - 1], parts)
            else:
                modules = _modules_at(importer.parent, parts)
                if not modules and parts[0] not in sys.stdlib_module_names:
                    modules = [path for path in by_stem[parts[-1]] if _is_importable_as(path, parts)]
            pending += set(modules) - found
            found.update(modules)
    return found


def _imports_in(path: Path) -> Iterator[tuple[int, tuple[str, ...]]]:
    """Each name with its leading dots counted, and each package on the way to it."""
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(path.read_bytes())
    except (OSError, SyntaxError, ValueError, RecursionError):
        return
    for node in ast.walk(tree):
        match node:
            case ast.Import(names):
                level, imported = 0, [each.name for each in names]
            case ast.ImportFrom(module, names, level):
                imported = [f"{module or ''}.{each.name}" for each in names]
            case ast.Call(
                ast.Name("import_module" | "__import__") | ast.Attribute(attr="import_module"),
                [ast.Constant(str(name)), *_],
            ):
                level, imported = len(name) - len(name.lstrip(".")), [name]
            case _:
                continue
        for name in imported:
            parts = tuple(filter(None, name.split(".")))
            yield from ((level, parts[: end + 1]) for end in range(len(parts)))


def _modules_at(folder: Path, parts: tuple[str, ...]) -> list[Path]:
    place = folder.joinpath(*parts)
    return [path for path in (place / "__init__.py", place.with_name(f"{place.name}.py")) if path.is_file()]


def _is_importable_as(path: Path, parts: tuple[str, ...]) -> bool:
    module = _module_path(path)
    return (
        module.parts[-len(parts) :] == parts and not (module.parents[len(parts) - 1] / "__init__.py").exists()
    )


def _module_path(path: Path) -> Path:
    return path.parent if path.name == "__init__.py" else path.with_suffix("")
