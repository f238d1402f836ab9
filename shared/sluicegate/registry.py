"""The environments and scorers that a request may name.

Only the operator decides what is imported. A name from a request is looked up here, and nothing more.
"""

import hashlib
import importlib
import importlib.util
import inspect
import re
import sys
import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass, field
from functools import partial
from importlib.metadata import entry_points
from pathlib import Path
from types import ModuleType
from typing import Any, TypeAlias

from sluicegate.config import Config
from sluicegate.core.episode.environment import CHECK, ActionSpec, Environment
from sluicegate.core.episode.parameters import parameters_problem
from sluicegate.core.episode.trajectory import Scorer
from sluicegate.core.errors import InvalidInput, unknown_name
from sluicegate.core.scoring.metrics import CALL_METRICS, PATH_METRICS, TRAJECTORY
from sluicegate.core.values import Spec, clean_text
from sluicegate.envs.catalog import BUILT_IN

Plugin: TypeAlias = type[Environment] | type[Scorer]

_GROUPS = ("sluicegate.environments", "sluicegate.scorers")
_MOST_SCORE_NAMES = 100
_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,99}")
_TOOL_NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")  # what model providers accept
_CLASS_METHODS = ("cases", "check_cases", "case_warnings")
_METHODS = (*_CLASS_METHODS, "reset", "step", "reject", "scores", "score_reasons", "state", "close", "score")


@dataclass(frozen=True, slots=True)
class Registry:
    environments: Mapping[str, type[Environment]]
    scorers: Mapping[str, type[Scorer]]
    config: Config = field(default_factory=Config)
    """What it was loaded by."""

    def environment(self, name: str) -> type[Environment]:
        if name not in self.environments:
            raise InvalidInput(unknown_name("environment", name, self.environments), field="environment")
        return self.environments[name]


def load_registry(config: Config) -> Registry:
    """The built-in environments, those of installed packages, and those that the config names."""
    environments = {name: profile.environment for name, profile in BUILT_IN.items()}
    scorers: dict[str, type[Scorer]] = {}
    origins: dict[Plugin, str] = dict.fromkeys(environments.values(), "the built-in one")
    for source, load in _sources(config):
        for cls in _classes(source, load):
            origin = origins.setdefault(cls, f"{cls.__name__} in {source}")
            if problem := _class_problem(cls):
                raise InvalidInput(f"{origin}: {problem}")
            holder: Plugin
            if issubclass(cls, Environment):
                holder = environments.setdefault(cls.name, cls)
            else:
                holder = scorers.setdefault(cls.name, cls)
            if holder is not cls:
                raise InvalidInput(f"{origin}: the name {cls.name!r} is taken by {origins[holder]}")
    return Registry(environments, scorers, config)


def describe_exception(error: BaseException) -> str:
    """One line about an exception from users' code: its type, its text and where it was raised."""
    text = " ".join(clean_text(f"{type(error).__name__}: {error}").split()).removesuffix(":")
    text = text if len(text) <= 500 else f"{text[:500]}…"
    importing = (__file__, str(Path(importlib.__file__).parent), "<frozen")
    frames = [f for f in traceback.extract_tb(error.__traceback__) if not f.filename.startswith(importing)]
    return f"{text} ({Path(frames[-1].filename).name}, line {frames[-1].lineno})" if frames else text


@contextmanager
def blamed_on(environment: type[Environment]) -> Iterator[None]:
    """Around an environment's own code, as it looks at a request."""
    try:
        yield
    except InvalidInput:
        raise
    except (Exception, SystemExit) as error:
        cause = f"{environment.name} failed on this request: {describe_exception(error)}"
        raise InvalidInput(cause, field="environment") from None


def actions_problem(actions: object) -> str | None:
    """Why these can't be offered to a model as an environment's actions."""
    if not isinstance(actions, Sequence) or not all(isinstance(action, ActionSpec) for action in actions):
        return "`actions` must be a list of ActionSpec"
    names = [action.name for action in actions]
    for action in actions:
        if not isinstance(action.name, str) or not _TOOL_NAME.fullmatch(action.name):
            return f"the action name {action.name!r} must be 1 to 64 letters, digits, _ or -"
        if names.count(action.name) > 1:
            return f"two actions are named {action.name!r}"
        if problem := parameters_problem(action.parameters):
            return f"the parameters of {action.name!r} {problem}"
    return None


