"""Small environments served by the official `openenv` package.

With the `openenv_servers` fixture:

    server = openenv_servers.serve("guess", capacity=1)
    server.url, server.sessions()

- `guess`: reset takes `secret` (7). The action is `{"number": 1..100}`; the observation has `hint` and
  `guesses`. The right number ends the episode with reward 1, the third wrong one with 0. On 13 the step
  raises, and on 66 the action's validator does.
- `rotating`: the same, but each reset ignores its params and opens differently.
- `counter`: has tools. Reset takes `goal` (5). `add(amount)` counts up, and `hand.in()` (offered to models as
  `hand_in`) ends the episode, with reward 1 if the count is the goal.
- `counter_subclassed`: the same, behind its own action class.
"""

import json
import os
import sys
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from tests.support.processes import Server, answers, free_port, open_local

NO_ANALYTICS = {
    "GRADIO_ANALYTICS_ENABLED": "False",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "HF_HUB_OFFLINE": "1",
    "FASTMCP_CHECK_FOR_UPDATES": "off",
}


@dataclass(frozen=True)
class Served:
    url: str

    def sessions(self) -> int:
        """How many environments the server holds right now."""
        with open_local(f"{self.url}/sessions", timeout=10) as reply:
            return int(json.load(reply))


class OpenEnvServers(Server):
    """One process for any number of servers, because the package takes seconds to import."""

    start_timeout = 120

    def __init__(self) -> None:
        super().__init__()
        self._port = free_port()
        self._url = f"http://127.0.0.1:{self._port}"
        self._serial = count()

    def serve(self, name: str, *, capacity: int = 64) -> Served:
        """A new server with no sessions, under its own path."""
        path = f"{name}-{next(self._serial)}"
        open_local(f"{self._url}/serve?name={name}&capacity={capacity}&path={path}", b"", timeout=30).close()
        return Served(f"{self._url}/{path}")

    def _command(self) -> list[str]:
        return [sys.executable, str(Path(__file__).with_name("openenv_environments.py")), str(self._port)]

    def _popen_options(self) -> dict[str, object]:
        return {"env": os.environ | NO_ANALYTICS}

    def _is_ready(self) -> bool:
        return answers(f"{self._url}/openapi.json")
