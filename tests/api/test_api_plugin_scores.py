"""A Python scorer with several scores, listed twice."""

import pytest

from tests.api.fake_models import questions
from tests.support.cluster import Api, Process

PLUGIN = """
from sluicegate import Options, Score, Scorer

class Style(Scorer):
    name = "style"
    score_names = ("short", "polite")

    class Options(Options):
        longest: int = 10

    def score(self, trajectory):
        short = len(trajectory.answer) <= self.options.longest
        polite = Score(1.0) if "please" in trajectory.answer else Score(0.0, "it never says please")
        return {"short": float(short), "polite": polite}

class Undeclared(Scorer):
    name = "undeclared"

    def score(self, trajectory):
        return {"a": 1.0}
"""
CASES = questions(2, target=None)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("plugin")
    (folder / "style.py").write_text(PLUGIN)
    (folder / "config.yaml").write_text("plugins: [style.py]")
    env = {"SLUICEGATE_CONFIG": str(folder / "config.yaml"), "SLUICEGATE_DATA_DIR": str(folder)}
    with Process("serve", env=env | {"SLUICEGATE_DRAIN_SECONDS": "0"}) as process, Api(process.url) as api:
        yield api


def test_each_listing_gives_each_score(server, fake_models):
    strict = {"type": "python", "name": "strict", "plugin": "style", "options": {"longest": 1}}
    run = server.run(agent=fake_models.agent("Go."), cases=CASES[:1], scorers=["style", strict, "undeclared"])
    [episode] = server.episodes(run["id"])
    assert episode["scores"] == {
        "style": 0.5,
        "style.short": 1,
        "style.polite": 0,
        "strict": 0,
        "strict.short": 0,
        "strict.polite": 0,
    }
    assert episode["reasons"]["strict.polite"] == "it never says please"
    assert "`score_names` must list" in episode["error"]


def test_one_scores_gain_does_not_hide_anothers_drop(server, fake_models):
    gate = server.gate(
        baseline=fake_models.agent("Would you go now, please?"),
        candidate=fake_models.agent("Go."),
        cases=CASES,
        scorers=["style"],
        policy={"rule": "threshold", "min_cases": 1},
    )
    assert gate["verdict"] == "block"
    assert [signal["score"] for signal in gate["signals"]] == ["style.short", "style.polite"]
