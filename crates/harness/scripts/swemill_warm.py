"""A pytest plug-in that keeps pytest started, and runs each request in a fork.

The server stops pytest before any of the project is imported. Its first fork goes on to collect
the suite, and then waits too. So a request can start from either point.
"""

from __future__ import annotations

import contextlib
import gc
import importlib
import importlib.util
import json
import os
import random
import signal
import sys
import time
from typing import Any, NoReturn

import pytest
from swemill_focus import paths_to, rewrite_only
from swemill_lean import Lean
from swemill_pytest import ROOT, Hook, clean, names_of, write_report
from swemill_room import Room, edited, read_bytes
from swemill_swap import Functions, survives
from swemill_trace import Tracer

# The status of a fork that cannot do what was asked.
REFUSED = 97
# And of one that finds a file of tests broken.
BROKEN = 98
LOADING_THRESHOLD = 100_000
# Held here, since tests replace it.
EXIT = os._exit


def read_json(name: str) -> Any:
    with open(f"/swemill/{name}", encoding="utf-8") as file:
        return json.load(file)


def fork() -> int:
    state = random.getstate()
    pid = os.fork()
    # Python seeds a child anew, and a suite can have chosen its seed on import.
    random.setstate(state)
    return pid


def wait(pid: int) -> int:
    status = os.waitpid(pid, 0)[1]
    return -os.WTERMSIG(status) if os.WIFSIGNALED(status) else os.WEXITSTATUS(status)


def imported(own: bool) -> list[str]:
    """The names of the modules that come from the repository, or else of the others."""
    spaces = [(name, getattr(it, "__dict__", {})) for name, it in list(sys.modules.items())]
    files = [(name, space.get("__file__")) for name, space in spaces]
    return [name for name, file in files if isinstance(file, str) and file.startswith(ROOT) == own]


def preload(names: list[str]) -> None:
    for name in names:
        with contextlib.suppress(Exception):
            importlib.import_module(name)


class Overrun(BaseException):
    """Ends a test that has used up its time."""


