"""Real `sluicegate` server processes, and a plain HTTP client for them."""

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from typing import Any, Self

import httpx

from tests.support import forks
from tests.support.forks import SLUICEGATE as SLUICEGATE
from tests.support.processes import Server, answers, free_port

CLASSIC_TASKS = ("card_completion_easy", "policy_alignment_medium", "launch_gate_hard")

Json = dict[str, Any]


def classic_cases(count: int) -> list[Json]:
    """Cases that the scripted model server can solve. Their metadata keeps them from being copies."""
    return [
        {"id": f"c{n}", "params": {"task_name": CLASSIC_TASKS[n % 3]}, "metadata": {"draw": n // 3}}
        for n in range(count)
    ]


class Process(Server):
    """`sluicegate COMMAND`, on a free loopback port. It counts as started once `probe` answers."""

    def __init__(self, *arguments: str, env: Mapping[str, str], probe: str = "/readyz") -> None:
        super().__init__()
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self._arguments, self._env, self._probe = arguments, env, probe

    def kill(self) -> None:
        if self._process is not None:
            self._process.kill()
        self.stop()

    @property
    def exit_status(self) -> int | None:
        """`None` while it runs."""
        return self._process.poll() if self._process else 0

    def _command(self) -> list[str]:
        return [SLUICEGATE, *self._arguments, "--port", str(self.port)]

    def _popen_options(self) -> dict[str, Any]:
        return {"env": {**os.environ, **self._env}}

    def _is_ready(self) -> bool:
        return answers(self.url + self._probe)


class Api(httpx.Client):
    def __init__(self, url: str, **options: Any) -> None:
        super().__init__(base_url=url, timeout=90, trust_env=False, **options)

    def read(self, path: str, **params: Any) -> Any:
        return _body(self.get(path, params=params))

    def submit(self, path: str, body: Json | None = None) -> Any:
        return _body(self.post(path, content=None if body is None else json.dumps(body)))

    def ended(self, resource: Json, seconds: int = 180) -> Any:
        """A run or gate, once it has ended."""
        for _ in range(-(-seconds // 30)):
            resource = self.read(f"/{resource['id'].partition('_')[0]}s/{resource['id']}", wait=30)
            if resource["status"] not in ("queued", "running"):
                return resource
        raise TimeoutError(f"still going: {resource['counts']}")

    def run(self, **spec: Any) -> Any:
        return self.ended(self.submit("/runs", spec))

    def gate(self, **spec: Any) -> Any:
        return self.ended(self.submit("/gates", spec))

    def items(self, path: str, **params: Any) -> Iterator[Any]:
        page = self.read(path, **params)
        yield from page["items"]
        while page["next_cursor"]:
            page = self.read(path, **params, cursor=page["next_cursor"])
            yield from page["items"]

    def episodes(self, run_id: str) -> list[Any]:
        """With their messages and steps."""
        return [self.read(f"/episodes/{item['id']}") for item in self.items(f"/runs/{run_id}/episodes")]


def _body(response: httpx.Response) -> Any:
    assert response.is_success, response.text
    return response.json()


class Cluster:
    """A migrated database, and the processes that are started on it. `with` ends them all."""

    def __init__(self, database_url: str, redis_url: str, **env: str) -> None:
        self.env = {"SLUICEGATE_DATABASE_URL": database_url, "SLUICEGATE_REDIS_URL": redis_url, **env}
        self._stack = ExitStack()

    def start(self, *arguments: str, probe: str = "/readyz", **env: str) -> Process:
        process = Process(*arguments, env=self.env | env, probe=probe)
        self._stack.callback(process.close)
        self._stack.callback(process.kill)
        return process.start()

    def start_api(self, **env: str) -> Api:
        return self._stack.enter_context(Api(self.start("api", **env).url))

    def start_worker(self, concurrency: int = 64, **env: str) -> Process:
        return self.start("worker", "--concurrency", str(concurrency), **env)

    def __enter__(self) -> Self:
        forks.run([SLUICEGATE, "migrate"], env=os.environ | self.env).check_returncode()
        return self

    def __exit__(self, *exc_info: object) -> None:
        self._stack.close()
