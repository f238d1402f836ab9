"""Runs in an app's own interpreter, so it needs only the standard library, of Python 3.9 or later.

It imports the function that its argument names. Then each line on stdin is a turn, answered by one on stdout.
"""

from __future__ import annotations

import asyncio
import dataclasses
import importlib
import importlib.util
import inspect
import json
import os
import sys
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any

FIELDS = ("input", "messages", "conversation_id", "params", "metadata")


def load(name: str) -> Any:
    source, _, attributes = name.rpartition(":")
    sys.path[:] = [str(Path.cwd()), *(entry for entry in sys.path if entry != str(Path(__file__).parent))]
    found = load_file(Path(source).resolve()) if source.endswith(".py") else importlib.import_module(source)
    for attribute in attributes.split("."):
        found = getattr(found, attribute)
    return found


def load_file(path: Path) -> Any:
    packages: list[str] = []
    for folder in path.parents:
        if not (folder / "__init__.py").exists():
            break
        packages.insert(0, folder.name)
    sys.path[:0] = dict.fromkeys(map(str, [path.parents[len(packages)], path.parent]))
    if packages:
        importlib.import_module(".".join(packages))
    name = ".".join([*packages, path.stem])
    if getattr(sys.modules.get(name), "__file__", None) == str(path):
        return sys.modules[name]
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec is not None and spec.loader is not None
    module = importlib.util.module_from_spec(spec)
    sys.modules.setdefault(name, module)
    spec.loader.exec_module(module)
    return module


def caller_of(function: Any) -> Callable[[dict[str, Any]], Any]:
    every = list(inspect.signature(function).parameters.values())
    named = [each for each in every if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)]
    fields = {each.name: each.name for each in named if each.name in FIELDS}
    others = [each for each in named if each.name not in FIELDS]
    required = [each.name for each in others if each.default is each.empty]
    if not fields.keys() & {"input", "messages"} and others and len(required) <= 1:
        fields[required.pop() if required else others[0].name] = "input"
    if any(each.kind is each.VAR_KEYWORD for each in every) and not fields:
        fields = {name: name for name in FIELDS}
    if required or not set(fields.values()) - {"conversation_id"}:
        raise TypeError(f"the function must take the input alone, or some of {', '.join(FIELDS)}")
    in_order = [each.name for each in named if each.kind is each.POSITIONAL_ONLY and each.name in fields]

    def call(turn: dict[str, Any]) -> Any:
        arguments = {name: turn[field] for name, field in fields.items()}
        return function(*[arguments.pop(name) for name in in_order], **arguments)

    return call


async def awaited(result: Any) -> Any:
    return (
        "".join([str(piece) async for piece in result if piece is not None])
        if inspect.isasyncgen(result)
        else await result
    )


def as_json(value: Any) -> Any:
    if hasattr(value, "model_dump"):
        return value.model_dump(mode="json")
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    return value.tolist() if hasattr(value, "tolist") else str(value)


def line_of(action: Callable[[], Any]) -> bytes:
    try:
        # Read back, so that NaN becomes null.
        said = json.loads(json.dumps({"reply": action()}, default=as_json), parse_constant=lambda _: None)
    except BaseException as error:
        cause = traceback.format_exception_only(type(error), error)[-1].strip()
        frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename != __file__]
        said = {"error": cause, "traceback": "".join(traceback.format_list(frames)) + cause}
    return json.dumps(said, ensure_ascii=False).encode(errors="replace") + b"\n"


def main() -> None:
    turns, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    name = sys.argv.pop()
    loop = asyncio.new_event_loop()  # One for good, as a client that was built at import stays bound to it.
    asyncio.set_event_loop(loop)
    callers: list[Callable[[dict[str, Any]], Any]] = []

    def send(action: Callable[[], Any]) -> None:
        replies.write(line_of(action))
        replies.flush()

    def answer() -> Any:
        result = callers[0](json.loads(turn))
        if inspect.isawaitable(result) or inspect.isasyncgen(result):
            return loop.run_until_complete(awaited(result))
        return "".join(map(str, filter(None, result))) if inspect.isgenerator(result) else result

    send(lambda: callers.append(caller_of(load(name))))
    while turn := turns.readline():
        send(answer)


if __name__ == "__main__":
    main()
