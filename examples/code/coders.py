r"""Two stand-ins for models that write code, so that the gate can be tried with no key. It needs bubblewrap.

    sluicegate gate --cases examples/code/problems.yaml --scorer tests --min-cases 12 --margin 0.4 \
      --baseline app:examples/code/coders.py:careful --candidate app:examples/code/coders.py:hasty

`hasty` is blocked, and `chatty` is approved. Twelve cases can only show a large loss, hence the margin.
"""

from pathlib import Path

import yaml

PROBLEMS = yaml.safe_load(Path(__file__).with_name("problems.yaml").read_text())
BODIES: dict[str, str] = {problem["prompt"]: problem["canonical_solution"] for problem in PROBLEMS}


def careful(input: str) -> str:
    """Continues the prompt."""
    return BODIES[input]


def chatty(input: str) -> str:
    """Gives the same code whole, in a fence."""
    return f"Here you are:\n\n```python\n{input}{BODIES[input]}\n```"


def hasty(input: str) -> str:
    """Gets only the problems about text right."""
    return BODIES[input] if "(text)" in input else "    return 0"
