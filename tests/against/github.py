"""Stands in for GitHub: a runner for the steps of action.yml, its cache, and the API for comments."""

import glob
import json
import os
import re
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import parse_qs, urlsplit

import yaml

from tests.against.conftest import Repository

ROOT = Path(__file__).parents[2]
ACTION = yaml.safe_load((ROOT / "action.yml").read_text())
TOKEN, READ_ONLY_TOKEN = "token-that-writes", "token-of-a-fork"
MAIN = "refs/heads/main"


class _Comments(BaseHTTPRequestHandler):
    def do_GET(self):
        url = urlsplit(self.path)
        if url.path == "/user":
            return self._reply(403, {})
        query = {name: int(value) for name, [value] in parse_qs(url.query).items()}
        listed = [each for each in self.server.comments if each["path"] == url.path]
        return self._reply(200, listed[(query["page"] - 1) * query["per_page"] :][: query["per_page"]])

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))["body"]
        if self.headers["authorization"] != f"Bearer {TOKEN}":
            return self._reply(403, {"message": "Resource not accessible by integration"})
        if len(body) > 65_536:
            return self._reply(422, {})
        if edited := re.fullmatch(r"/repos/team/bot/issues/comments/(\d+)", self.path):
            self.server.comments[int(edited[1])]["body"] = body
        else:
            self.server.add_comment(int(self.path.split("/")[-2]), body, "Bot")
        return self._reply(200, {})

    do_PATCH = do_POST

    def _reply(self, status, body):
        content = json.dumps(body).encode()
        self.send_response(status)
        self.send_header("content-length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *arguments):
        pass


class GitHub(ThreadingHTTPServer):
    def __init__(self, origin, folder):
        super().__init__(("127.0.0.1", 0), _Comments)
        self.origin, self.folder = origin, folder
        self.comments, self.caches, self._jobs = [], [], 0
        origin.git("config", "uploadpack.allowAnySHA1InWant", "true")
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def add_comment(self, number, body, author):
        path = f"/repos/team/bot/issues/{number}/comments"
        self.comments.append({"id": len(self.comments), "path": path, "body": body, "user": {"type": author}})

    def bots_comments(self, number):
        ours = [each for each in self.comments if each["user"]["type"] == "Bot"]
        return [each["body"] for each in ours if f"/{number}/" in each["path"]]

    def push_to_main(self):
        return self.run("push", MAIN, {})

    def pull_request(self, number, files=None, *, source="team/bot", event_name="pull_request", **inputs):
        """With `files`, a new commit on top of main; without, the last one again."""
        origin, ref = self.origin, f"refs/pull/{number}/merge"
        if files is not None:
            origin.git("switch", "--detach", "main")
            head = origin.commit(files)
            origin.git("switch", "--detach", "main")
            origin.git("merge", "--no-ff", "--message=merge", head)
            origin.git("update-ref", ref, "HEAD")
            origin.git("switch", "main")
        head = {"sha": origin.git("rev-parse", f"{ref}^2"), "repo": {"full_name": source}}
        request = {"number": number, "head": head, "base": {"sha": origin.git("rev-parse", "main")}}
        token = TOKEN if source == "team/bot" else READ_ONLY_TOKEN
        checked_out = ref if event_name == "pull_request" else MAIN
        return self.run(event_name, checked_out, {"pull_request": request}, token=token, **inputs)

    def run(self, event_name, ref, event, token=TOKEN, **inputs):
        """On a fresh runner, with a shallow checkout."""
        self._jobs += 1
        runner = self.folder / f"runner{self._jobs}"
        checkout = Repository(runner / "work")
        checkout.git("remote", "add", "origin", self.origin.folder.as_uri())
        checkout.git("fetch", "--depth=1", "origin", ref)
        checkout.git("checkout", "FETCH_HEAD")
        (runner / "event.json").write_text(json.dumps(event | {"repository": {"default_branch": "main"}}))
        variables = {
            "RUNNER_TEMP": runner,
            "XDG_CACHE_HOME": runner / "cache",
            "GITHUB_API_URL": f"http://127.0.0.1:{self.server_port}",
            "GITHUB_EVENT_NAME": event_name,
            "GITHUB_EVENT_PATH": runner / "event.json",
            "GITHUB_OUTPUT": runner / "output",
            "GITHUB_STEP_SUMMARY": runner / "summary",
            "GITHUB_REF": ref,
            "GITHUB_REPOSITORY": "team/bot",
            "GITHUB_RUN_ID": self._jobs,
            "GITHUB_RUN_ATTEMPT": 1,
        }
        defaults = {name: each["default"] for name, each in ACTION["inputs"].items()}
        given = defaults | {"spec": "agent.yaml", "token": token} | inputs
        return _Job(self, runner, ref, variables, given).run()


class _Job:
    def __init__(self, github, runner, ref, variables, inputs):
        self._caches, self._runner, self._ref = github.caches, runner, ref
        self._variables = os.environ | {name: str(value) for name, value in variables.items()}
        self._context = {f"inputs.{name}": value for name, value in inputs.items()}
        self._result = SimpleNamespace(passed=True, log="", page=None, checkout=runner / "work")

    def run(self):
        result = self._result
        for step in ACTION["runs"]["steps"]:
            needed = re.findall(r"(steps\.\w+\.outcome) == 'success'", step.get("if", ""))
            if all(map(self._context.get, needed)) if "if" in step else result.passed:
                succeeded, outputs = self._use(step) if "uses" in step else self._shell(step)
                result.passed &= succeeded
                self._context[f"steps.{step.get('id')}.outcome"] = succeeded
                self._context |= {f"steps.{step.get('id')}.outputs.{name}": outputs[name] for name in outputs}
        result.summary = (self._runner / "summary").read_text()
        result.exit_code = self._filled(ACTION["outputs"]["exit-code"]["value"])
        return result

    def _filled(self, text):
        return re.sub(r"\$\{\{ (\S+) \}\}", lambda named: self._context.get(named[1], ""), str(text))

    def _shell(self, step):
        if step.get("id") == "install":  # It would take minutes, and need a package index.
            (self._runner / "sluicegate").symlink_to(sys.prefix)
            return True, {}
        (output := self._runner / "output").write_text("")
        done = subprocess.run(
            ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", step["run"]],
            cwd=self._runner / "work" / self._filled(step.get("working-directory", ".")),
            env=self._variables | {name: self._filled(value) for name, value in step["env"].items()},
            capture_output=True,
            text=True,
        )
        self._result.log += done.stdout + done.stderr
        outputs = re.findall(r"^([\w-]+)<<(\w+)\n(.*?)\n\2$", output.read_text(), re.DOTALL | re.MULTILINE)
        return done.returncode == 0, {name: value for name, _, value in outputs}

    def _use(self, step):
        given = {name: self._filled(value) for name, value in step["with"].items()}
        match step["uses"].partition("@")[0]:
            case "actions/cache/restore":
                self._restore([given["key"], *given["restore-keys"].splitlines()])
            case "actions/cache/save":
                paths = map(Path, glob.glob(given["path"]))  # noqa: PTH207
                files = {path.relative_to(self._runner): path.read_bytes() for path in paths}
                self._caches += (
                    [SimpleNamespace(ref=self._ref, key=given["key"], files=files)] if files else []
                )
            case "actions/upload-artifact" if Path(given["path"]).exists():
                self._result.page = Path(given["path"]).read_text()
                return True, {"artifact-url": "https://github.example/artifact"}
        return True, {}

    def _restore(self, keys):
        """As GitHub's manual has it: the job's own branch first, then the default one; the newest match."""
        for ref in (self._ref, MAIN):
            for key in keys:
                if found := [
                    cache for cache in self._caches if cache.ref == ref and cache.key.startswith(key)
                ]:
                    for name, content in found[-1].files.items():
                        (self._runner / name).parent.mkdir(parents=True, exist_ok=True)
                        (self._runner / name).write_bytes(content)
                    return
