"""The manifests' requests, made as each controller's source makes them. No controller is run."""

import json
import re
from uuid import uuid4

import pytest
import yaml

from tests.api.checks import at_once, refusal, sql
from tests.api.fake_models import HANGS, FakeModels, questions, solver
from tests.api.test_api_own_gates import QUICK, put
from tests.deploy.manifests import DEPLOY
from tests.support import forks
from tests.support.cluster import Api, Process
from tests.support.processes import wait_until
from tests.worker.models.stub import fails

ROLLOUTS = DEPLOY / "k8s/rollouts"


def manifest(controller, kind):
    documents = yaml.safe_load_all((ROLLOUTS / f"{controller}.yaml").read_text())
    return next(each["spec"] for each in documents if each["kind"] == kind)


@pytest.fixture(scope="module")
def models():
    with FakeModels() as server:
        yield server


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("data")


@pytest.fixture(scope="module")
def url(models, folder):
    env = {
        "SLUICEGATE_DATA_DIR": str(folder),
        "SLUICEGATE_DRAIN_SECONDS": "0",
        "SLUICEGATE_API_KEYS": "admin:write:w-secret,rollouts:gate:g-secret,dashboards:read:r-secret",
        "SLUICEGATE_ALLOWED_URLS": models.url,
    }
    with Process("serve", env=env) as server:
        yield server.url


@pytest.fixture
def admin(url):
    with Api(url, headers={"Authorization": "Bearer w-secret"}) as api:
        yield api


@pytest.fixture
def controller(url):
    with Api(url) as api:
        yield api


@pytest.fixture
def name(admin, models):
    name = uuid4().hex
    put(admin, name, agent=models.agent(solver(), system_prompt="Be brief."), gate=QUICK)
    return name


def flagger(controller, name, canary, hook, checksum="5688", **changes):
    """The status of one of the Canary's hooks. Flagger takes any up to 202 for a yes."""
    [webhook] = [
        each for each in manifest("flagger", "Canary")["analysis"]["webhooks"] if each["type"] == hook
    ]
    metadata = webhook["metadata"] | canary | {"deployment": name, "key": "g-secret"} | changes
    body = {"name": name, "namespace": "models", "phase": "Progressing", "checksum": checksum}
    return controller.post(
        webhook["url"].partition(":8000")[2], json=body | {"metadata": metadata}
    ).status_code


def argo(controller, name, canary, pods="5688"):
    """The phase of one measurement, and the gate."""
    template = manifest("argo", "AnalysisTemplate")
    [step] = [
        step for step in manifest("argo", "Rollout")["strategy"]["canary"]["steps"] if "analysis" in step
    ]
    args = {each["name"]: each.get("value", name) for each in template["args"] + step["analysis"]["args"]}
    args |= {"sluicegate": "", "key": "g-secret", "deployment": name, "model": canary["model"]}
    args["canary-hash"] = pods
    [metric] = json.loads(
        re.sub(r"{{args\.([\w-]+)}}", lambda arg: args[arg[1]], json.dumps(template["metrics"]))
    )
    assert metric["count"] > metric["inconclusiveLimit"]
    web = metric["provider"]["web"]
    assert web["jsonBody"]["candidate"]["base_url"] == f"http://model-canary.{name}:8000/v1"
    web["jsonBody"]["candidate"]["base_url"] = canary["base_url"]
    headers = {each["key"]: each["value"] for each in web["headers"]}
    gate = controller.request(web["method"], web["url"], json=web["jsonBody"], headers=headers)
    if not gate.is_success:
        return "Error", gate.json()
    holds = f'result.verdict == "{gate.json()["verdict"]}"'
    phases = {metric["successCondition"]: "Successful", metric["failureCondition"]: "Failed"}
    return phases.get(holds, "Inconclusive"), gate.json()


ENDINGS = {"approve": solver(), "block": "no", "inconclusive": solver(), None: fails(401)}


@pytest.mark.parametrize("verdict", ENDINGS)
def test_only_an_approval_promotes_and_only_a_block_rolls_back(admin, controller, models, name, verdict):
    if verdict == "inconclusive":
        put(admin, name, gate={"cases": questions(4)})
    canary = models.agent(HANGS)
    hooks = ["rollback", "confirm-promotion"]
    assert at_once(lambda hook: flagger(controller, name, canary, hook), hooks * 2) == [409] * 4
    [flaggers] = admin.read("/gates", label=f"name={name}")["items"]
    phase, argos = argo(controller, name, canary, "7d4f")
    assert phase == "Inconclusive"

    models.change(canary, ENDINGS[verdict])
    assert [admin.ended(gate)["verdict"] for gate in (flaggers, argos)] == [verdict] * 2
    expected = {"approve": [409, 200], "block": [200, 409]}.get(verdict, [409, 409])
    assert [flagger(controller, name, canary, hook) for hook in hooks] == expected
    phase, again = argo(controller, name, canary, "7d4f")
    assert phase == {"approve": "Successful", "block": "Failed"}.get(verdict, "Inconclusive")
    assert again["id"] == argos["id"]


def test_flagger_has_one_gate_for_a_rollout_and_a_revision(admin, controller, models, name):
    def ask(**changes):
        status = flagger(controller, name, canary, "confirm-promotion", **changes)
        return status, [admin.ended(gate) for gate in admin.read("/gates", label=f"name={name}")["items"]]

    canary = models.agent(fails(401))
    _, [failed] = ask()
    assert (failed["status"], failed["candidate_agent"]["system_prompt"]) == ("failed", "Be brief.")
    models.change(canary, solver())
    ask()
    status, [retried] = ask()
    assert (status, retried["id"], retried["created_by"]) == (200, failed["id"], "rollouts")
    assert len(ask(checksum="other")[1]) == 2
    put(admin, name, agent=models.agent(solver()))
    assert len(ask()[1]) == 3


