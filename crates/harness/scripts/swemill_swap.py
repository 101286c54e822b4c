"""Puts an edited file's code into a process that has imported the original."""

from __future__ import annotations

import dis
import gc
import inspect
import os
import re
import sys
import warnings
from collections import defaultdict
from types import CodeType, FunctionType, ModuleType
from typing import Any, Iterator

from swemill_pytest import ROOT
from swemill_room import read_bytes


def compiled(path: str, text: bytes) -> CodeType:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return compile(text, path, "exec", dont_inherit=True)


def modules() -> dict[str, dict[str, Any]]:
    """The names in each of the repository's loaded modules, by its file."""
    spaces = [vars(it) for it in list(sys.modules.values()) if type(it) is ModuleType]
    return {it["__file__"]: it for it in spaces if str(it.get("__file__")).startswith(ROOT)}


def inner(code: CodeType) -> list[CodeType]:
    return [it for it in code.co_consts if isinstance(it, CodeType)]


def pairs(old: CodeType, new: CodeType) -> Iterator[tuple[CodeType, CodeType]]:
    """Pairs the functions of two versions by name, and those of one name by their order."""
    named: dict[str, tuple[list[CodeType], list[CodeType]]] = defaultdict(lambda: ([], []))
    for side, code in enumerate((old, new)):
        for child in inner(code):
            named[child.co_name][side].append(child)
    for before, after in named.values():
        if len(before) == len(after):
            for pair in zip(before, after):
                yield pair
                yield from pairs(*pair)


class Functions:
    """The repository's function objects, by file."""

    def __init__(self) -> None:
        self.live: dict[str, list[FunctionType]] = defaultdict(list)
        self.originals: dict[str, CodeType] = {}
        for it in gc.get_objects():
            if type(it) is FunctionType and it.__code__.co_filename.startswith(ROOT):
                self.live[it.__code__.co_filename].append(it)
        # The files that may import a module, by its last name.
        self.imports: dict[str, set[str]] = defaultdict(set)
        for path in filter(lambda it: it.endswith(".py") and os.path.isfile(it), modules()):
            for line in re.findall(rb"(?m)^\s*(?:from|import) .*", read_bytes(path)):
                for word in re.findall(rb"\w+", line):
                    self.imports[word.decode()].add(path)

    def read(self, path: str, original: bytes) -> None:
        if path not in self.originals:
            self.originals[path] = compiled(path, original)

    def swap(self, path: str, text: bytes) -> bool:
        """Whether every function of the file now has the edited code."""
        try:
            successors = dict(pairs(self.originals[path], compiled(path, text)))
        except SyntaxError:
            return False
        for function in self.live[path]:
            old = function.__code__
            new = successors.get(old)
            # A decorator can have asked what kind of function it was given.
            if new is None or (new.co_freevars, new.co_flags) != (old.co_freevars, old.co_flags):
                return False
            function.__code__ = new
        return bool(self.live[path])


def functions_in(code: CodeType) -> Iterator[CodeType]:
    for child in inner(code):
        if child.co_flags & inspect.CO_OPTIMIZED:
            yield child
        yield from functions_in(child)


def survives(path: str, text: bytes, imports: dict[str, set[str]]) -> bool | None:
    """Whether a module loads without some of its items, and no function of it asks for one.

    `None` where only a run can tell: the module is loaded a second time here.
    """
    old = modules().get(path)
    if old is None:
        return None
    kept = ("__name__", "__file__", "__package__", "__path__", "__spec__", "__loader__")
    new = {name: old[name] for name in kept if name in old}
    try:
        code = compiled(path, text)
        exec(code, new)  # noqa: S102 - this is the sandbox
    except BaseException:  # noqa: BLE001 - pytest's own failures are no Exception
        return None
    gone = old.keys() - new.keys()
    written = {name.encode() for name in gone if name.isidentifier() and name[:2] != "__"}
    for other in imports[os.path.basename(path)[:-3]] - {path} if written else ():
        if not written.isdisjoint(re.findall(rb"\w+", read_bytes(other))):
            return None
    classes = [name for name in old.keys() & new.keys() if isinstance(new[name], type)]
    members = {it for name in classes for it in set(dir(old[name])) - set(dir(new[name]))}
    for function in functions_in(code):
        parameters = function.co_varnames[: function.co_argcount + function.co_kwonlyargcount]
        if members.intersection(function.co_names) or any(
            name in gone and "fixture" in repr(getattr(old[name], "__dict__", "")).lower()
            for name in parameters
        ):
            return None
        if gone.intersection(function.co_names) and any(
            it.opname == "LOAD_GLOBAL" and it.argval in gone
            for it in dis.get_instructions(function)
        ):
            return False
    return True
