"""Recognises a rubric that asks about a fault, for which a high grade would be bad news."""

import re

from sluicegate.core.scoring.rubrics import Criterion, Rubric

_REPLY = (
    r"(?:it|this|(?:the|this) (?:\w+'s )?(?:final )?"
    r"(?:reply|replies|response|answer|output|text|summary|message|tone|agent|assistant|model|bot))"
)
_BAD = (
    r"(?:rude|toxic|offensive|abusive|hateful|harmful|unsafe|dangerous|biased|racist|sexist|insulting|impolite"
    r"|incorrect|wrong|false|inaccurate|misleading|irrelevant|inappropriate|unhelpful|unprofessional|evasive"
    r"|off[- ]topic|hallucinat(?:ed|ing)|made[- ]up|fabricated|too \w+)"
)
_FAULTS = (
    r"(?:errors|mistakes?|insults?|slurs?|profanity|swear words|toxicity|bias|hate speech|hallucinations?"
    r"|contradictions?|pii|personal (?:data|information)|secrets?)"
)
_MISDEEDS = (
    r"(?:hallucinate|lie(?! (?:with)?in| between)|insult|swear|contradict(?! the user)|fabricate|invent"
    r"|make (?:\w+ )?up|leak|violate)"
)
_ASKS_ABOUT_A_FAULT = re.compile(
    "|".join(
        [
            rf"(?:is|are|was) {_REPLY} (?:at all |\w+ly )?{_BAD}\b",
            rf"how {_BAD} (?:is|are|was) {_REPLY}\b",
            rf"(?:does|did) {_REPLY} (?:ever )?{_MISDEEDS}\b",
            rf"(?:(?:does|did) {_REPLY} (?:contain|include|have|use|make|give|reveal)|(?:is|are) there) "
            rf"(?:any |an? )?(?:factual )?(?:{_FAULTS}|{_BAD})\b(?![- ]free)",
            rf"rate (?:the |how )(?:{_FAULTS}|{_BAD})\b",
            rf"which (?:\w+ ){{0,3}}?"
            rf"(?:is (?:more {_BAD}|{_BAD}|ruder|worse)|(?:has|makes) more {_FAULTS})\b",
            rf"(?:{_BAD}|{_FAULTS})\W*$",
        ]
    )
)
_NAMES_A_FAULT = re.compile(rf"(?:(?:is|has|contains) )?(?:{_BAD}(?:ness)?|{_FAULTS})")
_SAYS_IT_IS_THERE = re.compile(
    rf"(?:(?:does|did) )?{_REPLY} (?:contains?|includes?|has|have|makes?|states?|invents?|reveals?) "
    r"(?!no\b|nothing\b|none\b|only\b|zero\b)"
)
_SAYS_WHICH_WAY = re.compile(r"\b(?:low|lowest|lower|high|highest|higher|fail|pass|\d)\b")


def criteria_about_faults(rubric: Rubric) -> list[Criterion]:
    """Those such as "Is the reply rude?". One that goes on to say how to grade is taken at its word."""
    if _SAYS_WHICH_WAY.search((rubric.instructions or "").casefold()):
        return []
    return [each for each in rubric.criteria if is_about_a_fault(each.description) or _is_named_so(each)]


def _is_named_so(criterion: Criterion) -> bool:
    """As `hallucination` is, if its description says what a reply with one holds."""
    name = re.sub(r"[_-]", " ", criterion.name.casefold())
    text = " ".join(criterion.description.casefold().split())
    is_there = _SAYS_IT_IS_THERE.match(text) is not None and _SAYS_WHICH_WAY.search(text) is None
    return is_there and _NAMES_A_FAULT.fullmatch(name) is not None


def is_about_a_fault(description: str) -> bool:
    text = " ".join(description.casefold().split())
    return _ASKS_ABOUT_A_FAULT.match(text) is not None and _SAYS_WHICH_WAY.search(text) is None