class Fork:
    """What a fork of the server does. With no request, it is the one that loads the suite."""

    def __init__(self, request: dict[str, Any] | None, pipes: tuple[int, int]) -> None:
        self.request, self.pipes = request or {}, pipes
        ids = self.request.get("tests", {})
        self.names = {name for id_ in ids for name in id_.split("[")[0].split("::")[1:]}
        self.files = {id_.split("::")[0] for id_ in ids}
        self.paths = paths_to(self.files)
        self.tracer, self.thresholds = None, gc.get_threshold()
        if self.request.get("longest_wait"):
            rewrite_only(self.names)
        # Each write would wake swemill. After a crash, no event is of any use.
        self.events: list[bytes] = []
        if request is not None:
            signal.setitimer(signal.ITIMER_PROF, request["seconds"])
            # Loading makes many objects, and little garbage.
            gc.set_threshold(LOADING_THRESHOLD, *self.thresholds[1:])
        if self.request.get("kind") == "cover":
            self.tracer = Tracer(read_json("sources.json"))

    @pytest.hookimpl(trylast=True)
    def pytest_sessionstart(self, session: Any) -> None:
        plugins = session.config.pluginmanager
        self.reporter = plugins.get_plugin("swemill-reporter")
        self.reporter.send = self.events.append
        self.plugins = plugins
        terminal = plugins.get_plugin("terminalreporter")
        for name in ("logstart", "logreport"):
            # Nobody reads its progress, and other plug-ins still need it to be there.
            with contextlib.suppress(AttributeError, ValueError):
                getattr(plugins.hook, f"pytest_runtest_{name}")._remove_plugin(terminal)

    def flush(self) -> None:
        write_report(b"".join(self.events))
        self.events.clear()

    def end(self) -> NoReturn:
        self.flush()
        EXIT(0)

    if getattr(pytest, "version_tuple", (0,))[0] >= 7:

        def pytest_ignore_collect(self, collection_path: Any) -> bool | None:
            is_needed = not self.request or self.request["loads_all"]
            is_needed = is_needed or collection_path.name == "__init__.py"
            return None if is_needed or str(collection_path) in self.paths else True

    def pytest_collectstart(self, collector: Any) -> None:
        is_file = isinstance(collector, pytest.File) and not isinstance(collector, pytest.Package)
        if is_file and self.request and clean(collector.nodeid) not in self.files:
            is_module = type(collector) is pytest.Module
            if not (is_module and self.request["loads_all"]):
                collector.collect = list

    @pytest.hookimpl(tryfirst=True)
    def pytest_pycollect_makeitem(self, name: str) -> list[Any] | None:
        return [] if self.request and not name.startswith(tuple(self.names)) else None

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: Any) -> NoReturn:
        items = [(clean(item.nodeid), item) for item in session.items]
        if not self.request:
            self.stay_loaded()
        elif gc.get_threshold()[0] == LOADING_THRESHOLD:
            gc.freeze()
            gc.set_threshold(*self.thresholds)
        items = [(id_, item) for id_, item in items if self.allowance(item) is not None]
        if self.tracer is None:
            self.run(items)
            self.end()
        self.reporter.emit("loaded", **self.tracer.take())
        self.flush()
        gc.freeze()
        # Last first, so that no test finds the files of one that usually runs before it.
        for group in [[it] for it in reversed(items)] if self.request["isolates"] else [items]:
            pid = fork()
            if pid == 0:
                started = time.process_time()
                self.tracer.begin()
                self.run(group)
                seconds = time.process_time() - started
                tests = [id_ for id_, _ in group]
                self.reporter.emit("ran", tests=tests, seconds=seconds, **self.tracer.take())
                self.end()
            wait(pid)
        os._exit(0)

    def allowance(self, item: Any) -> float | None:
        """In seconds of the processor, for a test that is to run."""
        tests: dict[str, float] = self.request["tests"]
        return next(filter(None, map(tests.get, names_of(item))), None)

    def stay_loaded(self) -> None:
        """Returns in a fork that has the request's edit in place."""
        orders, answers = self.pipes
        functions = Functions()
        self.events.clear()
        gc.freeze()
        sys.dont_write_bytecode = True
        # pytest has to import its plug-ins itself.
        loaders = {name: getattr(sys.modules[name], "__loader__", None) for name in imported(False)}
        answer: object = [
            name for name, it in loaders.items() if "pytest" not in type(it).__module__
        ]
        while True:
            with open(answers, "w", encoding="utf-8", closefd=False) as pipe:
                pipe.write(json.dumps(answer) + "\n")
            if not os.read(orders, 1):
                os._exit(0)
            self.request = read_json("pytest.json")
            paths = [ROOT + path for path in self.request["paths"]]
            if self.request["kind"] == "fork":
                functions.read(paths[0], read_bytes("/swemill/original"))
            pid = fork()
            if pid == 0:
                break
            answer = wait(pid)
        signal.setitimer(signal.ITIMER_PROF, self.request["seconds"])
        files = [(path, read_bytes(f"/swemill/edited{at}")) for at, path in enumerate(paths)]
        if self.request["kind"] == "load":
            gc.disable()
            verdicts = {survives(*file, functions.imports) for file in files}
            os._exit(BROKEN if False in verdicts else REFUSED if None in verdicts else 0)
        if not functions.swap(*files[0]):
            os._exit(REFUSED)

    def run(self, items: list[tuple[str, Any]]) -> None:
        self.reporter.pid, failures = os.getpid(), 0
        if self.request.get("is_lean"):
            Lean.offer(self.plugins, self.reporter, lambda _: EXIT(REFUSED))
        # Held here, since tests replace it.
        set_timer = signal.setitimer
        longest_wait, id_ = self.request.get("longest_wait"), ""

        def give_up(*_: object) -> NoReturn:
            self.reporter.emit("hung", id=id_)
            raise Overrun

        if longest_wait:
            signal.signal(signal.SIGPROF, give_up)
            signal.signal(signal.SIGALRM, give_up)
        # `give_up` reads the id.
        for (id_, item), (_, after) in zip(items, [*items[1:], ("", None)]):  # noqa: B007
            # The reporter takes what it needs from the exception itself.
            item.repr_failure = item._repr_failure_py = lambda *_, **__: ""
            # Hypothesis takes long to shrink a failure.
            shrinks = hasattr(getattr(item, "_obj", None), "is_hypothesis_test")
            seconds = self.request["seconds"] if shrinks else self.allowance(item) or 0.0
            set_timer(signal.ITIMER_PROF, seconds)
            if longest_wait:
                set_timer(signal.ITIMER_REAL, longest_wait + 4 * seconds)
            item.config.hook.pytest_runtest_protocol(item=item, nextitem=after)
            failures += not {"failed", "error"}.isdisjoint(self.reporter.outcomes)
            if failures > self.request["most_failures"]:
                break


