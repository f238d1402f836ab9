"""Runs a container's own arguments and settings as a local process, moved onto loopback."""

import base64
import os
import socket
import sysconfig
from pathlib import Path

from tests.deploy.manifests import option
from tests.support.processes import Server, free_port

ENTRYPOINT = str(Path(sysconfig.get_path("scripts"), "sluicegate"))


def local_environment(settings, addresses):
    """`settings`, with each that names another machine replaced from `addresses`."""
    local = {name: addresses.get(name, value) for name, value in settings.items() if value is not None}
    assert [value for value in local.values() if "://" in value and "127.0.0.1" not in value] == []
    return {"PATH": os.environ["PATH"], **local}


class LocalContainer(Server):
    def __init__(self, arguments, environment):
        super().__init__()
        assert option(arguments, "--host") == "0.0.0.0"  # or nothing outside the container could reach it
        self.declared_port, self.port = int(option(arguments, "--port")), free_port()
        moved = {"0.0.0.0": "127.0.0.1", str(self.declared_port): str(self.port)}
        self._arguments = [moved.get(argument, argument) for argument in arguments]
        self._environment = environment
        self.url = f"http://127.0.0.1:{self.port}"

    def _command(self):
        return [ENTRYPOINT, *self._arguments]

    def _popen_options(self):
        return {"env": self._environment}

    def _is_ready(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0


class Kubelet:
    """Resolves a container's references to Secrets, ConfigMaps and volumes, as a node would."""

    def __init__(self, manifests, operator_secrets, folder):
        self._manifests, self._folder = manifests, folder
        self.secrets = operator_secrets | {
            secret["metadata"]["name"]: {k: base64.b64decode(v).decode() for k, v in secret["data"].items()}
            for secret in manifests.all("Secret")
        }

    def settings(self, pod, container):
        settings = {}
        for source in container.get("envFrom", []):
            if "configMapRef" in source:
                settings |= self._config_map(source["configMapRef"])
            elif not source["secretRef"].get("optional"):
                settings |= self.secrets[source["secretRef"]["name"]]
        for variable in container["env"]:
            settings[variable["name"]] = variable.get("value") or self.secret(
                variable["valueFrom"]["secretKeyRef"]
            )
        files = self._mount_files(pod, container)
        return {name: files.get(value, value) for name, value in settings.items()}

    def secret(self, reference):
        return self.secrets[reference["name"]][reference["key"]]

    def _config_map(self, reference):
        return self._manifests.one("ConfigMap", reference["name"])["data"]

    def _mount_files(self, pod, container):
        """Write the mounted ConfigMaps' files; return each one's local path by its path in the container."""
        config_maps = {
            volume["name"]: volume["configMap"] for volume in pod["volumes"] if "configMap" in volume
        }
        files = {}
        for mount in container["volumeMounts"]:
            if mount["name"] in config_maps:
                for name, text in self._config_map(config_maps[mount["name"]]).items():
                    (self._folder / name).write_text(text)
                    files[f"{mount['mountPath']}/{name}"] = str(self._folder / name)
        return files
