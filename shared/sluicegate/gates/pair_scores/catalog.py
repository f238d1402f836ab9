"""The scorers of pairs. Each is asked only about the pairs that those before it have ready."""

from collections.abc import Sequence

from sluicegate.gates.pair_scores.protocol import PairScorer
from sluicegate.gates.pairwise.judging import PairwiseJudging
from sluicegate.gates.reviews.people import People
from sluicegate.gates.usage.pairs import PairUsage

PairScorers = Sequence[type[PairScorer]]

PAIR_SCORERS: PairScorers = (PairwiseJudging, PairUsage, People)
