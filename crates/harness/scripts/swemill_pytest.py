"""A pytest plug-in that writes one JSON line per event to swemill's report channel.

It runs inside the repository's environment, so it needs nothing but pytest and Python 3.7.
"""

from __future__ import annotations

import doctest
import inspect
import json
import os
import sys
import time
from contextlib import suppress
from typing import Any, Callable, Generator, Iterator

import pytest

ROOT = "/testbed/"
MESSAGE_LIMIT = 4000
# From best to worst. A test takes the worst outcome of its phases and subtests.
OUTCOMES = ["passed", "unexpected_pass", "expected_failure", "skipped", "failed", "error"]
# The plug-ins that make a test of each file's style or types. A right fix can fail those.
LINTERS = {"black", "checkdocs", "codestyle", "flake8", "flakes", "isort", "mypy", "pep8"}
LINTERS |= {"pycodestyle", "pydocstyle", "pylint", "pyright", "ruff", "yapf"}

# Held here, since tests replace these.
OPEN, WRITE, CLOSE, CLOCK = os.open, os.write, os.close, time.monotonic

Hook = Generator[None, Any, None]


def write_report(data: bytes) -> None:
    channel = OPEN("/swemill/report", os.O_WRONLY)
    while data:
        data = data[WRITE(channel, data) :]
    CLOSE(channel)


def clean(text: str) -> str:
    # Before version 4, pytest put a class's instance into the ids of its tests.
    return text.encode("utf-8", "backslashreplace").decode("utf-8").replace("::()::", "::")


def shown(value: object, show: Any = repr) -> str:
    try:
        return clean(show(value)[:MESSAGE_LIMIT])
    except Exception:  # noqa: BLE001 - the object belongs to the code under test
        return f"<{type(value).__name__}>"


def plain_fixtures(item: Any) -> list[tuple[str, str]]:
    """Those whose values are short, and of Python's own types."""
    kinds = (str, int, float, bool, type(None), dict, list, tuple)
    values = (getattr(item, "funcargs", None) or {}).items()
    small = [it for it in values if type(it[1]) in kinds and sys.getsizeof(it[1]) < 400]
    return [it for it in [(name, shown(value)) for name, value in small] if len(it[1]) <= 200]


def in_order_of(value: Any, like: Any) -> Any:
    if type(value) is dict and type(like) is dict and value.keys() == like.keys():
        return {key: in_order_of(value[key], like[key]) for key in like}
    if type(value) is list and type(like) is list and len(value) == len(like):
        return [in_order_of(*pair) for pair in zip(value, like)]
    return value


def written_out(left: Any, right: Any) -> list[str] | None:
    """Two values that differ, unless one is too long."""
    sizes = [len(it) for it in (left, right) if type(it) in (str, bytes, dict, list)]
    if max(sizes, default=0) > MESSAGE_LIMIT:
        return None
    both = [shown(left, lambda it: repr(in_order_of(it, right))), shown(right)]
    return both if max(map(len, both)) < MESSAGE_LIMIT else None


def compared_by_unittest(traceback: Any) -> list[str] | None:
    while traceback is not None:
        frame, traceback = traceback.tb_frame, traceback.tb_next
        code = frame.f_code
        if "__unittest" in frame.f_globals and code.co_name.endswith("Equal"):
            values = [frame.f_locals.get(name) for name in code.co_varnames[1:3]]
            return written_out(*values) if len(values) == 2 else None
    return None


def relative(path: object) -> str:
    text = str(path)
    return clean(text[len(ROOT) :] if text.startswith(ROOT) else text)


def site_of(item: Any) -> dict[str, Any]:
    """Where a test is written, which for an inherited or imported one is not where it runs."""
    path = item.nodeid.split("::")[0]
    example = getattr(item, "dtest", None)
    if example is not None:
        module = example.globs.get("__name__", "")
        names = [name for name in example.name[len(module) :].split(".") if name]
        return {"path": clean(path), "names": names, "example": (example.lineno or 0) + 1}
    names = clean(item.nodeid).split("[")[0].split("::")[1:]
    try:
        # Hypothesis writes a function of its own around a test.
        inner = getattr(getattr(item.function, "hypothesis", None), "inner_test", item.function)
        function = inspect.unwrap(getattr(inner, "place_as", inner))
        file = function.__code__.co_filename
        # parameterized, ddt and absl make a method of each row, named after the function.
        is_own = function.__name__ == names[-1] or (
            function is not inner and names[-1].startswith(function.__name__)
        )
        if is_own and file.startswith(ROOT):
            path, names = relative(file), function.__qualname__.split(".")
    except (AttributeError, IndexError, ValueError):
        pass
    return {"path": clean(path), "names": [clean(name) for name in names]}


