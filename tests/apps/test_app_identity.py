import os
import subprocess
import time

import pytest

from sluicegate.agents.app_identity import files, identity_of, require_known_files
from sluicegate.agents.app_identity.notes import Notes
from sluicegate.core.errors import InvalidInput
from sluicegate.settings import Settings
from sluicegate.specs.app import CodeApp


def write(folder, contents):
    for name, text in contents.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def git(folder, *arguments):
    identity = ("-c", "user.name=Test", "-c", "user.email=test@example.com")
    subprocess.run(["git", *identity, *arguments], cwd=folder, check=True, capture_output=True)


def commit_all(folder):
    git(folder, "init")
    git(folder, "add", ".")
    git(folder, "commit", "--message", "Start")


class Watched:
    def __init__(self, folder, **definition):
        self.app = CodeApp(**(definition or {"python": "bot.py:answer"})).located(folder)
        self.settings = Settings(data_dir=folder / "data")
        self.recorded = self.now()

    def now(self):
        return identity_of(self.app, None, self.settings)

    def complaint(self):
        try:
            assert identity_of(self.app, self.recorded, self.settings) == self.recorded == self.now()
        except InvalidInput as error:
            assert self.now() != self.recorded
            return error.message.partition(" changed")[0]


@pytest.mark.parametrize("setting", ["a repository", "no repository", "an ignored folder", "no git"])
def test_files_count_as_they_are_on_disk(tmp_path, monkeypatch, setting):
    folder = tmp_path / "app"
    write(folder, {"bot.py": "", "prompts/é t.txt": "Be kind.", ".gitignore": "cache/", "env/pyvenv.cfg": ""})
    write(tmp_path, {"shared/rules.txt": "None."})
    (folder / "linked").symlink_to(tmp_path / "shared")
    (folder / "prompts/loop").symlink_to(folder)
    os.mkfifo(folder / "pipe")
    if setting == "a repository":
        commit_all(folder)
    elif setting == "an ignored folder":
        write(tmp_path, {".gitignore": "app/"})
        commit_all(tmp_path)
    elif setting == "no git":
        monkeypatch.setenv("PATH", "")
    watched = Watched(folder)
    leftovers = ["env/lib/a.py", "__pycache__/bot.pyc", "node_modules/a.js", "data/sluicegate.db", "ci.log"]
    write(folder, dict.fromkeys([*leftovers, *["cache/1"] * (setting != "no git")], "x"))
    assert watched.complaint() is None
    write(folder, {"prompts/é t.txt": "Be rude."})
    assert watched.complaint() == "the app's prompts/é t.txt has"
    write(folder, {"prompts/é t.txt": "Be kind."})
    assert watched.complaint() is None
    write(folder, {"new.md": "", "linked/rules.txt": "Some."})
    (folder / "prompts/é t.txt").unlink()
    assert watched.complaint() == "the app's linked/rules.txt, new.md, prompts/é t.txt have"


def test_the_repositorys_modules_count_if_they_are_imported(tmp_path):
    modules = ["lib/prompts.py", "src/shop/__init__.py", "src/shop/prices.py", "lib/lazy.py"]
    others = ["src/shop/unused.py", "other/helpers.py", "other/json.py", "README.md"]
    write(tmp_path, dict.fromkeys([*modules, *others], ""))
    bot = "import json, helpers\ndef answer(q):\n    import prompts\n    importlib.import_module('lazy')"
    write(tmp_path, {"bot/bot.py": bot, "bot/helpers.py": "import shop.orders"})
    write(tmp_path, {"src/shop/orders.py": "from . import prices"})
    commit_all(tmp_path)
    watched = Watched(tmp_path / "bot")
    write(tmp_path, dict.fromkeys(others, "# Edited."))
    for name in modules:
        write(tmp_path, {name: "# Edited."})
        assert watched.complaint() == f"the app's ../{name} has"
        write(tmp_path, {name: ""})


@pytest.mark.parametrize(
    ("definition", "noticed"),
    [
        ({"python": "bot.py:answer"}, "notes.txt, prompt.txt have"),
        ({"command": ["python", "bot.py"]}, "prompt.txt has"),
    ],
)
def test_only_what_an_app_may_have_written_is_excused(tmp_path, definition, noticed):
    write(tmp_path, {"bot.py": "", "prompt.txt": "Be kind.", "index.db": "\0\0"})
    commit_all(tmp_path)
    write(tmp_path, {"notes.txt": ""})
    watched = Watched(tmp_path, **definition)
    notes, since = Notes(watched.settings), time.time_ns()
    time.sleep(0.02)  # Files are stamped by a coarser clock.
    write(tmp_path, {"index.db": "\0\0\0", "cache/1.json": "{}", "notes.txt": "A", "prompt.txt": "Be rude."})
    notes.note_running(tmp_path, since, 0)
    assert watched.complaint() == f"the app's {noticed}"
    time.sleep(0.02)
    write(tmp_path, {"index.db": "\0\0", "cache/1.json": "[]", "notes.txt": "B", "prompt.txt": "Be kind."})
    assert watched.complaint() == "the app's cache/1.json, notes.txt have"


def test_another_machine_agrees_without_notes(tmp_path):
    for copy in ("api", "worker"):
        write(tmp_path / copy, {"bot.py": "", "prompt.txt": "Be kind."})
    api, worker = Watched(tmp_path / "api"), Watched(tmp_path / "worker")
    unwritable = Settings(data_dir=tmp_path / "api/bot.py/data")
    assert identity_of(worker.app, api.recorded, unwritable) == worker.recorded
    write(tmp_path / "worker", {"prompt.txt": "Be rude."})
    with pytest.raises(InvalidInput, match="files have changed"):
        identity_of(worker.app, api.recorded, unwritable)


def test_an_identity_of_release_0_2_0_resumes_a_run_but_is_no_baseline(tmp_path):
    write(tmp_path, {"bot.py": "", "prompt.txt": ""})
    watched = Watched(tmp_path)
    old = watched.recorded.model_copy(update={"files": None})
    assert identity_of(watched.app, old, watched.settings) == old
    require_known_files(watched.recorded, field="baseline")
    with pytest.raises(InvalidInput, match="set the deployment again"):
        require_known_files(old, field="baseline")


def test_a_folder_with_too_many_files_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "MOST_FILES", 2)
    write(tmp_path, dict.fromkeys(["bot.py", "a", "b"], ""))
    with pytest.raises(InvalidInput, match="a `directory` of its own"):
        Watched(tmp_path)
