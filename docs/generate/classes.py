"""Tables of the Python classes that users subclass or read."""

import inspect
from enum import Enum
from pkgutil import resolve_name

from docs.generate.table import Table, described
from sluicegate.core.described import field_docstring


def members(name: str) -> Table:
    """The attributes and public methods of a class, which is named as `module:Class`."""
    owner = resolve_name(name)
    rows = [(each, field_docstring(owner, each)) for each in inspect.get_annotations(owner)]
    for each, member in vars(owner).items():
        if not each.startswith("_") and inspect.isfunction(function := getattr(member, "__func__", member)):
            _, *parameters = inspect.signature(function).parameters
            kind = "A class method. " if isinstance(member, classmethod) else ""
            if getattr(function, "__isabstractmethod__", False):
                kind = "Required. "
            rows.append((f"{each}({', '.join(parameters)})", kind + described(each, function.__doc__)))
    return Table(("Member", "Meaning"), [(f"`{each}`", described(each, text)) for each, text in rows])


def values(name: str) -> Table:
    """The values of an enum, which is named as `module:Class`."""
    enum: type[Enum] = resolve_name(name)
    rows = [(f"`{each.value}`", described(each.name, field_docstring(enum, each.name))) for each in enum]
    return Table(("Value", "Meaning"), rows)
