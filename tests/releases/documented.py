"""Which of a release's recorded names its user docs didn't show. Those are no promise, and may change.

`python -m tests.releases.documented VERSION CHECKOUT` lists them in tests/data/undocumented.
"""

import json
import re
import sys
from pathlib import Path

DATA = Path(__file__).parents[1] / "data"
_CODE = re.compile(r"```.*?```|`[^`]+`", re.DOTALL)
_NAME = re.compile(r"[a-z_]\w*")


def promised_names(release):
    return _lines(release / "names.txt") - _lines(DATA / "undocumented" / f"{release.name}.txt")


def record_undocumented(release, checkout):
    shown = _names_shown(release, checkout) | {"self", "cls", "config"}
    others = sorted(fact for fact in _lines(release / "names.txt") if not _is_shown(fact, shown))
    with (DATA / "undocumented" / f"{release.name}.txt").open("x") as file:
        file.writelines(f"{fact}\n" for fact in others)


def _names_shown(release, checkout):
    """Those in the docs' code, and the operation ids, after which the docs say the client is named."""
    pages = [checkout / "README.md", *(checkout / "docs").rglob("*.md")]
    code = [
        part for page in pages if page.name != "architecture.md" for part in _CODE.findall(page.read_text())
    ]
    paths = json.loads((release / "openapi.json").read_text())["paths"].values()
    operations = {operation["operationId"] for path in paths for operation in path.values()}
    return operations | set(_NAME.findall(" ".join(code).lower()))


def _is_shown(fact, shown):
    if fact.startswith("sluicegate ") and " -" in fact:  # The docs send readers to --help for flags.
        return True
    return set(_NAME.findall(fact.lower())) <= shown


def _lines(path):
    return set(path.read_text().splitlines())


if __name__ == "__main__":
    record_undocumented(DATA / "releases" / sys.argv[1], Path(sys.argv[2]))
