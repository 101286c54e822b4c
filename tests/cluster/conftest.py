"""One cluster for all the tests."""

import shutil
import tempfile
from pathlib import Path

import pytest
from node import running
from programs import PROJECT, own_cgroup


def pytest_addoption(parser):
    parser.addoption("--python", default=PROJECT / "examples/timesheet", help="a repository")
    parser.addoption("--compiled", default=PROJECT / "tests/fixtures/shapes_crate", help="another")
    parser.addoption("--large", help="one with 1,000 candidates [default: a made-up one]")


@pytest.fixture(scope="session")
def node(tmp_path_factory):
    # A socket's path has to be short.
    folder = Path(tempfile.mkdtemp())
    try:
        with own_cgroup() as cgroup, running(folder, cgroup) as node:
            yield node
    finally:
        logs = tmp_path_factory.mktemp("logs")
        for log in folder.glob("*.log"):
            shutil.copy(log, logs)
        shutil.rmtree(folder, ignore_errors=True)
