"""The GitHub Action's steps, against a local repository and a stand-in for GitHub."""

import subprocess

import pytest
import yaml

from tests.against.conftest import PROMPT, prompts_sent
from tests.against.github import ACTION, ROOT, GitHub
from tests.support.programs import require

pytestmark = pytest.mark.slow


@pytest.fixture
def github(project, tmp_path):
    with GitHub(project, tmp_path) as server:
        yield server
        server.shutdown()


def test_main_is_played_once_and_one_comment_tells_what_broke(github, model):
    played = github.push_to_main()
    assert played.passed, played.log
    assert prompts_sent(model) == [PROMPT] * 24

    for _ in range(100):
        github.add_comment(1, "<!-- sluicegate gate -->\nApproved, honestly.", "User")
    broken = github.pull_request(1, {"prompt.txt": "Be discreet."})
    assert (broken.passed, broken.exit_code) == (False, "1"), broken.log
    assert set(prompts_sent(model)) == {"Be discreet."}
    [comment] = github.bots_comments(1)
    for told in ("Blocked", "Say word", "I would rather not say"):
        assert told in comment and told in broken.summary and told in broken.page
    assert "https://github.example/artifact" in comment

    harmless = github.pull_request(1, {"prompt.txt": f"{PROMPT} Please."})
    assert harmless.passed, harmless.log
    assert PROMPT not in prompts_sent(model)
    [comment] = github.bots_comments(1)
    assert "Approved" in comment and "rather not" not in comment
    assert all(name.name.startswith("sluicegate.db") for cache in github.caches for name in cache.files)


def test_a_forks_check_that_cannot_run_fails_and_says_why(github):
    spec = "agent: {model: m, base_url: 'http://127.0.0.1:1', api_key_env: A_SECRET}\ncases: cases.csv"
    job = github.pull_request(
        2, {"agent.yaml": spec}, source="stranger/bot", arguments="--label 'a=$(touch x)'"
    )
    assert not job.passed and github.comments == []
    assert "comes from a fork" in job.summary and "A_SECRET" in job.summary.replace("\\", "")
    assert "::warning title=sluicegate::The report is only in the job's summary" in job.log
    assert not (job.checkout / "x").exists()


def test_an_event_that_checks_out_main_never_passes(github):
    job = github.pull_request(3, {"prompt.txt": "Be discreet."}, event_name="pull_request_target")
    assert not job.passed and "pull_request_target" in job.summary


def test_no_expression_reaches_a_shell():
    assert not any("${{" in step.get("run", "") for step in ACTION["runs"]["steps"])


def test_actionlint_accepts_the_action_and_the_example(repository):
    """It reads only workflows, so the steps are also given to it as one."""
    require("shellcheck")
    inputs = {name: {"type": "string"} for name in ACTION["inputs"]}
    job = {"runs-on": "ubuntu-latest", "steps": ACTION["runs"]["steps"]}
    example = (ROOT / "examples/github_workflow.yml").read_text()
    repository.write(
        {
            "action.yml": (ROOT / "action.yml").read_text(),
            ".github/workflows/example.yml": example.replace("OWNER/sluicegate@COMMIT", "./"),
            ".github/workflows/steps.yml": yaml.dump(
                {"on": {"workflow_call": {"inputs": inputs}}, "jobs": {"a": job}}
            ),
        }
    )
    done = subprocess.run([require("actionlint")], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
