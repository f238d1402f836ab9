"""The gate that a deployment carries."""

import pytest

from tests.api.checks import at_once, refusal
from tests.api.fake_models import HANGS, questions, solver
from tests.worker.models.stub import fails, says

QUICK = {"cases": questions(4), "policy": {"rule": "threshold", "min_cases": 1}}


def put(api, name, **settings):
    response = api.put(f"/deployments/{name}", json=settings)
    assert response.is_success, response.text
    return response.json()


def own_gate(api, name, candidate, **more):
    return api.ended(api.submit(f"/deployments/{name}/gates", {"candidate": candidate, **more}))


def test_checkpoints_pay_for_one_side_and_an_approval_moves_it_once(api, fake_models, name):
    serving, bad, good = (fake_models.agent(each) for each in (solver(), "no", solver()))
    assert put(api, name, agent=serving, gate=QUICK)["gate"] == {"case_count": 4, "policy": QUICK["policy"]}
    for _ in range(2):
        assert own_gate(api, name, bad, apply=True)["verdict"] == "block"
    assert (len(fake_models.requests(serving)), len(fake_models.requests(bad))) == (4, 8)
    assert own_gate(api, name, good)["shipping"]["state"] == "ready"

    body = {"candidate": good, "apply": True, "labels": {"step": "900"}}
    sent = at_once(
        lambda _: api.post(f"/deployments/{name}/gates", json=body, headers={"Idempotency-Key": name}).json(),
        range(3),
    )
    assert len({gate["id"] for gate in sent}) == 1
    gate = api.ended(sent[0])
    assert (gate["shipping"]["state"], gate["labels"]) == ("in_service", {"step": "900"})
    deployment = api.read(f"/deployments/{name}")
    assert [change["agent"] for change in deployment["history"]] == [serving, good]
    assert deployment["gate"]["case_count"] == 4
    assert len(fake_models.requests(serving)) == 4


def test_a_blocked_candidate_gets_no_second_try_but_a_new_version_does(api, fake_models, name):
    serving, candidate = fake_models.agent(solver()), fake_models.agent("no")
    put(api, name, agent=serving, gate=QUICK)
    blocked = own_gate(api, name, candidate, apply=True)
    api.delete(f"/gates/{blocked['id']}").raise_for_status()
    put(api, name, agent=fake_models.agent(solver()))
    api.submit(f"/deployments/{name}/rollback")
    fake_models.change(candidate, solver())  # As if by luck.
    lucky = own_gate(api, name, candidate, apply=True, labels={"build": "2"})
    assert (lucky["verdict"], blocked["id"] in lucky["needs_override"]) == ("approve", True)
    assert api.read(f"/deployments/{name}")["agent"] == serving
    assert own_gate(api, name, candidate, apply=True, version="mended")["shipping"]["state"] == "in_service"


@pytest.mark.parametrize(
    ("first", "ships"),
    [(solver("no", lambda n: n == 0), False), (fails(401), True), (solver(fails(400), bool), True)],
)
def test_a_gate_that_could_not_tell_was_a_try_unless_errors_are_why(
    embedded, fake_models, name, first, ships
):
    candidate = fake_models.agent(first)
    gate = {"cases": questions(20), "policy": {"signals": [{"score": "task", "margin": 0.2}]}}
    put(embedded, name, agent=fake_models.agent(solver()), gate=gate)
    assert own_gate(embedded, name, candidate)["verdict"] in ("inconclusive", None)
    fake_models.change(candidate, solver())
    second = own_gate(embedded, name, candidate)
    assert (second["verdict"], second["needs_override"] is None) == ("approve", ships)


def test_a_later_block_holds_back_an_approval(embedded, fake_models, name):
    candidate = fake_models.agent(solver())
    put(embedded, name, agent=fake_models.agent(solver()), gate=QUICK)
    approved = own_gate(embedded, name, candidate)
    fake_models.change(candidate, "no")
    own_gate(embedded, name, candidate)
    assert embedded.submit(f"/gates/{approved['id']}/apply")["outcome"] == "kept_old"


def test_a_block_of_what_was_applied_is_told(embedded, fake_models, name):
    put(embedded, name, agent=fake_models.agent(solver()), gate=QUICK)
    applied = own_gate(embedded, name, fake_models.agent(lambda r: f"It is {solver()(r)}"), apply=True)
    exact = {"environment": {"name": "answer", "options": {"match": "exact"}}}
    blocked = embedded.ended(embedded.submit(f"/gates/{applied['id']}/rescore", exact))
    assert f"applied to the deployment {name}" in str(blocked["warnings"])
    assert embedded.read(f"/gates/{applied['id']}")["shipping"]["state"] == "in_service"
    assert f"Since then, gate {blocked['id']} blocked" in embedded.get(f"/ui/deployments/{name}").text


@pytest.mark.parametrize(
    ("served", "ships"), [("aaaaaabbb", False), ("abbbbbbbb", False), ("abababbab", True)]
)
def test_a_model_that_is_replaced_while_it_plays_does_not_ship(embedded, fake_models, name, served, ships):
    names = iter(served)

    def replies(request):
        reply = says(solver()(request))
        reply.body["model"] = next(names)
        return reply

    gate = QUICK | {"cases": questions(len(served)), "limits": {"concurrency": 1}}
    put(embedded, name, agent=fake_models.agent(solver()), gate=gate)
    gate = own_gate(embedded, name, fake_models.agent(replies), apply=True)
    assert (gate["verdict"], gate["shipping"] is not None) == ("approve", ships)


