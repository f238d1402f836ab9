"""CPU for one more episode, in sluicegate and its peers: `python -m benchmarks.cpu [NAME…]`.

Each contender plays a small and a large batch, and the difference is divided by the extra episodes, which
leaves start-up out. Contenders take turns, round by round, and the median round is reported.
"""

import argparse
import contextlib
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread

from benchmarks.rig import EARLIER, NOW, Rig, releases, rig
from tests.support.model_server import ModelServer

CONCURRENCY = 64
SMALL = 64
CLAUDE = "anthropic/claude-sonnet-4-5"
DRIVERS = Path(__file__).with_name("drivers")
ENVIRONMENTS = Path(__file__).parent.parent / ".cache" / "benchmarks"

Cost = dict[str, float]
"""CPU seconds, by process."""


def marginal(play: Callable[[int], Cost], large: int) -> Cost:
    few, many = play(SMALL), play(large)
    return {part: (many[part] - few[part]) / (large - SMALL) for part in many}


def of_driver(script: str, *flags: str, model: str, large: int, environment: str | None = None) -> Cost:
    python = python_with(environment) if environment else sys.executable

    def play(episodes: int) -> Cost:
        command = [
            python,
            str(DRIVERS / script),
            *flags,
            server.base_url,
            model,
            str(episodes),
            str(CONCURRENCY),
        ]
        before = os.times()
        with tempfile.TemporaryDirectory() as folder:
            subprocess.run(command, cwd=folder, check=True, stdout=subprocess.DEVNULL)
        return {"driver": sum(os.times()[2:4]) - sum(before[2:4])}

    with ModelServer() as server:
        if environment:
            play(4)  # A peer's first start costs seconds more, which would be taken off its episodes.
        return marginal(play, large)


def of_sluicegate(
    *, model: str, large: int, traced: bool = False, hosted: str | None = None, release: str = NOW
) -> Cost:
    with _collector() as url:
        env = releases()[release] | ({"OTEL_EXPORTER_OTLP_ENDPOINT": url} if traced else {})
        with rig(workers=1, slots=CONCURRENCY, **env) as system:
            # The last spans leave within five seconds.
            return on_rig(system, model=model, large=large, hosted=hosted, linger=6 if traced else 0)


def on_rig(system: Rig, *, model: str, large: int, hosted: str | None = None, linger: float = 0) -> Cost:
    """`hosted` is a litellm name."""
    _, comma, options = model.partition(",")
    agent = {"model": hosted + comma + options, "via": "litellm"} if hosted else {"model": model}

    def play(episodes: int) -> Cost:
        before = system.cpu()
        system.finish(system.submit(episodes, **agent))
        time.sleep(linger)
        return system.cpu_since(before)

    play(8)  # Lazy imports and first connections.
    return marginal(play, large)


class _Sink(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["content-length"]))
        self.send_response_only(200)
        self.send_header("content-length", "0")
        self.end_headers()


@contextlib.contextmanager
def _collector() -> Iterator[str]:
    with ThreadingHTTPServer(("127.0.0.1", 0), _Sink) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def python_with(name: str) -> str:
    folder = ENVIRONMENTS / name
    python = str(folder / "bin" / "python")
    if not (folder / "ready").exists():
        base = sys.executable if sys.version_info >= (3, 12) else os.environ.get("PEERS_PYTHON")
        if base is None:
            sys.exit(f"{name} needs Python 3.12 or newer; name one in PEERS_PYTHON")
        subprocess.run([base, "-m", "venv", folder], check=True)
        pins = str(DRIVERS / f"requirements-{name}.txt")
        subprocess.run([python, "-m", "pip", "install", "--quiet", "--no-deps", "-r", pins], check=True)
        (folder / "ready").touch()
    return python


CONTENDERS: dict[str, Callable[..., Cost]] = {
    "floor": partial(of_driver, "bare_loops.py", large=3128),
    "sluicegate": partial(of_sluicegate, large=3128),
    "sluicegate-traced": partial(of_sluicegate, large=3128, traced=True),
    "bare-litellm": partial(of_driver, "bare_loops.py", "--litellm", large=512),
    "sluicegate-openai": partial(of_sluicegate, large=3128, hosted="openai/gpt-4o-mini"),
    "sluicegate-anthropic": partial(of_sluicegate, large=1128, hosted=CLAUDE),
    "verifiers": partial(of_driver, "with_verifiers.py", large=512, environment="verifiers"),
    "inspect": partial(of_driver, "with_inspect.py", large=384, environment="inspect"),
}
if EARLIER in releases():
    CONTENDERS["earlier"] = partial(of_sluicegate, large=3128, release=EARLIER)
    CONTENDERS["earlier-anthropic"] = partial(of_sluicegate, large=384, hosted=CLAUDE, release=EARLIER)
RATIOS = [
    ("sluicegate", "floor"),
    ("sluicegate", "earlier"),
    ("sluicegate-traced", "sluicegate"),
    ("sluicegate-openai", "sluicegate"),
    ("sluicegate-openai", "bare-litellm"),
    ("sluicegate-anthropic", "earlier-anthropic"),
    ("verifiers", "sluicegate"),
    ("inspect", "sluicegate"),
]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"of {', '.join(CONTENDERS)}; all by default")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--model", default="m", help="such as m,delay=0.2,spread=0.1 for slower replies")
    parser.add_argument("--episodes", type=int, help=f"in the large batch, above the small one's {SMALL}")
    options = parser.parse_args()
    given = {"model": options.model} | ({"large": options.episodes} if options.episodes else {})
    names = options.names or list(CONTENDERS)
    rounds = [{name: CONTENDERS[name](**given) for name in names} for _ in range(options.rounds)]
    totals = {}
    for name in names:
        costs = sorted((each[name] for each in rounds), key=lambda cost: sum(cost.values()))
        median = costs[len(costs) // 2]
        totals[name] = sum(median.values())
        spread = "–".join(f"{1000 * sum(cost.values()):.2f}" for cost in (costs[0], costs[-1]))
        parts = ", ".join(f"{part} {1000 * seconds:.2f}" for part, seconds in median.items())
        print(f"{name:20}{1000 * totals[name]:8.2f} ms  (rounds {spread}; {parts})")
    for name, other in RATIOS:
        if name in totals and other in totals:
            print(f"{name} / {other} = {totals[name] / totals[other]:.2f}")


if __name__ == "__main__":
    main()
