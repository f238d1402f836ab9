import sys

import pytest

from sluicegate.config import Config
from sluicegate.core.errors import InvalidInput
from sluicegate.envs.catalog import BUILT_IN, profile_of
from sluicegate.registry import load_registry

HEAD = """
from sluicegate import *

class Base(Environment):
    def reset(self, case): ...
    def step(self, action): ...
    def scores(self): ...

"""
MINE = "class Mine(Base):\n    name = 'mine'\n"


def load(tmp_path, source, name="mine.py"):
    (tmp_path / name).write_text(source)
    return load_registry(Config(plugins=[str(tmp_path / name)] * 2))


def test_a_requests_name_is_looked_up_and_never_imported():
    registry = load_registry(Config())
    assert all(profile_of(registry.environment(name)).session != "plugin" for name in BUILT_IN)
    with pytest.raises(InvalidInput, match=r"choose from .*answer, .*release"):
        registry.environment("this")
    assert "this" not in sys.modules


def test_a_file_gives_the_classes_it_defines_and_may_import_its_neighbours(tmp_path, capsys):
    (tmp_path / "beside_json.py").write_text(HEAD + "class Other(Base):\n    name = 'other'")
    registry = load(
        tmp_path, f"import json\nfrom beside_json import *\nprint(json.dumps(1))\n{MINE}", "json.py"
    )
    assert "other" not in registry.environments
    assert registry.environment("mine").__name__ == "Mine"
    assert profile_of(registry.environment("mine")).session == "plugin"
    assert capsys.readouterr() == ("", "1\n")


def test_entry_points_and_module_names_are_loaded(tmp_path):
    scorer = "class Brief(Scorer):\n    name = 'brief'\n    def score(self, trajectory): ...\n"
    (tmp_path / "installed_plugin.py").write_text(HEAD + MINE + scorer)
    (tmp_path / "named_plugin.py").write_text(HEAD + MINE.replace("mine", "named"))
    info = tmp_path / "installed_plugin-1.0.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Name: installed-plugin\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text(
        "[sluicegate.environments]\nmine = installed_plugin:Mine\n"
        "[sluicegate.scorers]\nbrief = installed_plugin:Brief\n"
    )
    sys.path.append(str(tmp_path))
    registry = load_registry(Config(plugins=["named_plugin"]))
    assert {"mine", "named"} < set(registry.environments)
    assert "brief" in registry.scorers


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("import not_installed", r"No module named 'not_installed' \(mine.py, line 9\)"),
        ("def (", r"SyntaxError: .*\(mine.py, line 9\)$"),
        ("raise SystemExit('a\\nb')", "SystemExit: a b"),
        ("", "Base in .*`name` must be"),
        ("del Base", "defines no subclass"),
        (MINE.replace("'mine'", "'release'"), "'release' is taken by the built-in one"),
        (MINE + "class Again(Mine): ...", "Again in .*'mine' is taken by Mine in"),
        (MINE.replace("'mine'", "'a b'"), "`name` must be"),
        (MINE + "class Half(Scorer):\n    name = 'half'", "must define score"),
        (MINE + "class Task(Scorer):\n    name = 'task'\n    score = None", "kept for a built-in score"),
        (MINE + "    version = 2", "`version` must be text"),
        (MINE + "    Options = dict", "subclass of sluicegate.Options"),
        (MINE + "    async def step(self, action): ...", "`step` must not be async"),
        (MINE + "    def __init__(self): ...", "`__init__` must take"),
        (MINE + "    def cases(self, options): ...", "must be a @classmethod"),
        (MINE + "    actions = ActionSpec('a')", "must be a list of ActionSpec"),
        (MINE + "    actions = [ActionSpec('a')] * 2", "two actions are named 'a'"),
        (MINE + "    actions = [ActionSpec('a b')]", "action name 'a b'"),
        (MINE + "    actions = [ActionSpec('a', '', {'n': 'int'})]", '"type": "object"'),
        (MINE + "    actions = [ActionSpec('a', '', {'type': 'object', 'required': 1})]", "required"),
    ],
)
def test_a_broken_plugin_gives_one_line_with_its_file_and_the_cause(tmp_path, source, cause):
    with pytest.raises(InvalidInput, match=cause) as raised:
        load(tmp_path, HEAD + source)
    assert "mine.py" in str(raised.value)
    assert "\n" not in str(raised.value)


@pytest.mark.parametrize(("entry", "cause"), [("absent.py", "no such file$"), ("absent", "named 'absent'$")])
def test_a_missing_plugin_is_named(entry, cause):
    with pytest.raises(InvalidInput, match=f"^plugin {entry} can't be imported: .*{cause}"):
        load_registry(Config(plugins=[entry]))
