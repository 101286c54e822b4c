"""Keeps pytest from spending time on the files and functions that a request does not run."""

from __future__ import annotations

import ast
import os
from typing import Any, Iterator

from _pytest.assertion import rewrite
from swemill_pytest import ROOT


def test_functions(scope: Any) -> Iterator[Any]:
    for node in scope.body:
        if isinstance(node, ast.ClassDef):
            yield from test_functions(node)
        elif isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef)):
            yield from [node] if node.name.startswith("test") else []


def rewrite_only(names: set[str]) -> None:
    """The other tests keep their plain assertions. Rewriting is most of the cost of a file."""
    usual = rewrite.rewrite_asserts

    def rewrite_asserts(module: Any, *arguments: Any, **options: Any) -> None:
        bodies = [(it, it.body) for it in test_functions(module) if it.name not in names]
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
