"""The image's entry point, as process 1 of a namespace of its own."""

import json
import re
import subprocess
from pathlib import Path

import psutil

from tests.api.fake_models import questions
from tests.deploy.containers import ENTRYPOINT
from tests.deploy.manifests import DEPLOY
from tests.support.cluster import Api, Process
from tests.support.processes import wait_until
from tests.support.programs import require, unavailable

IN_A_NAMESPACE = ["unshare", "--pid", "--fork", "--kill-child"]


class AsInTheImage(Process):
    def _command(self):
        words = json.loads(re.search(r"^ENTRYPOINT (.*)", (DEPLOY / "Dockerfile").read_text(), re.M)[1])
        entry_point = [ENTRYPOINT if word == Path(ENTRYPOINT).name else word for word in words]
        return [*IN_A_NAMESPACE, *entry_point, *super()._command()[1:]]


def test_what_an_app_leaves_behind_is_reaped(tmp_path):
    require("tini")
    if subprocess.run([*IN_A_NAMESPACE, "true"]).returncode:
        unavailable("this user may not make a process namespace")
    (tmp_path / "app").mkdir()
    app = {"command": ["sh", "-c", "sleep 60 >/dev/null 2>&1 & echo 0"], "directory": "app"}
    (tmp_path / "config.json").write_text(json.dumps({"apps": {"untidy": app}}))
    env = {"SLUICEGATE_DATA_DIR": str(tmp_path / "data"), "SLUICEGATE_CONFIG": str(tmp_path / "config.json")}
    with AsInTheImage("serve", env=env) as server, Api(server.url) as api:
        [init] = psutil.Process(server.pid).children()
        try:
            assert api.run(agent={"app": "untidy"}, cases=questions(5))["counts"]["scored"] == 5
            wait_until(lambda: "sleep" not in [child.name() for child in init.children()])
        finally:
            init.terminate()
        wait_until(lambda: server.exit_status == 0)  # The signal was passed on.
