import pytest

from sluicegate.core.case import Case
from sluicegate.core.causes import Failure
from sluicegate.lanes.lifecycle import halt_run
from sluicegate.runs.rows import add_run, read_run
from sluicegate.store.ids import episode_id
from sluicegate.store.plays.batch import Append, Batch, Begin, Ending
from sluicegate.store.plays.turns import Turn, read_turns
from sluicegate.store.suites import add_suite
from sluicegate.store.tables import RunRow

RUN = "run_1"
EPISODE = episode_id(RUN, 0)
BEGIN = Begin(EPISODE, RUN, None)


@pytest.fixture
async def apply(database):
    async with database.write() as session:
        suite = await add_suite(session, [Case(id="a", input={"z": 1, "a": 2}, tags=["t"])], "digest")
        spec = {"environment": {"name": "answer"}, "agent": {"model": "m"}, "repeats": 1}
        fields = {"spec": spec, "labels": {}, "score_sources": {}, "traceparent": ""}
        run = RunRow(
            id=RUN, lane_id=RUN, model="m", environment="e", suite_id=suite.id, episode_count=1, **fields
        )
        await add_run(session, run, ["a"])

    async def apply(*writes, again=False):
        async with database.transaction() as connection:
            return await Batch(connection).apply(writes, again=again)

    return apply


def paid(attempt, number, ending=None):
    turn = Turn(
        "reply", [{"role": "assistant", "content": "hi"}], [], None, 10, 2, 0.5, 30.0, number, attempt
    )
    return Append(EPISODE, RUN, attempt, [turn], ending)


async def stored_numbers(database):
    async with database.read() as session:
        return [turn.number for turn in (await read_turns(session, [EPISODE]))[EPISODE]]


async def test_beginning_gives_the_case_with_its_keys_in_order(apply):
    [begun] = await apply(BEGIN)
    assert begun.case == {"id": "a", "tags": ["t"], "input": {"z": 1, "a": 2}}
    assert list(begun.case["input"]) == ["z", "a"]


async def test_an_earlier_attempt_can_neither_add_a_turn_nor_end_the_episode(apply, database):
    await apply(BEGIN)
    await apply(BEGIN)
    stale = paid(1, 0, Ending("scored", scores={"task": 0.0}))
    assert await apply(stale, paid(2, 0, Ending("scored", scores={"task": 1.0}))) == ["fenced", "scored"]
    run = await read_run(database, RUN)
    assert (run.scores["task"].mean, run.counts.scored, run.usage.calls) == (1, 1, 1)


async def test_a_batch_whose_answer_was_lost_counts_once_when_sent_again(apply, database):
    await apply(BEGIN)
    last = paid(1, 0, Ending("scored", scores={"task": 1.0}))
    assert await apply(last) == await apply(last, again=True) == ["scored"]
    run = await read_run(database, RUN)
    assert (run.counts.total, run.counts.scored, run.usage.total_tokens, run.usage.cost_usd) == (
        1,
        1,
        12,
        0.5,
    )
    assert await stored_numbers(database) == [0]


async def test_a_reply_that_lands_after_a_cancel_is_kept_but_not_scored(apply, database):
    await apply(BEGIN)
    async with database.write() as session:
        await halt_run(session, RUN, "cancelled", Failure("enough"))
    assert await apply(paid(1, 0, Ending("scored", scores={"task": 1.0}))) == ["cancelled"]
    run = await read_run(database, RUN)
    assert (run.counts.cancelled, run.scores, run.usage.calls) == (1, {}, 1)
    assert await stored_numbers(database) == [0]
