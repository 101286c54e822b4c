"""Records the lines of source that a process runs, and whether it ran code out of sight."""

from __future__ import annotations

import contextlib
import json
import os
import resource
import sys
import threading
from collections import defaultdict
from types import CodeType, FrameType
from typing import Any

from swemill_opened import Opened
from swemill_pytest import ROOT

# Python 3.12 can report each line once, and then run it at full speed.
MONITORING: Any = getattr(sys, "monitoring", None)
TOOL = 4
# The standard library starts these to learn about the machine. None can load the project.
HARMLESS = {"uname", "ldconfig", "file", "objdump", "lsb_release", "git"}
FORKS = {"os.fork", "os.forkpty"}
STARTS = {"os.system", "os.exec", "os.posix_spawn"}
# These start Python anew, with no event.
SPAWNERS = {"multiprocessing.popen_spawn_posix", "multiprocessing.popen_forkserver"}
# Held here, since tests replace them.
GETPID, OPEN, DUMPS = os.getpid, open, json.dumps
REALPATH, BASENAME = os.path.realpath, os.path.basename


def has_had_a_child() -> bool:
    try:
        os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except ChildProcessError:
        return resource.getrusage(resource.RUSAGE_CHILDREN).ru_minflt > 0
    return True


class Tracer:
    def __init__(self, sources: list[str]) -> None:
        self.sources = {ROOT + path: path for path in sources}
        self.paths: dict[str, str | None] = {}
        self.lines: dict[str, set[int]] = defaultdict(set)
        self.read: set[str] = set()
        self.programs: set[str] = set()
        self.opened: Opened | None = None
        self.begin()
        # A program that starts while the tests are loaded can open files at any later time.
        self.may_watch = False
        sys.addaudithook(self.on_event)
        if MONITORING:
            MONITORING.use_tool_id(TOOL, "swemill")
            MONITORING.register_callback(TOOL, MONITORING.events.LINE, self.on_line)
        else:
            threading.settrace(self.on_call)
            sys.settrace(self.on_call)

    def begin(self) -> None:
        """Makes this the process that is watched. Its forks leave notes for it in a file."""
        self.pid = os.getpid()
        self.notes = f"/dev/shm/.swemill-{self.pid}"
        self.may_watch = True

    def watch_files(self) -> None:
        """To be called before a test's first child is started."""
        may_watch, self.may_watch = self.may_watch, False
        if may_watch and not has_had_a_child():
            read = set(self.read)
            # The test can have replaced anything that this calls.
            with contextlib.suppress(Exception):
                self.opened = Opened(set(self.sources))
            self.read = read

    def note(self, *what: object) -> None:
        if GETPID() != self.pid:
            with OPEN(self.notes, "a", encoding="utf-8") as file:
                file.write(DUMPS(what) + "\n")

    def read_notes(self) -> None:
        with contextlib.suppress(FileNotFoundError), open(self.notes, encoding="utf-8") as file:
            for name, line in map(json.loads, file):
                if line is None:
                    self.programs.add(name)
                else:
                    self.lines[name].add(line)

    def source(self, file: str) -> str | None:
        if file not in self.paths:
            self.paths[file] = self.sources.get(REALPATH(file))
        return self.paths[file]

    def watch(self, code: CodeType) -> None:
        MONITORING.set_local_events(TOOL, code, MONITORING.events.LINE)
        for child in code.co_consts:
            if isinstance(child, CodeType):
                self.watch(child)

    def on_event(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event in ("exec", "function.__new__"):
            code = arguments[0]
            if MONITORING and isinstance(code, CodeType) and self.source(code.co_filename):
                self.watch(code)
        elif event == "open":
            if str(arguments[0]).endswith(".py"):
                self.read.update(filter(None, [self.source(str(arguments[0]))]))
        elif event in FORKS:
            self.watch_files()
            self.programs.add("fork")
        elif event in STARTS or event == "subprocess.Popen":
            self.watch_files()
            program = "shell" if event == "os.system" else BASENAME(str(arguments[0]))
            self.programs.add(program)
            self.note(program, None)

    def on_line(self, code: CodeType, line: int) -> Any:
        self.lines[code.co_filename].add(line)
        self.note(code.co_filename, line)
        return MONITORING.DISABLE

    def on_call(self, frame: FrameType, *_: Any) -> Any:
        file = frame.f_code.co_filename
        if self.source(file) is None:
            return None
        lines = self.lines[file]

        def on_step(frame: FrameType, *_: Any) -> Any:
            line = frame.f_lineno or 0
            if line not in lines:
                lines.add(line)
                self.note(file, line)
            return on_step

        return on_step

    def has_run_unseen_code(self) -> bool:
        if not has_had_a_child():
            return False
        is_explained = bool(self.programs) and self.programs <= {"fork", *HARMLESS}
        if is_explained and SPAWNERS.isdisjoint(sys.modules):
            return False
        try:
            return self.opened is None or self.opened.has_seen_source()
        except OSError:
            return True

    def take(self) -> dict[str, Any]:
        """What has happened since the last call."""
        self.read_notes()
        is_blind = not MONITORING and sys.gettrace() != self.on_call
        taken = {
            "lines": [(self.source(file), list(lines)) for file, lines in self.lines.items()],
            "read": list(self.read),
            "is_opaque": is_blind or self.has_run_unseen_code(),
        }
        self.lines, self.read, self.programs = defaultdict(set), set(), set()
        if MONITORING:
            MONITORING.restart_events()
        return taken
