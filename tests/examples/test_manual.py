"""The manual's links lead somewhere, and it stays short."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.examples import guides

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "examples/README.md", *sorted(ROOT.glob("docs/**/*.md"))]
CODE = re.compile(r"```[^\n]*\n(.*?)```", re.DOTALL)
GENERATED = re.compile(r"<!-- generated: .*?<!-- end generated -->", re.DOTALL)


def block_of(page, start):
    [block] = [block for block in CODE.findall((ROOT / page).read_text()) if block.startswith(start)]
    return block


def test_the_comparison_prints_what_the_manual_shows():
    program = block_of("docs/reference/verdicts.md", "from")
    printed = subprocess.check_output([sys.executable, "-c", program], text=True)
    assert printed == block_of("docs/reference/verdicts.md", "Blocked")


def anchors(page):
    headings = re.findall(r"^#+ (.+)", CODE.sub("", page.read_text()), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", CODE.sub("", page.read_text())):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_readme_lists_every_page():
    listed = re.findall(r"\]\(docs/(.+?)\)", (ROOT / "README.md").read_text().partition("## Manual")[2])
    assert sorted(listed) == sorted(
        str(page.relative_to(ROOT / "docs")) for page in ROOT.glob("docs/**/*.md")
    )


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_named_tests_and_benchmarks_exist(page):
    for name in re.findall(r"\b(?:tests|benchmarks)[/.][\w/.]*\w", page.read_text()):
        assert (ROOT / name).exists() or (ROOT / f"{name.replace('.', '/')}.py").exists(), name


def test_the_readme_and_the_guides_are_short():
    assert sum(len(page.read_text().split()) for page in guides.PAGES) <= 8_000


def test_what_is_written_by_hand_is_short():
    pages = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *ROOT.glob("docs/**/*.md")]
    assert sum(len(GENERATED.sub("", page.read_text()).split()) for page in pages) <= 35_000
