import pytest
from pydantic import TypeAdapter, ValidationError

from sluicegate.core.case import Case
from sluicegate.core.episode.environment import ActionSpec, Environment
from sluicegate.core.episode.trajectory import Scorer
from sluicegate.core.errors import InvalidInput
from sluicegate.core.problems import invalid_input
from sluicegate.core.values import Spec
from sluicegate.envs.answer import AnswerEnvironment
from sluicegate.envs.openenv import OpenEnvEnvironment
from sluicegate.scorers.plan import judge_agents, most_judge_calls, plan_scoring
from sluicegate.specs.scorers import ScorerSpec

SCORERS = TypeAdapter(list[ScorerSpec])
JUDGE = {"type": "judge", "agent": "m"}


class Shop(Environment):
    name = "shop"
    actions = (ActionSpec("search"), ActionSpec("buy"))


class Brevity(Scorer):
    name = "brevity"
    version = "3"

    class Options(Spec):
        words: int = 50


def plan(*scorers, environment=Shop, metadata=None, **options):
    try:
        specs = SCORERS.validate_python(scorers)
    except ValidationError as error:
        raise invalid_input(error, under="scorers") from None
    cases = [Case(id="a", input="q", metadata=metadata or {})]
    return plan_scoring(specs, environment, environment.Options(**options), cases, {"brevity": Brevity})


def test_free_scores():
    gateable = {name: source.gateable for name, source in plan(metadata={"reference_path": ["buy"]}).items()}
    assert gateable == {
        **dict.fromkeys(["task", "trajectory", "valid_actions", "error_recovery", "distinct_results"], True),
        **dict.fromkeys(["repeated_actions", "loops", "path_distance", "path_efficiency"], False),
    }
    assert "path_distance" not in plan()
    assert list(plan(environment=AnswerEnvironment)) == ["task"]


def test_a_remote_environment_has_actions_of_any_name():
    planned = plan({"type": "path", "required": ["any"]}, environment=OpenEnvEnvironment, url="http://env")
    assert {"path", "trajectory"} <= planned.keys()


def test_a_suite_judged_only_by_a_rubric():
    judge = {**JUDGE, "rubric": {"tone": "Is polite."}}
    assert list(plan(judge, environment=AnswerEnvironment, match="none")) == ["judge", "judge.tone"]


def test_sources_differ_only_when_grades_could():
    plain = plan(JUDGE, "brevity")
    assert plain["trajectory"] != plan()["trajectory"]
    assert plain["trajectory"] != plan({**JUDGE, "agent": "other"})["trajectory"]
    assert plain["judge"] == plan({**JUDGE, "agent": {"model": "m", "api_key_env": "KEY"}})["judge"]
    python = {"type": "python", "name": "brevity"}
    assert plain["brevity"] == plan({**python, "options": {"words": 50}})["brevity"]
    assert plain["brevity"] != plan({**python, "options": {"words": 5}})["brevity"]
    assert plain["brevity"].version == "3"


@pytest.mark.parametrize(
    ("rubric", "names", "scale"),
    [
        ("Is it polite?", ["criterion_1"], (1, 5)),
        (["accuracy", "Is it kind?", {"tone": "Is calm."}], ["accuracy", "criterion_2", "tone"], (1, 5)),
        ({"tone of voice": "Is calm.", "facts": "Is right."}, ["tone_of_voice", "facts"], (1, 5)),
        ({"criteria": [{"name": "a", "description": "b"}], "scale": [0, 1]}, ["a"], (0, 1)),
        ({"criteria": {"a": "b"}, "scale": "0-10"}, ["a"], (0, 10)),
        ({"criteria": "Is it right?", "scale": 7}, ["criterion_1"], (1, 7)),
    ],
)
@pytest.mark.filterwarnings("error")
def test_short_rubrics_survive_storage(rubric, names, scale):
    [spec] = specs = SCORERS.validate_python([{**JUDGE, "rubric": rubric}])
    assert [criterion.name for criterion in spec.rubric.criteria] == names
    assert (spec.rubric.scale.min, spec.rubric.scale.max) == scale
    assert SCORERS.validate_json(SCORERS.dump_json(specs)) == specs


@pytest.mark.parametrize(
    ("scorers", "field", "message"),
    [
        ([{"type": "jugde"}], "scorers.0.type", "did you mean 'judge'"),
        (
            [{"agent": "m"}],
            "scorers.0.type",
            "judge, match, pairwise, path, pattern, python, schema, sql, tests, within",
        ),
        ([7], "scorers.0", "an object with a `type`"),
        ([{"type": "judge"}], "scorers.0.agent", "required"),
        ([{**JUDGE, "rubric": "trajectroy"}], "scorers.0.rubric", "did you mean 'trajectory'"),
        ([{**JUDGE, "rubric": {"criteria": "a", "scale": [5, 1]}}], "scorers.0.rubric.scale", "must rise"),
        ([{**JUDGE, "rubric": ["a", "a"]}], "scorers.0.rubric", "two criteria"),
        ([JUDGE, JUDGE], "scorers.1.name", "two scorers produce 'judge'"),
        ([JUDGE, {**JUDGE, "name": "judge.overall"}], "scorers.1.name", "two scorers"),
        ([JUDGE, {**JUDGE, "name": "second"}], "scorers.1.rubric", "only one judge"),
        ([{**JUDGE, "name": "task"}], "scorers.0.name", "reserved"),
        ([{**JUDGE, "name": "check.a"}], "scorers.0.name", "reserved"),
        (["brevty"], "scorers.0.name", "did you mean 'brevity'"),
        (
            [{"type": "python", "name": "brevity", "options": {"words": "x"}}],
            "scorers.0.options.words",
            "integer",
        ),
        ([{"type": "path", "forbidden": ["by"]}], "scorers.0.forbidden", "did you mean 'buy'"),
        ([{"type": "path", "required": "buy", "forbidden": "buy"}], "scorers.0", "both"),
        ([{"type": "path"}], "scorers.0", "nothing to check"),
        ([{"type": "match"}], "cases", "needs a target"),
        ([{"type": "match", "extract": "("}], "scorers.0.extract", "not a valid regular expression"),
    ],
)
def test_refusals(scorers, field, message):
    with pytest.raises(InvalidInput, match=message) as caught:
        plan(*scorers)
    assert caught.value.field == field


@pytest.mark.parametrize(
    ("scorers", "context", "message"),
    [
        ([], {"environment": AnswerEnvironment, "match": "none"}, "no score"),
        ([{"type": "path", "required": "a"}], {"environment": AnswerEnvironment}, "no actions"),
        (
            [{"type": "path"}],
            {"metadata": {"required_actions": "sell"}},
            "case 'a', metadata.required_actions",
        ),
        ([], {"metadata": {"reference_path": 7}}, "must be a list of action names"),
    ],
)
def test_refusals_that_depend_on_the_run(scorers, context, message):
    with pytest.raises(InvalidInput, match=message):
        plan(*scorers, **context)


def test_judges_are_listed_and_counted():
    specs = SCORERS.validate_python([JUDGE, "brevity", {**JUDGE, "agent": "n"}])
    assert [agent.model for agent in judge_agents(specs)] == ["m", "n"]
    assert most_judge_calls(specs) == 8
