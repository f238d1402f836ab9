"""The examples of extraction, classification and RAG, each with a good candidate and a bad one."""

import csv
import json
import re

import pytest

from tests.api.fake_models import FakeModels
from tests.examples.terminal import EXAMPLES
from tests.examples.test_examples import command_in


def rows(name):
    lines = (EXAMPLES / "data" / name).read_text().splitlines()
    return list(csv.DictReader(lines) if name.endswith(".csv") else map(json.loads, lines))


RIGHT = {row["input"]: json.dumps(row["target"]) for row in rows("orders.jsonl")}
RIGHT |= {row["text"]: row["label"] for row in rows("tickets.csv")}
RIGHT |= {f"{row['context']}\n\n{row['question']}": row["reference"] for row in rows("library.csv")}


def right(request):
    return RIGHT[request["messages"][-1]["content"]]


def judge(request):
    instructions, material = (message["content"] for message in request["messages"])
    *_, asked, said = (message["content"] for message in json.loads(material)["transcript"])
    if "- grounded:" in instructions:
        return {"grounded": {"reason": "By the passage.", "score": int(said == RIGHT[asked])}}
    return {"correct": {"reason": "By the target.", "score": int(said.startswith(RIGHT[asked]))}}


@pytest.fixture(scope="module")
def models():
    with FakeModels() as server:
        server.change({"model": "my-model"}, right)
        server.change({"model": "my-judge"}, judge)
        yield server


@pytest.mark.parametrize(
    ("name", "spoil", "told"),
    [
        (
            "gate_extraction.yaml",
            lambda reply: reply.replace("city", "town"),
            r"ship_to\.city worse in \d+ .* worse in ship_to\.city",
        ),
        (
            "gate_classification.yaml",
            lambda reply: re.sub("billing|delivery|bug", "account", reply),
            r"billing \d .* account \(\d\)",
        ),
        ("gate_rag.yaml", lambda reply: f"{reply} It snows.", r"grounded 1\.000 0\.000"),
    ],
    ids=["extraction", "classification", "rag"],
)
def test_it_approves_an_equal_and_says_what_got_worse(shell, models, name, spoil, told):
    command = command_in(name).removesuffix(" --json")
    models.change({"model": "my-finetune"}, lambda request: spoil(right(request)))
    blocked = shell(command, models.url)
    assert blocked.returncode == 1, blocked.stdout + blocked.stderr
    assert re.search(told, " ".join(blocked.stdout.split())), blocked.stdout
    models.change({"model": "my-finetune"}, right)
    approved = shell(command, models.url)
    assert approved.returncode == 0, approved.stdout + approved.stderr
