"""The baseline is the revision's: neither the candidate in disguise, nor crippled."""

import json
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from sluicegate.specs.app import LEFT_ITS_COPY
from sluicegate_cli.against import ignored
from sluicegate_cli.against.outcomes import baseline_runs
from sluicegate_cli.requests.agent_flags import AgentFlags
from tests.against.comparing import APP, app_of, identity, make_environment, refusal, run_in, sides
from tests.against.conftest import Repository, questions

pytestmark = pytest.mark.slow


def test_the_baseline_has_the_revisions_model_prompt_and_settings(repository):
    repository.commit({"agent.yaml": "agent: {model: a, system_prompt: old, params: {top_p: 0.5}}"})
    repository.write({"README.md": "no part of it"})
    assert not sides().differs
    repository.write({"agent.yaml": "agent: {model: b, system_prompt: new}"})
    found = sides(flags=AgentFlags(param=["seed=1"]))
    assert found.baseline == {"model": "a", "system_prompt": "old", "params": {"top_p": 0.5, "seed": 1}}
    assert found.candidate == {"model": "b", "system_prompt": "new", "params": {"seed": 1}}
    assert (found.differs, found.notices) == (True, "")
    (repository.folder / "agent.yaml").rename("renamed.yaml")
    assert sides(spec="renamed.yaml").baseline["model"] == "a"


def test_sides_that_could_never_differ_are_refused(repository):
    repository.commit({"agent.yaml": "agent: a", "url.yaml": "agent: {app: 'http://127.0.0.1:1/ask'}"})
    assert not sides(spec="url.yaml").differs
    repository.write({"server.py": "changed", "two.yaml": "baseline: a\ncandidate: b"})
    assert "runs elsewhere" in refusal(spec="url.yaml")
    assert "needs an app" in refusal(spec=None, model="a")
    assert "both sides" in refusal(flags=AgentFlags(system_prompt="from a file"))
    assert "one `agent`" in refusal(spec="two.yaml")


def test_the_checkout_is_not_touched(repository):
    repository.commit(APP)
    repository.write({"bot.py": "staged = 1"})
    repository.git("add", "bot.py")

    def state():
        paths = (path for path in repository.folder.rglob("*") if ".sluicegate" not in path.parts)
        return {path: path.stat().st_mtime_ns for path in paths}

    before = state()
    assert (sides().copy / "bot.py").read_text() == ""
    assert state() == before


def test_any_file_of_the_repository_is_a_change_even_one_that_git_overlooks(repository):
    repository.commit({f"app/{name}": text for name, text in APP.items()} | {"prompts/a.txt": "old"})
    assert not sides(spec="app/agent.yaml").differs
    repository.git("update-index", "--assume-unchanged", "prompts/a.txt")
    repository.write({"prompts/a.txt": "new"})
    found = sides(spec="app/agent.yaml")
    assert found.differs and identity(found.baseline) != identity(found.candidate)
    assert run_in(found.baseline, "print(open('../prompts/a.txt').read())").stdout == "old\n"


def test_an_identity_depends_on_content_alone(repository, tmp_path, monkeypatch):
    repository.commit(APP | {".gitignore": "index\n"})
    repository.write({"bot.py": "better = 1", "index": "here only"})
    as_candidate = identity(sides().candidate)
    repository.commit()
    repository.git("clone", ".", tmp_path / "runner")
    monkeypatch.chdir(tmp_path / "runner")
    Repository(tmp_path / "runner").write({"cases.csv": questions(4)})
    found = sides("origin/main", flags=AgentFlags(interpreter=sys.executable))
    assert identity(found.baseline) == identity(found.candidate) == as_candidate
    Repository(tmp_path / "runner").write(
        {"agent.yaml": "agent: {app: {python: 'bot.py:answer', interpreter: x}}"}
    )
    assert identity(sides("origin/main").candidate) != as_candidate


def test_an_identity_follows_the_ignored_files_that_the_app_answers_by(repository):
    repository.commit(APP | {"bot.py": "load('index')", ".gitignore": "index/\nhtmlcov/\n.env\n"})
    repository.write({"index/a": "vectors", ".env": "TOP_K=3\nOUR_API_KEY=one", "README.md": "Hello"})
    first = identity(sides().baseline)
    repository.write({"htmlcov/a": "unrelated", ".env": "TOP_K=3\nOUR_API_KEY=two"})
    assert identity(sides().baseline) == first
    repository.write({".env": "TOP_K=1"})
    second = identity(sides().baseline)
    repository.write({"index/a": "rebuilt"})
    assert len({each.definition for each in (first, second, identity(sides().baseline))}) == 3


