"""Every figure of docs/reference/performance.md: `EARLIER_CHECKOUT=PATH python -m benchmarks.figures`."""

import argparse
import statistics
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from functools import partial

from benchmarks import cpu, shared_gates
from benchmarks.cpu import CLAUDE, SMALL, Cost, of_driver, on_rig
from benchmarks.rig import EARLIER, NOW, Rig, releases, rig_of_each_release
from benchmarks.start_up import command_seconds

SLOW = "m,delay=0.2,spread=0.1"
PEERS = {"verifiers": "with_verifiers.py", "inspect": "with_inspect.py"}
FLOOR = "the floor"


def show(title: str, header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    lines = [header, ["---"] * len(header), *rows]
    print(f"\n{title}\n", *(f"| {' | '.join(line)} |" for line in lines), sep="\n", flush=True)


def in_turns(contenders: Mapping[str, Callable[[], Cost]], rounds: int) -> dict[str, float]:
    """The median round's milliseconds for an episode."""
    costs = [{name: sum(play().values()) for name, play in contenders.items()} for _ in range(rounds)]
    return {name: 1000 * statistics.median(each[name] for each in costs) for name in contenders}


def direct_route(fleets: Mapping[str, Rig], model: str, extra: int, rounds: int) -> dict[str, float]:
    batch = SMALL + extra
    floor = {FLOOR: partial(of_driver, "bare_loops.py", model=model, large=batch)}
    ours = {name: partial(on_rig, fleet, model=model, large=batch) for name, fleet in fleets.items()}
    return in_turns({**floor, **ours}, rounds)


def show_episodes(fleets: Mapping[str, Rig], size: float, rounds: int) -> None:
    def batch(extra: int) -> int:
        return SMALL + round(extra * size)

    instant = direct_route(fleets, "m", round(1280 * size), rounds)
    slow = direct_route(fleets, SLOW, round(320 * size), 1)
    rows = [
        [replies, *(f"{ms[name]:.1f}" for name in (FLOOR, NOW, EARLIER))]
        + [f"{ms[NOW] / ms[name]:.2f}" for name in (FLOOR, EARLIER)]
        for replies, ms in (("Instant", instant), ("In 0.1 to 0.3 s", slow))
    ]
    show("CPU ms for an episode", ["Replies", FLOOR, NOW, EARLIER, "× the floor", "× earlier"], rows)
    hosted = {
        "openai/gpt-4o-mini": (NOW, "openai/gpt-4o-mini", 512),
        "Anthropic": (NOW, CLAUDE, 128),
        f"Anthropic, {EARLIER}": (EARLIER, CLAUDE, 64),
    }
    others = {
        name: partial(on_rig, fleets[release], model="m", large=batch(extra), hosted=model)
        for name, (release, model, extra) in hosted.items()
    } | {
        name: partial(of_driver, script, model="m", large=batch(64), environment=name)
        for name, script in PEERS.items()
    }
    rows = [[name, f"{ms:.1f}", f"{ms / instant[NOW]:.2f}"] for name, ms in in_turns(others, 1).items()]
    show("Hosted models and peers", ["Contender", "CPU ms", "× the direct route"], rows)


def compared(name: str, figures: Mapping[str, float]) -> list[str]:
    return [name, f"{figures[NOW]:.2f}", f"{figures[EARLIER]:.2f}", f"{figures[NOW] / figures[EARLIER]:.2f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=float, default=1, help="scales the loads; under 1, for a trial")
    size, began = parser.parse_args().size, time.monotonic()
    rounds = 3 if size >= 1 else 1
    if EARLIER not in releases():
        sys.exit("name a checkout of the release to compare with in EARLIER_CHECKOUT")
    for name in PEERS:
        cpu.python_with(name)
    rows = [compared(f"`{name}`, CPU s", seconds) for name, seconds in command_seconds(rounds).items()]
    with rig_of_each_release() as fleets:
        for fleet in fleets.values():
            shared_gates.warm_up(fleet)
        gates, cases = round(shared_gates.GATES * size), round(shared_gates.LARGE_CASES * size)
        many = {name: shared_gates.many(fleet, gates) for name, fleet in fleets.items()}
        large = {name: shared_gates.large(fleet, cases) for name, fleet in fleets.items()}
    rows += [compared(f"{gates} gates, × a run", many), compared(f"{cases:,} cases, s to a call", large)]
    show("Gates and commands", ["Load", NOW, EARLIER, "Ratio"], rows)
    with rig_of_each_release() as fleets:  # New ones, as PostgreSQL goes on tidying up after a large gate.
        show_episodes(fleets, size, rounds)
    print(f"\nIt took {time.monotonic() - began:.0f} s.")


if __name__ == "__main__":
    main()
