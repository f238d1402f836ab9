"""Small questions about Python source, none of which runs it."""

import ast
import threading
import warnings
from collections.abc import Iterable

MOST_CHARACTERS = 200_000
FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
DEFINITIONS = (*FUNCTIONS, ast.ClassDef)
IMPORTS = (ast.Import, ast.ImportFrom)

_FILE = "<case or reply>"
_ONE_PARSER = threading.Lock()  # Some releases of Python 3.11 and 3.12 fail when two threads build a tree.
warnings.filterwarnings("ignore", module=_FILE)  # Others' odd escapes are nothing for our log.


def parse(source: str) -> ast.Module:
    """Raises `SyntaxError`, whatever is wrong."""
    try:
        with _ONE_PARSER:
            return ast.parse(source, _FILE)
    except (ValueError, RecursionError, MemoryError):
        raise SyntaxError("it is nested too deeply, or holds a null character") from None


def parsed(source: str) -> ast.Module | None:
    try:
        return parse(source)
    except SyntaxError:
        return None


def compiles(source: str) -> bool:
    """A `return` outside a function parses, and doesn't compile."""
    try:
        compile(source, _FILE, "exec", dont_inherit=True)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return False
    return True


def defined(tree: ast.Module) -> set[str]:
    """Its functions and classes."""
    return {node.name for node in tree.body if isinstance(node, DEFINITIONS)}


def used(nodes: Iterable[ast.AST]) -> set[str]:
    names = (each for node in nodes for each in ast.walk(node) if isinstance(each, ast.Name))
    return {name.id for name in names if isinstance(name.ctx, ast.Load)}


def bound(tree: ast.AST) -> set[str]:
    """The names that get a value anywhere in it."""
    names = set()
    for node in ast.walk(tree):
        if isinstance(node, DEFINITIONS):
            names.add(node.name)
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            names.add(node.id)
        elif isinstance(node, ast.arg):
            names.add(node.arg)
        elif isinstance(node, ast.alias):
            names.add(node.asname or node.name.partition(".")[0])
        elif isinstance(node, ast.ExceptHandler) and node.name:
            names.add(node.name)
    return names


def is_stub(function: ast.FunctionDef | ast.AsyncFunctionDef) -> bool:
    return all(
        isinstance(step, ast.Pass | ast.Raise)
        or (isinstance(step, ast.Expr) and isinstance(step.value, ast.Constant))
        for step in function.body
    )
