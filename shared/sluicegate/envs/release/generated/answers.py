"""Checks that accept an answer in the agent's own words, but not a denial of it or a list of everything."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Self

from sluicegate.envs.release.task import Check

_TERM = "\x01"
"""Stands in for a required term while the words around it are read."""
_CLAUSE_END = re.compile(r"[.,;:!?()\n]|\bbut\b")
_NEGATION = r"(?:\b(?:no|not|cannot|never|neither|nor|without|lacks?)|n['’]t)\b"
_NOT_YET = r"\b(?:until|unless|once|must|should|needs?|to be)\b"
_ABOUT_THE_REST = re.compile(r"\b(?:others?|otherwise|else|rest|further|additional)\b")
_NOTHING = re.compile(r"\b(?:none|nothing|n/a|no (?:\w+ ){0,3}(?:block\w*|findings?|critical|open))\b")
_FIGURE = re.compile(r"(?<![\w.])(?:(\d{1,3}(?:\.\d{1,6})?) ?%|(0?\.\d{1,6}))")


@dataclass(frozen=True, slots=True)
class Claim:
    """The words in which a field's claim is made or denied, as regular expressions."""

    affirms: str
    """Negating one of these denies the claim: "not blocked"."""
    opposes: str = "false|untrue"
    """Using one of these denies it, unless it is negated: "allowed"."""
    is_warning: bool = False
    """The field lists things to avoid, so "no legal advice" agrees with it."""

    def denied_in(self, clause: str) -> bool:
        if _TERM not in clause and _ABOUT_THE_REST.search(clause):
            return False
        opposes = rf"\b(?:{self.opposes})\b"
        # First drop what only looks like a denial: "not allowed", "less reliable", "must be fixed".
        reverses = _NEGATION + (r"|\bless\b" if self.is_warning else f"|{_NOT_YET}")
        between = rf"(?:(?!\b(?:{self.affirms})\b).){{0,120}}"
        clause = re.sub(rf"(?:{reverses}){between}{opposes}|\bas well\b", " ", clause)
        negated = rf"(?:\s+\w+){{0,2}}\s+(?:{self.affirms}|true|appl(?:y|ies|icable))\b"
        if not self.is_warning:
            negated += rf"|(?:\s+(?:an?|the|any))?\s+{_TERM}"
        return re.search(rf"{opposes}|\bnone\b|{_NEGATION}(?:{negated})", clause) is not None


@cache
def _spellings(*terms: str) -> re.Pattern[str]:
    """Finds any of the terms as whole words, singular or plural, however those words are joined."""
    joint = r"[\W_]{0,3}(?:licen[sc]e,? )?(?:version |v)?"
    spelled = (
        joint.join(f"{word.removesuffix('s')}s?" for word in re.findall(r"[a-z]+|[0-9]+", term.lower()))
        for term in terms
    )
    return re.compile(rf"(?<![a-z0-9])(?:{'|'.join(spelled)})(?![a-z0-9])")


def _affirms(text: str, terms: Iterable[str], claim: Claim) -> bool:
    """Whether `text` has every term and takes none of them back."""
    for term in terms:
        text, found = _spellings(term).subn(_TERM, text)
        if not found:
            return False
    return not any(claim.denied_in(clause) for clause in _CLAUSE_END.split(text))


def _plain(value: str) -> str:
    return re.sub(r"[^\S\n]+", " ", value.lower())


class Terms(Check):
    """The value names the right terms and no other term of their kind. With no right terms, it says so."""

    claim: Claim

    @classmethod
    def among(cls, field: str, right: Sequence[str], vocabulary: Sequence[str], claim: Claim) -> Self:
        return cls(
            field=field,
            exact=None if right else "none",
            contains_all=list(right),
            contains_none=[term for term in vocabulary if term not in right],
            claim=claim,
        )

    def passes(self, value: str) -> bool:
        text = _plain(value)
        stated = _affirms(text, self.contains_all, self.claim) if self.contains_all else _NOTHING.search(text)
        return bool(stated) and not any(_spellings(term).search(text) for term in self.contains_none)


class Figures(Check):
    """The value pairs the right benchmarks with their scores. `contains_all` holds `name=score` items."""

    def passes(self, value: str) -> bool:
        text = _plain(value)
        wanted = {name: float(score) for name, score in (item.split("=") for item in self.contains_all)}
        if not _affirms(text, wanted, Claim("scored?|verified", "false|untrue|discarded")):
            return False
        if any(_spellings(name).search(text) for name in self.contains_none):
            return False
        # Names and figures are paired in order, which reads "0.78 on gsm8k" as well as "gsm8k=0.78".
        mentions = sorted(
            (found.start(), name) for name in wanted for found in _spellings(name).finditer(text)
        )
        figures = [float(share or float(percent) / 100) for percent, share in _FIGURE.findall(text)]
        return [round(figure, 6) for figure in figures] == [wanted[name] for _, name in mentions]
