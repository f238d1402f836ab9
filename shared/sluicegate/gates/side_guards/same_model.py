"""The guard `same_model`: sides with two names were really two models."""

from collections import Counter

from sluicegate.core.text.wording import count
from sluicegate.gates.side_guards.protocol import SideGuard, Sides
from sluicegate.lanes.state import EpisodeState
from sluicegate.stats.guards.protocol import Standing
from sluicegate.store.served import ONLY_MODEL, OTHERS, SERVED, commonest

_FIRST_PAIRS = 8
"""One pair that the same model answered may be a gateway's fallback. This many from the start are not."""
_OWN_REPLIES = 3


class SameModel(SideGuard):
    name = "same_model"

    def __init__(self, models: tuple[str, str], *, share_address: bool) -> None:
        """`models` are the two different names that the sides ask for."""
        self._models = models
        self._share_address = share_address
        self._served = (Counter[str](), Counter[str]())
        self._pairs = self._alike = self._errored = 0
        self._only_echoes = False

    def screen(self, sides: Sides) -> bool:
        named = self._models_behind(sides)
        old, new = (set[str]().union(*side) for side in named)
        if not (old and new):
            return True
        self._pairs += 1
        self._only_echoes |= any(commonest(episode.usage or {}, ONLY_MODEL) for episode in sides[1])
        for served, episodes in zip(self._served, named, strict=True):
            served.update(name for names in episodes for name in sorted(names))
        is_alike = self._share_address and old == new
        self._alike += is_alike
        usual = [self._usual(side) for side in (0, 1)]
        borrowed = [
            [
                place
                for place, names in enumerate(named[side])
                if usual[1 - side] in names and usual[0] != usual[1]
            ]
            for side in (0, 1)
        ]
        if is_alike and not any(borrowed):  # It is too early to say whose model that is.
            borrowed[1] = [*range(len(sides[1]))]
        elif usual[0] == usual[1] and self._candidate_has_own_model():  # The fallback answers most.
            borrowed[1] = [place for place, names in enumerate(named[1]) if names & old]
        for side, places in zip(sides, borrowed, strict=True):
            self.mark_errored(side, places, "the other side's model gave its reply")
        self._errored += any(borrowed)
        return True

    def _models_behind(self, sides: Sides) -> list[list[set[str]]]:
        """For each episode. A stored side's server was never asked for its models, as the other's is now."""
        named = [[_served(episode) for episode in side] for side in sides]
        for side, other in ((0, 1), (1, 0)) if self._share_address else ():
            listed = {name for episode in sides[other] for name in commonest(episode.usage or {}, ONLY_MODEL)}
            if listed - {self._models[other]}:  # It answers to a name that it doesn't list.
                echo = {self._models[side]}
                named[side] = [listed if names == echo else names for names in named[side]]
        return named

    def _candidate_has_own_model(self) -> bool:
        """Two servers may give different models one name, so there it takes replies under another."""
        old, new = self._served
        return self._share_address or sum(new[name] for name in new.keys() - old.keys()) >= _OWN_REPLIES

    def _usual(self, side: int) -> str:
        return self._served[side].most_common(1)[0][0]

    def standing(self) -> Standing | None:
        if not self._pairs:
            return None
        is_one_model = self._alike == self._pairs and (self._pairs >= _FIRST_PAIRS or self.has_read_all)
        return Standing.VOIDS if is_one_model else Standing.HOLDS

    def detail(self) -> str:
        old, new = self._usual(0), self._usual(1)
        if self.standing() is Standing.VOIDS:
            how = "the server lists only" if self._only_echoes else "the replies to both name"
            return f"{self._models[0]!r} and {self._models[1]!r} are the same model: {how} {old!r}"
        if old == new and not self._share_address:
            return f"the sides are at two addresses, whose replies both name {old!r}"
        return f"the baseline's replies name {old!r}, and the candidate's {new!r}"

    def remedy(self) -> str:
        if self.standing() is not Standing.VOIDS:
            return "turn off the gateway's fallback for these models, and gate again"
        return (
            "some servers ignore the name in a request. Serve each model at an address of its own "
            "with `baseline.base_url` and `candidate.base_url`, or waive the guard with `waive: [same_model]`"
        )

    def note(self) -> str | None:
        if not self._errored:
            return None
        return (
            f"In {count(self._errored, 'pair')} a side was answered by the other side's model, as happens "
            "with a gateway's fallback. Such pairs count as errored."
        )


def _served(episode: EpisodeState) -> set[str]:
    """The one model that a server lists says more than a reply that only echoes the request."""
    usage = (episode.usage or {}) if episode.status == "scored" else {}
    return {*(commonest(usage, ONLY_MODEL) or commonest(usage, SERVED))} - {OTHERS}
