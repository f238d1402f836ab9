import sys

import pytest

from sluicegate_cli.main import main
from tests.cli.harness import Outcome, Shell
from tests.support.cluster import Process


@pytest.fixture
def shell(tmp_path):
    shell = Shell(tmp_path)
    yield shell
    shell.close()


@pytest.fixture(scope="session")
def served():
    env = {"SLUICEGATE_JAEGER_URL": "http://127.0.0.1:1/jaeger", "SLUICEGATE_KEY_VARIABLES": "NO_SUCH_KEY"}
    with Process("serve", env=env) as server:
        yield server


@pytest.fixture
def cli(served, tmp_path, monkeypatch, capsys):
    """Calls the entry point in this process, which is quick, as the client of a real `serve`."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SLUICEGATE_URL", served.url)

    def call(*arguments):
        monkeypatch.setattr(sys, "argv", ["sluicegate", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        return Outcome(stop.value.code, *capsys.readouterr())

    return call


@pytest.fixture
def at_model(model_server):
    return "--base-url", model_server.base_url
