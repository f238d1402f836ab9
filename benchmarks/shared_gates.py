"""What gates cost a service that many share: `python -m benchmarks.shared_gates [many|waiting|large…]`."""

import argparse
import json
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from typing import Any

from benchmarks.rig import Rig, rig
from tests.support.cluster import Api, classic_cases

CASES = 30
PLAIN_EPISODES = 2000
LARGE_CASES = 50_000
WATCHED_SECONDS = 15


def gate_spec(fleet: Rig, cases: list[Any], model: str = "m") -> dict[str, Any]:
    sides = {"baseline": model, "candidate": f"new-{model}"}
    agents = {side: {"model": name, "base_url": fleet.model.base_url} for side, name in sides.items()}
    return {**agents, "cases": cases}


def cpu_since(fleet: Rig, before: dict[str, float]) -> dict[str, float]:
    return {part: seconds - before[part] for part, seconds in fleet.cpu().items()}


def described(cost: dict[str, float], scale: float, unit: str) -> str:
    parts = ", ".join(f"{part} {seconds * scale:.2f}" for part, seconds in cost.items())
    return f"{sum(cost.values()) * scale:.2f} {unit} ({parts})"


def plain_run(fleet: Rig) -> dict[str, float]:
    before = fleet.cpu()
    agent = {"model": "m", "base_url": fleet.model.base_url}
    fleet.finish(fleet.api.submit("/runs", {"agent": agent, "cases": classic_cases(PLAIN_EPISODES)}))
    return cpu_since(fleet, before)


def many(fleet: Rig, options: argparse.Namespace) -> None:
    plain, spec = plain_run(fleet), gate_spec(fleet, classic_cases(CASES))
    before, began = fleet.cpu(), time.time()
    with ThreadPoolExecutor(8) as pool:
        gates = list(pool.map(lambda _: fleet.api.submit("/gates", spec), range(options.gates)))
    posted = time.time()
    fleet.finish(fleet.submit(2))
    behind = time.time() - posted
    fleet.api.ended(gates[-1], seconds=3600)
    while any(fleet.api.read("/gates", status=status, limit=1)["items"] for status in ("queued", "running")):
        time.sleep(0.5)
    cost = cpu_since(fleet, before)
    gates = [fleet.api.ended(gate) for gate in gates]
    if not all(gate["verdict"] for gate in gates):
        raise RuntimeError("a gate has no verdict")
    episodes = sum(gate["episodes_played"] for gate in gates)
    ends = sorted(datetime.fromisoformat(gate["finished_at"]).timestamp() - began for gate in gates)
    quarters = ", ".join(f"{ends[(len(ends) - 1) * n // 4]:.0f}" for n in range(5))
    ratio = sum(cost.values()) / episodes / (sum(plain.values()) / PLAIN_EPISODES)
    print(f"a plain run: {described(plain, 1000 / PLAIN_EPISODES, 'ms an episode')}")
    print(f"{len(gates)} gates: {described(cost, 1000 / episodes, 'ms an episode')}; {ratio:.2f}x")
    print(f"posted in {posted - began:.1f} s; the first verdict and each quarter of them after {quarters} s")
    print(f"a run of 2 cases behind them: {behind:.1f} s")


def waiting(fleet: Rig, _options: argparse.Namespace) -> None:
    def watch(what: str) -> None:
        before = fleet.cpu()
        time.sleep(WATCHED_SECONDS)
        print(f"{what}: {described(cpu_since(fleet, before), 100 / WATCHED_SECONDS, '% of a core')}")

    watch("nothing to do")
    for model, replies in (("m,delay=60", "no reply"), ("m,delay=20,spread=19", "replies in 1 to 39 s")):
        gate = fleet.api.submit("/gates", gate_spec(fleet, questions(1000), model))
        time.sleep(4)
        watch(f"one gate, {replies}")
        fleet.api.submit(f"/gates/{gate['id']}/cancel")
        time.sleep(4)


def questions(count: int) -> list[dict[str, str]]:
    return [{"id": f"q{n}", "input": f"Say [[{n}]].", "target": str(n)} for n in range(count)]


def large(fleet: Rig, _options: argparse.Namespace) -> None:
    body = json.dumps(gate_spec(fleet, questions(LARGE_CASES), "m,echo=0,delay=1"))
    small = fleet.submit(1)
    fleet.finish(small)
    calls, before, began, slowest = fleet.model.stats()["requests"], fleet.cpu(), time.monotonic(), 0.0
    with ThreadPoolExecutor() as pool, Api(fleet.api_process.url) as other:
        posted = pool.submit(other.post, "/gates", content=body)
        while fleet.model.stats()["requests"] == calls:
            asked = time.monotonic()
            fleet.api.read(f"/runs/{small['id']}")
            slowest = max(slowest, time.monotonic() - asked)
            if posted.done():
                posted.result().raise_for_status()
            time.sleep(0.1)
        took, cost = time.monotonic() - began, cpu_since(fleet, before)
    print(f"{LARGE_CASES:,} cases: the first call after {took:.1f} s and {described(cost, 1, 's of CPU')}")
    print(f"the slowest other request meanwhile: {slowest:.2f} s")
    fleet.api.submit(f"/gates/{posted.result().json()['id']}/cancel")


LOADS: dict[str, Callable[[Rig, argparse.Namespace], None]] = {
    "waiting": waiting,
    "many": many,
    "large": large,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"of {', '.join(LOADS)}; all by default")
    parser.add_argument("--gates", type=int, default=200)
    options = parser.parse_args()
    with rig() as fleet:
        fleet.api.gate(**gate_spec(fleet, classic_cases(CASES)))  # Lazy imports and first connections.
        for name in options.names or LOADS:
            LOADS[name](fleet, options)


if __name__ == "__main__":
    main()
