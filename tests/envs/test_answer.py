import pytest
from pydantic import ValidationError

from sluicegate.core.case import Case
from sluicegate.core.episode.environment import ANSWER, Action
from sluicegate.core.errors import InvalidInput
from sluicegate.envs.answer import AnswerEnvironment, AnswerOptions

CHAT = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "2 + 2?"}]
AWKWARD = "{# x {{ y }} {target}"


def prompt(template=None, **fields):
    options, case = AnswerOptions(template=template), Case(target="SECRET", **fields)
    AnswerEnvironment.check_cases(options, [case])
    return AnswerEnvironment(options).reset(case)


def refusal(cases, **options):
    with pytest.raises(InvalidInput) as caught:
        AnswerEnvironment.check_cases(AnswerOptions(**options), [Case(**case) for case in cases])
    assert caught.value.field == "cases"
    return caught.value.message


@pytest.mark.parametrize(("reply", "task"), [("paris ", 1), ("Rome", 0)])
def test_one_reply_ends_the_episode(reply, task):
    environment = AnswerEnvironment()
    assert environment.reset(Case(input="Capital?", target="Paris")) == "Capital?"
    transition = environment.step(Action(ANSWER, {"text": reply}))
    assert (transition.done, transition.reward, transition.observation) == (True, task, None)
    assert environment.scores() == {"task": task}


LETTERED = "A. Iron\nB. Zinc"
ASKED = f"\n\n{LETTERED}\n\nAnswer with the letter of the right option."


@pytest.mark.parametrize(
    ("metadata", "template", "given", "sent"),
    [
        ({"choices": ["Iron", "Zinc"]}, None, "Which?", f"Which?{ASKED}"),
        ({"Choices": "['A) Iron', 'B) Zinc']"}, "Q: {input}", "Which?", f"Q: Which?{ASKED}"),
        (
            {"b": "Zinc", "A": "Iron", "C": ""},
            None,
            CHAT,
            [CHAT[0], {**CHAT[1], "content": f"2 + 2?{ASKED}"}],
        ),
        ({"choices": '["Iron", "Zinc"]'}, "{choices}\n{input}", "Which?", f"{LETTERED}\nWhich?"),
        ({"choices": ["Iron", "Zinc"]}, "{choices.0} or {metadata.choices.1}?", "Which?", "Iron or Zinc?"),
        ({"A": "Iron", "B": "Zinc"}, "{A} or {B}?", "Which?", "Iron or Zinc?"),
    ],
)
def test_choice_sends_the_options_once(metadata, template, given, sent):
    environment = AnswerEnvironment(AnswerOptions(match="choice", template=template))
    assert environment.reset(Case(input=given, target=1, metadata=metadata)) == sent
    assert environment.step(Action(ANSWER, {"text": "It is zinc."})).reward == 1


@pytest.mark.parametrize(
    ("metadata", "options", "advice"),
    [
        ({"choices": ["Iron", "Zinc"]}, {"match": "exact"}, "`match: choice`"),
        ({"choices": ["Iron", "Zinc"]}, {"match": "choice"}, None),
        ({"choices": ["Iron", "Zinc"]}, {"template": "{input} {choices}"}, None),
        ({"Context": "Pier nine."}, {}, None),
        ({"Context": "Pier nine."}, {"template": "{input}"}, '`template: "{Context}\\n\\n{input}"`'),
        ({"context": "Pier nine."}, {"template": "{metadata.context} {input}"}, None),
        ({"context": "The ferry left."}, {}, None),
    ],
)
def test_what_never_reaches_the_model_brings_a_warning(metadata, options, advice):
    cases = [Case(input="The ferry left. From where?", target="A", metadata=metadata)]
    warnings = AnswerEnvironment.case_warnings(AnswerOptions(**options), cases)
    assert [advice in warning for warning in warnings] == ([True] if advice else [])


def test_no_reply_scores_zero():
    environment = AnswerEnvironment()
    environment.reset(Case(input="3 + 4?", target=7))
    assert environment.scores() == {"task": 0}


