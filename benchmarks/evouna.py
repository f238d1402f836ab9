"""Gates at the default settings between five real systems, against people's marks of their answers.

SLUICEGATE_TEST_PUBLIC_DATA=FOLDER python -m benchmarks.evouna

The answers and marks are EVOUNA's (wangcunxiang/QA-Eval, Apache-2.0), on questions of TriviaQA.
"""

import json
from collections.abc import Callable
from dataclasses import dataclass
from itertools import permutations
from statistics import mean
from tempfile import TemporaryDirectory
from typing import Any

from sluicegate.matching.matches import Extraction, Match, match_answer
from tests.api.fake_models import FakeModels
from tests.support.cluster import Api, Process
from tests.support.programs import public_data

SYSTEMS = ("fid", "gpt35", "chatgpt", "gpt4", "newbing")
CLEARLY_WORSE = 0.05


@dataclass(frozen=True)
class Question:
    text: str
    targets: list[str]
    replies: dict[str, str]
    marks: dict[str, bool]


def load_questions() -> list[Question]:
    """Those that are proper, and have an answer and a mark for every system."""
    questions = []
    for row in json.loads(public_data("evouna/TQ.json").read_text()):
        replies = {system: row[f"answer_{system}"] for system in SYSTEMS}
        marks = {system: row[f"judge_{system}"] for system in SYSTEMS}
        if row["improper"] or None in replies.values() or not all(type(m) is bool for m in marks.values()):
            continue
        targets = [target for target in row["golden_answer"].split("/") if target.strip()]
        texts = {system: str(reply) for system, reply in replies.items()}
        questions.append(Question(row["question"], targets, texts, marks))
    return questions


def agreement(questions: list[Question], match: Match) -> tuple[float, float]:
    """The share of replies that the match marks as people did, and the share that only the match passes."""
    both = [
        (match_answer(question.replies[system], question.targets, match, Extraction()).value == 1, mark)
        for question in questions
        for system, mark in question.marks.items()
    ]
    return mean(ours == theirs for ours, theirs in both), mean(ours and not theirs for ours, theirs in both)


def replaying(questions: list[Question], system: str) -> Callable[[Any], str]:
    replies = {question.text: question.replies[system] for question in questions}
    return lambda request: replies[request["messages"][-1]["content"]]


def is_wrong(verdict: str, change: float) -> bool:
    return (verdict == "approve" and change <= -CLEARLY_WORSE) or (verdict == "block" and change >= 0)


def gate_every_pair(questions: list[Question]) -> None:
    rated = {system: mean(question.marks[system] for question in questions) for system in SYSTEMS}
    cases = [{"input": question.text, "target": question.targets} for question in questions]
    print("| Baseline | Candidate | People | Match | Verdict | Cases read |\n|---|---|---|---|---|---|")
    wrong = 0
    with (
        TemporaryDirectory() as folder,
        FakeModels() as models,
        Process("serve", env={"SLUICEGATE_DATA_DIR": folder}) as server,
        Api(server.url) as api,
    ):
        agents = {system: models.agent(replaying(questions, system)) for system in SYSTEMS}
        for baseline, candidate in permutations(SYSTEMS, 2):
            gate = api.gate(baseline=agents[baseline], candidate=agents[candidate], cases=cases)
            change, match = (
                rated[candidate] - rated[baseline],
                gate["spec"]["environment"]["options"]["match"],
            )
            wrong += is_wrong(gate["verdict"], change)
            cells = baseline, candidate, f"{change:+.3f}", match, gate["verdict"], gate["cases_used"]
            print(f"| {' | '.join(map(str, cells))} |", flush=True)
    print(f"\nWrong verdicts: {wrong} (target: 0)")


def main() -> None:
    questions = load_questions()
    print(f"{len(questions):,} questions\n")
    print("| Match | Agrees with people | Passes what they failed |\n|---|---|---|")
    matches: tuple[Match, ...] = ("phrase", "contains", "exact")
    for match in matches:
        agreed, passed = agreement(questions, match)
        print(f"| `{match}` | {agreed:.2%} | {passed:.2%} |")
    print()
    gate_every_pair(questions)


if __name__ == "__main__":
    main()
