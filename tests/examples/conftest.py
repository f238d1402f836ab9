import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.examples.terminal import EXAMPLES, listens
from tests.support.cluster import SLUICEGATE, Process
from tests.support.processes import free_port, wait_until


@pytest.fixture(scope="module")
def model_url():
    port = free_port()
    with subprocess.Popen([sys.executable, EXAMPLES / "stand_in.py", str(port)]) as stand_in:
        try:
            wait_until(lambda: listens(port))
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            stand_in.terminate()


@pytest.fixture(scope="module")
def server():
    with Process("serve", env={}) as process:
        yield process


@pytest.fixture
def shell(server, tmp_path):
    def run(command, model_url="", environment_url=""):
        shutil.copytree(EXAMPLES, tmp_path / "examples", dirs_exist_ok=True)
        for spec in (tmp_path / "examples").glob("*.yaml"):
            text = spec.read_text().replace("http://127.0.0.1:8080/v1", model_url)
            spec.write_text(text.replace("http://127.0.0.1:8001", environment_url))
        env = os.environ | {
            "PATH": f"{Path(SLUICEGATE).parent}{os.pathsep}{os.environ['PATH']}",
            "SLUICEGATE_URL": server.url,
        }
        return subprocess.run(command, shell=True, cwd=tmp_path, env=env, capture_output=True, text=True)

    return run