@pytest.fixture(params=["flagger", "argo"])
def promotes(request, admin, controller, name):
    """Asks as each controller does. Gives whether it would promote, and the gate of these pods."""

    def ask(canary, pods):
        if request.param == "argo":
            is_yes, label = argo(controller, name, canary, pods)[0] == "Successful", "rollout"
        else:
            is_yes, label = flagger(controller, name, canary, "confirm-promotion", pods) == 200, "checksum"
        gates = admin.read("/gates", label=f"{label}={pods}", model=canary["model"])["items"]
        return is_yes, gates[0]

    return ask


def test_a_rollouts_block_is_neither_deleted_nor_forgotten(admin, models, name, promotes):
    canary = models.agent("no")
    blocked = admin.ended(promotes(canary, "a")[1])
    assert "rollout" in refusal(admin.delete(f"/gates/{blocked['id']}"), 409)
    admin.submit("/prune", {"older_than_days": 0})
    models.change(canary, solver())
    assert promotes(canary, "a")[1]["id"] == blocked["id"]

    put(admin, name, agent=models.agent(solver()))
    admin.submit(f"/deployments/{name}/rollback")
    admin.delete(f"/gates/{blocked['id']}").raise_for_status()
    for pods, is_promoted in (("a", False), ("b", True)):
        assert admin.ended(promotes(canary, pods)[1])["verdict"] == "approve"
        assert promotes(canary, pods)[0] == is_promoted


@pytest.mark.parametrize("has_ended", [False, True])
@pytest.mark.parametrize(("own", "verdict"), [("no", "block"), (solver(), "approve")])
def test_pods_are_not_judged_by_those_that_replaced_them(
    admin, models, name, promotes, has_ended, own, verdict
):
    canary = models.agent(HANGS)
    gate = promotes(canary, "a")[1]
    if has_ended:  # The new pods answer before the controller tells of them.
        models.change(canary, solver())
        assert admin.ended(gate)["verdict"] == "approve"
    other = promotes(canary, "b")[1]
    models.change(canary, solver())
    assert admin.ended(other)["verdict"] == "approve"
    assert "replaced" in admin.read(f"/gates/{gate['id']}")["needs_override"]
    assert promotes(canary, "b")[0]

    models.change(canary, HANGS)
    is_promoted, again = promotes(canary, "a")
    assert (is_promoted, again["id"]) == (False, gate["id"])
    models.change(canary, own)
    assert admin.ended(gate)["verdict"] == verdict
    assert promotes(canary, "a")[0] == (verdict == "approve")


def test_argo_is_not_given_an_approval_from_while_it_had_aborted(admin, controller, models, name, folder):
    put(admin, name, gate={"parts": {"a": QUICK, "b": QUICK | {"cases": questions(3)}}})
    canary = models.agent(HANGS)
    _, gate = argo(controller, name, canary)
    wait_until(lambda: models.requests(canary))
    models.change(canary, solver())  # The stable pods have the Service.
    assert admin.ended(gate)["verdict"] == "approve"
    admin.database_url = f"sqlite:///{next(folder.glob('*.db'))}"
    sql(admin, "UPDATE canaries SET asked_at = '2001-01-01 00:00:00'")
    models.change(canary, "no")
    assert argo(controller, name, canary)[0] != "Successful"
    assert admin.ended(gate)["verdict"] == "block"


def test_what_a_gate_key_may_do(url, admin, controller, models, name):
    canary = models.agent(solver())
    for key, status in {"": 401, "wrong": 401, "r-secret": 403}.items():
        assert flagger(controller, name, canary, "confirm-promotion", key=key) == status
    assert flagger(controller, name, canary, "confirm-promotion", checksum="") == 422
    assert not models.requests(canary)

    other = admin.gate(baseline={"deployment": name}, candidate=canary, **QUICK)
    with Api(url, headers={"Authorization": "Bearer g-secret"}) as api:
        own = api.ended(api.submit(f"/deployments/{name}/gates", {"candidate": canary}))
        refused = [
            api.post(f"/deployments/{name}/gates", json={"candidate": canary, "apply": True}),
            api.put(f"/deployments/{name}", json={"agent": canary}),
            *(api.post(f"/gates/{own['id']}/{verb}") for verb in ("apply", "retry", "cancel")),
            *map(api.post, ["/gates", f"/deployments/{name}/check", f"/deployments/{name}/rollback"]),
            *map(api.get, ["/gates", f"/gates/{other['id']}", f"/runs/{own['baseline_run_id']}", "/ui"]),
            api.get(f"/gates/{own['id']}/report", params={"also": [own["id"], other["id"]]}),
        ]
        assert api.get(f"/gates/{own['id']}/report", params={"also": own["id"]}).status_code == 200
    assert {response.status_code for response in refused} == {403}

    command = [forks.SLUICEGATE, "deployments", "gate", name, "--base-url", models.url, "--candidate"]
    env = {"SLUICEGATE_URL": url, "SLUICEGATE_API_KEY": "g-secret"}
    assert forks.run([*command, models.agent("no")["model"]], env=env).returncode == 1
