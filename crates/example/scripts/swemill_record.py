"""Records the calls of a library's public functions that one test makes, and makes them again.

As a pytest plug-in it does both. As a program, it only makes the calls that it is given.
"""

from __future__ import annotations

import ast
import collections.abc
import inspect
import itertools
import json
import os
import sys
from types import FrameType
from typing import Any

# swemill writes the job here.
JOB = json.loads("{}")
MOST_CALLS = 300
LONGEST = 300

SOURCES = {os.path.abspath(path) for path in JOB.get("sources", [])}
# How deep in the library each call was made, by its modules and its text.
calls: dict[tuple[tuple[str, ...], str], int] = {}
# The objects whose construction has been seen, with the modules and the text of that.
objects: dict[int, tuple[object, tuple[str, ...], str]] = {}


def literal(value: object) -> str | None:
    try:
        text = repr(value)
        is_same = len(text) <= LONGEST and type(ast.literal_eval(text)) is type(value)
    except Exception:  # noqa: BLE001 - the object belongs to the code under test
        return None
    return text if is_same else None


def public_name(thing: Any) -> tuple[str, str] | None:
    """The shortest public module that offers a function or a class, and its name there."""
    own = thing.__name__
    parts = thing.__module__.split(".")
    for end in range(1, len(parts) + 1):
        module = ".".join(parts[:end])
        is_public = not any(it.startswith("_") for it in [*parts[:end], own])
        if is_public and getattr(sys.modules.get(module), own, None) is thing:
            return module, f"{module}.{own}"
    return None


def written(value: object, modules: set[str]) -> str:
    if id(value) in objects:
        modules.update(objects[id(value)][1])
        return objects[id(value)][2]
    text = literal(value)
    if text is None:
        raise ValueError
    return text


def record(frame: FrameType) -> None:
    code, values = frame.f_code, frame.f_locals
    own = values.get("self")
    owner = type(own) if "self" in code.co_varnames[:1] else frame.f_globals[code.co_name]
    named = public_name(owner)
    is_method = isinstance(owner, type)
    function = getattr(owner, code.co_name) if is_method else owner
    if named is None or inspect.unwrap(function).__code__ is not code:
        return
    modules, arguments, is_skipping = {named[0]}, [], False
    for parameter in list(inspect.signature(function).parameters.values())[is_method:]:
        value = values[parameter.name]
        if parameter.kind == parameter.VAR_POSITIONAL:
            arguments += [written(it, modules) for it in value]
        elif parameter.kind == parameter.VAR_KEYWORD:
            arguments += [f"{name}={written(it, modules)}" for name, it in value.items()]
        elif value is parameter.default:
            is_skipping = True
        else:
            is_named = is_skipping or parameter.kind == parameter.KEYWORD_ONLY
            arguments.append((f"{parameter.name}=" if is_named else "") + written(value, modules))
    callee = named[1]
    if is_method and code.co_name != "__init__":
        if code.co_name.startswith("_"):
            return
        callee = f"{written(own, modules)}.{code.co_name}"
    call = (tuple(sorted(modules)), f"{callee}({', '.join(arguments)})")
    if code.co_name == "__init__":
        objects[id(own)] = (own, *call)
    depth, outer = 0, frame.f_back
    while outer is not None:
        depth, outer = depth + (outer.f_code.co_filename in SOURCES), outer.f_back
    if depth <= JOB["depth"] and len(call[1]) <= LONGEST:
        calls[call] = min(depth, calls.pop(call, depth))


def profile(frame: FrameType, event: str, _: object) -> None:
    if event == "call" and frame.f_code.co_filename in SOURCES:
        try:
            record(frame)
        except Exception:  # noqa: BLE001 - most calls cannot be written down
            return


def result(modules: list[str], expression: str) -> dict[str, Any]:
    answer: dict[str, Any] = {"modules": list(modules)}
    try:
        names = {it.split(".")[0]: __import__(it) for it in modules}
        value = eval(expression, names)
        if isinstance(value, collections.abc.Iterator):
            value, expression = list(itertools.islice(value, LONGEST)), f"list({expression})"
        answer["value"] = literal(value)
    except Exception as error:  # noqa: BLE001 - an exception is a result too
        kind = type(error)
        named = public_name(kind) if kind.__module__ != "builtins" else None
        answer["error"] = named[1] if named else kind.__name__
        answer["modules"] += [named[0]] if named and named[0] not in modules else []
    return {**answer, "expression": expression}


def report(chosen: list[Any]) -> None:
    answers = json.dumps([result(*call) for call in chosen])
    print(f"\nswemill-recorded:{answers}", flush=True)


def pytest_collection_modifyitems(items: list[Any]) -> None:
    items[:] = [it for it in items if it.nodeid == JOB["test"]][:1]


def pytest_runtest_setup() -> None:
    sys.setprofile(profile)


def pytest_unconfigure() -> None:
    sys.setprofile(None)
    # The last calls are the nearest to the failure.
    latest = list(calls)[::-1][:MOST_CALLS]
    report(sorted(latest, key=calls.__getitem__))


if __name__ == "__main__":
    report(JOB["calls"])
