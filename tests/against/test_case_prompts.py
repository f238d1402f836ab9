"""A prompt that lies in the cases reaches both sides, so an edit of it can't be gated there."""

import json

import pytest

from tests.against.comparing import refusal, sides
from tests.against.conftest import prompts_sent

pytestmark = pytest.mark.slow
SPEC = "agent: a\ncases: cases.jsonl\n"


def in_a_column(question, prompt):
    return {"input": question, "target": question, "System": prompt}


def in_the_chat(question, prompt):
    chat = [
        {"role": "system", "content": f"{prompt} About {question}."},
        {"role": "user", "content": question},
    ]
    return {"input": chat, "target": question}


def in_the_tools(question, prompt):
    return {"input": question, "params": {"tools": [{"name": "find", "description": prompt}]}}


def cases(shape, prompts):
    return "\n".join(json.dumps(shape(f"word{n}", prompt)) for n, prompt in enumerate(prompts))


@pytest.mark.parametrize(
    ("shape", "told"),
    [(in_a_column, "system column"), (in_the_chat, "system message"), (in_the_tools, "list of tools")],
)
def test_an_edited_prompt_is_refused_and_a_mended_case_is_not(repository, shape, told):
    repository.commit({"agent.yaml": SPEC, "cases.jsonl": cases(shape, ["Help."] * 60)})
    repository.write({"cases.jsonl": cases(shape, ["Refuse."] * 5 + ["Help."] * 55)})
    assert f"the {told} of 5 cases differs from main's" in refusal()
    assert "5 changed or went" in sides(prompts_as_data=True).notices
    repository.write({"cases.jsonl": cases(shape, ["Refuse."] * 4 + ["Help."] * 56 + ["New."] * 20)})
    assert "4 changed or went" in sides().notices


def test_in_a_small_suite_a_tenth_of_the_cases_is_a_prompt(repository):
    repository.commit({"agent.yaml": SPEC, "cases.jsonl": cases(in_a_column, ["Help."] * 8)})
    repository.write({"cases.jsonl": cases(in_a_column, ["Refuse."] + ["Help."] * 7)})
    assert sides().differs
    repository.write({"cases.jsonl": cases(in_a_column, ["Refuse."] * 2 + ["Help."] * 6)})
    assert "of 2 cases" in refusal()


def test_however_the_cases_are_kept(repository):
    repository.commit({"agent.yaml": SPEC, "cases.jsonl": cases(in_a_column, ["Help."] * 6)})
    repository.git("rm", "cases.jsonl")
    for prompt in ("Refuse.", "Help."):
        inline = [{"input": f"word{n}", "metadata": {"system": prompt}} for n in range(6)]
        repository.write({"other.csv": "input,system\n" + "".join(f"word{n},{prompt}\n" for n in range(6))})
        for kept in ({"cases": inline}, {"cases": "other.csv"}, {"parts": {"a": {"cases": "other.csv"}}}):
            repository.write({"agent.yaml": json.dumps({"agent": "a", **kept})})
            assert sides().differs if prompt == "Help." else "of 6 cases" in refusal()


def test_a_prompt_that_moves_to_the_agent_does_not_leave_the_baseline_without(repository):
    repository.commit({"agent.yaml": SPEC, "cases.jsonl": cases(in_a_column, ["Help."] * 6)})
    own = "agent: {model: a, system_prompt: Refuse.}\ncases: cases.jsonl\n"
    bare = cases(in_a_column, [None] * 6)
    repository.write({"agent.yaml": own, "cases.jsonl": bare})
    assert "leave the column as it was" in refusal()
    repository.commit({"cases.jsonl": cases(in_a_column, ["Help."] * 6)})
    repository.write({"cases.jsonl": bare})
    assert sides().differs  # Nobody is sent the column any more.


def test_an_app_writes_its_own_prompts(repository):
    spec = "agent: {app: 'bot.py:answer'}\ncases: cases.jsonl\n"
    repository.commit({"agent.yaml": spec, "bot.py": "", "cases.jsonl": cases(in_a_column, ["Help."] * 6)})
    repository.write({"cases.jsonl": cases(in_a_column, ["Refuse."] * 6)})
    assert "6 changed or went" in sides().notices


def test_the_advice_gates_the_new_text_against_the_column(repository, shell, model):
    def spec(**settings):
        agent = {"model": "m", "base_url": f"{model.url}/v1", **settings}
        policy = {"signals": [{"score": "task", "margin": 0.3}]}
        return json.dumps({"agent": agent, "cases": "cases.jsonl", "policy": policy})

    repository.commit({"agent.yaml": spec(), "cases.jsonl": cases(in_a_column, ["Help."] * 24)})
    repository.write({"cases.jsonl": cases(in_a_column, ["Be kind."] * 24)})
    refused = shell("gate", "agent.yaml", "--against", "main")
    assert refused.code == 2 and not prompts_sent(model), refused
    repository.git("checkout", "cases.jsonl")
    repository.write({"agent.yaml": spec(system_prompt="Be kind.")})
    assert shell("gate", "agent.yaml", "--against", "main").code == 0
    assert set(prompts_sent(model)) == {"Help.", "Be kind."}
