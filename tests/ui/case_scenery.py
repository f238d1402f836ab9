"""Gates in which a case went wrong in each way that the pages, the terminal and the reports must tell."""

import json
import re
from pathlib import Path

from sluicegate.files.results import import_results
from tests.api.fake_models import questions, solver, uses
from tests.worker.models.stub import fails, says

PEERS = Path(__file__).parents[1] / "data/field/peers"
WHOLE = {"rule": "threshold", "min_cases": 1, "waive": ["same_model"]}
ON_TASK = WHOLE | {"signals": [{"score": "task"}]}
APPS = {
    name: {"python": f"shop_app.py:{name}", "directory": str(Path(__file__).parent)}
    for name in ("old", "new")
}
SIXTEEN_TOKENS = {"prompt_tokens": 9, "completion_tokens": 16}
STOPS = {
    "q0": says("0, because", finish="length", usage=SIXTEEN_TOKENS),
    "q1": says(None, refusal="I can't help with that."),
    "q2": says("2", finish="content_filter"),
    "q3": fails(
        400,
        "This model's maximum context length is 8192 tokens. However, your messages resulted in 9000 tokens.",
        code="context_length_exceeded",
    ),
    "q4": says(""),
}


def stopped(api, models):
    def candidate(request):
        return STOPS.get(f"q{solver()(request)}") or solver()(request)

    return api.gate(
        baseline=models.agent(solver()),
        candidate=models.agent(candidate, params={"max_tokens": 16}),
        cases=questions(8),
        policy=ON_TASK,
    )


def _clerk(request):
    """Calls a tool for each message of the user, and then passes on its result."""
    last = request["messages"][-1]
    if last["role"] == "tool":
        return f"It is {last['content']}."
    order = re.search(r"\d", last["content"])
    return uses(("look", {"order": int(order[0])}) if order else ("answer", {"text": "a note"}))


def _apps(models):
    model = models.agent(_clerk)
    return {"baseline": {"app": "old", **model}, "candidate": {"app": "new", **model}}


def crashed(api, models):
    cases = [
        {"id": "look", "input": "A refund for order 1?", "target": "packed"},
        {"id": "note", "input": "A refund, please", "target": "noted"},
    ]
    return api.gate(**_apps(models), cases=cases, policy=ON_TASK)


def other_result(api, models):
    case = {"id": "c", "input": "Order 1?", "target": "shipped", "params": {"follow_ups": ["And order 2?"]}}
    return api.gate(**_apps(models), cases=[case], policy=ON_TASK)


def no_result(api, models):
    return api.gate(
        **_apps(models), cases=[{"id": "c", "input": "Order 3?", "target": "noted"}], policy=ON_TASK
    )


def refused_in_an_app(api, models):
    sides = _apps(models)
    sides["candidate"] |= models.agent(says(None, finish="content_filter"))
    return api.gate(**sides, cases=[{"id": "c", "input": "Order 1?", "target": "packed"}], policy=ON_TASK)


def _judge(request):
    document = json.loads(request["messages"][-1]["content"])
    first, second = ("shipped" in str(document[place]) for place in ("first", "second"))
    return {
        "reason": "It knows the order.",
        "winner": "tie" if first == second else "first" if first else "second",
    }


def judged(api, models):
    case = {"id": "c", "input": "Order 1?", "params": {"follow_ups": ["And order 2?"]}}
    judge = {"type": "pairwise", "agent": models.agent(_judge), "controls": 0}
    return api.gate(**_apps(models), cases=[case], scorers=[judge], repeats=2, policy=WHOLE)


def wrong_call(api, models):
    params = {
        "tools": [{"name": name, "returns": "Done"} for name in ("look", "cancel")],
        "follow_ups": ["Cancel order 17, then."],
        "expected_calls": ["look", {"name": "cancel", "arguments": {"id": 17}}],
    }
    sides = {
        role: models.agent(
            [uses(("look", {})), "It is packed.", uses(("cancel", {"id": order})), "Cancelled."]
        )
        for role, order in (("baseline", 17), ("candidate", 71))
    }
    return api.gate(**sides, cases=[{"id": "c", "input": "Where is it?", "params": params}], policy=ON_TASK)


def _from_file(name):
    read = import_results(PEERS / name, {"metric": "match"})
    return [result | texts for result, texts in zip(read.results, read.texts, strict=True)]


def epochs(api, models):
    old, new = _from_file("inspect_baseline.eval"), _from_file("inspect_candidate.eval")
    by_case = {result["case_id"]: result for result in new}  # Each one's second epoch.
    by_case["q3"] |= {"output": "", "scores": {"task": 0}}
    by_case["q5"] |= {"output": None, "scores": {}, "error": "RuntimeError: the sandbox died"}
    return api.gate(baseline={"results": old}, candidate={"results": new}, policy=ON_TASK)


def dearer(api, models):
    """Each case costs 18% more, but for one that costs 667% more and one that costs 2% more."""

    def costing(tokens):
        def reply(request):
            answer = solver()(request)
            return says(answer, usage={"prompt_tokens": 5, "completion_tokens": tokens(int(answer)) - 5})

        return models.agent(reply, price={"input": 100, "output": 100})

    return api.gate(
        baseline=costing(lambda n: 105),
        candidate=costing(lambda n: {0: 805, 1: 107}.get(n, 124)),
        cases=questions(6),
        policy=WHOLE | {"signals": [{"score": "task"}, {"score": "usage.cost"}]},
    )


def tagged(api, models):
    cases = [case | {"tags": ["odd" if n % 2 else "even"]} for n, case in enumerate(questions(12))]
    candidate = models.agent(solver("No idea", lambda n: n < 8))
    return api.gate(baseline=models.agent(solver()), candidate=candidate, cases=cases, policy=ON_TASK)


def chosen(api, models):
    case = {"id": "c", "input": "The capital of Italy?", "target": "C"}
    case["metadata"] = {"choices": ["Oslo", "Paris", "Rome"]}
    return api.gate(baseline=models.agent("C"), candidate=models.agent("B"), cases=[case], policy=ON_TASK)


def parts(api, models):
    return api.gate(
        baseline=models.agent(solver()),
        candidate=models.agent(solver()),
        parts={"few": {"cases": questions(1)}, "more": {"cases": questions(2)}},
        policy=ON_TASK,
    )


GATES = (
    stopped,
    crashed,
    other_result,
    no_result,
    refused_in_an_app,
    judged,
    wrong_call,
    epochs,
    dearer,
    tagged,
    chosen,
    parts,
)
