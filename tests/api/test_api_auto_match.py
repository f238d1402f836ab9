"""Gates with no option set: the match that is chosen, and the columns that are sent."""

import json

from tests.api.checks import refusal, sql

CITIES = [{"input": f"Capital {n}?", "target": f"Saint {chr(97 + n) * 3}"} for n in range(20)]
MAILS = [{"input": f"Mail {n}", "target": ["spam", "not spam"][n % 2]} for n in range(20)]
FEW = {"rule": "threshold", "min_cases": 20}


def knows(cases, wording="{}", every=1):
    """Right in one case of `every`."""
    replies = {c["input"]: "Lyon" if n % every else wording.format(c["target"]) for n, c in enumerate(cases)}
    return lambda request: replies[request["messages"][-1]["content"].rpartition("\n")[2]]


def match_of(resource):
    return resource["spec"]["environment"]["options"]["match"]


def test_a_full_stop_costs_the_baseline_nothing(embedded, fake_models):
    spec = {"baseline": fake_models.agent(knows(CITIES, "{}.")), "cases": CITIES, "policy": FEW}

    worse = embedded.gate(**spec, candidate=fake_models.agent(knows(CITIES, every=10)))
    good = embedded.gate(**spec, candidate=fake_models.agent(knows(CITIES, "It is {}, I believe.")))

    assert (match_of(worse), worse["verdict"], good["verdict"]) == ("phrase", "block", "approve")
    assert "Match: phrase" in embedded.get(f"/ui/runs/{good['candidate_run_id']}").text


def test_a_classifier_that_turns_chatty_is_blocked(embedded, fake_models):
    spec = {"baseline": fake_models.agent(knows(MAILS)), "cases": MAILS, "policy": FEW}

    chatty = embedded.gate(**spec, candidate=fake_models.agent(knows(MAILS, "This one is {}.")))
    good = embedded.gate(**spec, candidate=fake_models.agent(knows(MAILS)))

    assert {signal["score"]: signal["candidate"] for signal in chatty["signals"]} == {"task": 1, "format": 0}
    assert (match_of(chatty), chatty["verdict"], good["verdict"]) == ("class", "block", "approve")


def test_a_stored_run_keeps_its_own_match(embedded, fake_models):
    run = embedded.run(
        agent=fake_models.agent(knows(CITIES)),
        cases=CITIES,
        environment={"name": "answer", "options": {"match": "exact"}},
        scorers=[{"type": "match", "match": "contains"}],
    )

    gate = embedded.gate(
        baseline={"run": run["id"]},
        candidate=fake_models.agent(knows(CITIES)),
        environment={"name": "answer", "options": {"match": "auto"}},
        scorers=[{"type": "match"}],
        policy=FEW,
    )

    assert (match_of(gate), gate["spec"]["scorers"][0]["match"]) == ("exact", "contains")
    assert gate["verdict"] == "approve"


def test_the_match_scorer_chooses_too(embedded, fake_models):
    agent = fake_models.agent(knows(MAILS, "It is {}."))
    run = embedded.run(agent=agent, cases=MAILS[:6], scorers=[{"type": "match"}])
    assert (run["spec"]["scorers"][0]["match"], run["scores"]["match"]["mean"]) == ("class", 1)


def test_a_run_that_never_saw_the_context_is_no_side_beside_one_that_does(embedded, fake_models):
    cases = [case | {"metadata": {"context": "An atlas."}} for case in CITIES]
    old, new = fake_models.agent(knows(CITIES)), fake_models.agent(knows(CITIES))
    without = {"name": "answer", "options": {"send_columns": []}}
    run = embedded.run(agent=old, cases=cases, environment=without)
    del run["spec"]["environment"]["options"]["send_columns"]  # as 0.2.0 stored it
    sql(embedded, f"UPDATE runs SET spec = '{json.dumps(run['spec'])}' WHERE id = '{run['id']}'")
    spec = {"baseline": {"run": run["id"]}, "candidate": new, "policy": FEW}

    assert "without the column 'context'" in str(refusal(embedded.post("/gates", json=spec)))
    assert embedded.gate(**spec, environment=without)["verdict"] == "approve"
    assert embedded.gate(baseline=old, candidate=new, cases=cases, policy=FEW)["verdict"] == "approve"
    assert fake_models.requests(new)[-1]["messages"][0]["content"].startswith("An atlas.\n\nCapital")
