"""The pins match pyproject.toml. They are installed with --no-deps, so pip would not notice."""

import re
import tomllib

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.deploy.manifests import DEPLOY

ROOT = DEPLOY.parent
PYPROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())
RUNTIME, BUILD = PYPROJECT["project"]["dependencies"], PYPROJECT["build-system"]["requires"]
EXTRAS = [line for extra in PYPROJECT["project"]["optional-dependencies"].values() for line in extra]
EXTRAS = [line for line in EXTRAS if not line.startswith("sluicegate[")]


def pins(name):
    return set(
        re.findall(r"^([\w.-]+)==(\S+)", (ROOT / f"requirements/{name}.txt").read_text(), re.MULTILINE)
    )


@pytest.mark.parametrize(
    ("name", "wanted"), [("runtime", RUNTIME), ("build", BUILD), ("dev", RUNTIME + EXTRAS)]
)
def test_every_dependency_is_pinned(name, wanted):
    pinned = pins(name)
    unmet = [
        str(requirement)
        for requirement in map(Requirement, wanted)
        if not any(
            package == canonicalize_name(requirement.name) and version in requirement.specifier
            for package, version in pinned
        )
    ]
    assert unmet == [], "run `make pins`"


def test_the_tests_run_on_the_versions_that_ship():
    assert pins("runtime") | pins("build") <= pins("dev")
