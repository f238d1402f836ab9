"""The chat environment's rules, with no model and no server."""

import itertools
import random

import pytest

from sluicegate import Action, Case, InvalidInput, Step
from sluicegate.core.episode.environment import REPLY
from sluicegate.envs.catalog import BUILT_IN, implied_environment
from sluicegate.envs.chat import ChatEnvironment, ChatOptions
from sluicegate.envs.chat.arguments import matches
from sluicegate.envs.chat.pairing import pair_episode
from sluicegate.scorers.plan import plan_scoring
from sluicegate.specs.agent import Agent
from sluicegate.specs.scorers import JudgeSpec, PathSpec

PROFILE = BUILT_IN["chat"]
BY_ID = {"type": "object", "properties": {"id": {"type": "integer"}}, "required": ["id"]}
TOOLS = [
    {"name": "get", "parameters": BY_ID, "returns": "shipped"},
    {"name": "cancel", "parameters": BY_ID, "returns": {"ok": True}},
]


def call(name, **arguments):
    return {"name": name, "arguments": arguments}


def play(*moves, target=None, options=None, **params):
    chat = ChatEnvironment(ChatOptions(**{"tools": TOOLS, **(options or {})}))
    chat.reset(Case(input="Hi", target=target, params=params))
    actions = (Action(REPLY, {"text": m}) if isinstance(m, str) else Action(**m) for m in moves)
    seen = [chat.step(action) for action in actions]
    return seen, chat.scores(), chat.score_reasons()


@pytest.mark.parametrize(
    ("expected", "right", "wrong"),
    [
        (17, [17, 17.0], ["17", 71, None]),
        (1, [1], [True]),
        (False, [False], [0, None]),
        (" Paris", ["paris ", "PARIS"], ["Paris, France"]),
        ([1, {"a": "x"}], [[1.0, {"a": "X"}]], [[{"a": "x"}, 1], [1], [1, {"a": "x", "b": 1}]]),
        ({"$any_of": [1, {"$contains": "ab"}]}, [1, "cABd"], [2, ["ab"]]),
        ({"a": {"$optional": 1}}, [{}, {"a": 1}], [{"a": 2}, {"a": None}, []]),
        ({"a": {"$any": True}}, [{"a": None}, {"a": [1]}], [{}]),
    ],
)
def test_values_match_by_meaning(expected, right, wrong):
    assert [matches(expected, value) for value in right + wrong] == [True] * len(right) + [False] * len(wrong)


def test_a_full_pairing_is_found_whenever_there_is_one():
    draw = random.Random(0)
    for _ in range(300):
        accepted = [draw.sample(range(4), draw.randint(1, 3)) for _ in range(4)]
        made = [draw.randrange(4) for _ in range(4)]
        expected = [call("get", id={"$any_of": ids}) for ids in accepted]
        for order, ways in (("any", itertools.permutations(made)), ("listed", [made])):
            possible = any(all(map(list.__contains__, accepted, way)) for way in ways)
            _, scores, _ = play(
                *(call("get", id=n) for n in made), "Done", expected_calls=expected, order=order
            )
            assert scores["task"] == possible


@pytest.mark.parametrize(
    ("moves", "params", "reason"),
    [
        ([call("get", id=17), call("cancel", id=71)], {}, "cancel: id was 71, expected 17"),
        ([call("get", id=17), call("cancel", id="17")], {}, 'cancel: id was "17", expected 17'),
        ([call("get", id=17)], {}, 'cancel: a call with {"id": 17} is missing'),
        ([call("cancel", id=17), call("get", id=17)], {}, None),
        ([call("cancel", id=17), call("get", id=17)], {"order": "listed"}, "cancel: called out of order"),
        ([call("get", id=17)] * 2 + [call("cancel", id=17)], {"extra_calls": "allow"}, None),
        (
            [call("get", id=17)] * 2 + [call("cancel", id=17)],
            {},
            'get: the call with {"id": 17} wasn\'t expected',
        ),
        ([call("get"), call("cancel", id=17)], {}, "invalid arguments for get: 'id' is a required property"),
    ],
)
def test_a_failed_check_says_what_differed(moves, params, reason):
    _, scores, reasons = play(*moves, "Done", expected_calls=["get", call("cancel", id=17)], **params)
    assert (scores["task"], reasons.get("check.calls"), reasons.get("task")) == (
        reason is None,
        reason,
        reason,
    )


