"""The command's flags, for the terminal and the pages. Nothing else outside the command names one.

A message names a setting as a request has it, in backticks: `max_rounds`, or with a value `rule: rounds`.
"""

import re
import shlex
from collections.abc import Mapping

_SETTING = re.compile(r"`([a-z_.]+)(?:: ([^`]+))?`")

_NAMED_ALIKE = (
    "actions",
    "alpha",
    "columns",
    "controls",
    "encoding",
    "environment",
    "format",
    "id_column",
    "input_column",
    "interpreter",
    "logged_column",
    "match",
    "max_cases",
    "max_cost_usd",
    "max_rounds",
    "max_total_tokens",
    "min_cases",
    "paired_seeds",
    "repeats",
    "rule",
    "sheet",
    "target_column",
    "waive",
)
_NAMED_OTHERWISE = {
    "all_verdicts: false": "--no-all-verdicts",
    "baseline.base_url": "--baseline-url",
    "candidate.base_url": "--candidate-url",
    "limits.max_turns": "--max-turns",
    "logged: true": "--logged",
    "params.max_tokens": "--param max_tokens=N",
    "type: judge": "--judge MODEL",
    "type: path": "--scorer path",
}


def flag_name(setting: str) -> str:
    return f"--{setting.replace('_', '-')}"


def with_flags(message: str) -> str:
    """Each setting that the message names is followed by its flag, if it has one."""

    def explained(setting: re.Match[str]) -> str:
        flag = _NAMED_OTHERWISE.get(setting[0].strip("`")) or _flag_for(setting[1], setting[2])
        return f"{setting[0]} ({flag})" if flag else setting[0]

    return _SETTING.sub(explained, message)


def _flag_for(name: str, value: str | None) -> str | None:
    if value is None:
        return flag_name(name) if name in _NAMED_ALIKE else None
    if name in _NAMED_ALIKE:
        return f"{flag_name(name)} {shlex.quote(value.strip('[]'))}"
    if name == "score":
        signal = value.replace(", ", ",").replace(": ", "=")
        return f"--signal {shlex.quote(signal)}"
    if name == "template":
        return f"--option {shlex.quote(f'template={value}')}"
    return None


def flags_for(settings: Mapping[str, object]) -> tuple[str, ...]:
    """The arguments that give these settings, each named as its flag is. A list repeats its flag."""
    arguments: list[str] = []
    for name, value in settings.items():
        if isinstance(value, bool):
            arguments.append(flag_name(name if value else f"no_{name}"))
        elif value is not None:
            for item in value if isinstance(value, list) else [value]:
                arguments += [flag_name(name), str(item)]
    return tuple(arguments)
