"""The shapes that replies and tests come in."""

import asyncio
import gzip
import json

import pytest

from sluicegate.agents.case_view import case_for_app
from sluicegate.core.case import Case
from sluicegate.core.errors import EpisodeError, InvalidInput
from sluicegate.files.cases.reader import read_cases
from tests.support.programs import public_data, require
from tests.support.scoring import planned, scored

TESTS = {"type": "tests"}
PROMPT = 'import math\n\n\ndef root(n):\n    """The whole part of its square root."""\n'
CHECK = "def check(candidate):\n    assert candidate(17) == 4\n"
CONTINUED = Case(input=PROMPT, metadata={"test": CHECK, "entry_point": "root"})
WHOLE = "def root(n):\n    return math.isqrt(n)"


def case_with(test):
    return Case(input="Write it.", metadata={"test_list" if isinstance(test, list) else "test": test})


@pytest.mark.parametrize(
    "reply",
    [
        "    return math.isqrt(n)\n",
        "whole = math.isqrt(n)\n    return whole",
        "if n:\n    return math.isqrt(n)\nreturn 0",
        "def inner():\n        return math.isqrt(n)\n    return inner()",
        "```python\n    return math.isqrt(n)\n```",
        f"Here you are:\n\n{WHOLE}",
        f"{WHOLE}\n\nif __name__ == '__main__':\n    print(root(int(input())))",
        f"```py\ndef root(n): ...\n```\nOr:\n```Python\r\n{WHOLE}\r\n```\nUse:\n```python\nroot(x)\n```",
        "1. The code:\n   ```\n   def root(n):\n       return math.isqrt(n)\n   ```",
    ],
)
async def test_a_right_reply_passes_however_it_is_laid_out(reply):
    require("bwrap")
    score = await scored(TESTS, reply, CONTINUED)
    assert score.value == 1, score.reason


STACK = """
import collections
class Empty(LookupError): ...
class Stack:
    def __init__(self): self.items = []
    def __len__(self): return len(self.items)
    def push(self, item): self.items.append(item)
    def pop(self):
        if not self.items: raise Empty("nothing")
        return self.items.pop()
def each(change, items): yield from map(change, items)
def order(items): items.sort(); print("done"); return items
def tally(text): return collections.Counter(text), collections.namedtuple("Pair", "x y")(1, 2)
async def later(): return 7
"""
USES_STACK = """
import contextlib, io, unittest
class StackTest(unittest.TestCase):
    def test_it(self):
        stack = Stack(); stack.push(1)
        self.assertTrue(isinstance(stack, Stack) and len(stack) == 1 and stack.pop() == 1)
        self.assertRaisesRegex(Empty, "nothing", stack.pop)
        self.assertRaises(LookupError, stack.pop)
def test_functions():
    assert list(each(lambda n: n + 1, [1, 2])) == [2, 3]
    items = [2, 1]
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        assert order(items) is items
    assert (items, printed.getvalue()) == ([1, 2], "done\\n")
    counts, pair = tally("aab")
    assert counts.most_common(1) == [("a", 2)] and pair == (1, 2) and pair.y == 2
async def test_later():
    assert await later() == 7
if __name__ == "__main__":
    unittest.main()
"""


@pytest.mark.parametrize(
    ("test", "right", "old", "new"),
    [
        (["assert add_up(1, 2) == 3"], "def f(a): return a\ndef plus(a, b): return f(a) + b", "+", "-"),
        ("['assert sum(1, 2) == 3']", "def sum(a, b): return a + b", "+", "-"),
        (["assert math.isclose(half(1), 0.5)"], "def half(n): return n / 2", "/", "*"),
        ("if __name__ == '__main__':\n    assert one() == 1", "def one(): return 1", "1", "2"),
        (USES_STACK, STACK, 'raise Empty("nothing")', "return"),
        (USES_STACK, STACK, "items.sort()", "items = sorted(items)"),
        (USES_STACK, STACK, "7", "8"),
    ],
    ids=["untold name", "built-in name", "module", "main", "unittest", "in place", "async"],
)
async def test_each_kind_of_test_tells_right_from_wrong(test, right, old, new):
    require("bwrap")
    assert set(planned(TESTS, [case_with(test)])) == {"tests"}
    good, bad = [await scored(TESTS, reply, case_with(test)) for reply in (right, right.replace(old, new))]
    assert (good.value, bad.value) == (1, 0), good.reason
    assert "the test failed at `" in bad.reason


@pytest.mark.parametrize(
    ("test", "told"),
    [
        ("", "no `test` or `test_list` in case 1"),
        ("assert f(", "isn't Python"),
        (["f(1) == 2"], "without `assert`"),
        (CHECK, "no `entry_point`"),
        ("def verify():\n    assert f(1)", "never uses"),
        ("def test_it(tmp_path):\n    assert f(1)", "takes arguments"),
    ],
)
def test_a_test_that_checks_nothing_is_refused(test, told):
    with pytest.raises(InvalidInput, match=told):
        planned(TESTS, [case_with(test)])


async def test_a_test_that_cannot_run_is_never_the_models_fault():
    require("bwrap")
    with pytest.raises(InvalidInput, match=r"No module named 'pytest'.*sandbox\.python"):
        planned(TESTS, [case_with("import pytest\nassert f(1)")])
    with pytest.raises(EpisodeError, match="without having used"):
        await scored(TESTS, "x = 1", case_with("LIMIT = 3\ndef verify():\n    assert f(1)"))


def giving_away(case):
    return case.metadata.keys() - case_for_app(case, is_conversation=False).metadata.keys()


def test_an_app_is_kept_from_tests_and_solutions():
    columns = {"test_list": ["assert f()"], "Code": "def f(): return 1", "entry_point": "f"}
    assert giving_away(Case(metadata=columns)) == {"test_list", "Code"}
    assert giving_away(Case(metadata={"query": "SELECT 1", "db_id": "pets"})) == {"query"}
    assert giving_away(Case(metadata={"code": "A12", "test": "blood", "query": "shoes"})) == set()


async def failing(replies, cases):
    scores = await asyncio.gather(*(scored(TESTS, *pair) for pair in zip(replies, cases, strict=True)))
    return {case.metadata["task_id"] for case, score in zip(cases, scores, strict=True) if not score.value}


async def test_humaneval(tmp_path):
    require("bwrap")
    file = tmp_path / "HumanEval.jsonl"
    file.write_bytes(gzip.decompress(public_data("humaneval/HumanEval.jsonl.gz").read_bytes()))
    cases = read_cases(file).cases
    assert set(planned(TESTS, cases)) == {"tests"}
    assert await failing([case.metadata["canonical_solution"] for case in cases], cases) == set()
    assert len(await failing(["    pass"] * 164, cases)) == 164

    lines = public_data("humaneval/gpt4_solutions.jsonl").read_text().splitlines()
    recorded = {each["task_id"]: each for each in map(json.loads, lines)}
    failed = await failing([recorded[case.metadata["task_id"]]["solution"] for case in cases], cases)
    assert failed == {name for name, each in recorded.items() if not each["is_solved"]} | {"HumanEval/133"}
    assert len(cases) - len(failed) == 140
