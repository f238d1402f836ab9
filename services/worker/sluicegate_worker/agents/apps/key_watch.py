"""Ends an app whose stand-in key a server has refused. It could catch that error, and go on crippled.

`python_host.py` loads it in the app's own interpreter, so it needs only the standard library.
"""

from __future__ import annotations

import contextlib
import os
import re
import socket
import weakref
from collections.abc import Callable
from typing import Any

KEY_REFUSED = 215
"""The exit code. The last line on stderr is then the server's name."""

STAND_INS = re.compile(rb"sluicegate-stand-in|sk-sluicegate-")
_TO_THE_PROXY = re.compile(rb"[A-Z]+ /[0-9a-f]{32}/")
_HOST = re.compile(rb"\r\nhost: *([!-~]+)", re.IGNORECASE)
_REFUSAL = re.compile(rb"HTTP/1\.[01] 40[13]")
_GOOGLES_REFUSAL = re.compile(rb"HTTP/1\.[01] 40[013]")
_LONGEST_HEAD = 16_384

_hosts: weakref.WeakKeyDictionary[Any, bytes] = weakref.WeakKeyDictionary()
"""By connection, while a request with a stand-in awaits its reply. A local server may take any key."""


def sending(send: Callable[..., Any]) -> Callable[..., Any]:
    def watched(connection: Any, data: Any, *more: Any) -> Any:
        if STAND_INS.search(data, 0, _LONGEST_HEAD) and not _TO_THE_PROXY.match(data):
            host = _HOST.search(data, 0, _LONGEST_HEAD)
            _hosts[connection] = bytes(host[1]) if host else b"a server"
        return send(connection, data, *more)

    return watched


def receiving(receive: Callable[..., Any]) -> Callable[..., Any]:
    def watched(connection: Any, *arguments: Any, **options: Any) -> Any:
        result = receive(connection, *arguments, **options)
        if result and (host := _hosts.pop(connection, None)):
            given = (result, *arguments, *options.values())
            refusal = _GOOGLES_REFUSAL if host.endswith(b".googleapis.com") else _REFUSAL
            if refusal.match(next(each for each in given if not isinstance(each, int))):
                os.write(2, b"\n%b\n" % host)
                os._exit(KEY_REFUSED)
        return result

    return watched


def watch_keys() -> None:
    places = [(socket.socket, ("send", "sendall"), ("recv", "recv_into"))]
    with contextlib.suppress(ImportError):
        import ssl

        places += [(ssl.SSLSocket, ("send", "write"), ("read",)), (ssl.SSLObject, ("write",), ("read",))]  # type: ignore[list-item]
    for owner, sends, receives in places:
        for name in (*sends, *receives):
            setattr(owner, name, (sending if name in sends else receiving)(getattr(owner, name)))