def names_of(item: Any) -> list[str]:
    """What selects a test: its id, that of the function whose row it is, and its file."""
    id_ = clean(item.nodeid)
    names = id_.split("[")[0].split("::")
    function = getattr(item, "function", None)
    is_wrapped = hasattr(function, "__wrapped__") or hasattr(function, "place_as")
    written = site_of(item)["names"] if is_wrapped else names
    return [id_, "::".join(names), "::".join(names[:-1] + written[-1:]), names[0]]


def message_of(error: BaseException) -> str:
    error = getattr(error, "failures", [error])[0] if "Doctest" in type(error).__name__ else error
    if isinstance(error, doctest.DocTestFailure):
        example = error.example
        return clean(f">>> {example.source}Expected:\n{example.want}Got:\n{error.got}")
    if isinstance(error, doctest.UnexpectedException):
        error = error.exc_info[1]
    return f"{type(error).__name__}: {shown(error, str)}"


def frames_of(traceback: Any) -> Iterator[tuple[str, int]]:
    while traceback is not None:
        file = traceback.tb_frame.f_code.co_filename
        if file.startswith(ROOT):
            yield relative(file), traceback.tb_lineno or 0
        traceback = traceback.tb_next


def is_of_linter(item: Any) -> bool:
    plugin = type(item).__module__.split(".")[0]
    return plugin.startswith("pytest_") and plugin[len("pytest_") :] in LINTERS


def outcome_of(report: Any) -> str:
    if report.failed:
        return "failed" if report.when == "call" else "error"
    if hasattr(report, "wasxfail"):
        return "expected_failure" if report.skipped else "unexpected_pass"
    return "passed" if report.passed else "skipped"


