"""A real API server accepts the manifests, and the values that must agree across files do."""

import json
import shutil
import tomllib
from urllib.parse import urlsplit

import pytest
import yaml

from tests.deploy.manifests import DEPLOY, OVERLAYS, Manifests, compose_config, compose_services, option
from tests.support.kube import Kube
from tests.support.programs import public_data, require

# KEDA's own definition of this kind is not among the test data, so its fields go unchecked.
TRIGGER_AUTHENTICATION_CRD = """
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: triggerauthentications.keda.sh}
spec:
  group: keda.sh
  scope: Namespaced
  names: {kind: TriggerAuthentication, plural: triggerauthentications}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      schema:
        openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}
"""


@pytest.fixture(scope="module")
def kube():
    for name in ["kube-apiserver", "kubectl", "etcd", "openssl"]:
        require(name)
    with Kube() as server:
        yield server


def apply(kube, documents):
    return kube.kubectl("apply", "--server-side", "--warnings-as-errors", "--filename=-", stdin=documents)


@pytest.mark.parametrize("overlay", OVERLAYS)
def test_the_api_server_accepts_the_overlay_as_restricted(kube, overlay):
    manifests = Manifests(overlay)
    if manifests.all("ScaledObject"):
        for definition in [
            public_data("keda_scaledobjects_crd.yaml").read_text(),
            TRIGGER_AUTHENTICATION_CRD,
        ]:
            assert apply(kube, definition).returncode == 0
        assert kube.kubectl("wait", "--for=condition=Established", "crd", "--all").returncode == 0

    done = kube.kubectl("apply", "--warnings-as-errors", "--kustomize", DEPLOY / "k8s/overlays" / overlay)

    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout.count(" created\n") == len(manifests.objects)
    namespace = kube.kubectl("get", "namespace", manifests.one("Namespace")["metadata"]["name"], "-ojson")
    labels = json.loads(namespace.stdout)["metadata"]["labels"]
    assert labels["pod-security.kubernetes.io/enforce"] == "restricted"


def test_the_api_server_would_refuse_a_pod_that_may_run_as_root(kube):
    manifests = Manifests("trial")
    namespace, worker = manifests.one("Namespace"), manifests.one("Deployment", "sluicegate-worker")
    namespace["metadata"]["name"] = worker["metadata"]["namespace"] = "loosened"
    del manifests.pod("worker")["securityContext"]["runAsNonRoot"]

    done = apply(kube, yaml.safe_dump_all([namespace, worker]))

    assert done.returncode != 0
    assert "runAsNonRoot" in done.stderr


@pytest.mark.parametrize("overlay", OVERLAYS)
def test_every_selector_finds_a_pod(overlay):
    manifests = Manifests(overlay)
    pods = [
        item["spec"]["template"]["metadata"]["labels"] for item in manifests.all("Deployment", "StatefulSet")
    ]
    selectors = [
        *(item["spec"]["selector"] for item in manifests.all("Service")),
        *(item["spec"]["selector"]["matchLabels"] for item in manifests.all("PodDisruptionBudget")),
        *(item["spec"]["podSelector"].get("matchLabels", {}) for item in manifests.all("NetworkPolicy")),
    ]
    assert [s for s in selectors if not any(s.items() <= labels.items() for labels in pods)] == []


@pytest.mark.parametrize("overlay", OVERLAYS)
def test_a_worker_is_given_longer_than_its_drain(overlay):
    manifests = Manifests(overlay)
    worker = manifests.pod("worker")
    settings = manifests.one("ConfigMap", worker["containers"][0]["envFrom"][0]["configMapRef"]["name"])
    assert worker["terminationGracePeriodSeconds"] >= int(settings["data"]["SLUICEGATE_DRAIN_SECONDS"]) + 15


@pytest.mark.parametrize("overlay", OVERLAYS)
def test_the_image_is_this_version(overlay):
    version = tomllib.loads((DEPLOY.parent / "pyproject.toml").read_text())["project"]["version"]
    manifests = Manifests(overlay)
    pods = [manifests.pod("api"), manifests.pod("worker")]
    (image,) = {container["image"] for pod in pods for container in pod["containers"] + pod["initContainers"]}
    assert image.endswith(f"sluicegate:{version}")


def test_keda_asks_for_one_worker_for_each_full_set_of_slots():
    manifests = Manifests("production")
    scaling = manifests.one("ScaledObject")["spec"]
    workers = manifests.one("Deployment", scaling["scaleTargetRef"]["name"])["spec"]
    arguments = workers["template"]["spec"]["containers"][0]["args"]

    assert scaling["triggers"][0]["metadata"]["targetValue"] == option(arguments, "--concurrency")
    assert scaling["minReplicaCount"] >= 1
    assert "replicas" not in workers  # or each apply would undo the scaling


def test_kedas_url_follows_the_namespace(tmp_path):
    root = shutil.copytree(DEPLOY / "k8s", tmp_path / "k8s")
    kustomization = root / "overlays/production/kustomization.yaml"
    kustomization.write_text(kustomization.read_text().replace("namespace: sluicegate", "namespace: evals"))

    (trigger,) = Manifests("production", root).one("ScaledObject")["spec"]["triggers"]

    assert urlsplit(trigger["metadata"]["url"]).hostname == "sluicegate-api.evals.svc"


def test_compose_publishes_on_loopback_only():
    services = compose_services("some-key")
    assert {port["host_ip"] for service in services.values() for port in service.get("ports", [])} == {
        "127.0.0.1"
    }


def test_compose_has_no_default_key():
    done = compose_config()
    assert done.returncode != 0
    assert "SLUICEGATE_API_KEY" in done.stderr


def test_the_api_server_accepts_the_rollouts(kube):
    for name in ("argo_analysis_template", "argo_rollout", "flagger"):
        done = kube.kubectl("apply", "--server-side", "--filename", public_data(f"rollouts/{name}_crd.yaml"))
        assert done.returncode == 0, done.stderr
    assert kube.kubectl("wait", "--for=condition=Established", "crd", "--all").returncode == 0

    done = kube.kubectl(
        "apply", "--validate=strict", "--dry-run=server", "--filename", DEPLOY / "k8s/rollouts"
    )

    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout.count(" created") == 6
