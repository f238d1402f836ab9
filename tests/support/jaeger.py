"""A real Jaeger, in memory, with every listener on loopback."""

import json
import os
from typing import Any
from urllib.error import HTTPError

from tests.support.otlp_bridge import OtlpBridge
from tests.support.processes import Server, answers, free_port, open_local, program

# Any that is left out would open its well-known port on every interface.
_LISTENERS = [
    "admin.http.host-port",
    "collector.grpc-server.host-port",
    "collector.http-server.host-port",
    "collector.zipkin.host-port",
    "http-server.host-port",
    "processor.jaeger-binary.server-host-port",
    "processor.jaeger-compact.server-host-port",
    "processor.zipkin-compact.server-host-port",
    "query.grpc-server.host-port",
    "query.http-server.host-port",
]


class Jaeger(Server):
    """`otlp_url` is for OTEL_EXPORTER_OTLP_ENDPOINT; `query_url` serves Jaeger's page and its API."""

    def __init__(self) -> None:
        self._program = program("jaeger-all-in-one")
        super().__init__()
        self._addresses = {flag: f"127.0.0.1:{free_port()}" for flag in _LISTENERS}
        self._bridge = OtlpBridge(f"http://{self._addresses['collector.zipkin.host-port']}/api/v2/spans")
        self.otlp_url = self._bridge.url
        self.query_url = f"http://{self._addresses['query.http-server.host-port']}"

    def trace(self, trace_id: str) -> dict[str, Any] | None:
        """Jaeger's `spans` and `processes` of a trace so far, or None before the first span arrives.

        Tag values are text (JSON, for what wasn't a string), and span links are missing: see the bridge.
        """
        try:
            with open_local(f"{self.query_url}/api/traces/{trace_id}", timeout=30) as reply:
                return json.load(reply)["data"][0]
        except HTTPError as error:
            if error.code == 404:
                return None
            raise

    def close(self) -> None:
        self._bridge.close()
        super().close()

    def _command(self) -> list[str]:
        reporter = {"reporter.grpc.host-port": self._addresses["collector.grpc-server.host-port"]}
        return [self._program, *(f"--{flag}={at}" for flag, at in (self._addresses | reporter).items())]

    def _popen_options(self) -> dict[str, Any]:
        return {"env": os.environ | {"JAEGER_DISABLED": "true"}}  # or it traces its own queries

    def _is_ready(self) -> bool:
        health = f"http://{self._addresses['admin.http.host-port']}/"
        return answers(health) and answers(f"{self.query_url}/api/services")
