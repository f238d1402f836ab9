"""The token by which a server on a data folder knows the folder's owner."""

import os
from pathlib import Path

import httpx

ADDRESS_FILE = "serving-at"
TOKEN_FILE = "owner-token"


def owner_token(server: httpx.URL) -> str | None:
    """Only for the server that uses this program's data folder, and only if this user may read it."""
    try:
        folder = Path(os.environ.get("SLUICEGATE_DATA_DIR") or ".sluicegate").expanduser()
        announced = httpx.URL((folder / ADDRESS_FILE).read_text())
        token = (folder / TOKEN_FILE).read_text()
    except (OSError, ValueError, RuntimeError, httpx.InvalidURL):
        return None
    names = {announced.host, "localhost"} if announced.host in ("127.0.0.1", "::1") else {announced.host}
    is_same = server.host in names and (server.scheme, server.port) == (announced.scheme, announced.port)
    return token if is_same and token.isascii() and token.isalnum() else None
