"""Which field, and which class, got worse."""

import json
import random

import pytest
from sklearn.metrics import confusion_matrix, f1_score, precision_recall_fscore_support

from sluicegate.client import Client
from sluicegate.matching.fields import field_checks
from sluicegate.matching.matches import Extraction
from tests.api.fake_models import questions, solver

LABELS = ["billing", "bug", "praise", "refund", "spam"]
WHOLE = {"rule": "threshold", "min_cases": 1}


def by_input(replies):
    return lambda request: replies[request["messages"][-1]["content"]]


def invoices(number):
    targets = ({"total": n, "buyer": {"name": f"N{n}", "city": "Graz"}, "items": [n]} for n in range(number))
    return [
        {"id": f"i{n}", "input": json.dumps(target), "target": target} for n, target in enumerate(targets)
    ]


def copying(**changes):
    def answer(request):
        invoice = json.loads(request["messages"][-1]["content"])
        return invoice | {"buyer": invoice["buyer"] | changes}

    return answer


@pytest.mark.parametrize(
    ("reply", "target", "field", "wanted"),
    [
        ('So: {"a": 1.0, "b": {"c": 3}}', {"a": 1, "b": {"c": 2}}, None, {"a": 1, "b.c": 0}),
        ('{"a": true}', '{"a": 1, "b": null}', None, {"a": 0, "b": 0}),
        ('{"a": ["x"]}', {"a": {"0": "x"}}, None, {"a.0": 0}),
        ('{"out": {"a": 1}}', {"a": 1}, "out", {"a": 1}),
        ('{"a b": 0, "a_b": 1}', {"a b": 1, "a_b": 1}, None, {"a_b": 0}),
        ("No idea.", {"a": None}, None, {"a": 0}),
        (None, {"a": {}}, None, {"a": 0}),
        ("[1]", [1], None, {}),
    ],
)
def test_each_field_is_checked_and_a_miss_has_a_reason(reply, target, field, wanted):
    checks = field_checks(reply, target, Extraction(field=field))
    assert {name: score.value for name, score in checks.items()} == wanted
    assert all(bool(score.reason) == (score.value == 0) for score in checks.values())


@pytest.mark.parametrize("environment", ["answer", "chat"])
def test_a_gate_groups_its_regressions_by_field(embedded, fake_models, environment):
    sides = {"baseline": fake_models.agent(copying()), "candidate": fake_models.agent(copying(city="Linz"))}
    gate = embedded.gate(**sides, cases=invoices(3), environment=environment, policy=WHOLE)
    worse = {check["check"]: check["worse"] for check in gate["checks"] if check["check"] != "answer"}
    assert (gate["verdict"], worse) == ("block", {"buyer.city": 3})
    episode = embedded.episodes(gate["candidate_run_id"])[0]
    assert episode["reasons"]["check.buyer.city"] == 'expected "Graz", but it was "Linz"'
    assert episode["scores"]["check.total"] == episode["scores"]["check.items"] == 1


def test_a_stored_run_gets_its_fields_from_the_match_scorer(embedded, fake_models):
    agent = fake_models.agent(copying(name="?", zip=1))
    run = embedded.run(
        agent=agent, cases=invoices(1), environment={"name": "answer", "options": {"match": "exact"}}
    )
    scorers = [{"type": "match", "match": "json"}]
    again = embedded.ended(embedded.submit(f"/runs/{run['id']}/rescore", {"scorers": scorers}))
    [episode] = embedded.episodes(again["id"])
    assert (episode["scores"]["check.buyer.name"], episode["scores"]["check.buyer.city"]) == (0, 1)
    assert episode["reasons"]["match"].endswith("the target has no field buyer.zip")
    assert len(fake_models.requests(agent)) == 1


def test_class_figures_equal_scikit_learns(api, fake_models):
    chance = random.Random(26)
    truth = chance.choices(LABELS[:4], [5, 3, 2, 1], k=60)
    # `spam` is only ever an answer, `refund` never is, and some replies are no class.
    wrong = ["billing", "bug", "praise", "spam", "unsure"]
    given = [each if each != "refund" and chance.random() < 0.6 else chance.choice(wrong) for each in truth]
    agent = fake_models.agent(by_input({f"t{n}": f"Label: {each.upper()}" for n, each in enumerate(given)}))
    cases = [{"input": f"t{n}", "target": each} for n, each in enumerate(truth)]
    run = api.run(agent=agent, cases=cases, environment={"name": "answer", "options": {"classes": LABELS}})
    with Client(str(api.base_url)) as client:
        found = client.get_run_classes(run["id"])

    by_name = {each.name: each for each in found.classes}
    theirs = precision_recall_fscore_support(truth, given, labels=LABELS, zero_division=0)
    for figure, values in zip(("precision", "recall", "f1", "cases"), theirs, strict=True):
        assert [getattr(by_name[name], figure) for name in LABELS] == pytest.approx(list(values))
    assert found.macro_f1 == pytest.approx(f1_score(truth, given, labels=LABELS, average="macro"))
    cells = {(each.expected, each.answered or "unsure"): each.episodes for each in found.confusions}
    cells |= {(name, name): each.right for name, each in by_name.items()}
    names = [*LABELS, "unsure"]
    ours = [[cells.get((row, column), 0) for column in names] for row in names]
    assert ours == confusion_matrix(truth, given, labels=names).tolist()


def test_a_gate_tells_which_class_got_worse(api, fake_models):
    truth = {f"t{n}": LABELS[n % 3] for n in range(9)}
    muddled = {text: "billing" if label == "bug" else label for text, label in truth.items()}
    cases = [{"input": text, "target": label} for text, label in truth.items()]
    gate = api.gate(
        baseline=fake_models.agent(by_input(truth)),
        candidate=fake_models.agent(by_input(muddled)),
        cases=cases,
        environment={"name": "chat", "options": {"match": "class"}},
        policy=WHOLE,
    )
    found = api.read(f"/gates/{gate['id']}/classes")
    changes = [(each["name"], each["delta"]) for each in found["changes"]]
    assert changes == [("bug", -1), ("billing", pytest.approx(-1 / 3)), ("praise", 0)]
    assert found["candidate"]["confusions"] == [{"expected": "bug", "answered": "billing", "episodes": 3}]
    assert api.get(f"/ui/gates/{gate['id']}").text.count('<td class="wrong">3</td>') == 1
    assert "### Classes that regressed" in api.get(f"/gates/{gate['id']}/report").text
    assert "macro-F1 0.556" in api.get(f"/ui/runs/{gate['candidate_run_id']}").text


def test_a_run_with_another_match_has_no_classes(embedded, fake_models):
    run = embedded.run(agent=fake_models.agent(solver()), cases=questions(1))
    refused = embedded.get(f"/runs/{run['id']}/classes")
    assert refused.status_code == 409 and "match 'class'" in refused.text
