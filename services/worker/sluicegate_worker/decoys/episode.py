"""The episode in which a gate's decoys are scored. Free scores come first, and a judge only if they fail."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from sluicegate.core.case import Case
from sluicegate.core.episode.action_check import canonical
from sluicegate.core.episode.trajectory import StopReason
from sluicegate.core.errors import EpisodeError, Unusable
from sluicegate.core.text.wording import count
from sluicegate.envs.catalog import BUILT_IN
from sluicegate.gates.decoys.choosing import (
    DECOY,
    MOST_JUDGED_DECOYS,
    LineUpTest,
    SignTest,
    line_ups,
    other_cases,
)
from sluicegate.gates.decoys.plan import TriedScore
from sluicegate.gates.decoys.rows import DecoyTrial, decoy_trials, replies_read
from sluicegate.gates.parts.rows import fetch_parts
from sluicegate.lanes.lifecycle import fetch
from sluicegate.lanes.state import EpisodeState
from sluicegate.runs.rescoring.sources import SourceEpisode
from sluicegate.store.database import Database
from sluicegate.store.plays.batch import Ending
from sluicegate.store.plays.turns import Play, Turn, plays_of, read_turns
from sluicegate.store.tables import GateRow
from sluicegate_worker.decoys.scoring import DecoyScorer, nonsense_for, swapped_in
from sluicegate_worker.episode.active_runs import once_available
from sluicegate_worker.episode.episode import Episode, RoleCalls
from sluicegate_worker.scoring.episode import RunPython

_FIRST_LOOK, _MOST_FREE_DECOYS = 24, 1000
_FIRST_LOOKS_SHARE = 0.1
"""Of alpha. Most candidates pass on a few decoys, and the rest of alpha is kept for those that need all."""


class _Reply(NamedTuple):
    case: Case
    episode: EpisodeState
    answer: Hashable
    """What is right for its case. Without a target, that is unlike any other case's."""


class _Decoy(NamedTuple):
    real: _Reply
    on_case_of: _Reply | None
    """`None` for nonsense on the real reply's own case."""


@dataclass(slots=True)
class _Contest:
    """One score's replies against their decoys."""

    trial: DecoyTrial
    tried: TriedScore
    replies: list[_Reply]
    tests: list[SignTest | LineUpTest]

    @property
    def label(self) -> str:
        part = self.trial.gate.record.part_name
        return self.tried.signal.label + (f" of part {part}" if part else "")

    @property
    def has_one_answer(self) -> bool:
        """Cases without a target have an answer each."""
        answers = {reply.answer for reply in self.replies}
        return len(answers) == 1 and isinstance(answers.pop(), bytes)

    def outcome(self) -> str:
        if self.has_one_answer:
            return f"in {self.label}, every case that was read has the same right answer"
        test = next(
            (test for test in self.tests if test.passed), max(self.tests, key=lambda test: test.tried)
        )
        return (
            f"in {self.label}, the candidate's replies beat {test.wins:,} of {count(test.tried, 'decoy')} "
            f"and lost to {test.losses:,}"
        )


