import csv
import json
import os
import shutil
import subprocess
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread

import pytest

from tests.support.cluster import SLUICEGATE, Process

EXAMPLES = Path(__file__).parents[2] / "examples"
CAPITALS = {row["question"]: row["answer"] for row in csv.DictReader((EXAMPLES / "data/capitals.csv").open())}


class KnowsEverything(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        asked = request["messages"][-1]["content"]
        if request["model"] == "my-judge":
            text = json.dumps({"direct": {"reason": "It is.", "score": 5}})
        else:
            text = CAPITALS.get(asked) or ("APPROVE" if int(asked.split()[2]) <= 100 else "REJECT")
        choice = {"message": {"role": "assistant", "content": text}, "finish_reason": "stop"}
        body = json.dumps({"choices": [choice], "usage": {"prompt_tokens": 9, "completion_tokens": 2}})
        self.send_response_only(200)
        self.end_headers()
        self.wfile.write(body.encode())


class Listener(ThreadingHTTPServer):
    request_queue_size = 256


@pytest.fixture(scope="module")
def model_url():
    with Listener(("127.0.0.1", 0), KnowsEverything) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/v1"
        server.shutdown()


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
            "GITHUB_STEP_SUMMARY": "summary.md",
        }
        return subprocess.run(command, shell=True, cwd=tmp_path, env=env, capture_output=True, text=True)

    return run
