"""The deployment files, as the tools that read them see them."""

import json
import os
import subprocess
from pathlib import Path

import yaml

from tests.support.programs import require

DEPLOY = Path(__file__).parents[2] / "deploy"
OVERLAYS = ["trial", "production"]


class Manifests:
    """One Kustomize overlay, rendered."""

    def __init__(self, overlay, root=DEPLOY / "k8s"):
        rendered = subprocess.check_output([require("kubectl"), "kustomize", root / "overlays" / overlay])
        self.objects = list(yaml.safe_load_all(rendered))

    def all(self, *kinds):
        return [item for item in self.objects if item["kind"] in kinds]

    def one(self, kind, name=None):
        (match,) = (item for item in self.all(kind) if name in (None, item["metadata"]["name"]))
        return match

    def pod(self, role):
        return self.one("Deployment", f"sluicegate-{role}")["spec"]["template"]["spec"]


def option(arguments, name):
    return arguments[arguments.index(name) + 1]


def compose_config(**variables):
    command = [require("docker-compose"), "--file", DEPLOY / "compose.yaml", "config", "--format", "json"]
    return subprocess.run(
        command, env={"PATH": os.environ["PATH"], **variables}, capture_output=True, text=True
    )


def compose_services(api_key):
    done = compose_config(SLUICEGATE_API_KEY=api_key)
    assert (done.returncode, done.stderr) == (0, "")
    return json.loads(done.stdout)["services"]