def test_cases_that_the_app_reads_are_part_of_it(repository):
    repository.commit(APP | {"bot.py": "known = open('cases.csv')"})
    repository.write({"cases.csv": questions(4)})
    found = sides()
    assert identity(found.baseline) != identity(found.candidate)


FINDER = """
import importlib.util, sys
class Finder:
    def find_spec(self, name, path=None, target=None):
        return importlib.util.spec_from_file_location(name, {!r}) if name == "mapped" else None
sys.meta_path.append(Finder())
"""


def test_each_side_imports_its_own_copy(repository, tmp_path, monkeypatch):
    top = repository.folder
    modules = (
        "libs/a/src/by_pth",
        "libs/b/mapped",
        "libs/c/on_path",
        "libs/d/src/installed",
        "libs/e/inserted",
    )
    files = [f"{module}/__init__.py" for module in modules]
    repository.commit(APP | dict.fromkeys(files, "side = 'old'"))
    repository.write(dict.fromkeys(files, "side = 'new'") | {"libs/b/mapped/added.py": ""})
    site = make_environment(top / ".venv")
    origin = json.dumps({"url": (top / "libs/d").as_uri(), "dir_info": {}})
    for name, text in {
        "a.pth": f"{top}/libs/a/src\nimport finder\n",
        "finder.py": FINDER.format(str(top / files[1])),
        "installed/__init__.py": "side = 'stale'",
        "installed-1.dist-info/direct_url.json": origin,
        "installed-1.dist-info/RECORD": "installed/__init__.py,,\n",
        "sitecustomize.py": "print('customized')",
    }.items():
        repository.write({site / name: text})
    monkeypatch.setenv("PYTHONPATH", str(top / "libs/c"))
    code = f"import sys; sys.path.insert(0, '{top}/libs/e')\n"
    code += "".join(f"print(__import__('{Path(module).name}').side)\n" for module in modules)
    found = sides()
    for agent, side in ((found.baseline, "old"), (found.candidate, "new")):
        done = run_in(agent, code, python=".venv/bin/python")
        assert done.stdout.split() == ["customized", *[side] * 5], done.stderr
    assert "No module named" in run_in(found.baseline, "import mapped.added", ".venv/bin/python").stderr


def test_paths_into_the_working_tree_are_moved_or_stop_the_baseline(repository, monkeypatch):
    prompt = repository.folder / "prompt.txt"
    (repository.folder / "link").symlink_to(prompt)
    repository.commit(APP | {"prompt.txt": "old"})
    repository.write({"prompt.txt": "new"})
    monkeypatch.setenv("PROMPT", str(prompt))
    baseline = sides().baseline
    reading = "import os; print(open('link').read(), open(os.environ['PROMPT']).read())"
    assert run_in(baseline, reading).stdout == "old old\n"
    done = run_in(baseline, f"try: open('{prompt}')\nexcept BaseException: pass")
    assert (done.returncode, "is the candidate's" in done.stderr) == (LEFT_ITS_COPY, True)


def test_the_baseline_gets_ignored_files_but_shares_no_writes(repository, tmp_path, monkeypatch):
    monkeypatch.setattr(ignored, "_MOST_BYTES", 100)
    repository.commit(APP | {".gitignore": "index/\nlarge\n"})
    repository.write(
        {"index/a": "vectors", "large": "x" * 101, ".env": "A=1", "new.txt": "", "../data": "near"}
    )
    found = sides()
    seen = [(found.copy / name).read_text()[:7] for name in ("index/a", "large", ".env", "../data")]
    assert seen == ["vectors", "xxxxxxx", "A=1", "near"]
    assert not (found.copy / "new.txt").exists() and not (found.copy / ".sluicegate").exists()
    (found.copy / "index/a").write_text("the baseline's")
    assert Path("index/a").read_text() == "vectors"
    assert "ignored files, in index, large" in found.notices and "shared: large" in found.notices


def test_the_baseline_never_runs_the_candidates_build(repository):
    spec = "agent: {app: {command: [node, %s]}}"
    files = {
        "agent.yaml": spec % "dist/bot.js",
        "start.yaml": spec % "start.js",
        "start.js": "",
        "lib/a.ts": "old",
    }
    repository.commit(files | {".gitignore": "dist/\nnode_modules/\n"})
    repository.write({"dist/bot.js": "", "lib/a.ts": "new", "node_modules/other/index.js": "theirs"})
    (repository.folder / "node_modules/lib").symlink_to("../lib")
    assert "main has no dist/bot.js" in refusal()
    copy = sides(spec="start.yaml").copy
    assert not (copy / "dist").exists()
    assert [(copy / "node_modules" / name).read_text() for name in ("lib/a.ts", "other/index.js")] == [
        "old",
        "theirs",
    ]
    repository.write({"package.json": '{"dependencies": {"other": "2"}}'})
    assert "package.json" in refusal(spec="start.yaml")


