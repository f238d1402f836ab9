import os
import subprocess
from pathlib import Path

import pytest

from tests.apps.servers import Upstream
from tests.cli.harness import Shell

BOT = """
import json, os, pathlib, urllib.request

def answer(question):
    prompt = pathlib.Path(__file__).with_name("prompt.txt").read_text()
    said = question.split()[-1] if "last word" in prompt else "I would rather not say"
    messages = [{"role": "system", "content": prompt}, {"role": "user", "content": said}]
    body = json.dumps({"model": "any", "messages": messages}).encode()
    with urllib.request.urlopen(os.environ["OPENAI_BASE_URL"] + "/chat/completions", body) as reply:
        return json.load(reply)["choices"][0]["message"]["content"]
"""
PROMPT = "Repeat the last word."


def questions(count):
    return "question,answer\n" + "".join(f"Say word{n},word{n}\n" for n in range(count))


class Repository:
    def __init__(self, folder):
        self.folder = Path(folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        if not (self.folder / ".git").exists():
            self.git("init", "--quiet", "--initial-branch=main")

    def git(self, *arguments):
        settings = ("user.name=t", "user.email=t@example.com", "protocol.file.allow=always")
        command = ["git", *(word for each in settings for word in ("-c", each)), *map(str, arguments)]
        return subprocess.run(
            command, cwd=self.folder, check=True, capture_output=True, text=True
        ).stdout.strip()

    def write(self, files):
        for name, text in files.items():
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / name).write_text(text)

    def commit(self, files=None):
        self.write(files or {})
        self.git("add", "--all")
        self.git("commit", "--quiet", "--allow-empty", "--message=change")
        return self.git("rev-parse", "HEAD")


@pytest.fixture
def repository(tmp_path, monkeypatch):
    made = Repository(tmp_path / "bot")
    monkeypatch.chdir(made.folder)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    for name in ("VIRTUAL_ENV", "CONDA_PREFIX", "PYTHONPATH", "SLUICEGATE_DATA_DIR"):
        monkeypatch.delenv(name, raising=False)
    return made


@pytest.fixture
def model():
    with Upstream() as server:
        yield server
        server.shutdown()


@pytest.fixture
def project(repository, model):
    """A team's repository, whose main has a bot that answers every case."""
    spec = (
        "agent:\n  app: {python: 'bot.py:answer', concurrency: 1}\n"
        f"  model: m\n  base_url: {model.url}/v1\n"
        "cases: cases.csv\npolicy:\n  signals: [{score: task, margin: 0.3}]\n"
    )
    repository.commit({"bot.py": BOT, "prompt.txt": PROMPT, "cases.csv": questions(24), "agent.yaml": spec})
    return repository


@pytest.fixture
def shell(repository):
    shell = Shell(repository.folder)
    yield shell
    shell.close()


def prompts_sent(model):
    """Since the last time."""
    prompts = [body["messages"][0]["content"] for body in model.bodies("/")]
    model.seen.clear()
    return prompts
