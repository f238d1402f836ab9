"""A case as a problem in code: what it gives the model, and the test that the reply must pass."""

import ast
import builtins
import re
import sys
import textwrap
from dataclasses import dataclass

from sluicegate.core.case import Case
from sluicegate.core.text.fences import fenced_blocks
from sluicegate.core.text.json_text import as_text
from sluicegate.core.text.list_text import spelled_list
from sluicegate.envs.inputs import messages_in
from sluicegate.sandbox.running import Test
from sluicegate.scorers.coding import syntax
from sluicegate.scorers.columns import TEST_SETUP, TESTS, column

PYTHON = ("python", "python3", "py")
_RUNNER = re.compile(r"^([ \t]*)(?:sys\.exit\()?(?:unittest|pytest)\.main\(.*\)[ \t]*$", re.MULTILINE)


class BadTest(Exception):
    pass


@dataclass(frozen=True, slots=True)
class Problem:
    test: Test
    start: str
    """The code in the prompt, which a reply may continue."""
    needed: frozenset[str]
    """The names that the test expects the reply to define."""
    untold: str | None
    """The one function that is tested, if the prompt doesn't say what to call it."""


def problem_of(case: Case) -> Problem:
    """Raises `BadTest` for a test that can't run, or that any reply would pass."""
    prompt = _prompt(case)
    start, entry = _code_in(prompt), str(column(case, "entry_point") or "").strip()
    source = _source(case)
    tree = _parsed_test(source)
    if call := _missing_call_of_check(tree, entry):
        source += call
        tree = _parsed_test(source)
    free = syntax.used([tree]) - syntax.bound(tree)
    modules = free & _with_attributes(tree) & sys.stdlib_module_names
    helpers = free & _helpers(start, entry)
    needed = free - modules - helpers - (vars(builtins).keys() - {entry})
    # MBPP has a problem whose function is called `sum`.
    needed = needed or _asserted_calls(tree) & free
    to_run = _to_run(tree)
    if not needed or not (to_run or any(map(_does_something, tree.body))):
        raise BadTest("the test never uses the reply's code")
    test = Test(
        source,
        to_run=to_run,
        imports=_imports(tree),
        modules=sorted(modules),
        tested_built_ins=sorted(needed & vars(builtins).keys()),
        given=start if helpers else "",
        given_names=sorted(helpers),
    )
    only = min(needed) if len(needed) == 1 else None
    is_told = only is not None and (f"{only}(" in prompt or f"`{only}`" in prompt)
    return Problem(test, start, frozenset(needed), None if is_told else only)


def _prompt(case: Case) -> str:
    messages = messages_in(case)
    return as_text(messages[-1].get("content") if messages else case.input).replace("\r\n", "\n")


def _code_in(prompt: str) -> str:
    for code in (prompt, *fenced_blocks(prompt, PYTHON)[-1:]):
        tree = syntax.parsed(code) or syntax.parsed(f"{code.rstrip()} pass")
        if tree is not None and syntax.defined(tree):
            return code
    return ""


def _source(case: Case) -> str:
    tests = [text for name in TESTS for text in _texts(column(case, name))]
    if not tests:
        raise BadTest("there is no `test` or `test_list`")
    setup = [text for name in TEST_SETUP for text in _texts(column(case, name))]
    source = "\n".join(textwrap.dedent(text.replace("\r\n", "\n")) for text in (*setup, *tests))
    return _RUNNER.sub(r"\1pass", source)


def _texts(value: object) -> list[str]:
    if isinstance(value, str):
        listed = spelled_list(value)
        value = [value] if listed is None else listed
    items = [] if value is None else value
    if not isinstance(items, list) or not all(isinstance(item, str) for item in items):
        raise BadTest("the test is neither Python nor a list of its statements")
    return items


def _parsed_test(source: str) -> ast.Module:
    try:
        tree = syntax.parse(source)
    except SyntaxError as error:
        raise BadTest(f"the test isn't Python ({error.msg})") from None
    if any(isinstance(step, ast.Expr) and isinstance(step.value, ast.Compare) for step in tree.body):
        raise BadTest("the test has a comparison without `assert`, which can't fail")
    return tree


def _missing_call_of_check(tree: ast.Module, entry: str) -> str:
    if "check" not in syntax.defined(tree) or "check" in syntax.used([tree]):
        return ""
    if not entry:
        raise BadTest("the test defines `check`, but there is no `entry_point` to call it with")
    return f"\ncheck({entry})\n"


def _with_attributes(tree: ast.Module) -> set[str]:
    owners = (node.value for node in ast.walk(tree) if isinstance(node, ast.Attribute))
    return {owner.id for owner in owners if isinstance(owner, ast.Name)}


def _helpers(start: str, entry: str) -> set[str]:
    """The prompt's finished functions. A test that checks with one mustn't get the reply's version of it."""
    tree = syntax.parsed(start) if entry else None
    functions = (node for node in tree.body if isinstance(node, syntax.FUNCTIONS)) if tree else ()
    return {function.name for function in functions if not syntax.is_stub(function)} - {entry}


def _asserted_calls(tree: ast.Module) -> set[str]:
    claims = (step.test for step in tree.body if isinstance(step, ast.Assert))
    calls = (claim.left if isinstance(claim, ast.Compare) else claim for claim in claims)
    return {call.func.id for call in calls if isinstance(call, ast.Call) and isinstance(call.func, ast.Name)}


def _to_run(tree: ast.Module) -> list[str]:
    """The functions and classes of tests that it doesn't run itself."""
    names, called = [], syntax.used([tree])
    for node in tree.body:
        if isinstance(node, ast.ClassDef):
            tests = _tests_among(node.body)
            if tests and (node.bases or node.name.startswith("Test")):
                _refuse_fixtures(tests, most_parameters=1)
                names.append(node.name)
        elif (tests := _tests_among([node])) and tests[0].name not in called:
            _refuse_fixtures(tests, most_parameters=0)
            names.append(tests[0].name)
    return names


def _tests_among(steps: list[ast.stmt]) -> list[ast.FunctionDef | ast.AsyncFunctionDef]:
    return [step for step in steps if isinstance(step, syntax.FUNCTIONS) and step.name.startswith("test")]


def _refuse_fixtures(tests: list[ast.FunctionDef | ast.AsyncFunctionDef], *, most_parameters: int) -> None:
    if any(len(test.args.args) - len(test.args.defaults) > most_parameters for test in tests):
        raise BadTest("a test function takes arguments, which nothing supplies")


def _does_something(step: ast.stmt) -> bool:
    return not isinstance(step, (*syntax.DEFINITIONS, *syntax.IMPORTS))


def _imports(tree: ast.Module) -> list[str]:
    plain = [alias.name for step in tree.body if isinstance(step, ast.Import) for alias in step.names]
    return [*plain, *(step.module for step in tree.body if isinstance(step, ast.ImportFrom) and step.module)]
