"""Runs in an app's own interpreter, so it needs only the standard library, of Python 3.9 or later.

It imports the function that its last argument names. Then each line on stdin is a turn, answered by one on
stdout.
"""

from __future__ import annotations

import asyncio
import contextlib
import dataclasses
import importlib
import importlib.util
import inspect
import json
import os
import re
import socket
import sys
import threading
import traceback
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar
from pathlib import Path
from typing import Any

FIELDS = ("input", "messages", "conversation_id", "params", "metadata")
UNMARKED = "unmarked"
"""Stands in the proxy's address, where `mark_model_calls` puts an episode's mark of the same length."""

_CALL_TO_THE_PROXY = re.compile(rb"POST /[0-9a-f]{32}/(?=%b/)" % UNMARKED.encode())
_mark = ContextVar("mark", default=UNMARKED)


def mark_of(conversation_id: str) -> str:
    return conversation_id[-len(UNMARKED) :]


def mark_model_calls() -> None:
    """A thread or task may outlive its episode. The mark keeps its calls from passing for the next one's."""

    def inheriting(function: Callable[..., Any]) -> Callable[..., Any]:
        mark = _mark.get()

        def run(*arguments: Any, **options: Any) -> Any:
            _mark.set(mark)
            return function(*arguments, **options)

        return run

    def start(thread: Any) -> None:
        thread.run = inheriting(thread.run)
        start_thread(thread)

    def submit(executor: Any, function: Callable[..., Any], /, *arguments: Any, **options: Any) -> Any:
        return submit_work(executor, inheriting(function), *arguments, **options)

    def marking(send: Callable[..., Any]) -> Callable[..., Any]:
        def send_marked(connection: socket.socket, data: Any, *flags: int) -> Any:
            if head := _CALL_TO_THE_PROXY.match(data):
                data = b"".join([head[0], _mark.get().encode(), data[head.end() + len(UNMARKED) :]])
            return send(connection, data, *flags)

        return send_marked

    start_thread, submit_work = threading.Thread.start, ThreadPoolExecutor.submit
    for owner, name, replacement in (
        (threading.Thread, "start", start),
        (ThreadPoolExecutor, "submit", submit),
        (socket.socket, "send", marking(socket.socket.send)),
        (socket.socket, "sendall", marking(socket.socket.sendall)),
    ):
        setattr(owner, name, replacement)


def watch_keys() -> None:
    spec = importlib.util.spec_from_file_location("key_watch", Path(__file__).with_name("key_watch.py"))
    assert spec is not None and spec.loader is not None
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    module.watch_keys()


def list_writes(listing: str) -> None:
    """Names each file that the app writes in its folder, which is then no part of the app's identity."""
    try:
        output = os.open(listing, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
    except OSError:
        return
    inside, listed = os.fsencode(Path.cwd()) + b"/", set(Path(listing).read_bytes().split(b"\0"))

    def notice(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "os.rename":
            name = arguments[1]
        elif event == "os.remove" or (event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)):
            name = arguments[0]
        else:
            return
        if not isinstance(name, int):
            path = os.path.abspath(os.fsencode(name))  # noqa: PTH100
            if path.startswith(inside) and path not in listed and b"/__pycache__/" not in path:
                listed.add(path)
                with contextlib.suppress(OSError):  # It would be raised in the app.
                    os.write(output, path + b"\0")

    sys.addaudithook(notice)


def load(name: str) -> Any:
    source, _, attributes = name.rpartition(":")
    # Its own `src` comes first, as an editable install may lead to another copy's.
    own = [str(folder) for folder in (Path.cwd(), Path.cwd() / "src") if folder.is_dir()]
    sys.path[:] = [*own, *(entry for entry in sys.path if entry != str(Path(__file__).parent))]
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


def ran_out_of_memory(error: BaseException | None) -> bool:
    chain: list[BaseException] = []
    while error is not None and error not in chain:
        chain.append(error)
        error = error.__cause__ or error.__context__
    return any(isinstance(each, MemoryError) for each in chain)


def line_of(action: Callable[[], Any]) -> bytes:
    try:
        # Read back, so that NaN becomes null.
        said = json.loads(json.dumps({"reply": action()}, default=as_json), parse_constant=lambda _: None)
    except BaseException as error:
        cause = traceback.format_exception_only(type(error), error)[-1].strip()
        frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename != __file__]
        said = {"error": cause, "traceback": "".join(traceback.format_list(frames)) + cause}
        said["out_of_memory"] = ran_out_of_memory(error)
    return json.dumps(said, ensure_ascii=False).encode(errors="replace") + b"\n"


def main() -> None:
    turns, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    name, writes_file = sys.argv.pop(), sys.argv.pop()
    loop = asyncio.new_event_loop()  # One for good, as a client that was built at import stays bound to it.
    asyncio.set_event_loop(loop)
    callers: list[Callable[[dict[str, Any]], Any]] = []

    def send(action: Callable[[], Any]) -> None:
        replies.write(line_of(action))
        replies.flush()

    def answer() -> Any:
        fields = json.loads(turn)
        _mark.set(mark_of(fields["conversation_id"]))
        result = callers[0](fields)
        if inspect.isawaitable(result) or inspect.isasyncgen(result):
            return loop.run_until_complete(awaited(result))
        return "".join(map(str, filter(None, result))) if inspect.isgenerator(result) else result

    mark_model_calls()
    watch_keys()
    list_writes(writes_file)
    send(lambda: callers.append(caller_of(load(name))))
    while turn := turns.readline():
        send(answer)


if __name__ == "__main__":
    main()
