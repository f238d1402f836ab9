"""CPU for a command that plays nothing, on a data folder: `python -m benchmarks.start_up`.

With EARLIER_CHECKOUT, that release is measured as well, in turns.
"""

import json
import os
import statistics
import subprocess
import tempfile
from collections import defaultdict
from pathlib import Path

from benchmarks.rig import EARLIER, NOW, releases
from benchmarks.shared_gates import questions
from tests.support.cluster import SLUICEGATE
from tests.support.model_server import ModelServer


def command_seconds(rounds: int) -> dict[str, dict[str, float]]:
    """The median round, by command and release."""
    seconds: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    with tempfile.TemporaryDirectory() as folder, ModelServer() as model:
        Path(folder, "cases.jsonl").write_text("\n".join(map(json.dumps, questions(200))))
        sides = ["--baseline", "old", "--candidate", "new", "--base-url", model.base_url]
        commands = {
            "gates list": ["gates", "list"],
            "gate --dry-run": ["gate", "--dry-run", "--cases", "cases.jsonl", *sides],
        }

        def run(release: str, arguments: list[str]) -> float:
            # An installed package has its bytecode, so a checkout must be allowed to write it.
            own = {"SLUICEGATE_DATA_DIR": release, "PYTHONDONTWRITEBYTECODE": "", **releases()[release]}
            before = os.times()
            command = [SLUICEGATE, *arguments]
            subprocess.run(command, cwd=folder, env=os.environ | own, check=True, capture_output=True)
            return sum(os.times()[2:4]) - sum(before[2:4])

        for release in releases():
            run(release, commands["gate --dry-run"])  # It makes the data folder.
        for _ in range(rounds):
            for name, arguments in commands.items():
                for release in releases():
                    seconds[name][release].append(run(release, arguments))
    return {
        name: {release: statistics.median(each) for release, each in by_release.items()}
        for name, by_release in seconds.items()
    }


def main() -> None:
    for name, seconds in command_seconds(rounds=5).items():
        ratio = f"; {seconds[NOW] / seconds[EARLIER]:.2f} ×" if EARLIER in seconds else ""
        print(f"{name}: " + ", ".join(f"{release} {each:.2f} s" for release, each in seconds.items()) + ratio)


if __name__ == "__main__":
    main()
