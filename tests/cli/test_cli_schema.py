import pytest
import yaml
from jsonschema import Draft202012Validator

from sluicegate_cli.requests.spec_schema import spec_schema
from tests.cli.harness import EXAMPLES, Shell

VALIDATOR = Draft202012Validator(spec_schema())


def test_the_command_prints_a_valid_schema(tmp_path):
    printed = Shell(tmp_path)("schema").json
    Draft202012Validator.check_schema(printed)
    assert printed == VALIDATOR.schema


@pytest.mark.parametrize("path", sorted(EXAMPLES.glob("[gr][au][tn]*.yaml")), ids=lambda path: path.name)
def test_the_examples_fit(path):
    VALIDATOR.validate(yaml.safe_load(path.read_text()))


@pytest.mark.parametrize(
    ("spec", "fits"),
    [
        ("agent: {app: 'bot.py:answer', model: m}\ncases: [a.csv, {file: b.xlsx, sheet: s}]", True),
        ("agent: {app: {command: [node, bot.js], env: {A: b}}}\nscorers: [{type: path}]", True),
        ("baseline: {logged: chats.jsonl}\ncandidates: [a, {results: b.eval}, 'deployment:c']", True),
        ("parts: {a: {cases: a.csv, policy: {alpha: 0.1}}}\nenvironment: chat", True),
        ("agent: {modle: m}", False),
        ("agent: {app: {python: 'a.py:b', checkout: {}}}", False),
        ("cases: {file: a.csv, shet: s}", False),
        ("policy: {alpha: 7}", False),
        ("polcy: {}", False),
    ],
)
def test_specs_fit_as_they_are_written_and_slips_do_not(spec, fits):
    assert VALIDATOR.is_valid(yaml.safe_load(spec)) == fits
