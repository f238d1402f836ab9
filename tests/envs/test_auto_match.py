"""Which match a suite's targets lead to, and what a model is shown beside the input."""

import pytest

from sluicegate.core.case import Case, with_ids
from sluicegate.core.episode.environment import ANSWER, REPLY, Action
from sluicegate.core.errors import InvalidInput
from sluicegate.envs.catalog import BUILT_IN
from sluicegate.matching.auto import class_of_each
from sluicegate.specs.agent import Agent

SENTENCES = ["You can reset it under Settings.", "Parcels leave our warehouse on the next working day"]
FRUIT = {"options": ["pear", "nail", "sock", "lamp"]}
MODEL = Agent(model="m")


def suite(targets, **fields):
    return with_ids([Case(input=f"Case {n}?", target=target, **fields) for n, target in enumerate(targets)])


def settled(cases, name="answer", has_scorer=False, **given):
    profile = BUILT_IN[name]
    options = profile.settle(profile.read_options(given), cases, has_scorer=has_scorer)
    profile.environment.check_cases(options, cases)
    return options


def played(cases, reply, name="answer", agent=MODEL, **given):
    """The prompt and the scores of the first case."""
    profile = BUILT_IN[name]
    environment = profile.environment(profile.options_for_agent(settled(cases, name, **given), agent))
    prompt = environment.reset(cases[0])
    environment.step(Action(ANSWER if name == "answer" else REPLY, {"text": reply}))
    return prompt, environment.scores()


@pytest.mark.parametrize("name", ["answer", "chat"])
@pytest.mark.parametrize(
    ("targets", "metadata", "match"),
    [
        (["A", "pear", 0], FRUIT, "choice"),
        (["B", "A"], {"A": "yes", "B": "no"}, "choice"),
        ([7, 9], {"a": 3, "b": 4}, "number"),
        ([{"a": 1}, '{"a": 2}', "[1, 2]"], {}, "json"),
        ([1, "2.5", "$1,200", "50%", "3/4", "She has 3 + 4 pens.\n#### 7"], {}, "number"),
        ([0, 1] * 3, {}, "number"),
        (["1,200", "(1,037)", "($12.50)"], {}, "number"),
        ([*range(100, 120), "N/A"], {}, "number"),
        ([*range(100, 120), "2020-01-02"], {}, "phrase"),
        ([*range(100, 120), "Apollo 10"], {}, "phrase"),
        (["(2019)", "(2020)"], {}, "phrase"),
        ([*range(100, 104), "N/A"], {}, "phrase"),
        (["(1)", "(2)"] * 3, {}, "class"),
        (["spam", "not spam", "Spam", "spam", "not_spam", "spam"], {}, "class"),
        ([True, False] * 3, {}, "class"),
        ([f"intent {n}" for n in range(50)] * 3, {}, "class"),
        ([f"intent {n}" for n in range(51)] * 3, {}, "phrase"),
        (["spam", "ham", "spam", "ham", "spam"], {}, "phrase"),
        (["2020-01-02", "1914"], {}, "phrase"),
        ([["Burma", "Myanmar"], "4 working days", SENTENCES[0]], {}, "phrase"),
    ],
)
def test_the_first_row_that_fits_counts(name, targets, metadata, match):
    assert settled(suite(targets, metadata=metadata), name).match == match


@pytest.mark.parametrize("name", ["answer", "chat"])
def test_sentences_need_a_scorer_or_a_match(name):
    with pytest.raises(InvalidInput, match=r"whole sentences.*`type: judge`.*`match`"):
        settled(suite(SENTENCES), name)
    assert settled(suite(SENTENCES), name, has_scorer=True).match == "none"
    assert settled(suite(SENTENCES), name, match="contains").match == "contains"


def test_cases_without_targets_need_a_scorer():
    with pytest.raises(InvalidInput, match="needs a target"):
        settled(suite([None]))
    assert settled(suite([None]), has_scorer=True).match == "none"


def test_a_case_keeps_the_match_that_it_names():
    cases = suite(["42"], metadata={"expected_match": "exact"})
    assert [played(cases, reply)[1]["task"] for reply in ("42", "It is 42")] == [1, 0]


