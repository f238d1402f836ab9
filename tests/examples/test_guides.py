"""The README's and the guides' commands print what the pages show."""

import re

import pytest
import yaml
from jsonschema import Draft202012Validator

from sluicegate_cli.requests.spec_schema import spec_schema
from tests.examples.guides import PAGES, comparable, replayed
from tests.examples.terminal import EXAMPLES, Terminals
from tests.support.programs import require

GUIDES = {page.stem: page.read_text() for page in PAGES}


def specs_in(guide):
    return [yaml.safe_load(text) for text in re.findall(r"```yaml\n(.*?)```", GUIDES[guide], re.DOTALL)]


@pytest.mark.timeout(900)
@pytest.mark.parametrize("guide", GUIDES)
def test_the_commands_print_what_the_page_shows(guide, tmp_path):
    require("git")
    require("curl")
    with Terminals(tmp_path) as terminals:
        fresh = replayed(GUIDES[guide], terminals)
    assert comparable(fresh) == comparable(GUIDES[guide]), "`python -m tests.examples.guides` rewrites it"


def test_only_ids_times_and_line_breaks_may_differ():
    shown = "gate_cryp6qd13y00095s on 2026-12-30 at 09:10: after 30 of\n100 cases"
    assert comparable(shown) == comparable(
        "gate_0123456789abcdef on 2027-01-02 at 17:45: after 30 of 100 cases"
    )
    assert comparable(shown) != comparable(shown.replace("after 30", "after 31"))


def test_the_app_guides_spec_is_valid():
    [spec] = specs_in("app")
    Draft202012Validator(spec_schema()).validate(spec)


def test_the_tools_guide_quotes_its_example():
    example = yaml.safe_load((EXAMPLES / "support_agent.yaml").read_text())
    tools, conversation = specs_in("tools")
    [tool], [case] = tools["environment"]["options"]["tools"], conversation["cases"]
    assert tool in example["environment"]["options"]["tools"]
    assert case in example["cases"]
