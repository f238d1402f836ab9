"""Runs the commands of the README and the guides. To rewrite their outputs from a real run:

    python -m tests.examples.guides [PAGE…]

Each `sh` or `python` block is run, and a `text` block right below it holds what it printed. To show only some
paragraphs, give their first words after `text`, as in `text BLOCKED|Worst:1`, where `:1` keeps one entry.
Leave out those that depend on timing, such as how many episodes were played before the gate stopped.
"""

import re
import shlex
import sys
import tempfile
from pathlib import Path

from tests.examples.terminal import Terminals

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/guides/*.md"))]

_STEP = re.compile(
    r"^```(?P<language>sh|python)\n(?P<code>.*?)^```\n(?:```text ?(?P<parts>[^\n]*)\n(?P<output>.*?)^```\n)?",
    re.DOTALL | re.MULTILINE,
)
_SERVER = re.compile(r"^(python examples/stand_in.py|sluicegate serve) ", re.MULTILINE)
_EXIT_CODES = {"BLOCKED": 1, "INCONCLUSIVE": 3, "waits for people": 3}
_ID = r"\b[a-z]+_[0-9a-z]{16}\b"
_TIME = r"\d{4}-\d\d-\d\d (at )?\d\d:\d\d"


def replayed(page, terminals):
    """The page, with the outputs that its commands give now."""
    return _STEP.sub(lambda step: _replayed_step(step, terminals), page)


def comparable(page):
    """Without what differs from run to run, and wherever its lines were broken."""
    paragraphs = (" ".join(paragraph.split()) for paragraph in page.split("\n\n"))
    return re.sub(f"{_ID}|{_TIME}", "*", "\n".join(paragraphs))


def _replayed_step(step, terminals):
    code = step["code"]
    if _SERVER.search(code):
        terminals.serve(code)
        return step[0]
    done = terminals.run(code if step["language"] == "sh" else f"python -c {shlex.quote(code)}")
    expected = next((status for word, status in _EXIT_CODES.items() if word in done.stdout), 0)
    assert done.returncode == expected, f"{code}exited with {done.returncode}:\n{done.stdout}{done.stderr}"
    if step["output"] is None:
        return step[0]
    shown = _excerpt(done.stdout, step["parts"].split("|")) if step["parts"] else done.stdout.strip("\n")
    return f"{step.string[step.start() : step.start('output')]}{shown}\n```\n"


def _excerpt(output, parts):
    paragraphs = [paragraph.splitlines() for paragraph in output.strip("\n").split("\n\n")]
    shown = []
    for part in parts:
        start, _, most = part.partition(":")
        while paragraphs and not paragraphs[0][0].lstrip().startswith(start):
            del paragraphs[0]
        assert paragraphs, f"no further paragraph starts with {start!r}:\n{output}"
        lines = paragraphs.pop(0)
        shown.append("\n".join(_first_entries(lines, int(most)) if most else lines))
    return "\n\n".join(shown) + "\n…"


def _first_entries(lines, most):
    """A list has a heading, and each of its entries begins with a line that is indented by two at most."""
    starts = [number for number, line in enumerate(lines) if number and not line.startswith("   ")]
    return lines[: starts[most]] if most < len(starts) else lines


def main():
    for path in map(Path, sys.argv[1:] or PAGES):
        page = path.read_text()
        with tempfile.TemporaryDirectory() as scratch, Terminals(Path(scratch)) as terminals:
            fresh = replayed(page, terminals)
        if comparable(fresh) != comparable(page):
            path.write_text(fresh)
            print(f"Rewrote {path}")


if __name__ == "__main__":
    main()
