"""What a block may name."""

from collections.abc import Callable, Mapping

from docs.generate import api, classes, command, fields, lists
from docs.generate.table import Table

SOURCES: Mapping[str, Callable[..., Table]] = {
    "fields": fields.fields,
    "settings": fields.settings,
    "members": classes.members,
    "values": classes.values,
    "commands": command.commands,
    "flags": command.flags,
    "routes": api.routes,
    "rubrics": lists.rubrics,
    "metrics": lists.metrics,
    "action-inputs": lists.action_inputs,
}
