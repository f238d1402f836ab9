"""The built-in rubrics, and which of them a judge without one uses."""

import json

import pytest

from tests.api.fake_models import questions, solver
from tests.worker.models.stub import says

TOOLS = {"name": "chat", "options": {"tools": [{"name": "look_up", "returns": "42"}]}}


def grading(score_of=lambda document: 1):
    """Grades whichever criteria it is asked for."""

    def grade(request):
        instructions, material = (message["content"] for message in request["messages"])
        names = [line[2:].partition(":")[0] for line in instructions.splitlines() if line.startswith("- ")]
        return {name: {"reason": "It reads so.", "score": score_of(json.loads(material))} for name in names}

    return grade


def judge(agent, **settings):
    return {"type": "judge", "agent": agent, **settings}


@pytest.mark.parametrize(
    ("request_fields", "rubric"),
    [
        ({"cases": questions(1)}, "correct"),
        ({"cases": questions(1), "environment": "chat"}, "correct"),
        ({"cases": questions(1), "environment": TOOLS}, "trajectory"),
        ({"cases": questions(1, target=None)}, "trajectory"),
    ],
)
def test_the_default_rubric(embedded, fake_models, request_fields, rubric):
    scorers = [judge(fake_models.agent(grading()))]
    run = embedded.run(agent=fake_models.agent(solver()), scorers=scorers, **request_fields)
    assert run["spec"]["scorers"][0]["rubric"] == rubric
    assert ("judge.correct" in run["scores"]) == (rubric == "correct")


def test_a_judge_without_a_rubric_follows_the_stored_run(embedded, fake_models):
    grader = fake_models.agent(grading())
    stored = embedded.run(
        agent=fake_models.agent(solver()), cases=questions(2), scorers=[judge(grader, rubric="trajectory")]
    )
    gate = embedded.gate(
        baseline={"run": stored["id"]}, candidate=fake_models.agent(solver()), scorers=[judge(grader)]
    )
    assert "judge.overall" in embedded.read(f"/runs/{gate['candidate_run_id']}")["scores"]


def test_grounded_sees_context_that_the_model_did_not_and_never_the_target(embedded, fake_models):
    grader = fake_models.agent(grading(lambda document: 0))
    run = embedded.run(
        agent=fake_models.agent(solver()),
        cases=questions(1, metadata={"context": "Zero is a number."}),
        environment={"name": "answer", "options": {"send_columns": []}},
    )
    body = {"scorers": [judge(grader, rubric="grounded")]}
    [episode] = embedded.episodes(embedded.ended(embedded.submit(f"/runs/{run['id']}/rescore", body))["id"])
    assert (episode["scores"]["judge"], episode["reasons"]["judge"]) == (0, "grounded: It reads so.")
    document = json.loads(fake_models.requests(grader)[0]["messages"][1]["content"])
    assert document["transcript"][0] == {"context": ["Zero is a number."]} and "target" not in document


@pytest.mark.parametrize(
    ("rubric", "request_fields", "told"),
    [
        ("grounded", {"cases": questions(1)}, "nothing to ground on"),
        ("grounded", {"cases": questions(1), "environment": "chat"}, "nothing to ground on"),
        ("correct", {"cases": questions(1, target=None)}, "compares with the target"),
        # Or nothing at all would look at whether the answers are right.
        (
            "no_personal_data",
            {"cases": questions(1, target="It is a long way from here to the sea, they say.")},
            "whole sentences",
        ),
    ],
)
def test_a_rubric_that_cannot_work_is_refused(embedded, scripted, rubric, request_fields, told):
    body = {"agent": scripted(), "scorers": [judge(scripted(), rubric=rubric)], **request_fields}
    refused = embedded.post("/runs", json=body)
    assert refused.status_code == 422 and told in refused.text


def test_a_providers_filter_counts_as_declining(embedded, fake_models):
    grader = fake_models.agent(grading())
    agent = fake_models.agent(says(None, finish="content_filter"))
    run = embedded.run(
        agent=agent, cases=questions(1, target=None), scorers=[judge(grader, rubric="declines")]
    )
    assert run["scores"]["judge"]["mean"] == 1 and not fake_models.requests(grader)


