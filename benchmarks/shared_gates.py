"""What gates cost a service that many share: `python -m benchmarks.shared_gates [many|large|waiting…]`.

With EARLIER_CHECKOUT, that release is measured as well.
"""

import argparse
import json
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

from benchmarks.rig import EARLIER, NOW, Rig, rig_of_each_release

CASES = 30
GATES = 100
LARGE_CASES = 50_000
WATCHED_SECONDS = 15
RIGHT = "m,echo=0"


def questions(count: int) -> list[dict[str, str]]:
    return [{"id": f"q{n}", "input": f"Say [[{n}]].", "target": str(n)} for n in range(count)]


def gate_spec(fleet: Rig, cases: int, model: str = RIGHT) -> dict[str, Any]:
    sides = {"baseline": model, "candidate": f"new-{model}"}
    agents = {side: {"model": name, "base_url": fleet.model.base_url} for side, name in sides.items()}
    return {**agents, "cases": questions(cases)}


def described(cost: dict[str, float], scale: float, unit: str) -> str:
    parts = ", ".join(f"{part} {seconds * scale:.2f}" for part, seconds in cost.items())
    return f"{sum(cost.values()) * scale:.2f} {unit} ({parts})"


def warm_up(fleet: Rig) -> None:
    """Lazy imports and first connections."""
    fleet.api.gate(**gate_spec(fleet, CASES))


def many(fleet: Rig, count: int = GATES) -> float:
    """The CPU of many small gates, as a multiple of one run's with as many episodes."""
    spec, before = gate_spec(fleet, CASES), fleet.cpu()
    with ThreadPoolExecutor(8) as pool:
        gates = list(pool.map(lambda _: fleet.api.submit("/gates", spec), range(count)))
    fleet.api.ended(max(gates, key=lambda gate: gate["id"]), seconds=3600)
    while any(fleet.api.read("/gates", status=status, limit=1)["items"] for status in ("queued", "running")):
        time.sleep(0.5)
    cost = fleet.cpu_since(before)
    gates = [fleet.api.ended(gate) for gate in gates]
    if not all(gate["verdict"] for gate in gates):
        raise RuntimeError("a gate has no verdict")
    episodes, before = sum(gate["episodes_played"] for gate in gates), fleet.cpu()
    fleet.finish(fleet.api.submit("/runs", {"agent": spec["baseline"], "cases": questions(episodes)}))
    plain = fleet.cpu_since(before)
    ratio = sum(cost.values()) / sum(plain.values())
    print(f"  one run of {episodes:,} episodes: {described(plain, 1000 / episodes, 'ms an episode')}")
    print(f"  {count} gates: {described(cost, 1000 / episodes, 'ms an episode')}; {ratio:.2f} × the run")
    return ratio


def large(fleet: Rig, cases: int = LARGE_CASES) -> float:
    """The seconds from a large gate's request to its first call."""
    body = json.dumps(gate_spec(fleet, cases, f"{RIGHT},delay=1"))
    calls, before, began = fleet.model.stats()["requests"], fleet.cpu(), time.monotonic()
    with ThreadPoolExecutor() as pool:
        posted = pool.submit(fleet.api.post, "/gates", content=body, timeout=600)
        while fleet.model.stats()["requests"] == calls:
            if posted.done():
                posted.result().raise_for_status()
            time.sleep(0.05)
        took, cost = time.monotonic() - began, fleet.cpu_since(before)
    print(f"  {cases:,} cases: the first call after {took:.1f} s and {described(cost, 1, 's of CPU')}")
    fleet.api.post(f"/gates/{posted.result().json()['id']}/cancel", timeout=600).raise_for_status()
    return took


def waiting(fleet: Rig) -> float:
    """The share of a core that a gate takes while its model is slow."""

    def watch(what: str) -> float:
        before = fleet.cpu()
        time.sleep(WATCHED_SECONDS)
        cost = fleet.cpu_since(before)
        print(f"  {what}: {described(cost, 100 / WATCHED_SECONDS, '% of a core')}")
        return sum(cost.values()) / WATCHED_SECONDS

    share = watch("nothing to do")
    for model, replies in (("m,delay=60", "no reply"), ("m,delay=20,spread=19", "replies in 1 to 39 s")):
        gate = fleet.api.submit("/gates", gate_spec(fleet, 1000, model))
        time.sleep(4)
        share = watch(f"one gate, {replies}")
        fleet.api.submit(f"/gates/{gate['id']}/cancel")
        time.sleep(4)
    return share


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="of many, large and waiting; all by default")
    parser.add_argument("--gates", type=int, default=GATES)
    options = parser.parse_args()
    loads: dict[str, Callable[[Rig], float]] = {
        "waiting": waiting,
        "many": partial(many, count=options.gates),
        "large": large,
    }
    with rig_of_each_release() as fleets:
        for fleet in fleets.values():
            warm_up(fleet)
        for name in options.names or loads:
            figures = {}
            for release, fleet in fleets.items():
                print(f"{name}, {release}:", flush=True)
                figures[release] = loads[name](fleet)
            if EARLIER in figures:
                print(f"{name}: {figures[NOW] / figures[EARLIER]:.2f} × the {EARLIER}")


if __name__ == "__main__":
    main()