class Reporter:
    def __init__(self) -> None:
        with open("/swemill/pytest.json", encoding="utf-8") as file:
            plan = json.load(file)
        self.skip = set(plan["skip"])
        self.only = None if plan.get("only") is None else set(plan["only"])
        self.files = None if plan["files"] is None else set(plan["files"])
        # From then on the suite is sure to be cut, so slow files need not be run to their ends.
        self.cut_after: float | None = plan.get("cut_after")
        self.is_survey = bool(plan.get("is_survey"))
        self.started = CLOCK()
        self.spent: dict[str, float] = {}
        self.pid = os.getpid()
        self.send: Callable[[bytes], None] = write_report
        # Held here, since tests replace these.
        self.getpid, self.encode = os.getpid, json.JSONEncoder().encode
        self.begin()

    def begin(self) -> None:
        self.outcomes: list[str] = []
        self.called = False
        self.seconds = 0.0
        self.failure: dict[str, Any] | None = None
        self.compared: list[str] | None = None

    def emit(self, event: str, **fields: Any) -> None:
        # The child of a test that forks must not report a second time.
        if self.getpid() != self.pid:
            return
        self.send(("\n" + self.encode({"event": event, **fields}) + "\n").encode())

    def pytest_collectstart(self, collector: Any) -> None:
        is_file = isinstance(collector, pytest.File) and type(collector).__name__ != "Package"
        is_cut = is_file and self.files is not None and clean(collector.nodeid) not in self.files
        if is_cut or clean(collector.nodeid) in self.skip:
            collector.collect = list
        elif collector.nodeid:
            self.emit("collecting", id=clean(collector.nodeid))

    def pytest_collectreport(self, report: Any) -> None:
        if report.failed:
            message = clean(str(report.longrepr)[-MESSAGE_LIMIT:])
            self.emit("broken", id=clean(report.nodeid), message=message)
        elif report.skipped and self.is_survey:
            with suppress(OSError), open(ROOT + report.nodeid, "rb") as file:
                self.tell_of_skip(report, file.read().count(b"def test"))

    def tell_of_skip(self, report: Any, count: int) -> None:
        if self.is_survey and isinstance(report.longrepr, tuple):
            self.emit("skipped", reason=clean(str(report.longrepr[-1])[:200]), count=count)

    @pytest.hookimpl(trylast=True)
    def pytest_collection_finish(self, session: Any) -> None:
        def is_wanted(item: Any) -> bool:
            return clean(item.nodeid) not in self.skip and (
                self.only is None or not self.only.isdisjoint(names_of(item))
            )

        if self.is_survey:
            for name in [clean(item.nodeid) for item in session.items if is_of_linter(item)]:
                self.emit("linting", id=name)
                self.skip.add(name)
        session.items[:] = [item for item in session.items if is_wanted(item)]
        self.emit("collected", count=len(session.items))

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_protocol(self, item: Any) -> Hook:
        self.begin()
        self.emit("started", id=clean(item.nodeid), site=site_of(item))
        result = yield
        if result.excinfo is None:
            outcome = max(self.outcomes, key=OUTCOMES.index, default="error")
            if outcome == "passed" and not self.called:
                outcome = "skipped"
            self.emit("ended", outcome=outcome, seconds=self.seconds, failure=self.failure)
            self.leave_slow_file(item)

    def leave_slow_file(self, item: Any) -> None:
        if self.cut_after is None:
            return
        file = item.nodeid.split("::")[0]
        self.spent[file] = self.spent.get(file, 0.0) + self.seconds
        if self.spent[file] > self.cut_after / 15 and CLOCK() - self.started > self.cut_after:
            items = item.session.items
            # Fixtures have been kept for the next test, which therefore has to run.
            after = items.index(item) + 2
            rest = [it for it in items[after:] if it.nodeid.split("::")[0] != file]
            if after + len(rest) < len(items):
                items[after:] = rest
                self.emit("unfinished", id=clean(file))
                self.emit("collected", count=len(items))

    def pytest_assertrepr_compare(self, op: str, left: Any, right: Any) -> None:
        self.compared = written_out(left, right) if op == "==" else None

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_makereport(self, item: Any, call: Any) -> Hook:
        yield
        if call.excinfo is not None and self.failure is None:
            parameters = getattr(getattr(item, "callspec", None), "params", {})
            self.failure = {
                "message": message_of(call.excinfo.value),
                "frames": list(frames_of(call.excinfo.tb))[:20],
                "parameters": [(name, shown(value)) for name, value in parameters.items()],
                "fixtures": plain_fixtures(item),
                "compared": self.compared or compared_by_unittest(call.excinfo.tb),
            }

    def pytest_runtest_logreport(self, report: Any) -> None:
        is_subtest = type(report).__name__.lower() == "subtestreport"
        if report.failed or not is_subtest:
            # An attempt that a plug-in repeats counts as the failure that it was.
            self.outcomes.append("failed" if report.outcome == "rerun" else outcome_of(report))
            self.called = self.called or report.when == "call"
            self.seconds += report.duration
            if report.skipped:
                self.tell_of_skip(report, 1)


def pytest_addoption(parser: Any) -> None:
    """A project's settings can hold the options of pytest-randomly, which is turned off."""
    parser.addoption("--randomly-seed")
    for name in ["reset-seed", "reorganize"]:
        parser.addoption(f"--randomly-dont-{name}", action="store_true")


@pytest.hookimpl(hookwrapper=True)
def pytest_load_initial_conftests(early_config: Any) -> Hook:
    # Coverage changes no outcome and can double the time.
    early_config.known_args_namespace.cov_source = []
    yield


@pytest.hookimpl(hookwrapper=True)
def pytest_cmdline_main(config: Any) -> Hook:
    """Undoes the options that would run tests elsewhere, at random or not at all."""
    overrides = {
        "numprocesses": 0,
        "dist": "no",
        "maxfail": 0,
        "stepwise": False,
        "random_order_enabled": False,
        "hypothesis_seed": os.environ.get("PYTHONHASHSEED"),
    }
    for name, value in overrides.items():
        if hasattr(config.option, name):
            setattr(config.option, name, value)
    yield


def pytest_configure(config: Any) -> None:
    config.pluginmanager.register(Reporter(), "swemill-reporter")
