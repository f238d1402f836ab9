"""The manual's commands work with only their addresses changed, and its links lead somewhere."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.cluster import Api
from tests.support.programs import require

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "examples/README.md", *sorted(ROOT.glob("docs/*.md"))]
CODE = re.compile(r"```\w*\n(.*?)```", re.DOTALL)


def block_of(page, start):
    [block] = [block for block in CODE.findall((ROOT / page).read_text()) if block.startswith(start)]
    return block


@pytest.fixture
def readme(server, model_url, tmp_path):
    shutil.copy(ROOT / "examples/data/capitals.csv", tmp_path / "questions.csv")

    def block(start):
        text = block_of("README.md", start).replace("http://127.0.0.1:8080/v1", model_url)
        return text.replace("http://127.0.0.1:8000", server.url)

    return block


def test_the_readmes_gate_says_what_a_small_suite_needs(readme, shell):
    done = shell(readme("sluicegate gate").partition("sluicegate serve")[0])
    assert done.returncode == 3, done.stderr
    assert "Inconclusive" in done.stdout


def test_the_readmes_curl_makes_a_run(readme, shell):
    require("curl")
    post, _, get = readme("curl").rpartition("curl")
    run = json.loads(shell(post).stdout)
    ended = json.loads(shell(f"curl{get}".replace("RUN_ID", run["id"])).stdout)
    assert (ended["status"], ended["scores"]["task"]["mean"]) == ("completed", 1)


def test_the_readmes_program_prints_a_verdict(readme, server, tmp_path):
    printed = subprocess.check_output([sys.executable, "-c", readme("from")], cwd=tmp_path, text=True)
    assert printed.startswith("inconclusive")
    with Api(server.url) as api:
        assert api.read("/suites/questions")["case_count"] == 40


def test_the_smallest_gate_blocks_as_the_manual_shows(shell):
    done = shell(block_of("docs/concepts.md", "sluicegate gate"))
    assert done.returncode == 1, done.stderr
    assert " ".join(block_of("docs/concepts.md", "Blocked").split()) in " ".join(done.stdout.split())


def test_the_comparison_prints_what_the_manual_shows():
    program = block_of("docs/verdicts.md", "from")
    printed = subprocess.check_output([sys.executable, "-c", program], text=True)
    assert printed == block_of("docs/verdicts.md", "Blocked")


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
    listed = re.findall(r"^\| \[.+?\]\(docs/(.+?)\)", (ROOT / "README.md").read_text(), re.MULTILINE)
    assert sorted(listed) == sorted(page.name for page in ROOT.glob("docs/*.md"))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_named_tests_and_benchmarks_exist(page):
    for name in re.findall(r"\b(?:tests|benchmarks)[/.][\w/.]*\w", page.read_text()):
        assert (ROOT / name).exists() or (ROOT / f"{name.replace('.', '/')}.py").exists(), name
