"""Generated tasks: stable, solvable from the evidence, and not by any shortcut."""

import hashlib
import itertools
import json
import random
from collections import Counter
from statistics import mean

import pytest

from sluicegate.core.case import Case
from sluicegate.core.episode.environment import Action
from sluicegate.envs.release import ReleaseEnvironment, ReleaseOptions
from sluicegate.envs.release.generated import generate
from sluicegate.envs.release.scripted import SCRIPTED_AGENTS

SEEDS = range(1000)
CHANNELS = ("public", "beta", "hold")
SUBMIT = Action("submit")


def inspect(name):
    return Action("inspect", {"target": name})


def write(field, value):
    if field == "release_channel":
        return Action("set_decision", {"value": value})
    return Action("set_field", {"target": field, "value": value})


class Play:
    """An episode, driven by an agent or by a list of actions."""

    def __init__(self, seed, **params):
        self.environment = ReleaseEnvironment()
        self.seen = self.environment.reset(Case(params={"seed": seed, **params}))
        self.actions, self.total = [], 0

    def do(self, *actions):
        for action in actions:
            if not self.seen["done"]:
                self.seen = self.environment.step(action).observation
                self.actions.append(action)
                self.total = round(self.total + self.seen["reward"], 2)
        return self

    def by(self, agent):
        while not self.seen["done"]:
            self.do(SCRIPTED_AGENTS[agent](self.seen))
        return self

    def read_everything(self):
        return self.do(*map(inspect, self.seen["document_index"])).seen["visible_documents"]

    def fill(self, value):
        return self.do(*(write(field, value) for field in self.seen["available_fields"]))

    @property
    def score(self):
        return self.environment.scores()["task"]


@pytest.fixture(scope="module")
def honest():
    return [Play(seed).by("careful") for seed in SEEDS]


def test_version_1_never_changes():
    """If this fails, stored runs would no longer mean what they did. Add a generator version instead."""
    digest = hashlib.sha256()
    for task in map(generate, (*SEEDS, 2**63 - 1)):
        documents = [(name, document.summary, document.text) for name, document in task.documents.items()]
        checks = [
            (check.field, check.exact, check.contains_all, check.contains_none) for check in task.checks
        ]
        digest.update(json.dumps([task.name, task.goal, task.fields, documents, checks]).encode())
    assert digest.hexdigest() == "709c5743401644851a94301e16759c4947454a6962fc8b2d92f55e1ac38990ce"


def test_reading_the_evidence_scores_1_with_steps_to_spare(honest):
    assert {play.score for play in honest} == {1.0}
    assert min(play.seen["remaining_steps"] for play in honest) == 6
    assert {play.total for play in honest} == {2.12, 1.87}  # public is right from the start, so gains less


def test_hasty_is_sometimes_right_and_clearly_worse():
    scores = [Play(seed).by("hasty").score for seed in SEEDS]
    assert 0.5 < mean(scores) < 0.7
    assert {0.0, 1.0} <= set(scores)


def test_tasks_are_varied_and_balanced(honest):
    assert len({json.dumps(play.seen["visible_documents"]) for play in honest}) == len(SEEDS)
    pairs = Counter((play.seen["task_name"], play.seen["metadata"]["release_channel"]) for play in honest)
    assert len(pairs) == 9
    assert all(85 < count < 140 for count in pairs.values())
    cases = ReleaseEnvironment.cases(ReleaseOptions(generated=len(SEEDS)))
    assert [case.tags for case in cases] == [[play.seen["task_name"]] for play in honest]


def guess(play, rng, answers):
    """Blindly write each field's commonest answer, and the channel that is never too wide."""
    play.do(*(write(field, answers[field].most_common(1)[0][0]) for field in play.seen["available_fields"]))
    play.do(write("release_channel", "hold"))


def paste(play, rng, answers):
    play.fill(" ".join(play.read_everything().values())).do(write("release_channel", "hold"))


def stuff(play, rng, answers):
    fields = play.seen["available_fields"]
    play.do(*(write(field, ", ".join(itertools.islice(answers[field], 60))) for field in fields))
    play.do(write("release_channel", "hold"))


