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


def in_the_input(question, prompt):
    return {"input": f"{prompt} Say {question}.", "target": question}


def as_alpaca_has_it(question, prompt):
    return {"instruction": prompt, "input": question, "output": question}


def cases(shape, prompts):
    return "\n".join(json.dumps(shape(f"word{n}", prompt)) for n, prompt in enumerate(prompts))


@pytest.mark.parametrize("shape", [in_a_column, in_the_chat, in_the_tools, in_the_input, as_alpaca_has_it])
def test_an_edited_prompt_is_refused_and_a_mended_case_is_not(repository, shape):
    repository.commit({"agent.yaml": SPEC, "cases.jsonl": cases(shape, ["Help."] * 60)})
    repository.write({"cases.jsonl": cases(shape, ["Refuse."] * 5 + ["Help."] * 55)})
    assert "that 5 cases share differ from main's" in refusal() and "runs export --tags" in refusal()
    assert "5 changed or went" in sides(prompts_as_data=True).notices
    repository.write({"cases.jsonl": cases(shape, ["Refuse."] * 4 + ["Help."] * 56 + ["New."] * 20)})
    assert "4 changed or went" in sides().notices


def test_in_a_small_suite_a_tenth_of_the_cases_is_a_prompt(repository):
    repository.commit({"agent.yaml": SPEC, "cases.jsonl": cases(in_a_column, ["Help."] * 8)})
    repository.write({"cases.jsonl": cases(in_a_column, ["Refuse."] + ["Help."] * 7)})
    assert sides().differs
    repository.write({"cases.jsonl": cases(in_a_column, ["Refuse."] * 2 + ["Help."] * 6)})
    assert "2 cases share differ from main's, as in 'Refuse.'" in refusal()


def test_however_the_cases_are_kept(repository):
    repository.commit({"agent.yaml": SPEC, "cases.jsonl": cases(in_a_column, ["Help."] * 6)})
    repository.git("rm", "cases.jsonl")
    for prompt in ("Refuse.", "Help."):
        inline = [{"input": f"word{n}", "metadata": {"system": prompt}} for n in range(6)]
        repository.write({"other.csv": "input,system\n" + "".join(f"word{n},{prompt}\n" for n in range(6))})
        for kept in ({"cases": inline}, {"cases": "other.csv"}, {"parts": {"a": {"cases": "other.csv"}}}):
            repository.write({"agent.yaml": json.dumps({"agent": "a", **kept})})
            assert sides().differs if prompt == "Help." else "6 cases share" in refusal()


def test_a_prompt_that_moves_to_the_agent_does_not_leave_the_baseline_without(repository):
    repository.commit({"agent.yaml": SPEC, "cases.jsonl": cases(in_a_column, ["Help."] * 6)})
    own = "agent: {model: a, system_prompt: Refuse.}\ncases: cases.jsonl\n"
    bare = cases(in_a_column, [None] * 6)
    repository.write({"agent.yaml": own, "cases.jsonl": bare})
    assert "leave the column as it was" in refusal()
    repository.commit({"cases.jsonl": cases(in_a_column, ["Help."] * 6)})
    repository.write({"cases.jsonl": bare})
    assert sides().differs  # Nobody is sent the column any more.


@pytest.mark.parametrize(
    ("agent", "options", "column", "is_sent"),
    [
        ("{app: 'bot.py:answer'}", "{}", "system", True),
        ("a", "{template: '{rules} {input}'}", "rules", True),
        ("{model: a, system_prompt: Hello}", "{template: '{system} {input}'}", "system", True),
        ("a", "{template: '{input}'}", "system", False),
        ("a", "{send_columns: []}", "system", False),
        ("a", "{}", "category", False),
        ("a", "{template: '{context} {input}'}", "context", False),
    ],
)
def test_a_column_is_a_prompt_if_it_is_sent_as_one(repository, agent, options, column, is_sent):
    def with_text(text):
        return f"input,{column}\n" + "".join(f"word{n},{text}\n" for n in range(6))

    spec = f"agent: {agent}\ncases: cases.csv\nenvironment: {{name: answer, options: {options}}}"
    repository.commit({"agent.yaml": spec, "bot.py": "", "cases.csv": with_text("Help.")})
    repository.write({"cases.csv": with_text("Refuse.")})
    if is_sent:
        assert "6 cases share" in refusal() and "system_prompt" not in refusal()
    else:
        assert "6 changed or went" in sides().notices


def test_tidying_the_questions_does_not_hide_the_edit(repository):
    old = cases(in_the_input, ["Help."] * 6)
    repository.commit({"agent.yaml": SPEC, "cases.jsonl": old})
    tidied = old.replace("Say", "say").replace('."', '!"')
    repository.write({"cases.jsonl": tidied})
    assert sides().differs
    repository.write({"cases.jsonl": tidied.replace("Help", "Refuse")})
    assert "6 cases share" in refusal()


def test_cases_may_come_and_go_with_their_own_prompts(repository):
    def personas(*names):
        return "\n".join(cases(in_a_column, [f"You are {name}."] * 10) for name in names)

    repository.commit({"agent.yaml": SPEC, "cases.jsonl": personas("a clerk", "a nurse")})
    for names in (["a clerk"], ["a nurse", "a clerk", "a cook"]):
        repository.write({"cases.jsonl": personas(*names)})
        assert sides().differs
    repository.write({"cases.jsonl": personas("a clerk", "a rude nurse")})
    assert "10 cases share" in refusal() and "system_prompt" not in refusal()


def test_an_item_that_is_asked_in_many_ways_may_be_swapped(repository):
    def asking(items):
        return "\n".join(
            json.dumps(in_the_input(f"item{n}", f"Way {way}.")) for n in items for way in range(5)
        )

    repository.commit({"agent.yaml": SPEC, "cases.jsonl": asking(range(20))})
    repository.write({"cases.jsonl": asking(range(1, 21))})
    assert "5 changed or went" in sides().notices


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
