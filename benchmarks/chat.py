"""What the `chat` environment costs and leaves behind: `python -m benchmarks.chat [cpu] [leaks] [kill]`."""

import json
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import asdict
from functools import partial
from importlib import import_module
from pathlib import Path
from statistics import median
from typing import Any

import psutil

from benchmarks.cpu import SMALL, marginal
from benchmarks.rig import Rig, rig
from sluicegate import Case
from sluicegate.envs.release import ReleaseEnvironment
from tests.support.mcp_server import McpServer
from tests.support.model_server import SOLUTIONS

Json = dict[str, Any]

_fakes = import_module("tests.api.fake_models")  # It has no annotations, so mypy mustn't follow it.
FakeModels, uses = _fakes.FakeModels, _fakes.uses


def cpu(rounds: int = 3, large: int = 928) -> None:
    """Both sides make the same eight calls. Each canned result is a release episode's first observation."""
    seen = ReleaseEnvironment().reset(Case(params={"task_name": "card_completion_easy"}))
    actions = ReleaseEnvironment.actions
    tools = [asdict(action) | ({} if action.name == "submit" else {"returns": seen}) for action in actions]
    steps = [dict(step) for step in SOLUTIONS[b"risk_note"]]
    expected = [{"name": step.pop("action_type"), "arguments": step} for step in steps]
    case = {"input": json.dumps(seen), "params": {"expected_calls": expected}}

    def play_chat(episodes: int) -> Any:
        agent = {"model": "m", "base_url": system.model.base_url}
        return system.api.submit("/runs", {"agent": agent, "cases": [case] * episodes, **_chat(tools=tools)})

    def cost(submit: Callable[[int], Any], episodes: int) -> dict[str, float]:
        before = system.cpu()
        system.finish(submit(episodes))
        return {part: seconds - before[part] for part, seconds in system.cpu().items()}

    with rig() as system:
        sides = {"release": partial(cost, system.submit), "chat": partial(cost, play_chat)}
        for play in sides.values():
            play(SMALL)
        ratios = []
        for _ in range(rounds):
            costs = {name: marginal(play, large) for name, play in sides.items()}
            for name, parts in costs.items():
                shares = ", ".join(f"{part} {1000 * seconds:.2f}" for part, seconds in parts.items())
                print(f"{name:8}{1000 * sum(parts.values()):6.2f} ms ({shares})")
            ratios.append(sum(costs["chat"].values()) / sum(costs["release"].values()))
    print(f"chat / release = {median(ratios):.2f} (rounds {min(ratios):.2f}–{max(ratios):.2f})")


def leaks() -> None:
    """500 episodes: 470 over HTTP and 30 over stdio, of which 60 are cancelled in a call."""
    with tempfile.TemporaryDirectory() as folder, FakeModels() as models, McpServer() as mcp:
        config = Path(folder, "config.yaml")
        command = [sys.executable, "-m", "mcp_server_time", "--local-timezone", "UTC"]
        config.write_text(json.dumps({"mcp_servers": {"time": {"command": command}}}))
        with rig(SLUICEGATE_CONFIG=str(config)) as system:
            worker, statuses = psutil.Process(system.workers[0].pid), Counter[str]()
            for servers, tool, episodes in (
                ([mcp.url], ("math_add", {"a": 1}), 420),
                (["time"], ("get_current_time", {"timezone": "UTC"}), 20),
                ([mcp.url], ("hang", {}), 50),
                ([mcp.url, "time"], ("hang", {}), 10),
            ):
                mcp.calls.clear()
                cases = [{"input": f"Case {n}", "target": "done"} for n in range(episodes)]
                spec = {"agent": models.agent([uses(tool), "done"]), "cases": cases, **_chat(mcp=servers)}
                run = system.api.submit("/runs", spec | {"limits": {"concurrency": 64}})
                if tool[0] == "hang":
                    while len(mcp.calls) < episodes:
                        time.sleep(0.1)
                    system.api.submit(f"/runs/{run['id']}/cancel")
                    time.sleep(8)  # Calls in flight get 3 s, and a session 3 s to close.
                statuses.update(system.api.ended(run)["counts"])
            sockets = [fd for fd in worker.net_connections() if fd.raddr and f":{fd.raddr.port}/" in mcp.url]
            print(
                f"{statuses['scored']} scored, {statuses['cancelled']} cancelled, "
                f"{statuses['errored']} errored. "
                f"Left open: {len(worker.children(recursive=True))} processes, {len(sockets)} sockets, "
                f"{len(mcp.sessions)} sessions on the server"
            )


def kill(episodes: int = 60, turns: int = 4) -> None:
    """One of two workers is killed while every episode is talking with a simulated user."""
    with FakeModels() as models, rig(workers=2, slots=episodes // 2) as system:
        agent, user = models.agent("done"), models.agent(["Go on."] * turns + ["[DONE]"])
        cases = [
            {"input": f"Case {n}", "target": "done", "params": {"goal": "Talk"}} for n in range(episodes)
        ]
        spec = {"agent": agent, "cases": cases, "limits": {"concurrency": episodes}}
        run = system.api.submit("/runs", spec | _chat(user={"agent": user}))
        while len(models.requests(user)) < episodes:
            time.sleep(0.005)
        system.workers[0].kill()
        system.finish(run)
        paid = Counter(r["messages"][0]["content"] for r in models.requests(agent))
        paid.update(r["messages"][2]["content"] for r in models.requests(user))
        again = Counter(calls - 2 * turns for calls in paid.values())
        print(f"{_resumed(system, run)} of {episodes} resumed. Episodes by calls paid again: {dict(again)}")


def _chat(**options: object) -> Json:
    return {"environment": {"name": "chat", "options": options}}


def _resumed(system: Rig, run: Json) -> int:
    return sum(episode["attempts"] > 1 for episode in system.api.items(f"/runs/{run['id']}/episodes"))


if __name__ == "__main__":
    measures: dict[str, Callable[[], None]] = {"cpu": cpu, "leaks": leaks, "kill": kill}
    for chosen in sys.argv[1:] or measures:
        measures[chosen]()