def test_a_gate_is_in_service_whenever_its_model_is(embedded, fake_models, name):
    def states():
        return [embedded.read(f"/gates/{gate['id']}")["shipping"]["state"] for gate in gates]

    candidate = fake_models.agent(solver())
    put(embedded, name, agent=fake_models.agent(solver()), gate=QUICK)
    gates = [own_gate(embedded, name, candidate, apply=True, version=version) for version in "12"]
    put(embedded, name, gate=None)
    assert states() == ["replaced", "in_service"]
    put(embedded, name, agent=fake_models.agent("0"))
    assert states() == ["replaced", "replaced"]
    for expected in (["replaced", "in_service"], ["in_service", "replaced"], ["replaced", "replaced"]):
        embedded.submit(f"/deployments/{name}/rollback")
        assert states() == expected


@pytest.mark.parametrize(("reuse", "calls"), [({}, 8), ({"reuse": "7d"}, 4)])
def test_a_name_that_two_servers_share_has_no_plays_reused(embedded, fake_models, name, reuse, calls):
    serving = fake_models.agent(solver())
    canary = serving | {"base_url": serving["base_url"].replace("127.0.0.1", "localhost")}
    assert canary != serving
    put(embedded, name, agent=serving, gate=QUICK | reuse)
    for _ in range(2):
        own_gate(embedded, name, canary)
    assert len(fake_models.requests(serving)) == calls + 8  # The canary's count too.


def test_a_key_gets_no_verdict_of_an_earlier_revision(embedded, fake_models, name):
    put(embedded, name, agent=fake_models.agent(solver()), gate=QUICK)
    body, headers = {"candidate": fake_models.agent(solver())}, {"Idempotency-Key": name}

    def ask(**more):
        answer = embedded.post(f"/deployments/{name}/gates", json=body | more, headers=headers)
        return embedded.ended(answer.json())["id"]

    first = ask()
    assert ask() == first
    put(embedded, name, gate=QUICK | {"cases": questions(5)})
    assert ask() != first
    assert ask(apply=True) == ask(apply=True)


def test_an_approval_leaves_a_deployment_that_has_moved(api, fake_models, name):
    put(api, name, agent=fake_models.agent(solver()), gate=QUICK)
    slow, other = fake_models.agent(HANGS), fake_models.agent(solver())
    gate = api.submit(f"/deployments/{name}/gates", {"candidate": slow, "apply": True})
    assert put(api, name, agent=other)["gate"]
    fake_models.change(slow, solver())
    assert api.ended(gate)["shipping"]["state"] == "outdated"
    assert api.read(f"/deployments/{name}")["agent"] == other


def test_a_rollback_goes_back_an_agent_and_keeps_the_gate(embedded, fake_models, name):
    first = fake_models.agent("0")
    put(embedded, name, agent=first)
    put(embedded, name, agent=fake_models.agent("1"))
    embedded.submit("/suites", {"name": name, "cases": questions(2)})
    for _ in range(2):
        assert len(put(embedded, name, gate={"suite": name})["history"]) == 3
    back = embedded.submit(f"/deployments/{name}/rollback")
    assert (back["agent"], back["gate"]) == (first, {"suite": f"{name}@1"})
    assert put(embedded, name, gate=None)["gate"] is None
    assert "no gate" in refusal(embedded.post(f"/deployments/{name}/gates", json={"candidate": first}), 409)


@pytest.mark.parametrize(
    ("gate", "told"),
    [
        ({"reuse_candidate": True}, "played afresh"),
        ({"baseline": "m"}, "leave out `baseline`"),
        ({"suite": "missing"}, "gate.suite"),
        ({"cases": questions(2), "policy": {"signals": [{"score": "tusk"}]}}, "gate.policy"),
    ],
)
def test_a_wrong_gate_is_refused(embedded, fake_models, name, gate, told):
    body = {"agent": fake_models.agent("0"), "gate": gate}
    assert told in refusal(embedded.put(f"/deployments/{name}", json=body))
    assert embedded.get(f"/deployments/{name}").status_code == 404


def test_a_caller_names_only_an_agent(embedded, fake_models, name):
    agent = fake_models.agent("0")
    put(embedded, name, agent=agent, gate=QUICK)
    sides = [{"run": "run_1"}, {"results": []}, {"deployment": name}, {"logged": True}]
    others = [{"policy": {}}, {"cases": questions(1)}, {"reuse_candidate": True}]
    for body in [{"candidate": side} for side in sides] + [{"candidate": agent} | each for each in others]:
        refusal(embedded.post(f"/deployments/{name}/gates", json=body))


def test_a_canary_that_comes_back_is_played_again(api, fake_models, name):
    def ask(version):
        body = {"candidate": canary, "canary": "models/canary", "version": version}
        return api.post(f"/deployments/{name}/gates", json=body, headers={"Idempotency-Key": name + version})

    canary = fake_models.agent(HANGS)
    put(api, name, agent=fake_models.agent(solver()), gate=QUICK)
    first, _ = ask("a").json(), ask("b")
    assert api.ended(first)["status"] == "cancelled"
    assert {answer.json()["id"] for answer in at_once(ask, "aaa")} == {first["id"]}
    fake_models.change(canary, solver())
    again = api.ended(first)
    assert (again["may_ship"], again["candidate_run_id"] != first["candidate_run_id"]) == (True, True)
    assert "version" in refusal(
        api.post(f"/deployments/{name}/gates", json={"candidate": canary, "canary": "c"})
    )
