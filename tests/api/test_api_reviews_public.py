"""Reviews and agreement, against labels that other people made."""

import json
from collections import Counter
from itertools import permutations
from statistics import fmean

import pytest
from sklearn.metrics import cohen_kappa_score

from tests.api.reviewing import EXACT, review_to_the_end
from tests.support.programs import public_data

RIGHT = {"fid": 0.815, "gpt35": 0.784, "chatgpt": 0.844, "gpt4": 0.902, "newbing": 0.896}
"""The share of each model's answers that EVOUNA's annotators marked right."""
SWAPS = [(old, new) for old, new in permutations(RIGHT, 2) if not -0.05 < RIGHT[new] - RIGHT[old] <= 0]


@pytest.fixture(scope="module")
def evouna(embedded):
    """Its rows by their case's input. The cases are the suite `evouna`."""
    rows = [
        row
        for row in json.loads(public_data("evouna/TQ.json").read_bytes())
        if not row["improper"]
        and all(row.get(f"answer_{m}") and row.get(f"judge_{m}") is not None for m in RIGHT)
    ]
    assert {model: round(fmean(row[f"judge_{model}"] for row in rows), 3) for model in RIGHT} == RIGHT
    asked = {f"{n}. {row['question'].strip()}": row for n, row in enumerate(rows)}
    cases = [
        {"input": text, "target": [*filter(str.strip, row["golden_answer"].split("/"))]}
        for text, row in asked.items()
    ]
    embedded.submit("/suites", {"name": "evouna", "cases": cases})
    return asked


@pytest.mark.parametrize(("old", "new"), SWAPS)
def test_a_swap_is_settled_as_evounas_annotators_would(embedded, fake_models, evouna, old, new):
    """With `-s` it prints how many pairs each verdict took."""

    def replaying(model):
        return fake_models.agent(
            lambda request: evouna[request["messages"][-1]["content"]][f"answer_{model}"]
        )

    def marks(review):
        row = evouna[review["input"]]
        known = {row[f"answer_{model}"].strip(): row[f"judge_{model}"] for model in (old, new)}
        return {side: float(known[review[side]]) for side in ("first", "second") if review[side] is not None}

    first = embedded.gate(
        baseline=replaying(old),
        candidate=replaying(new),
        suite="evouna",
        environment=EXACT,
        policy={"waive": ["low_scores", "decoy"]},  # So that `exact` does its worst, and soon.
    )
    gate = embedded.submit(f"/gates/{first['id']}/review", {"question": f"Is it right? ({first['id']})"})
    gate = review_to_the_end(embedded, gate, marks)
    print(f"{old} to {new}: {first['verdict']}, then {gate['verdict']} at {gate['cases_used']} pairs")
    assert (gate["verdict"] == "approve") == (RIGHT[new] > RIGHT[old])


def test_gpt35_agrees_with_pandalms_annotators_on_710_pairs(embedded, fake_models):
    """Each pair is a case, and a judge's grade is the first reply's share of GPT-3.5's verdict."""
    pairs, verdicts = (
        json.loads(public_data(f"pandalm/{name}testset-v1.json").read_bytes())
        for name in ("", "gpt-3.5-turbo-")
    )
    said = {str(each["idx"]): {"1": 5, "2": 1}.get(str(each["gpt_result"]), 3) for each in verdicts}
    majority = {
        str(pair["idx"]): {1: 5, 2: 1, 0: 3}[
            Counter(pair[f"annotator{n}"] for n in (1, 2, 3)).most_common(1)[0][0]
        ]
        for pair in pairs
    }

    def grade(request):
        pair = json.loads(request["messages"][1]["content"])["transcript"][0]["content"]
        return {"first": {"reason": "As recorded.", "score": said[pair]}}

    run = embedded.run(
        agent=fake_models.agent("Two replies."),
        cases=[{"id": pair, "input": pair} for pair in majority],
        scorers=[
            {"type": "judge", "agent": fake_models.agent(grade), "rubric": {"first": "The first is better."}}
        ],
    )
    labels = [{"case_id": pair, "label": (grade - 1) / 4} for pair, grade in majority.items()]
    found = embedded.submit(f"/runs/{run['id']}/agreement", {"labels": labels})["agreement"][0]
    assert (found["score"], found["agreed"]["count"], found["agreed"]["of"]) == ("judge", 710, 999)
    assert found["kappa"] == pytest.approx(
        cohen_kappa_score([said[pair] for pair in majority], [*majority.values()])
    )