def test_checks_name_the_tool_and_the_argument():
    _, scores, _ = play(call("cancel", id=71), "Done", target="done", expected_calls=[call("cancel", id=17)])
    failed = {"task", "check.calls", "check.calls.cancel", "check.calls.cancel.id"}
    assert scores == dict.fromkeys(failed, 0) | {"check.calls.get": 1, "check.answer": 1}


def test_no_expected_calls_forbids_all_and_silence_does_not_pass():
    assert play("No", expected_calls=[])[1]["task"] == 1
    assert play(expected_calls=[])[1]["task"] == 0
    assert play(call("get", id=1), "No", expected_calls=[], extra_calls="allow")[1]["task"] == 0


def test_results_come_before_returns_and_errors_give_nothing_away():
    tools = [*TOOLS, {"name": "refund"}]
    results = [call("get", id=1) | {"error": "down"}, call("refund", id=17) | {"returns": 5}]
    moves = [call("get", id=1), call("get", id=2), call("refund", id=17), call("refund", id=3), "Done"]
    seen, scores, _ = play(*moves, tools=tools, results=results, expected_calls=["get"] * 2 + ["refund"] * 2)
    assert [(each.observation, each.error is None) for each in seen[:4]] == [
        ({"error": "down"}, False),
        ("shipped", True),
        (5, True),
        ({"error": "There is no result for these arguments."}, False),
    ]
    assert scores["task"] == 1


def test_the_target_is_matched_against_the_last_reply():
    seen, scores, reasons = play("It is cancelled", "Bye", target="cancelled", follow_ups=["Thanks"])
    assert [(each.observation, each.done) for each in seen] == [("Thanks", False), (None, True)]
    assert (scores["task"], reasons["task"]) == (
        0,
        'expected "cancelled", but the answer was "Bye" (match: phrase)',
    )


def test_the_pairing_of_a_stored_episode():
    steps = [Step(Action(REPLY), None), Step(Action("get", {"id": 2}), None), Step(Action("x"), None)]
    case = Case(params={"expected_calls": [call("get", id=1), "cancel"]})
    pairs = pair_episode(case, ChatOptions(), steps)
    assert [(pair.tool, pair.position) for pair in pairs] == [("get", 1), ("cancel", None), ("x", 2)]
    assert pairs[0].differences[0][:] == (("id",), 1, 2)


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"expected_call": []}, r"params.expected_call: .*did you mean 'expected_calls'"),
        ({"expected_calls": ["gett"]}, r"params.expected_calls.0.name: unknown tool 'gett'"),
        ({"expected_calls": [{"name": "get", "args": {}}]}, r"params.expected_calls.0.args: unknown field"),
        (
            {"expected_calls": [call("get", id={"$anyof": [1]})]},
            r"params.expected_calls.0.arguments: id: unkn",
        ),
        ({"expected_calls": [call("get", id=[{"$optional": 1}])]}, r".*can only be the value of a key"),
        ({"expected_calls": [call("get", id={"$contains": ""})]}, r".*takes some text"),
        ({"expected_calls": ["get"], "tools": []}, r"params.expected_calls: the model is offered no tools"),
        ({"expected_calls": ["a"], "tools": [{"name": "a"}]}, r"target: no reply can follow the call of a"),
        ({"tools": TOOLS * 2}, r"params.tools: two tools are named 'get'"),
        (
            {"tools": [{"name": "a", "parameters": BY_ID | {"required": 1}}]},
            r"params.tools: .*no JSON Schema",
        ),
        ({"results": [{"name": "get"}]}, r"params.results.0: give either `returns` or `error`"),
        ({"results": [{"name": "put", "returns": 1}]}, r"params.results.0.name: unknown tool"),
        ({"goal": "Win"}, r"params.goal: needs a model"),
        ({"follow_ups": ["a"] * 5}, r"params.follow_ups: take 6 turns"),
    ],
)
def test_a_refusal_names_the_case_and_the_field(params, message):
    options, cases = ChatOptions(tools=TOOLS), [Case(id="c7", input="Hi", target="x", params=params)]
    with pytest.raises(InvalidInput, match=f"case 'c7', {message}"):
        ChatEnvironment.check_cases(options, cases)
        PROFILE.check_play(options, cases, Agent(model="m"), 5)


