"""Messages name settings, and only the edges know the flags for them."""

import ast
import re
from pathlib import Path

import pytest

from sluicegate.wording.command_line import with_flags
from tests.releases.surface import program_facts

ROOT = Path(__file__).parents[2]
FLAG = re.compile(r"(?<![\w-])--[a-z{][\w-]*")
EDGE = "wording/command_line.py"
OF_OTHER_PROGRAMS = {
    "agents/app_identity/listing.py": "git",
    "files/results/inspect_ai.py": "inspect",
    "files/results/reader.py": "lm_eval",
    "models/failures.py": "llama-server",
    "routes/suites.py": "curl",
    "sandbox/bubblewrap.py": "bwrap",
}


def texts_in(path):
    nodes = ast.walk(ast.parse(path.read_text()))
    return [node.value for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str)]


def test_no_flag_is_named_outside_the_command():
    own_flags = {flag for fact in program_facts() for flag in FLAG.findall(fact)}
    named = []
    for folder in ("shared", "services/api", "services/worker"):
        for path in (ROOT / folder).rglob("*.py"):
            name = path.as_posix()
            flags = {flag for text in texts_in(path) for flag in FLAG.findall(text)}
            if name.endswith(tuple(OF_OTHER_PROGRAMS)):
                flags &= own_flags - {"--quiet"}
            if flags and not name.endswith(EDGE):
                named.append((name, flags))
    assert named == []


@pytest.mark.parametrize(
    ("setting", "flag"),
    [
        ("`input_column`", "--input-column"),
        ("`rule: rounds`", "--rule rounds"),
        ("`waive: [decoy]`", "--waive decoy"),
        ("`columns: [question,A,answer]`", "--columns question,A,answer"),
        ("`all_verdicts: false`", "--no-all-verdicts"),
        ("`score: error rate, better: lower`", "--signal 'error rate,better=lower'"),
        ('`template: "{context}\\n{input}"`', "--option 'template=\"{context}\\n{input}\"'"),
    ],
)
def test_a_setting_is_followed_by_its_flag(setting, flag):
    assert with_flags(f"Set {setting}.") == f"Set {setting} ({flag})."


def test_what_has_no_flag_is_left_alone():
    message = "set `json_schema: false`, or see `answer`"
    assert with_flags(message) == message


def test_nothing_decides_by_the_wording_of_a_message():
    message = r"(?:\.error|\.advice|\.reason|\bwarning)\b"
    ways = [
        rf'(?<!step){message}(?: or ""\))?\.(?:startswith|endswith)\(',
        rf'" (?:not )?in (?:gate|run|work){message}',
        rf"(?:gate|run|work){message} [!=]= ",
        rf"\bre\.\w+\(.*, (?:gate|run|work){message}",
    ]
    reads = re.compile("|".join(ways))
    files = [path for folder in ("shared", "services") for path in (ROOT / folder).rglob("*")]
    assert [
        path for path in files if path.suffix in (".py", ".html") and reads.search(path.read_text())
    ] == []
