"""A pytest plug-in that keeps pytest started, and runs each request in a fork.

The server stops pytest before any of the project is imported. Its first fork goes on to collect
the suite, and then waits too. So a request can start from either point.
"""

from __future__ import annotations

import contextlib
import gc
import importlib
import json
import os
import random
import shutil
import signal
import sys
import time
from typing import Any, Iterator, NoReturn

import pytest
from swemill_pytest import ROOT, Hook, clean, write_report
from swemill_swap import Functions, still_loads
from swemill_trace import Tracer

# The status of a fork that cannot do what was asked.
REFUSED = 97
WRITABLE = (ROOT, "/tmp", "/root", "/dev/shm")


def read_json(name: str) -> Any:
    with open(f"/swemill/{name}", encoding="utf-8") as file:
        return json.load(file)


def read_bytes(path: str) -> bytes:
    with open(path, "rb") as file:
        return file.read()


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


def files_below(folder: str) -> Iterator[tuple[str, tuple[int, ...]]]:
    with contextlib.suppress(OSError), os.scandir(folder) as entries:
        for entry in entries:
            if not entry.is_dir(follow_symlinks=False):
                about = entry.stat(follow_symlinks=False)
                yield entry.path, (about.st_mode, about.st_size, about.st_mtime_ns)
            elif entry.name != "__pycache__":
                yield entry.path, ()
                yield from files_below(entry.path)


class Room:
    """The files and processes of the sandbox, which every request must find alike."""

    def __init__(self) -> None:
        self.files, self.processes = self.look(), set(os.listdir("/proc"))

    def look(self) -> dict[str, tuple[int, ...]]:
        return dict(entry for folder in WRITABLE for entry in files_below(folder))

    def restore(self) -> bool:
        """Removes what is new, and says whether the rest is unchanged."""
        for pid in set(os.listdir("/proc")) - self.processes:
            with contextlib.suppress(OSError, ValueError):
                os.kill(int(pid), signal.SIGKILL)
        files = self.look()
        for path in files.keys() - self.files.keys():
            if files.pop(path):
                with contextlib.suppress(OSError):
                    os.unlink(path)
            else:
                shutil.rmtree(path, ignore_errors=True)
        return files == self.files


@contextlib.contextmanager
def edited(path: str | None, stamp: int) -> Iterator[None]:
    """Each edit gets a time of its own, so that no bytecode of another one is taken for it."""
    if path is None:
        yield
        return

    def put(content: bytes, modified: int) -> None:
        with contextlib.suppress(OSError):
            with open(path, "wb") as file:
                file.write(content)
            os.utime(path, ns=(modified, modified))

    original, modified = read_bytes(path), os.stat(path).st_mtime_ns
    put(read_bytes("/swemill/edited"), modified + stamp * 10**9)
    server = os.getpid()
    yield
    # A fork leaves this block on its way to the tests.
    if os.getpid() == server:
        put(original, modified)


class Fork:
    """What a fork of the server does. With no request, it is the one that loads the suite."""

    def __init__(self, request: dict[str, Any] | None, pipes: tuple[int, int]) -> None:
        self.request, self.pipes = request or {}, pipes
        ids = self.request.get("tests", {})
        self.names = {name for id_ in ids for name in id_.split("[")[0].split("::")[1:]}
        self.files = {id_.split("::")[0] for id_ in ids}
        self.tracer = None
        if request is not None:
            signal.setitimer(signal.ITIMER_PROF, request["seconds"])
        if self.request.get("kind") == "cover":
            self.tracer = Tracer(read_json("sources.json"))

    def pytest_collectstart(self, collector: Any) -> None:
        is_file = isinstance(collector, pytest.File) and not isinstance(collector, pytest.Package)
        if is_file and self.request and clean(collector.nodeid) not in self.files:
            is_module = type(collector) is pytest.Module
            if not (is_module and self.request["loads_all"]):
                collector.collect = list

    @pytest.hookimpl(tryfirst=True)
    def pytest_pycollect_makeitem(self, name: str) -> list[Any] | None:
        return [] if self.request and name not in self.names else None

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: Any) -> NoReturn:
        items = [(clean(item.nodeid), item) for item in session.items]
        if not self.request:
            self.stay_loaded()
        items = [(id_, item) for id_, item in items if id_ in self.request["tests"]]
        if self.tracer is None:
            self.run(session, items)
            os._exit(0)
        reporter = session.config.pluginmanager.get_plugin("swemill-reporter")
        reporter.pid = os.getpid()
        reporter.emit("loaded", **self.tracer.take())
        gc.freeze()
        # Last first, so that no test finds the files of one that usually runs before it.
        for group in [[it] for it in reversed(items)] if self.request["isolates"] else [items]:
            pid = fork()
            if pid == 0:
                started = time.process_time()
                self.run(session, group)
                seconds = time.process_time() - started
                tests = [id_ for id_, _ in group]
                reporter.emit("ran", tests=tests, seconds=seconds, **self.tracer.take())
                os._exit(0)
            wait(pid)
        os._exit(0)

    def stay_loaded(self) -> None:
        """Returns in a fork that has the request's edit in place."""
        orders, answers = self.pipes
        functions = Functions()
        gc.freeze()
        sys.dont_write_bytecode = True
        answer: object = imported(own=False)
        while True:
            with open(answers, "w", encoding="utf-8", closefd=False) as pipe:
                pipe.write(json.dumps(answer) + "\n")
            if not os.read(orders, 1):
                os._exit(0)
            self.request = read_json("pytest.json")
            path = ROOT + self.request["path"]
            if self.request["kind"] == "fork":
                functions.read(path, read_bytes("/swemill/original"))
            pid = fork()
            if pid == 0:
                break
            answer = wait(pid)
        signal.setitimer(signal.ITIMER_PROF, self.request["seconds"])
        text = read_bytes("/swemill/edited")
        if self.request["kind"] == "load":
            os._exit(0 if still_loads(path, text) else REFUSED)
        if not functions.swap(path, text):
            os._exit(REFUSED)

    def run(self, session: Any, items: list[tuple[str, Any]]) -> None:
        reporter = session.config.pluginmanager.get_plugin("swemill-reporter")
        reporter.pid, failures = os.getpid(), 0
        # Held here, since tests replace it.
        set_timer = signal.setitimer
        for (id_, item), (_, after) in zip(items, [*items[1:], ("", None)]):
            # The reporter takes what it needs from the exception itself.
            item.repr_failure = item._repr_failure_py = lambda *_, **__: ""
            set_timer(signal.ITIMER_PROF, self.request["tests"][id_])
            item.config.hook.pytest_runtest_protocol(item=item, nextitem=after)
            failures += not {"failed", "error"}.isdisjoint(reporter.outcomes)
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
            with edited(ROOT + request["path"] if is_edit else None, stamp):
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
                "finished": status == 0,
                "refused": status == REFUSED,
                "overran": status == -signal.SIGPROF,
                "killed": status < 0,
                "is_clean": room.restore(),
            }
            write_report(f"\n{json.dumps(ending)}\n.\n".encode())
    os._exit(0)


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_load_initial_conftests(early_config: Any) -> Hook:
    early_config.pluginmanager.register(serve(), "swemill-fork")
    yield
