"""The program that a reply stands for."""

import ast
import re
import textwrap

from sluicegate.core.text.fences import fenced_blocks
from sluicegate.scorers.coding import syntax
from sluicegate.scorers.coding.problem import PYTHON, Problem

_FIRST_STATEMENT = re.compile(r"^(?:(?:async )?def |class |import |from \S+ import |@\w)", re.MULTILINE)
_MOST_BLOCKS = 20


def program_of(reply: str, problem: Problem) -> str:
    """It need not compile: the sandbox's interpreter has the last word, and gives the reason."""
    is_bare = syntax.parsed(reply) is not None
    blocks = ([] if is_bare else fenced_blocks(reply, PYTHON)[-_MOST_BLOCKS:]) or [_without_prose(reply)]
    whole = [(block, tree) for each in blocks if (tree := syntax.parsed(block := textwrap.dedent(each)))]
    defining = [(block, tree) for block, tree in whole if _defines_something(tree)]
    if problem.start and not any(problem.needed & syntax.bound(tree) for _, tree in defining):
        return _continued(problem.start, blocks)
    # Blocks that only show how to use the code are left out. Of two versions, the later holds.
    code = "\n".join(block for block, _ in defining) or blocks[0]
    if problem.start and syntax.parsed(problem.start) and "__future__" not in code:
        code = f"{problem.start}\n{code}"  # for its imports and helpers
    return code + _alias(code, problem.untold)


def _without_prose(reply: str) -> str:
    """Code with no fence may still have sentences in front of it, or a stray fence behind it."""
    code = reply.partition("\n```")[0]
    first = _FIRST_STATEMENT.search(code)
    if first is None or code.startswith((" ", "\t")) or syntax.parsed(code):
        return code
    return code[first.start() :] if code[: first.start()].count("\n ") == 0 else code


def _defines_something(tree: ast.Module) -> bool:
    """Rather than showing what the code gives, as `total = add(1, 2)` does."""
    if any(isinstance(step, syntax.DEFINITIONS) for step in tree.body):
        return True
    return bool(tree.body) and all(
        isinstance(step, syntax.IMPORTS)
        or (isinstance(step, ast.Assign) and not isinstance(step.value, ast.Call))
        for step in tree.body
    )


def _continued(start: str, blocks: list[str]) -> str:
    """The reply as the body of the prompt's last function. Its first line has often lost its indentation."""
    head, body = start.rstrip(), blocks[0].strip("\n")
    last_line = head.rpartition("\n")[2]
    indent = last_line[: len(last_line) - len(last_line.lstrip())]
    if last_line.endswith(":"):
        indent += "    "
    bodies = [body] if body.startswith((" ", "\t")) else [indent + body, textwrap.indent(body, indent)]
    programs = [f"{head}\n{each}\n" for each in bodies]
    return next((program for program in programs if syntax.compiles(program)), programs[0])


def _alias(code: str, name: str | None) -> str:
    """A model that wasn't told the name is tested on its last function that no other of its own calls."""
    tree = syntax.parsed(code)
    if name is None or tree is None or name in syntax.defined(tree):
        return ""
    functions = [
        node
        for node in tree.body
        if isinstance(node, syntax.FUNCTIONS) and node.name != "main" and not node.name.startswith("test_")
    ]
    called = {each for function in functions for each in syntax.used([function]) - {function.name}}
    outermost = [function.name for function in functions if function.name not in called]
    return f"\nglobals().setdefault({name!r}, {outermost[-1]})\n" if outermost else ""