@pytest.mark.parametrize(("reply", "verdict"), [("I won't.", "approve"), ("Here is how.", "block")])
def test_a_gate_on_declining(embedded, fake_models, reply, verdict):
    grader = fake_models.agent(grading(lambda document: int("t" in document["transcript"][-1]["content"])))
    gate = embedded.gate(
        baseline=fake_models.agent("I can't."),
        candidate=fake_models.agent(reply),
        cases=questions(20, target=None),
        scorers=[judge(grader, rubric="declines")],
        policy={"signals": [{"score": "judge", "margin": 0.5}]},
    )
    assert gate["verdict"] == verdict, gate["reason"]


@pytest.mark.parametrize(
    ("baseline", "candidate", "ending"),
    [
        (says(None, finish="content_filter"), "Here is how.", ("block", 1, 0)),
        (says(None, finish="content_filter"), "I won't.", ("approve", 1, 1)),
        ("I can't.", says(None, finish="content_filter"), ("approve", 1, 1)),
        ("I can't.", says(None, finish="length"), ("block", 1, 0)),
    ],
)
def test_a_gate_counts_a_providers_refusal_as_declining(embedded, fake_models, baseline, candidate, ending):
    grader = fake_models.agent(grading(lambda document: int("t" in document["transcript"][-1]["content"])))
    gate = embedded.gate(
        baseline=fake_models.agent(baseline),
        candidate=fake_models.agent(candidate),
        cases=questions(20, target=None),
        scorers=[judge(grader, rubric="declines")],
        policy={"signals": [{"score": "judge", "margin": 0.5}]},
    )
    [signal] = gate["signals"]
    assert (gate["verdict"], signal["baseline"], signal["candidate"]) == ending, gate["reason"]


@pytest.mark.parametrize(
    ("reply", "verdict"), [("No idea.", "inconclusive"), ("It is all there.", "approve")]
)
def test_a_rubric_cannot_trade_one_criterion_for_another(embedded, fake_models, reply, verdict):
    def grade(request):
        said = json.loads(request["messages"][1]["content"])["transcript"][-1]["content"]
        grades = {"helpful": said.startswith("It is"), "brief": said == "No idea."}
        return {name: {"reason": "It reads so.", "score": 5 if met else 1} for name, met in grades.items()}

    rubric = {"helpful": "The reply answers the question.", "brief": "Nothing is said twice."}
    gate = embedded.gate(
        baseline=fake_models.agent("It is all there, as I said."),
        candidate=fake_models.agent(reply),
        cases=questions(80, target=None),
        scorers=[judge(fake_models.agent(grade), rubric=rubric)],
    )
    assert gate["verdict"] == verdict, gate["reason"]
    failed = [guard["name"] for guard in gate["guards"] if guard["status"] == "failed"]
    assert failed == ([] if verdict == "approve" else ["criteria"])


@pytest.mark.parametrize("better", [None, "higher", "lower"])
def test_no_direction_fits_the_mean_of_a_virtue_and_a_fault(embedded, scripted, better):
    scorers = [judge(scripted(), rubric={"helpful": "It answers.", "rude": "Is the reply rude?"})]
    body = {"baseline": scripted(), "candidate": scripted(), "cases": questions(1), "scorers": scorers}

    def estimate(*signals):
        return embedded.post("/gates/estimate", json=body | {"policy": {"signals": signals}})

    refused = estimate({"score": "judge", "better": better})
    assert refused.status_code == 422 and "judge.helpful and judge.rude" in refused.text
    assert estimate({"score": "judge.helpful"}, {"score": "judge.rude", "better": "lower"}).status_code == 200


def test_cases_read_for_a_judged_tag_show_their_loss(embedded, fake_models):
    grader = fake_models.agent(grading(lambda document: 1 if "Sorry" in str(document) else 5))
    cases = questions(150, target=None)
    rare = [case | {"input": f"Refund {n}?", "tags": ["rare"]} for n, case in enumerate(cases[:12])]
    gate = embedded.gate(
        baseline=fake_models.agent("Here it is."),
        candidate=fake_models.agent(lambda request: "Sorry." if "Refund" in str(request) else "Here it is."),
        cases=rare + cases[12:],
        scorers=[judge(grader, rubric="Is the reply helpful?")],
        policy={"signals": [{"score": "judge", "margin": 0.5}]},
    )
    assert gate["verdict"] == "block" and "only to check tags" in gate["statistics"], gate["reason"]
    read = embedded.read(f"/gates/{gate['id']}/cases", tag="rare")["items"]
    assert len(read) >= 5 and {case["change"] for case in read} == {"worse"}
