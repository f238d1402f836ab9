"""Work that a release was killed in the middle of, and the models that it called.

`python -m tests.releases.unfinished VERSION` records it in tests/data/unfinished. Run it from today's tree,
with `--source` naming a checkout of that release unless it is the one installed.
"""

import argparse
import gzip
import hashlib
import json
import os
import sqlite3
import tempfile
import time
from collections import Counter
from contextlib import closing
from pathlib import Path

from tests.api.fake_models import HANGS, FakeModels, questions, solver, uses
from tests.api.test_api_pairwise import fair, traffic
from tests.support.cluster import Api, Process
from tests.support.model_server import SOLUTIONS
from tests.support.processes import wait_until

UNFINISHED = Path(__file__).parents[1] / "data" / "unfinished"
PACKAGE_FOLDERS = ("shared", "migrations", "services/api", "services/cli", "services/worker")
_right = solver()


def _right_then_chatty(request):
    """The matchers of 0.1.0 and 0.2.0 took the last number, and so marked this wrong."""
    return f"The answer is {_right(request)}. I checked it 77 times."


def _wrong_then_lucky(request):
    """They marked this right."""
    return f"The answer is 99. I checked it {_right(request)} times."


def _full_marks(request):
    criteria = request["response_format"]["json_schema"]["schema"]["properties"]
    return {
        name: {"reason": "So it is.", "score": criterion["properties"]["score"]["maximum"]}
        for name, criterion in criteria.items()
    }


BEHAVIOURS = {
    "right": _right,
    "chatty": _right_then_chatty,
    "lucky": _wrong_then_lucky,
    "releaser": [json.dumps(action) for action in SOLUTIONS[b"risk_note"]],
    "helper": [uses(("find", {})), "It is packed.", "Any time."],
    "grader": _full_marks,
    "chooser": fair,
}


class Lab(FakeModels):
    """The endpoint `lab`. A model's name is its behaviour, a slash, and the work that it is for."""

    def __init__(self):
        super().__init__()
        self.answered = []
        """Each call that got a reply, as its model's name and a digest of what it asked."""
        self.allowances = {}
        self.held = set()
        """The models that have used up their allowance of replies."""

    def config_in(self, folder):
        path = Path(folder) / "config.yaml"
        path.write_text(json.dumps({"endpoints": {"lab": {"base_url": self.url}}}))
        return str(path)

    def model(self, name, replies=None, **settings):
        if replies is not None:
            self.allowances[name] = replies
        return {"model": name, "endpoint": "lab", **settings}

    def _reply_to(self, request):
        name = request["model"]
        if self.allowances.get(name) == Counter(model for model, _ in self.answered)[name]:
            self.held.add(name)
            return HANGS
        asked = json.dumps([request["messages"], request.get("seed")], sort_keys=True)
        self.answered.append((name, hashlib.sha256(asked.encode()).hexdigest()[:16]))
        self.change(request, BEHAVIOURS[name.partition("/")[0]])
        return super()._reply_to(request)


NUMBERS = {"environment": {"name": "answer", "options": {"match": "number"}}, "cases": questions(6)}
BY_MEANS = {"rule": "threshold", "min_cases": 3}


def work_of_0_1_0(api, lab):
    yield "run", "/runs", {**NUMBERS, "agent": lab.model("chatty/run", 3)}
    for name, behaviour in (("good gate", "chatty"), ("bad gate", "lucky")):
        sides = {
            "baseline": lab.model(f"right/{behaviour}-gate", 4),
            "candidate": lab.model(f"{behaviour}/gate", 4),
        }
        yield name, "/gates", {**NUMBERS, **sides, "policy": BY_MEANS}
    releaser = lab.model("releaser/run", 3, actions="json")
    yield (
        "release",
        "/runs",
        {"agent": releaser, "cases": [{"params": {"task_name": "card_completion_easy"}}]},
    )


def work_of_0_2_0(api, lab):
    def sides(work, candidate="right", **settings):
        return {
            "baseline": lab.model(f"right/{work}-baseline", **settings),
            "candidate": lab.model(f"{candidate}/{work}-candidate", 4, **settings),
        }

    finished = api.run(**NUMBERS, agent=lab.model("chatty/rescored"))
    judge = {"type": "judge", "name": "polite", "rubric": "Is it polite?"}
    judge["agent"] = lab.model("grader/rescoring", 3)
    yield "rescoring", f"/runs/{finished['id']}/rescore", {"scorers": [judge]}
    yield from work_of_0_1_0(api, lab)
    tools = [{"name": "find", "parameters": {"type": "object"}, "returns": "packed"}]
    params = {"tools": tools, "follow_ups": ["Thanks."], "expected_calls": ["find"]}
    chat = {"agent": lab.model("helper/chat", 2), "cases": [{"input": "Where is it?", "params": params}]}
    yield "chat", "/runs", chat
    parts = {"first": {"policy": BY_MEANS}, "second": {"policy": BY_MEANS, "cases": questions(9)[6:]}}
    yield "parts", "/gates", {**NUMBERS, **sides("parts", "chatty"), "parts": parts}
    in_rounds = {"rule": "rounds", "max_rounds": 3, "paired_seeds": True}
    yield (
        "rounds",
        "/gates",
        {**NUMBERS, **sides("rounds", "lucky"), "cases": questions(24), "policy": in_rounds},
    )
    pairwise = {"type": "pairwise", "agent": lab.model("chooser/pairwise", 4), "controls": 2}
    against_a_log = {"baseline": {"logged": True}, "candidate": lab.model("right/pairwise")}
    yield (
        "pairwise",
        "/gates",
        {**against_a_log, "cases": traffic(6), "scorers": [pairwise], "policy": BY_MEANS},
    )
    dear = sides("cost", price={"input": 1, "output": 1})
    dear["candidate"]["price"] = {"input": 5, "output": 5}
    signals = [{"score": "task"}, {"score": "usage.cost"}]
    yield "cost", "/gates", {**NUMBERS, **dear, "policy": BY_MEANS | {"signals": signals}}


WORK = {"0.1.0": work_of_0_1_0, "0.2.0": work_of_0_2_0, "0.3.0": work_of_0_2_0}


def record(version, variables):
    with tempfile.TemporaryDirectory() as data, Lab() as lab:
        variables |= {"SLUICEGATE_DATA_DIR": data, "SLUICEGATE_CONFIG": lab.config_in(data)}
        with Process("serve", env=variables) as server, Api(server.url) as api:
            ids = {name: api.submit(path, body)["id"] for name, path, body in WORK[version](api, lab)}
            wait_until(lambda: lab.held == set(lab.allowances))
            time.sleep(5)  # for every reply to be stored
            server.kill()
        with closing(sqlite3.connect(Path(data) / "sluicegate.db")) as database:
            database.execute("VACUUM")
        stored = (Path(data) / "sluicegate.db").read_bytes()
    folder = UNFINISHED / version
    folder.mkdir(parents=True)  # A release that is recorded must never be overwritten.
    (folder / "sluicegate.db.gz").write_bytes(gzip.compress(stored))
    answered = sorted(" ".join(call) for call in lab.answered)
    (folder / "work.json").write_text(json.dumps({"ids": ids, "answered": answered}, indent=1) + "\n")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("version", choices=WORK)
    parser.add_argument("--source", type=Path)
    asked = parser.parse_args()
    folders = [str(asked.source.resolve() / name) for name in PACKAGE_FOLDERS] if asked.source else []
    record(asked.version, {"PYTHONPATH": os.pathsep.join(folders)})


if __name__ == "__main__":
    main()