def _sources(config: Config) -> Iterator[tuple[str, Callable[[], object]]]:
    for group in _GROUPS:
        for point in entry_points(group=group):
            yield f"entry point {point.name} = {point.value}", point.load
    for entry in config.plugins:
        load = _import_file if entry.endswith(".py") else importlib.import_module
        yield f"plugin {entry}", partial(load, entry)


def _import_file(file: str) -> ModuleType:
    path = Path(file).resolve()
    # The same in every process, and never the name of another module, even for a file called json.py.
    name = f"{path.stem.replace('.', '_')}_{hashlib.sha256(bytes(path)).hexdigest()[:8]}"
    if name in sys.modules:
        return sys.modules[name]
    spec = importlib.util.spec_from_file_location(name, path)
    if spec is None or spec.loader is None or not path.is_file():
        raise FileNotFoundError("there is no such file")
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))  # so that it can import the files beside it
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    try:
        spec.loader.exec_module(module)
    except BaseException:
        del sys.modules[name]
        raise
    return module


def _classes(source: str, load: Callable[[], object]) -> list[Plugin]:
    try:
        with redirect_stdout(sys.stderr):  # stdout is kept for results
            loaded: Any = load()
    except (Exception, SystemExit) as error:
        raise InvalidInput(f"{source} can't be imported: {describe_exception(error)}") from None
    if _is_plugin(loaded):
        return [loaded]
    if not isinstance(loaded, ModuleType):
        raise InvalidInput(f"{source} is neither a module nor a subclass of Environment or Scorer")
    defined = [
        cls
        for cls in vars(loaded).values()
        if _is_plugin(cls) and f"{cls.__module__}.".startswith(f"{loaded.__name__}.")
    ]
    bases = {base for cls in defined for base in cls.__mro__[1:]}
    found = [cls for cls in defined if "name" in vars(cls) or not (cls in bases or inspect.isabstract(cls))]
    if not found:
        raise InvalidInput(f"{source} defines no subclass of Environment or Scorer that has a `name`")
    return found


def _is_plugin(value: object) -> bool:
    return inspect.isclass(value) and (Environment in value.__mro__ or Scorer in value.__mro__)


def _class_problem(cls: Plugin) -> str | None:
    name = getattr(cls, "name", None)
    if not isinstance(name, str) or not _NAME.fullmatch(name):
        return f"`name` must be 1 to 100 letters, digits, _, . or -, not {name!r}"
    if inspect.isabstract(cls):
        return f"it must define {', '.join(sorted(cls.__abstractmethods__))}"
    if not isinstance(cls.version, str):
        return f"`version` must be text, not {cls.version!r}"
    if not (inspect.isclass(cls.Options) and issubclass(cls.Options, Spec)):
        return "`Options` must be a subclass of sluicegate.Options"
    for method in _METHODS:
        if inspect.iscoroutinefunction(getattr(cls, method, None)):
            return f"`{method}` must not be async; it may call asyncio.run"
    try:
        inspect.signature(cls).bind(None)
    except TypeError:
        return "`__init__` must take one argument, the options"
    return _environment_problem(cls) if issubclass(cls, Environment) else _scorer_problem(cls)


def _scorer_problem(cls: type[Scorer]) -> str | None:
    if cls.name in ("task", TRAJECTORY, *CALL_METRICS, *PATH_METRICS) or cls.name.startswith(CHECK):
        return f"the name {cls.name!r} is kept for a built-in score"
    names = cls.score_names
    are_names = isinstance(names, list | tuple) and all(
        isinstance(n, str) and _NAME.fullmatch(n) for n in names
    )
    if not are_names or len(set(names)) != len(names) or len(names) > _MOST_SCORE_NAMES:
        return f"`score_names` must list up to {_MOST_SCORE_NAMES} different names, not {names!r}"
    if cls.better not in (None, "higher", "lower"):
        return f"`better` must be 'higher' or 'lower', not {cls.better!r}"
    return None


def _environment_problem(cls: type[Environment]) -> str | None:
    for method in _CLASS_METHODS:
        if inspect.isfunction(inspect.getattr_static(cls, method)):
            return f"`{method}` must be a @classmethod"
    if not isinstance(cls.instructions, str):
        return "`instructions` must be text"
    for flag in ("replayable", "takes_replies"):
        if not isinstance(getattr(cls, flag), bool):
            return f"`{flag}` must be True or False"
    return actions_problem(cls.actions)
