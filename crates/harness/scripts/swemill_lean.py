"""Runs plain tests without pytest's hooks around each phase, which cost more than most tests do.

Only a candidate's first run uses it. Every failure is then repeated by pytest's own protocol.
"""

from __future__ import annotations

import logging
import os
import sys
import threading
from typing import Any, Callable

import pytest

PHASES = ("setup", "call", "teardown", "makereport", "logreport", "logstart")
# These rely on the hooks.
FIXTURES = {"caplog", "capfd", "capfdbinary", "capsys", "capsysbinary", "capteesys"}
FIXTURES |= {"subtests", "tmp_path", "tmpdir"}
MARKS = {"skip", "skipif", "xfail"}


class Strict(logging.Handler):
    """A message that cannot be formatted fails its test, as under pytest's own handler."""

    def emit(self, record: logging.LogRecord) -> None:
        record.getMessage()


class Lean:
    def __init__(self, plugins: Any, reporter: Any) -> None:
        self.reporter, self.capture = reporter, plugins.get_plugin("capturemanager")

    @classmethod
    def offer(cls, plugins: Any, reporter: Any, give_up: Callable[[object], None]) -> None:
        """Takes over, unless a plug-in or a `conftest.py` has a stake in the phases."""
        hooks = [getattr(plugins.hook, f"pytest_runtest_{name}") for name in PHASES]
        owners = {it.function.__module__ for hook in hooks for it in hook.get_hookimpls()}
        logs = plugins.get_plugin("logging-plugin")
        if (
            all(it.startswith(("_pytest.", "swemill_")) for it in owners)
            and getattr(pytest, "version_tuple", (0,))[0] >= 7
            and getattr(logs, "log_level", None) is None
        ):
            # Whether these fail a test is for pytest's hooks to say.
            sys.unraisablehook = threading.excepthook = give_up
            if logs is not None:
                logging.getLogger().addHandler(Strict())
            # Registering a plug-in would search it for fixtures, which is slow.
            hook, lean = plugins.hook.pytest_runtest_protocol, cls(plugins, reporter)
            for it in hook.get_hookimpls():
                if it.function.__module__ == "_pytest.runner":
                    it.function = lean.protocol(it.function, it.argnames)

    def protocol(self, usual: Any, names: tuple[str, ...]) -> Any:
        def run(item: Any, after: Any) -> Any:
            is_plain = type(item) is pytest.Function and FIXTURES.isdisjoint(item.fixturenames)
            if not is_plain or any(mark.name in MARKS for mark in item.iter_markers()):
                return usual(item, after)
            self.run(item, after)
            return True

        return run if names == ("item", "nextitem") else usual

    def run(self, item: Any, after: Any) -> None:
        if self.capture is not None:
            self.capture.resume_global_capture()
        os.environ["PYTEST_CURRENT_TEST"] = "a test (call)"
        state = item.session._setupstate
        if self.passes(item, "setup", lambda: state.setup(item)):
            self.passes(item, "call", item.runtest)
        self.passes(item, "teardown", lambda: state.teardown_exact(after))
        self.reporter.outcomes.append("passed")
        self.reporter.called, item._request, item.funcargs = True, False, None

    def passes(self, item: Any, phase: Any, step: Any) -> bool:
        call = pytest.CallInfo.from_call(step, phase)
        if call.excinfo is not None:
            report = item.ihook.pytest_runtest_makereport(item=item, call=call)
            self.reporter.pytest_runtest_logreport(report)
        return call.excinfo is None
