"""A gate whose tests have passed waits for its decoys. They are the one episode of a run of their own."""

from collections.abc import Sequence
from typing import NamedTuple

from sqlmodel import col, select

from sluicegate.agents.places import located
from sluicegate.core.case import Case
from sluicegate.core.causes import Failure
from sluicegate.core.text.wording import sentence
from sluicegate.deployments.history import apply_if_asked
from sluicegate.gates.decoys.choosing import DECOY, REMEDY
from sluicegate.gates.decoys.plan import TriedScore, tried_scores
from sluicegate.gates.own_runs import add_own_run
from sluicegate.lanes.lifecycle import end_gate, fetch, reopen_run, stop_driven_runs
from sluicegate.lanes.state import EpisodeState, episodes_of_cases, planned_cases
from sluicegate.specs.agent import Agent
from sluicegate.stats.decision import GuardResult
from sluicegate.stats.policy import Policy
from sluicegate.stats.signals import signals_of
from sluicegate.store.database import Session, among
from sluicegate.store.ids import episode_id
from sluicegate.store.tables import ACTIVE, CaseRow, EpisodeRow, GateCaseRow, GateRow, RunRow
from sluicegate.store.tallies import add_to_tally, read_tallies

_MOST_REPLIES = 5000


class DecoyTrial(NamedTuple):
    """What is tried in a gate, or in one of its parts."""

    gate: GateRow
    candidate: RunRow
    scores: list[TriedScore]


async def decoy_trials(session: Session, parts: Sequence[GateRow]) -> list[DecoyTrial]:
    """Empty where the guard doesn't apply."""
    trials = []
    for gate in parts:
        if gate.candidate_run_id is None:
            return []
        policy, run = gate.record.policy, await fetch(session, RunRow, gate.candidate_run_id)
        scores = tried_scores(policy, run.record.request())
        if scores is None or _has_tested_judge(gate, policy):
            return []
        if scores:
            trials.append(DecoyTrial(gate, run, scores))
    return trials


def _has_tested_judge(gate: GateRow, policy: Policy) -> bool:
    """A pairwise judge's controls are decoys, and it has passed them."""
    pairwise = gate.record.pairwise
    if not (pairwise and pairwise.controls_run_id):
        return False
    return any(signal.score == pairwise.name and not signal.advisory for signal in signals_of(policy))


async def await_decoys(session: Session, gate: GateRow, parts: Sequence[GateRow]) -> bool:
    """Make a locked gate whose decision is to approve wait for its decoys, if it has any to try."""
    trials = await decoy_trials(session, parts)
    if not trials:
        return False
    await stop_driven_runs(session, gate.id, "completed")
    gate.status, gate.awaits_decoys = "running", True
    if gate.decoy_run_id is None:
        gate.decoy_run_id = await _add_decoy_run(session, gate, trials[0])
    elif (run := await fetch(session, RunRow, gate.decoy_run_id, lock=True)).status not in ACTIVE:
        await _try_again(session, gate, run)
    return True


async def _try_again(session: Session, gate: GateRow, run: RunRow) -> None:
    """A retried gate has read other replies, so even a finished trial is void. Judges' answers are kept."""
    tallies = await read_tallies(session, [gate.id, run.id])
    # The episode is about to end once more, and would count twice.
    counted = {ended: min(tallies[gate.id][ended], tallies[run.id][ended]) for ended in ("scored", "errored")}
    await add_to_tally(session, gate.id, {ended: -number for ended, number in counted.items()})
    await reopen_run(session, run, gate.id, ("scored", "errored", "cancelled"))


async def _add_decoy_run(session: Session, gate: GateRow, trial: DecoyTrial) -> str:
    [any_case] = await planned_cases(session, trial.gate.id, 0, 1)
    return await add_own_run(
        session,
        gate,
        "decoys",
        name="decoys",
        agent=Agent(logged=True),
        suite_id=trial.candidate.suite_id,
        case_ids=[any_case.case_id],
        episode_count=1,
    )


async def decoy_episode(session: Session, gate: GateRow) -> EpisodeRow:
    assert gate.decoy_run_id is not None
    return await session.get_one(EpisodeRow, episode_id(gate.decoy_run_id, 0), populate_existing=True)


async def end_after_decoys(session: Session, gate: GateRow, episode: EpisodeRow) -> None:
    """End a locked gate whose decoys' episode has ended."""
    if episode.status == "errored":
        message, cause = Failure.from_stored(episode.error, episode.cause).after(
            "its decoys couldn't be scored"
        )
        await end_gate(session, gate, "failed", Failure(message, located(cause, gate.spec)))
        return
    assert episode.scores is not None and episode.reasons is not None
    decision, detail = gate.decided.model_copy(), episode.reasons[DECOY]
    if episode.scores[DECOY]:
        result = GuardResult(name=DECOY, status="passed", detail=detail)
    else:
        result = GuardResult(name=DECOY, status="failed", detail=f"{detail}. {REMEDY}")
        reason = (
            f"Inconclusive: the candidate passed, but a useless one might have passed too. {sentence(detail)}"
        )
        decision.statistics = None
        decision.verdict, decision.reason, decision.advice = "inconclusive", reason, REMEDY
    decision.guards = [*decision.guards, result]
    gate.decision = decision.model_dump(mode="json")
    await end_gate(session, gate, "completed")
    await apply_if_asked(session, gate)


async def replies_read(session: Session, trial: DecoyTrial) -> list[tuple[Case, EpisodeState]]:
    """The candidate's episodes that the gate read and that gave an answer, in reading order."""
    gate, run = trial.gate, trial.candidate
    read = select(GateCaseRow.case_id, GateCaseRow.tags).where(
        GateCaseRow.gate_id == gate.id, col(GateCaseRow.change).in_(("worse", "better", "same"))
    )
    tags = dict((await session.exec(read.order_by(col(GateCaseRow.position)).limit(_MOST_REPLIES))).all())
    rows = select(CaseRow).where(CaseRow.suite_id == run.suite_id, among(session, CaseRow.id, tags))
    cases = {row.id: Case(id=row.id, tags=tags[row.id], **row.content) for row in await session.exec(rows)}
    rounds = min(gate.decided.rounds_used or 1, _MOST_REPLIES // max(len(tags), 1))
    places = {case_id: place for place, case_id in enumerate(tags)}
    episodes = await episodes_of_cases(session, run.id, tags, range(rounds))
    answered = [
        episode for episode in episodes if episode.status == "scored" and episode.stop_reason == "done"
    ]
    answered.sort(key=lambda episode: (episode.repeat, places[episode.case_id]))
    return [(cases[episode.case_id], episode) for episode in answered]