class DecoyCheck:
    def __init__(self, database: Database, episode: Episode, run_python: RunPython) -> None:
        self._database = database
        self._episode = episode
        self._run_python = run_python
        self._plays: dict[str, Play] = {}
        self._error: EpisodeError | None = None

    async def finish(self, source: SourceEpisode | None) -> Ending:
        """`source` holds the decoys of an earlier check. Its judge's answers are found by what was asked."""
        journal = self._episode.journal
        if journal.play is None:
            journal.add(Turn("opening", []))
            for turn in source.copied_judgements() if source else ():
                journal.add(turn)
        contests = sorted(await once_available(self._contests), key=lambda contest: contest.tried.is_paid)
        won = None
        for contest in contests:
            alpha = contest.trial.gate.record.policy.alpha / len(contests)
            if not contest.has_one_answer and await self._wins(contest, alpha):
                won = contest
                break
        if won is None and self._error:
            raise self._error
        scores = {DECOY: float(won is not None)}
        detail = won.outcome() if won else "; ".join(contest.outcome() for contest in contests)
        journal.add(Turn("outcome", [], details={"stop_reason": StopReason.DONE, "scores": scores}))
        return Ending("scored", stop_reason=str(StopReason.DONE), scores=scores, reasons={DECOY: detail})

    async def _contests(self) -> list[_Contest]:
        contests = []
        async with self._database.read() as session:
            gate = await fetch(session, GateRow, self._episode.run.row.lane_id)
            for trial in await decoy_trials(session, await fetch_parts(session, gate)):
                read = await replies_read(session, trial)
                for tried in trial.scores:
                    replies = [
                        _Reply(case, episode, _right_answer(trial.candidate.environment, case))
                        for case, episode in read
                        if tried.signal.covers(case.tags) and tried.signal.score in (episode.scores or {})
                    ]
                    contests.append(_Contest(trial, tried, replies, []))
        return contests

    async def _wins(self, contest: _Contest, alpha: float) -> bool:
        if contest.tried.is_paid:
            return await self._wins_with_judge(contest, alpha)
        if places := line_ups([reply.answer for reply in contest.replies]):
            return await self._stands_out(contest, places, alpha)
        decoys = _swapped(contest.replies, _MOST_FREE_DECOYS)
        if len(decoys) > 2 * _FIRST_LOOK:
            if await self._beats(contest, _swapped(contest.replies, _FIRST_LOOK), alpha * _FIRST_LOOKS_SHARE):
                return True
            alpha *= 1 - _FIRST_LOOKS_SHARE
        return await self._beats(contest, decoys, alpha)

    async def _wins_with_judge(self, contest: _Contest, alpha: float) -> bool:
        """A judge may rightly grade tone alone, so marking down nonsense will do, or both sorts together."""
        swapped = _swapped(contest.replies, MOST_JUDGED_DECOYS // 2)
        used = {decoy.real.episode.id for decoy in swapped}
        unused_first = sorted(contest.replies, key=lambda reply: reply.episode.id in used)
        nonsense = [_Decoy(reply, None) for reply in unused_first[: MOST_JUDGED_DECOYS // 2]]
        tests = (nonsense, swapped, nonsense + swapped)
        for decoys in tests:
            if await self._beats(contest, decoys, alpha / len(tests)):
                return True
        return False

    async def _beats(self, contest: _Contest, decoys: Sequence[_Decoy], alpha: float) -> bool:
        """It stops as soon as the rest can't change the outcome."""
        test = SignTest(alpha, len(decoys), len(contest.replies))
        contest.tests.append(test)
        await self._load(decoy.real for decoy in decoys)
        scorer = self._scorer(contest)
        for decoy in decoys:
            if contest.tried.is_paid and (test.passed or test.is_hopeless):
                break
            test.add(await self._lead(scorer, decoy.real, decoy))
        return test.passed

    async def _stands_out(self, contest: _Contest, places: Mapping[int, Sequence[int]], alpha: float) -> bool:
        test, scorer, replies = LineUpTest(alpha), self._scorer(contest), contest.replies
        contest.tests.append(test)
        for place, others in places.items():
            own, rivals = replies[place], [replies[other] for other in others]
            await self._load([own, *rivals])
            test.add([await self._lead(scorer, own, _Decoy(rival, own)) for rival in rivals])
        return test.passed

    def _scorer(self, contest: _Contest) -> DecoyScorer:
        calls, config = RoleCalls(self._episode, "judge"), self._episode.run.config
        return DecoyScorer(contest.trial.candidate, contest.tried, calls, self._run_python, config)

    async def _lead(self, scorer: DecoyScorer, own: _Reply, decoy: _Decoy) -> float:
        """Of `own` over the decoy. A decoy that can't be scored counts against the candidate."""
        tried = scorer.tried
        real, other = decoy
        play = self._plays[real.episode.id]
        if other is None:
            trajectory = nonsense_for(real.case, play)
        else:
            trajectory = swapped_in(other.case, self._plays[other.episode.id], play)
        try:
            score = await scorer.score(f"{real.case.id}:{real.episode.repeat}", trajectory)
        except Unusable:
            raise
        except EpisodeError as error:
            self._error = error
            return -1.0
        gain = (own.episode.scores or {})[tried.signal.score] - score
        return -gain if tried.signal.better == "lower" else gain

    async def _load(self, replies: Iterable[_Reply]) -> None:
        wanted = {reply.episode.id for reply in replies} - self._plays.keys()

        async def read() -> dict[str, list[Turn]]:
            async with self._database.read() as session:
                return await read_turns(session, wanted)

        stored = await once_available(read) if wanted else {}
        self._plays |= {episode_id: plays_of(turns)[-1] for episode_id, turns in stored.items()}


def _swapped(replies: Sequence[_Reply], most: int) -> list[_Decoy]:
    places = other_cases([reply.answer for reply in replies], most)
    return [_Decoy(replies[own], replies[other]) for own, other in places]


def _right_answer(environment: str, case: Case) -> Hashable:
    expected = BUILT_IN[environment].expected(case) if environment in BUILT_IN else case.target
    return case.id if expected in (None, "") else canonical(expected)
