"""Keeps pytest from spending time on the files and functions that a request does not run."""

from __future__ import annotations

import ast
import builtins
import operator
import os
import re
from collections import Counter
from typing import Any, Callable, Iterator

from _pytest.assertion import rewrite
from swemill_pytest import ROOT, shown

COMPARISONS: dict[str, tuple[str, Callable[[Any, Any], Any]]] = {
    "Eq": ("==", operator.eq),
    "NotEq": ("!=", operator.ne),
    "Lt": ("<", operator.lt),
    "LtE": ("<=", operator.le),
    "Gt": (">", operator.gt),
    "GtE": (">=", operator.ge),
    "Is": ("is", operator.is_),
    "IsNot": ("is not", operator.is_not),
    "In": ("in", lambda left, right: left in right),
    "NotIn": ("not in", lambda left, right: left not in right),
}
BLOCKS = ("body", "orelse", "finalbody", "handlers", "cases")
# No source can have this name.
COMPARE = "@compare"


def test_functions(scope: Any) -> Iterator[Any]:
    for node in scope.body:
        if isinstance(node, ast.ClassDef):
            yield from test_functions(node)
        elif isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef)):
            yield from [node] if node.name.startswith("test") else []


def compare(left: object, kind: str, right: object) -> None:
    sign, holds = COMPARISONS[kind]
    if not holds(left, right):
        raise AssertionError(f"assert {shown(left)[:1900]} {sign} {shown(right)[:1900]}")


def simplify(block: list[Any]) -> None:
    """Turns each bare assertion of one comparison into a call, which is far quicker to compile."""
    for at, node in enumerate(block):
        test = node.test if isinstance(node, ast.Assert) and node.msg is None else None
        if isinstance(test, ast.Compare) and len(test.ops) == 1:
            name, kind = ast.Name(COMPARE, ast.Load()), ast.Constant(type(test.ops[0]).__name__)
            call = ast.Call(name, [test.left, kind, test.comparators[0]], [])
            block[at] = ast.Expr(call)
            for new in (name, kind, call, block[at]):
                ast.copy_location(new, node)
        for field in BLOCKS:
            simplify(getattr(node, field, []))


def is_plain(block: list[Any]) -> bool:
    """Whether it has no assertion for pytest to rewrite."""
    inner = (getattr(node, field, []) for node in block for field in BLOCKS)
    return not any(isinstance(it, ast.Assert) for it in block) and all(map(is_plain, inner))


def rewrite_only(names: set[str]) -> None:
    """For copies of tests, where pytest's rewriting of assertions is most of the cost of a file.

    Of a copy's failure, only the values are read. The other tests keep their plain assertions, or
    lose their bodies if nothing names them.
    """
    usual = rewrite.rewrite_asserts
    setattr(builtins, COMPARE, compare)

    def rewrite_asserts(module: Any, *arguments: Any, **options: Any) -> None:
        functions = list(test_functions(module))
        simplify([it for it in functions if it.name in names])
        if arguments and isinstance(arguments[0], bytes):
            words = Counter(re.findall(rb"\btest\w*", arguments[0]))
            for it in functions:
                marks = (ast.dump(getattr(mark, "func", mark)) for mark in it.decorator_list)
                is_unnamed = it.name not in names and words[it.name.encode()] == 1
                if is_unnamed and not any("fixture" in mark for mark in marks):
                    it.body, it.decorator_list = [ast.copy_location(ast.Pass(), it)], []
        bodies = [(it, it.body) for it in functions if it.name not in names or is_plain(it.body)]
        for function, _ in bodies:
            function.body = []
        usual(module, *arguments, **options)
        for function, body in bodies:
            function.body = body

    setattr(rewrite, "rewrite_asserts", rewrite_asserts)  # noqa: B010 - mypy refuses an assignment


def paths_to(files: set[str]) -> set[str]:
    """The files, and the folders that hold them."""
    paths = set()
    for file in files:
        path = ROOT + file
        while len(path) > 1:
            paths.add(path)
            path = os.path.dirname(path)
    return paths