def test_a_target_that_the_match_cannot_read_is_refused():
    cases = [Case(id=str(n), input="Hi", target=target) for n, target in enumerate([None, 3, "many"], 1)]
    with pytest.raises(InvalidInput, match=r"case '3', target: match 'number' needs a number, .* has none$"):
        ChatEnvironment.check_cases(ChatOptions(match="number"), cases)


def test_forbidding_calls_is_refused_where_none_could_be_made():
    with pytest.raises(InvalidInput, match="offered no tools"):
        PROFILE.check_play(ChatOptions(), [Case(params={"expected_calls": []})], Agent(model="m"), 5)


def test_doubtful_cases_are_warned_of():
    cases = [
        Case(id="a", params={"expected_calls": [call("get", id="17")]}),
        Case(id="b", metadata={"expected_call": "get"}),
    ]
    unscored, misfit, column = ChatEnvironment.case_warnings(ChatOptions(tools=TOOLS), cases)
    assert "(as 'b')" in unscored and "'17' is not of type" in misfit and "params.expected_calls" in column


def test_cases_choose_chat_even_with_a_misspelt_param():
    chosen = [
        implied_environment([Case(input="Hi", params={key: []})], {}) for key in ("tools", "followups", "x")
    ]
    assert chosen == ["chat", "chat", "answer"]


def test_other_apis_tool_formats_are_read():
    wrapped = {
        "type": "function",
        "function": {"name": "a", "parameters": BY_ID, "strict": True},
        "returns": 1,
    }
    tools = ChatOptions(tools=[wrapped, {"name": "b", "input_schema": BY_ID}]).tools
    assert [(tool.name, tool.parameters, tool.returns) for tool in tools] == [
        ("a", BY_ID, 1),
        ("b", BY_ID, None),
    ]


def planned(scorers=(), target="x", **options):
    cases = [Case(input="Hi", target=target, params={"goal": "Win"})]
    options = ChatOptions(**{"tools": TOOLS, "user": {"agent": "u"}, **options})
    return plan_scoring(scorers, ChatEnvironment, options, cases, {})


def test_options_that_change_play_change_the_source_of_every_score():
    judge = [JudgeSpec(agent="j")]
    usual = planned(judge)
    for changed in ({"tools": TOOLS[:1]}, {"user": {"agent": "v"}}, {"mcp": ["time"]}):
        assert all(source != usual[name] for name, source in planned(judge, **changed).items())
    for changed in ({"order": "listed"}, {"extra_calls": "allow"}, {"match": "exact"}):
        assert planned(judge, **changed)["task"] != usual["task"]
    assert planned(judge, user={"agent": {"model": "u", "price": {"input": 1, "output": 1}}}) == usual


def test_scoring_that_would_check_nothing_is_refused():
    with pytest.raises(InvalidInput, match="no case says what is right"):
        planned(target=None)
    with pytest.raises(InvalidInput, match="did you mean 'cancel'"):
        planned([PathSpec(forbidden=["cancle"])])
