"""A side or a scorer of pairs is written by itself and listed in a table. Advice goes by sides' traits."""

import pytest
from sqlalchemy import update

from sluicegate.backend import Backend
from sluicegate.config import Config
from sluicegate.core.values import Spec
from sluicegate.gates.pair_scores.catalog import PAIR_SCORERS
from sluicegate.gates.pair_scores.protocol import PairPlan, PairScorer
from sluicegate.gates.playing.reader import GateReader
from sluicegate.gates.sides.catalog import SIDE_KINDS
from sluicegate.gates.sides.protocol import GateSide
from sluicegate.registry import load_registry
from sluicegate.settings import load_settings
from sluicegate.specs.requests import GateSpec
from sluicegate.stats import ResultSet
from sluicegate.store.tables import EpisodeRow
from sluicegate_api.planning.gate_plan import plan_gate
from sluicegate_api.planning.validating import validate_gate
from sluicegate_api.submitting.storing import Origin, store_part
from tests.api.fake_models import questions, results

NEVER_CALLED = "http://127.0.0.1:1"
MODEL = {"model": "m", "base_url": f"{NEVER_CALLED}/v1"}
APP = {"app": {"url": f"{NEVER_CALLED}/ask"}}


@pytest.fixture
def any_database_url(tmp_path):
    return f"sqlite:///{tmp_path}/db"


@pytest.fixture
def plan(database):
    async def plan(spec, sides=SIDE_KINDS, scorers=PAIR_SCORERS):
        config = Config()
        backend = Backend(load_settings(), config, load_registry(config), database, None, None)
        return plan_gate(backend.registry, config, await validate_gate(backend, spec, None, sides), scorers)

    return plan


@pytest.fixture
def read(database):
    """Stores a plan, scores its episodes by `task(role, position)`, and reads it to the end."""

    async def read(planned, task, scorers=PAIR_SCORERS):
        async with database.write() as session:
            gate = await store_part(session, planned, Origin("gate_1", "", None))
            for role in ("baseline", "candidate"):
                for n in range(gate.case_count):
                    chosen = EpisodeRow.run_id == getattr(gate, f"{role}_run_id"), EpisodeRow.position == n
                    ending = {"status": "scored", "stop_reason": "done", "scores": {"task": task(role, n)}}
                    await session.exec(update(EpisodeRow).where(*chosen).values(ending))
        async with database.read() as session:
            reader = await GateReader.open(session, "gate_1", scorers)
            await reader.read_on(session)
        return reader.decision()

    return read


def on_task(**fields):
    policy = {"signals": [{"score": "task"}], **fields.pop("policy", {})}
    return GateSpec(**{"baseline": MODEL, "candidate": MODEL, "policy": policy, **fields})


class Flawless(Spec):
    cases: int


async def look_up_flawless(session, given, place):
    scores = ResultSet({f"q{n}": 1 for n in range(given.cases)}, place.role)
    return GateSide(place.role, "flawless", {"results": None, "name": "flawless"}, results=scores)


@pytest.mark.parametrize(("task", "verdict"), [(1, "approve"), (0, "block")])
async def test_a_new_side(plan, read, task, verdict):
    spec = on_task(cases=questions(20), policy={"rule": "threshold"})
    spec.baseline = Flawless(cases=20)
    planned = await plan(spec, sides={**SIDE_KINDS, Flawless: look_up_flawless})
    decision = await read(planned, lambda role, n: task)
    assert (decision.verdict, decision.signals[0].baseline, decision.cases_used) == (verdict, 1, 20)


class Upset(PairScorer):
    """Prefers the side with the lower task score, and has only so many pairs ready."""

    ready = 20

    @classmethod
    def plan(cls, pairing):
        plan = PairPlan()
        plan.scores = {"upset": {"scorer": "upset", "version": "1", "settings": {}, "gateable": True}}
        return plan

    @classmethod
    def of(cls, gate):
        return cls()

    async def add(self, session, pairs, repeats):
        ready = pairs[: self.ready]
        for [old], [new] in ready:
            old.scores["upset"] = float(old.scores["task"] < new.scores["task"])
            new.scores["upset"] = float(new.scores["task"] < old.scores["task"])
        return len(ready)


class SlowUpset(Upset):
    ready = 5


@pytest.mark.parametrize(("scorer", "verdict", "cases"), [(Upset, "block", 20), (SlowUpset, None, 5)])
async def test_a_new_scorer_of_pairs_decides_and_is_waited_for(plan, read, scorer, verdict, cases):
    table = (*PAIR_SCORERS, scorer)
    spec = GateSpec(baseline=MODEL, candidate=MODEL, cases=questions(20), policy={"rule": "threshold"})
    decision = await read(await plan(spec, scorers=table), lambda role, n: int(role == "candidate"), table)
    deltas = {signal.score: signal.delta for signal in decision.signals}
    assert (decision.verdict, decision.cases_used, deltas["task"], deltas["upset"]) == (verdict, cases, 1, -1)


@pytest.mark.parametrize(("side", "offered"), [(MODEL, True), (APP, False)])
async def test_paired_seeds_are_offered_only_to_sides_that_take_them(plan, read, side, offered):
    planned = await plan(on_task(baseline=side, candidate=side, cases=questions(80)))
    decision = await read(planned, lambda role, n: (n + (role == "candidate")) % 2)
    assert decision.verdict == "inconclusive" and "rounds" in decision.advice
    assert ("paired_seeds" in decision.advice) is offered


@pytest.mark.parametrize(
    ("baseline", "would_work"),
    [
        (MODEL, True),
        (APP, True),
        (MODEL | {"params": {"seed": 7}}, False),
        (results([1] * 20), False),
        ({"results": results([1] * 20)["results"] * 30}, True),
    ],
)
async def test_the_early_warning_names_rounds_where_they_would_work(plan, baseline, would_work):
    planned = await plan(on_task(baseline=baseline, cases=questions(20)))
    assert ("rounds" in planned.out_of_reach) is would_work