def test_match_none_needs_no_target_and_gives_no_task():
    options, case = AnswerOptions(match="none"), Case(input="Write a poem.")
    AnswerEnvironment.check_cases(options, [case])
    environment = AnswerEnvironment(options)
    environment.reset(case)
    assert environment.step(Action(ANSWER, {"text": "Roses"})).done
    assert environment.scores() == {}


@pytest.mark.parametrize(
    ("given", "sent"),
    [
        (AWKWARD, AWKWARD),
        (CHAT, CHAT),
        ({"messages": CHAT}, CHAT),
        ({"order": "café"}, '{"order": "café"}'),
        ([{"role": "chef", "content": "soup"}], '[{"role": "chef", "content": "soup"}]'),
        (0, "0"),
    ],
)
def test_inputs(given, sent):
    assert prompt(input=given) == sent


@pytest.mark.parametrize(
    ("template", "fields", "sent"),
    [
        ("Q: {input}", {"input": AWKWARD}, f"Q: {AWKWARD}"),
        ("{{ input }} {{Shop name}}", {"input": "a", "metadata": {"Shop name": "{input}"}}, "a {input}"),
        ("{question}", {"input": "a"}, "a"),
        ("{input.items.0} {city}", {"input": {"items": [7], "city": "Oslo"}}, "7 Oslo"),
        ("{metadata.a}{params.b}{c}", {"metadata": {"a": 1, "c": None}, "params": {"b": False}}, "1false"),
        ('{input} as {"a": {"b": 1}} in \\boxed{}', {"input": "a"}, 'a as {"a": {"b": 1}} in \\boxed{}'),
        (r"{input} \boxed\{answer} \{{x}}", {"input": "a"}, r"a \boxed{answer} {{x}}"),
        ("Q: {input}", {"input": CHAT}, [CHAT[0], {"role": "user", "content": "Q: 2 + 2?"}]),
    ],
)
def test_templates(template, fields, sent):
    assert prompt(template, **fields) == sent


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"template": "{input} {target}"}, "can't name the target"),
        ({"template": "{{ Target.text }}"}, "can't name the target"),
        ({"template": "Answer."}, "names no field"),
        ({"match": "none", "field": "a"}, "no effect"),
        ({"match": "fuzzy"}, "'number', 'math', 'json' or 'none'"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(ValidationError, match=message):
        AnswerOptions(**options)


def test_a_missing_target_column_lists_the_columns_found():
    message = refusal([{"input": "a", "metadata": {"Solution": "x", "topic": "y"}}] * 12)
    assert (
        "cases 1 (input 'a'), 2, 3, 4, 5, 6, 7, 8, 9, 10 and 2 more; other columns found: 'Solution', 'topic'"
        in message
    )


def test_blank_targets_list_their_rows_and_zero_is_not_blank():
    cases = [{"input": "q", "target": target} for target in (0, " ", False, [], "007", ["a", ""])]
    cases[1]["id"] = "b"
    assert refusal(cases).endswith("in cases 2 (id 'b'), 4, 6")


@pytest.mark.parametrize(
    ("case", "options", "message"),
    [
        ({"target": 1, "metadata": {"text": "q"}}, {}, "no input in case 1; other columns found: 'text'"),
        ({"input": " ", "target": 1}, {"template": "Q: {input}"}, "names {input}"),
        ({"input": "q", "target": "many"}, {"match": "number"}, "needs a number"),
        ({"input": "q", "target": True}, {"match": "number"}, "needs a number"),
        ({"input": "q", "target": "{oops"}, {"match": "json"}, "needs JSON"),
        ({"input": "q", "target": 1}, {"template": "{input} {context}"}, "names {context}"),
        ({"input": "q", "target": 1}, {"template": "{input} {metadata}"}, "names {metadata}"),
        ({"input": CHAT[:1], "target": 1}, {"template": "{input}"}, "chat ends otherwise"),
    ],
)
def test_unplayable_cases(case, options, message):
    assert message in refusal([case], **options)
