"""An episode of a gate's pairwise judge: a pair of its sides' episodes, or a control."""

from dataclasses import asdict

from sluicegate.core.episode.trajectory import StopReason
from sluicegate.core.scoring.pairwise import LONGER_WON, ORDERS, SHARES, candidate_share
from sluicegate.core.text.json_text import as_text
from sluicegate.gates.pairwise.rows import control_plays, plays_of_pair
from sluicegate.runs.rescoring.sources import SourceEpisode
from sluicegate.specs.scorers import PairwiseSpec
from sluicegate.store.database import Database
from sluicegate.store.ids import position_of
from sluicegate.store.plays.batch import Ending
from sluicegate.store.plays.turns import Turn
from sluicegate.telemetry.spans import scorer_span
from sluicegate_worker.episode.active_runs import once_available
from sluicegate_worker.episode.episode import Episode, RoleCalls
from sluicegate_worker.pairwise.asking import Shown, judge_in_both_orders
from sluicegate_worker.pairwise.shown import shown_control, shown_pair


async def judge_pair(database: Database, episode: Episode, source: SourceEpisode | None) -> Ending:
    """`source` is the same judge's episode in an earlier check."""
    [spec], journal = episode.run.spec.scorers, episode.journal
    assert isinstance(spec, PairwiseSpec)
    episode.run.require_same_versions([spec.name])
    if journal.play is None:
        # Stored, so that a later attempt asks the other order about the same two replies.
        shown = await once_available(lambda: _to_show(database, episode))
        journal.add(Turn("opening", [], details={"shown": asdict(shown)}))
        if source and as_text(asdict(Shown(**source.play.opening.detail("shown")))) == as_text(asdict(shown)):
            for turn in source.copied_judgements():
                journal.add(turn)
    else:
        shown = Shown(**journal.play.opening.detail("shown"))
    with scorer_span(spec.name) as span:
        if settled := shown.without_a_call():
            scores, reasons = {spec.name: SHARES[settled.winner]}, {spec.name: settled.reason}
        else:
            answers = await judge_in_both_orders(spec, shown, RoleCalls(episode, "judge"))
            share = candidate_share({order: answer.winner for order, answer in answers.items()})
            scores = {spec.name: share} | {f"{spec.name}.{o}": SHARES[answers[o].winner] for o in ORDERS}
            reasons = {f"{spec.name}.{order}": answers[order].reason for order in ORDERS}
            if agreement := (share - 0.5) * (len(as_text(shown.candidate)) - len(as_text(shown.baseline))):
                scores[f"{spec.name}.{LONGER_WON}"] = float(agreement > 0)
        span.scored(scores[spec.name])
    journal.add(Turn("outcome", [], details={"stop_reason": StopReason.DONE, "scores": scores}))
    return Ending("scored", stop_reason=str(StopReason.DONE), scores=scores, reasons=reasons)


async def _to_show(database: Database, episode: Episode) -> Shown:
    gate_id, case = episode.run.row.lane_id, episode.case
    async with database.read() as session:
        if episode.run.row.judging == "controls":
            return shown_control(await control_plays(session, gate_id), position_of(episode.id))
        return shown_pair(case, *await plays_of_pair(session, gate_id, case.id, episode.repeat))