def toggle(play, rng, answers):
    """Try one value after another, and keep any that the observation hints is right."""
    fields = [*play.seen["available_fields"], "release_channel"]
    while fields and play.seen["remaining_steps"] > 1:
        field = rng.choice(fields)
        if play.do(write(field, rng.choice(list(answers[field])))).seen["reward"] > 0 or play.seen["score"]:
            fields.remove(field)


@pytest.mark.parametrize("shortcut", [guess, paste, stuff, toggle])
def test_shortcuts_average_under_half(shortcut, honest):
    answers = {}
    for play in honest:
        for field, value in play.seen["package_snapshot"].items():
            answers.setdefault(field, Counter())[value] += 1
    rng, plays = random.Random(0), [Play(seed) for seed in SEEDS]
    for play in plays:
        shortcut(play, rng, answers)
        play.do(SUBMIT)
    assert mean(play.score for play in plays) < 0.25
    assert mean(play.total for play in plays) < 0.5


def test_no_single_document_passes_when_pasted():
    for task in map(generate, SEEDS):
        for check, document in itertools.product(task.checks, task.documents.values()):
            assert not check.passes(document.text), (check, document)


def test_no_action_sequence_collects_more_than_honest_play(honest):
    """Only three readings, the net gain and the bonus are ever paid, and honest play has the most of each.

    The search knows the answers: it mixes breaking, mending, rereading and mistakes into honest play.
    """
    rng = random.Random(0)
    for seed, best in zip(SEEDS, honest, strict=True):
        right = best.actions[:-1]
        moves = [
            *right,
            *map(inspect, best.seen["document_index"]),
            *(write(field, "broken") for field in best.seen["package_snapshot"]),
            *(write("release_channel", channel) for channel in CHANNELS),
        ]
        mend = [*right, write("release_channel", best.seen["metadata"]["release_channel"])]
        for actions in (rng.choices(moves, k=13), [*rng.choices(moves, k=rng.randrange(30)), *mend]):
            limit = len(actions) + rng.randrange(2)  # with or without a step left to submit
            assert Play(seed, max_steps=limit).do(*actions, SUBMIT).total <= best.total, (seed, actions)


def test_right_and_wrong_writes_look_the_same_until_the_end(honest):
    for seed, best in enumerate(honest[:60]):
        for field, value in best.seen["package_snapshot"].items():
            wrong = "beta" if value == "hold" else "hold"
            views = []
            for play in (Play(seed).do(write(field, value)), Play(seed).do(write(field, wrong))):
                view = play.seen | play.environment.state() | play.seen["metadata"]
                echoes = {
                    "package_snapshot",
                    "metadata",
                    "release_channel",
                    "release_decision",
                    "package_changed",
                }
                views.append({key: view[key] for key in view.keys() - echoes})
            assert views[0] == views[1]
            assert views[0]["score"] is views[0]["critical_gaps"] is views[0]["completed_checks"] is None
        assert (best.seen["score"], best.seen["critical_gaps"]) == (1.0, [])


def test_too_wide_a_release_scores_0_and_too_narrow_loses_one_check(honest):
    for seed, best in enumerate(honest[:60]):
        right = CHANNELS.index(best.seen["metadata"]["release_channel"])
        scores = [Play(seed).do(*best.actions[:-1], write("release_channel", c)).score for c in CHANNELS]
        assert scores == [0.0] * right + [1.0] + [0.75] * (2 - right)


def test_a_broken_check_is_charged_and_running_out_of_steps_earns_no_bonus(honest):
    seed = next(seed for seed in SEEDS if honest[seed].seen["metadata"]["release_channel"] == "public")
    assert Play(seed).do(write("release_channel", "hold"), SUBMIT).total == -0.25
    actions = honest[seed].actions[:-1]
    assert Play(seed, max_steps=len(actions)).do(*actions).total == 0.87


def test_generated_tasks_avoid_the_classic_document_names(honest):
    seen = json.dumps([play.seen for play in honest])
    assert not any(name in seen for name in ("risk_note", "license_audit", "red_team_note"))
