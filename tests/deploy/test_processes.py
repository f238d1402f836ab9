"""The commands and settings in the deployment files start a sluicegate that works."""

import json
import subprocess
import sys
from contextlib import contextmanager
from urllib.parse import urlsplit
from urllib.request import Request

import pytest

from tests.deploy.containers import ENTRYPOINT, Kubelet, LocalContainer, local_environment
from tests.deploy.manifests import Manifests, compose_services
from tests.support.processes import answers, open_local, wait_until

WRITE_KEY, READ_KEY = "write-key-made-up-for-this-test", "read-key-made-up-for-this-test"

# What docs/reference/deploying.md has the operator create.
OPERATOR_SECRETS = {
    "sluicegate": {
        "database-url": "postgresql://database.invalid/sluicegate",
        "redis-url": "redis://redis.invalid",
        "api-keys": f"ci:write:{WRITE_KEY},keda:read:{READ_KEY}",
        "keda-key": READ_KEY,
    }
}


@pytest.fixture
def addresses(database_url, redis_url, jaeger):
    return {
        "SLUICEGATE_DATABASE_URL": database_url,
        "SLUICEGATE_REDIS_URL": redis_url,
        "OTEL_EXPORTER_OTLP_ENDPOINT": jaeger.otlp_url,
    }


def call(url, key, body=None, **headers):
    headers |= {"Authorization": f"Bearer {key}", "Content-Type": "application/json"}
    with open_local(Request(url, body and json.dumps(body).encode(), headers), timeout=90) as reply:
        return json.load(reply)


def migrate_at_once(*commands):
    processes = [
        subprocess.Popen([ENTRYPOINT, *arguments], env=environment) for arguments, environment in commands
    ]
    assert [process.wait() for process in processes] == [0] * len(commands)


class Cluster:
    """An overlay's API and worker pods, as local processes."""

    def __init__(self, overlay, addresses, folder):
        self.manifests = Manifests(overlay)
        self.kubelet = Kubelet(self.manifests, OPERATOR_SECRETS if overlay == "production" else {}, folder)
        self._addresses = addresses

    def run_init_containers(self):
        pods = [self.manifests.pod("api"), self.manifests.pod("worker")]
        migrate_at_once(*(self._command(pod, init) for pod in pods for init in pod["initContainers"]))

    @contextmanager
    def start(self, role):
        """Yield the pod's process once all its probes pass."""
        pod = self.manifests.pod(role)
        (container,) = pod["containers"]
        ports = {port["name"]: port["containerPort"] for port in container["ports"]}
        with LocalContainer(*self._command(pod, container)) as process:
            for kind in ["startupProbe", "livenessProbe", "readinessProbe"]:
                probe = container[kind]["httpGet"]
                assert ports[probe["port"]] == process.declared_port
                # The kubelet sends the pod's address as the Host.
                request = Request(process.url + probe["path"], headers={"Host": "pod.invalid:8000"})
                wait_until(lambda request=request: answers(request))
            yield process

    def ask_as_keda(self, api):
        (trigger,) = self.manifests.one("ScaledObject")["spec"]["triggers"]
        url = urlsplit(trigger["metadata"]["url"])
        (port,) = self.manifests.one("Service", url.hostname.partition(".")[0])["spec"]["ports"]
        assert url.port == port["port"]
        authentication = self.manifests.one("TriggerAuthentication", trigger["authenticationRef"]["name"])
        (token,) = authentication["spec"]["secretTargetRef"]
        assert (trigger["metadata"]["authMode"], token["parameter"]) == ("bearer", "token")
        reply = call(api.url + url.path, self.kubelet.secret(token), Host=url.netloc)
        return reply[trigger["metadata"]["valueLocation"]]

    def _command(self, pod, container):
        return container["args"], local_environment(self.kubelet.settings(pod, container), self._addresses)


def test_production_scales_on_a_backlog_that_its_worker_clears(addresses, model_server, tmp_path):
    cluster = Cluster("production", addresses | {"SLUICEGATE_ALLOWED_URLS": model_server.base_url}, tmp_path)
    cluster.run_init_containers()
    agent = {"model": "m", "base_url": model_server.base_url}
    cases = [{"id": name, "params": {"task_name": "launch_gate_hard"}} for name in "abc"]

    with cluster.start("api") as api:
        assert cluster.ask_as_keda(api) == 0
        run = call(f"{api.url}/runs", WRITE_KEY, {"environment": "release", "agent": agent, "cases": cases})
        wait_until(lambda: cluster.ask_as_keda(api) == 3)
        with cluster.start("worker"):
            run = call(f"{api.url}/runs/{run['id']}?wait=60", WRITE_KEY)
            assert (run["status"], run["counts"]["scored"]) == ("completed", 3)
            wait_until(lambda: cluster.ask_as_keda(api) == 0)


def test_the_trial_starts_and_takes_its_documented_key(addresses, tmp_path):
    cluster = Cluster("trial", addresses, tmp_path)
    cluster.run_init_containers()

    with cluster.start("api") as api, cluster.start("worker") as worker:
        assert call(f"{api.url}/runs", "trial-key-that-is-not-a-secret")["items"] == []
        assert answers(f"{worker.url}/metrics")


def test_the_compose_services_become_healthy(addresses):
    services = compose_services(WRITE_KEY)

    def command(name):
        return services[name]["command"], local_environment(services[name]["environment"], addresses)

    def is_healthy(name, process):
        *prefix, script = services[name]["healthcheck"]["test"]
        assert prefix == ["CMD", "python", "-c"]
        assert f"//127.0.0.1:{process.declared_port}/" in script
        moved = script.replace(f":{process.declared_port}/", f":{process.port}/")
        return subprocess.run([sys.executable, "-c", moved], env={}, capture_output=True).returncode == 0

    migrate_at_once(command("migrate"))
    with LocalContainer(*command("api")) as api, LocalContainer(*command("worker")) as worker:
        wait_until(lambda: is_healthy("api", api) and is_healthy("worker", worker))
        assert call(f"{api.url}/runs", WRITE_KEY)["items"] == []