@pytest.mark.parametrize("name", ["answer", "chat"])
@pytest.mark.parametrize(("reply", "task", "form"), [("spam", 1, 1), ("It's spam.", 1, 0), ("ham", 0, 1)])
def test_a_class_has_a_format_too(name, reply, task, form):
    scores = played(suite(["spam", "ham"] * 3), reply, name)[1]
    assert (scores["task"], scores["format"]) == (task, form)


def test_a_target_must_be_among_the_classes_that_are_given():
    with pytest.raises(InvalidInput, match="none of `classes` in case 2"):
        settled(suite(["spam", "eggs"]), classes=["spam", "ham"])


def test_each_case_has_its_class_only_in_a_small_set():
    assert class_of_each(suite(["Spam", "spam", "spam", None])) == {"1": "Spam", "2": "Spam", "3": "Spam"}
    assert class_of_each(suite(["Paris", "Rome"])) is None


@pytest.mark.parametrize("target", [{"verdict": "yes", "why": "x"}, '{"verdict": "yes"}', "yes"])
@pytest.mark.parametrize("match", ["auto", "exact", "json"])
def test_field_applies_to_a_target_that_is_an_object(target, match):
    replies = '{"verdict": "yes", "why": "y"}', '{"verdict": "no", "why": "x"}'
    assert [played(suite([target]), r, field="verdict", match=match)[1]["task"] for r in replies] == [1, 0]


def test_a_list_in_a_targets_field_holds_no_alternatives():
    cases = suite([{"tags": ["a", "b"]}])
    replies = '{"tags": ["a", "b"]}', '{"tags": "a"}'
    assert [played(cases, reply, field="tags")[1]["task"] for reply in replies] == [1, 0]


@pytest.mark.parametrize("match", ["auto", "exact", "number"])
def test_a_target_that_lacks_the_field_is_refused(match):
    with pytest.raises(InvalidInput, match="no value at total in case 2"):
        settled(suite([{"total": 1}, {"sum": 2}]), field="total", match=match)


def test_indexes_that_may_count_from_one_are_refused():
    with pytest.raises(InvalidInput, match=r"from 1.*letters"):
        settled(suite([1, 2, 3, 1], metadata=FRUIT))
    assert settled(suite([1, 2, 3, 0], metadata=FRUIT)).match == "choice"


COLUMNS = {"System Prompt": "Be brief.", "context": ["Pier nine.", "At noon."], "notes": "Secret."}
WITH_PASSAGES = "Pier nine.\n\nAt noon.\n\nCase 0?"


@pytest.mark.parametrize("name", ["answer", "chat"])
@pytest.mark.parametrize(
    ("agent", "sent"),
    [
        (MODEL, [{"role": "system", "content": "Be brief."}, {"role": "user", "content": WITH_PASSAGES}]),
        (Agent(model="m", system_prompt="Be kind."), WITH_PASSAGES),
        (Agent(app={"url": "http://127.0.0.1/ask"}), "Case 0?"),
    ],
)
def test_system_text_and_passages_go_to_a_model(name, agent, sent):
    assert played(suite(["nine"], metadata=COLUMNS), "nine", name, agent)[0] == sent


def test_columns_join_a_chats_own_messages():
    chat = [("system", "Help."), ("user", "Hi"), ("assistant", "Hello"), ("user", "At noon. Where?")]
    case = Case(
        input=[{"role": role, "content": text} for role, text in chat], target="nine", metadata=COLUMNS
    )

    sent = [message["content"] for message in played([case], "nine")[0]]

    assert sent == ["Be brief.\n\nHelp.", "Hi", "Hello", "Pier nine.\n\nAt noon. Where?"]


@pytest.mark.parametrize("given", [{"template": "{input}"}, {"send_columns": []}])
def test_a_template_or_an_empty_list_sends_no_column(given):
    assert played(suite(["nine"], metadata=COLUMNS), "nine", **given)[0] == "Case 0?"


@pytest.mark.parametrize(
    ("first", "reply", "task"),
    [
        (1000, "First I get 1000. Adding tax gives 1100.", 0),
        (1000, "With tax it is 1000.", 1),
        ("N/A", "N/A", 1),
        ("N/A", "It is 12.", 0),
    ],
)
def test_one_word_among_the_targets_does_not_loosen_the_match_of_the_numbers(first, reply, task):
    assert played(suite([first, *range(100, 130), "Ann"]), reply)[1]["task"] == task
