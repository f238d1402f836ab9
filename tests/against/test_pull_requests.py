"""`gate --against`, from the command line to the report."""

from pathlib import Path

import pytest

from tests.against.conftest import BOT, PROMPT, prompts_sent, questions

pytestmark = pytest.mark.slow
GATE = (
    "gate",
    "agent.yaml",
    "--against",
    "main",
    "--reuse",
    "7d",
    "--no-early-stop",
    "--markdown",
    "gate.md",
)


def test_a_broken_prompt_is_blocked_and_a_harmless_one_approved(project, shell, model):
    for _ in range(2):  # The first one's report is no change.
        same = shell(*GATE)
        assert (same.code, model.seen) == (0, []), same
        assert "Nothing" in same.out and "Nothing" in Path("gate.md").read_text()

    Path("gate.md").unlink()
    project.git("switch", "--create", "breaks")
    project.commit({"prompt.txt": "Be discreet."})
    broken = shell(*GATE)
    assert broken.code == 1, broken
    assert set(prompts_sent(model)) == {PROMPT, "Be discreet."}
    report = Path("gate.md").read_text()
    assert all(told in report for told in ("Blocked", "Say word", "I would rather not say", "prompt.txt"))
    assert "differ in app:" not in report

    project.write({"prompt.txt": f"{PROMPT} Please."})
    harmless = shell(*GATE)
    assert harmless.code == 0, harmless
    assert set(prompts_sent(model)) == {f"{PROMPT} Please."}

    project.write({"cases.csv": questions(25)})
    assert shell(*GATE).code == 0
    assert sorted(prompts_sent(model)) == [PROMPT, f"{PROMPT} Please."]
    assert "1 new or changed" in Path("gate.md").read_text()


def test_a_baseline_that_reads_the_candidates_file_fails_the_gate(project, shell, model):
    fixed = BOT.replace("pathlib.Path(__file__)", f"pathlib.Path('{project.folder}/bot.py')")
    project.commit({"bot.py": fixed})
    project.write({"prompt.txt": f"{PROMPT} Please."})
    flags = (
        "--app",
        "bot.py:answer",
        "--cases",
        "cases.csv",
        "--model",
        "m",
        "--base-url",
        f"{model.url}/v1",
    )
    done = shell("gate", *flags, "--against", "main", "--json")
    assert done.code == 4, done
    assert "prompt.txt, which is the candidate's" in done.json["error"]


def test_no_play_is_reused_once_an_ignored_file_has_changed(project, shell, model):
    project.commit({".gitignore": ".env\n", "cases.csv": questions(2)})
    run = ("run", "agent.yaml", "--reuse", "7d")
    Path("agent.yaml").write_text(Path("agent.yaml").read_text().partition("policy")[0])
    for settings, calls in (("TOP_K=3", 2), ("TOP_K=3", 0), ("TOP_K=1", 2)):
        project.write({".env": settings})
        assert (shell(*run).code, len(prompts_sent(model))) == (0, calls)
