"""Compares automatic scores with people's: in a review, pair by pair, and in a run, by its labels."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from statistics import fmean

from sluicegate.core.errors import InvalidInput
from sluicegate.gates.reviews.questions import Question
from sluicegate.lanes.state import EpisodeState, episodes_of_run
from sluicegate.resources.reviews import RunAgreement
from sluicegate.runs.rows import score_order
from sluicegate.specs.reviews import Label, ReviewRecord
from sluicegate.stats.agreement import Agreement, AgreementCount, preference
from sluicegate.store.database import Session
from sluicegate.store.tables import RunRow


def comparable_scores(run: RunRow) -> list[str]:
    """Those that claim to say how good a reply is."""
    sources = run.score_sources.items()
    names = (
        name for name, each in sources if each["gateable"] and each["scorer"] not in ("metrics", "within")
    )
    return sorted(names, key=score_order)


class ReviewAgreement:
    def __init__(self, review: ReviewRecord) -> None:
        self._review = review
        self._counts: dict[str, AgreementCount] = {}
        self._seen: set[str] = set()
        """A mark that serves again is no further evidence."""

    def add(self, question: Question, marks: Sequence[float], judged: float | None) -> None:
        """`judged` is the candidate's share by the first gate's pairwise judge, if that saw the pair."""
        old, new = question.replies
        fresh = {old.key, new.key} - self._seen
        self._seen |= fresh
        if not fresh:
            return
        if judged is not None and self._review.preference:
            self._add_pair(self._review.preference, judged, preference(*marks), new.episode)
        for name in self._review.compared:
            before, after = ((reply.episode.scores or {}).get(name) for reply in question.replies)
            if before is None or after is None:
                continue
            if self._review.mode == "pairwise":
                self._add_pair(name, preference(before, after), preference(*marks), new.episode)
                continue
            count = self._count(name)
            if old.key in fresh:
                count.add(before, marks[0], old.episode.case_id, old.episode.id, "baseline")
            if new.key in fresh and not question.is_tie:
                count.add(after, marks[1], new.episode.case_id, new.episode.id, "candidate")
            count.add_ranking(preference(before, after), preference(*marks))

    def _add_pair(self, name: str, score: float, human: float, episode: EpisodeState) -> None:
        self._count(name).add(score, human, episode.case_id, episode.id)
        self._count(name).add_ranking(score, human)

    def _count(self, name: str) -> AgreementCount:
        return self._counts.setdefault(name, AgreementCount(name))

    def results(self) -> list[Agreement]:
        return [self._counts[name].result() for name in sorted(self._counts, key=score_order)]


async def run_agreement(session: Session, run: RunRow, labels: Sequence[Label]) -> RunAgreement:
    episodes = {episode.id: episode for episode in await episodes_of_run(session, run.id)}
    of_case: dict[str, list[EpisodeState]] = defaultdict(list)
    for episode in episodes.values():
        of_case[episode.case_id].append(episode)
    marks: dict[str, list[float]] = defaultdict(list)
    for label in labels:
        found = episodes.get(label.episode_id or "") or _by_case(label, of_case)
        if found and found.status == "scored":
            marks[found.id].append(label.label)
    if not marks:
        example = labels[0].case_id or labels[0].episode_id
        raise InvalidInput(
            f"none names a scored episode of run {run.id}: the first is for {example!r:.100}, and the run "
            f"has cases such as {min(of_case, default='')!r}",
            field="labels",
        )
    counts = {name: AgreementCount(name) for name in comparable_scores(run)}
    for episode_id, given in marks.items():
        episode = episodes[episode_id]
        for name, score in (episode.scores or {}).items():
            if name in counts:
                counts[name].add(score, round(fmean(given), 9), episode.case_id, episode_id)
    return RunAgreement(
        agreement=[count.result() for count in counts.values()],
        labelled=len(marks),
        unmatched=len(labels) - sum(map(len, marks.values())),
    )


def _by_case(label: Label, of_case: Mapping[str, list[EpisodeState]]) -> EpisodeState | None:
    """It also finds a label's episode in a rescoring, whose episodes have other ids."""
    found = [each for each in of_case.get(label.case_id or "", ()) if label.repeat in (None, each.repeat)]
    if len(found) > 1:
        raise InvalidInput(
            f"case {label.case_id!r} has {len(found):,} episodes; give its label a `repeat` or `episode_id`",
            field="labels",
        )
    return found[0] if found else None