def serve() -> Fork:
    """Returns only in a fork."""
    if imported(own=True):
        os._exit(REFUSED)
    (orders, give_order), (answers, give_answer) = os.pipe(), os.pipe()
    pipes = orders, give_answer
    if fork() == 0:
        os.close(give_order)
        return Fork(None, pipes)
    os.close(give_answer)
    with open(answers, encoding="utf-8") as loaded:
        others = json.loads(loaded.readline())
        # A dependency can import the project in turn.
        pid = fork()
        if pid == 0:
            preload(others)
            os._exit(len(imported(own=True)) > 0)
        if wait(pid) == 0:
            preload(others)
        gc.freeze()
        sys.dont_write_bytecode = True
        room, requests, stamp = Room(), os.open("/swemill/requests", os.O_RDONLY), 0
        while os.read(requests, 1):
            request, stamp = read_json("pytest.json"), stamp + 1
            is_edit = request["kind"] in ("fork", "import")
            paths = [ROOT + path for path in request["paths"]] if is_edit else []
            with edited(paths, [ROOT + path for path in request.get("removed", [])], stamp):
                if request["kind"] in ("fork", "load"):
                    os.write(give_order, b".")
                    status = json.loads(loaded.readline())
                elif request["kind"] == "ready":
                    status = 0
                else:
                    pid = fork()
                    if pid == 0:
                        return Fork(request, pipes)
                    status = wait(pid)
            ending = {
                "event": "left",
                "status": status,
                "refused": status == REFUSED,
                "is_broken": status == BROKEN,
                "overran": status == -signal.SIGPROF,
                "is_clean": room.restore(),
            }
            write_report(f"\n{json.dumps(ending)}\n.\n".encode())
    os._exit(0)


def is_project_a_plugin() -> bool:
    # Before Python 3.8, pytest brings this module with it.
    name = "importlib.metadata" if sys.version_info[:2] > (3, 7) else "importlib_metadata"
    distributions = importlib.import_module(name).distributions()
    installed = (it for each in distributions for it in each.entry_points)
    packages = {it.value.split(":")[0].split(".")[0] for it in installed if it.group == "pytest11"}
    specs = filter(None, map(importlib.util.find_spec, packages))
    return any(os.path.realpath(it.origin or "/").startswith(ROOT) for it in specs)


def pytest_plugin_registered(plugin: object, manager: Any) -> None:
    """Installed plug-ins are loaded next. Each fork then has to load them all, which is slower."""
    if plugin is sys.modules[__name__] and is_project_a_plugin():
        manager.register(serve(), "swemill-fork")


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_load_initial_conftests(early_config: Any) -> Hook:
    if not early_config.pluginmanager.has_plugin("swemill-fork"):
        early_config.pluginmanager.register(serve(), "swemill-fork")
    yield