def test_a_submodule_is_at_the_revisions_commit(repository, tmp_path):
    prompts = Repository(tmp_path / "prompts")
    prompts.commit({"a.txt": "old"})
    repository.git("submodule", "add", prompts.folder, "prompts")
    repository.commit(APP)
    assert not sides().differs
    Repository(repository.folder / "prompts").commit({"a.txt": "new"})
    found = sides()
    assert (found.differs, (found.copy / "prompts/a.txt").read_text()) == (True, "old")
    repository.git("rm", "--force", "prompts")
    assert (sides().copy / "prompts/a.txt").read_text() == "old"


def test_filters_apply_and_a_pointer_for_data_is_refused(repository):
    pointer = "version https://git-lfs.github.com/spec/v1\n"
    repository.commit(APP | {".gitattributes": "*.bin filter=lfs\n", "index.bin": pointer})
    repository.write({"index.bin": "data\n", "bot.py": "changed = 1"})
    assert "git lfs fetch" in refusal()
    repository.git("config", "filter.lfs.smudge", "echo data")
    assert (sides().copy / "index.bin").read_text() == "data\n"


def test_other_dependencies_need_their_own_interpreter(repository, tmp_path):
    project = "[project]\ndependencies = ['a']\n"
    repository.commit(APP | {"requirements.txt": "a==1\n", "pyproject.toml": project})
    harmless = {"requirements.txt": "# pins\na==1\n", "pyproject.toml": project + "[tool.ruff]\n"}
    repository.write(harmless | {"docs/requirements.txt": "sphinx"})
    assert sides().differs
    repository.write({"requirements.txt": "a==2\n"})
    assert refusal().startswith("--baseline-interpreter: is needed, as the dependencies in requirements.txt")
    make_environment(tmp_path / "old")
    found = sides(baseline_interpreter=str(tmp_path / "old"))
    assert app_of(found.baseline).interpreter == str(tmp_path / "old/bin/python")
    assert app_of(found.candidate).interpreter is None


def test_a_configs_app_and_endpoint_are_the_revisions(repository, monkeypatch):
    config = "apps: {bot: {python: 'bot.py:%s'}}\nendpoints: {ours: {base_url: 'http://127.0.0.1:%d'}}"
    spec = "agent: {app: bot, model: m, endpoint: ours}"
    repository.commit({"config.yaml": config % ("old", 1), "bot.py": "", "agent.yaml": spec})
    monkeypatch.setenv("SLUICEGATE_CONFIG", "config.yaml")
    repository.write({"config.yaml": config % ("new", 1)})
    found = sides()
    assert [app_of(agent).python for agent in (found.baseline, found.candidate)] == [
        "bot.py:old",
        "bot.py:new",
    ]
    repository.write({"config.yaml": config % ("old", 2)})
    assert "endpoint 'ours'" in refusal()


@pytest.mark.parametrize("revision", ["origin/main", "main", "HEAD~1"])
def test_a_missing_revision_is_refused_with_a_command_that_fetches_it(
    repository, tmp_path, monkeypatch, revision
):
    repository.commit(APP)
    repository.git("switch", "--create", "change")
    repository.commit({"bot.py": "changed = 1"})
    repository.git("clone", "--depth=1", repository.folder.as_uri(), tmp_path / "shallow")
    monkeypatch.chdir(tmp_path / "shallow")
    subprocess.run(shlex.split(refusal(revision=revision).partition("fetch it with: ")[2]), check=True)
    assert (sides(revision).copy / "bot.py").read_text() == ""


def test_only_the_latest_copies_are_kept(repository):
    repository.commit({"agent.yaml": "agent: a"})
    copies = [sides().copy for _ in range(5)]
    assert [copy.exists() for copy in copies] == [False, False, True, True, True]


def test_the_baseline_alone_is_played_as_the_gate_would():
    parts = {
        "a": {"suite": "s", "limits": {"max_turns": 2}, "policy": {"paired_seeds": True, "seed": 4}},
        "b": {},
    }
    gate = {
        "baseline": "old",
        "candidate": "new",
        "cases": [1],
        "scorers": [{"type": "pairwise"}],
        "parts": parts,
    }
    shared = {"agent": "old", "scorers": []}
    assert list(baseline_runs(gate)) == [
        shared | {"suite": "s", "limits": {"max_turns": 2}, "paired_seed": 4},
        shared | {"cases": [1], "limits": {}},
    ]
