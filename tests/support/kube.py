"""A real Kubernetes API server on loopback. It validates and stores objects; nothing runs a pod."""

import json
import secrets
import signal
import subprocess
from typing import Self

from tests.support.processes import Server, answers, free_port, program


class _Etcd(Server):
    def __init__(self) -> None:
        self._program = program("etcd")
        super().__init__()
        self.url = f"http://127.0.0.1:{free_port()}"

    def _command(self) -> list[str]:
        peer = f"http://127.0.0.1:{free_port()}"
        return [
            self._program,
            f"--listen-client-urls={self.url}",
            f"--advertise-client-urls={self.url}",
            f"--listen-peer-urls={peer}",
            f"--initial-advertise-peer-urls={peer}",
            f"--initial-cluster=default={peer}",
        ]

    def _is_ready(self) -> bool:
        return answers(f"{self.url}/health")


class Kube(Server):
    stop_signal = signal.SIGKILL  # its data is thrown away, and a graceful stop takes seconds
    start_timeout = 120

    def __init__(self) -> None:
        self._program, self._kubectl, self._openssl = map(program, ["kube-apiserver", "kubectl", "openssl"])
        self._etcd = _Etcd()
        super().__init__()
        self.port = free_port()
        self.url = f"https://127.0.0.1:{self.port}"

    def start(self) -> Self:
        if not (self.folder / "kubeconfig").exists():
            self._write_credentials()
        self._etcd.start()
        return super().start()

    def close(self) -> None:
        super().close()
        self._etcd.close()

    def kubectl(self, *arguments: object, stdin: str = "") -> subprocess.CompletedProcess[str]:
        """Run kubectl as this server's administrator, never with the user's own kubeconfig."""
        options = [f"--kubeconfig={self.folder / 'kubeconfig'}", f"--cache-dir={self.folder / 'cache'}"]
        command = [self._kubectl, *options, *map(str, arguments)]
        return subprocess.run(command, input=stdin, capture_output=True, text=True, timeout=120)

    def _write_credentials(self) -> None:
        key = self.folder / "signing.key"
        subprocess.run([self._openssl, "genrsa", "-out", key, "2048"], check=True, capture_output=True)
        token = secrets.token_hex()
        (self.folder / "tokens.csv").write_text(f"{token},admin,1,system:masters\n")
        cluster = {"server": self.url, "certificate-authority": "apiserver.crt"}
        kubeconfig = {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "test", "cluster": cluster}],
            "users": [{"name": "admin", "user": {"token": token}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "admin"}}],
            "current-context": "test",
        }
        (self.folder / "kubeconfig").write_text(json.dumps(kubeconfig))

    def _command(self) -> list[str]:
        return [
            self._program,
            f"--etcd-servers={self._etcd.url}",
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            "--endpoint-reconciler-type=none",  # the reconciler refuses a loopback address
            f"--secure-port={self.port}",
            f"--cert-dir={self.folder}",
            "--token-auth-file=tokens.csv",
            "--authorization-mode=RBAC",
            "--service-cluster-ip-range=10.0.0.0/24",
            f"--service-account-issuer={self.url}",
            "--service-account-key-file=signing.key",
            "--service-account-signing-key-file=signing.key",
            "--disable-admission-plugins=ServiceAccount",  # no controller runs to make default accounts
        ]

    def _is_ready(self) -> bool:
        return self.kubectl("get", "--raw=/readyz").returncode == 0
