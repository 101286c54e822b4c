"""Checks a workspace's labels against the console output of plain pytest or cargo test.

Each task's `test_patch` is applied in the agent's sandbox. Of the tests that the task lists, those
that then fail must be exactly FAIL_TO_PASS. None of swemill's harness takes part.
"""

from __future__ import annotations

import argparse
import json
import re
import shlex
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

COMMANDS = {
    "python": "python -m pytest -v --tb=no --color=no",
    "rust": "cargo test --workspace --no-fail-fast -- --test-threads 1",
}


def pytest_passes(output: str) -> set[str]:
    return set(re.findall(r"^(\S+::.+?)(?: <- \S+)? PASSED\b", output, re.MULTILINE))


def cargo_passes(output: str) -> set[str]:
    passes: set[str] = set()
    examples: dict[str, dict[int, bool]] = defaultdict(dict)
    target = ""
    for line in output.splitlines():
        if running := re.match(r" +Running (?:unittests )?(\S+)", line):
            target = running[1]
        elif example := re.match(r"test (.+)\(line (\d+)\).* \.\.\. (\w+)", line):
            examples[example[1]][int(example[2])] = example[3] == "ok"
        elif test := re.match(r"test (\S+)(?: - should panic)? \.\.\. ok$", line):
            passes.add(f"{target}::{test[1]}")
    for item, outcomes in examples.items():
        numbered = enumerate(sorted(outcomes.items()), 1)
        passes.update(f"{item}(doctest {number})" for number, (_, passed) in numbered if passed)
    return passes


def each_alone(tests: set[str]) -> str:
    """A command for tests that a crash may have kept plain `cargo test` from reaching."""
    names = sorted({test.split("::", 1)[1] for test in tests if "(doctest" not in test})
    command = "cargo test --workspace --tests --no-fail-fast -- --test-threads 1 --exact"
    return "; ".join(f"{command} {shlex.quote(name)}" for name in names) or "true"


def run(shell: list[str | Path], test_patch: str, command: str) -> str:
    return subprocess.run(
        [*shell, "--", "sh", "-c", f"git apply --allow-empty && {{ {command}; }} 2>&1"],
        input=test_patch.encode(),
        capture_output=True,
        check=False,
    ).stdout.decode(errors="replace")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--swemill", default="target/release/swemill")
    parser.add_argument("--tasks", type=int, default=10, help="how many from each workspace")
    parser.add_argument("workspaces", nargs="+", type=Path)
    options = parser.parse_args()
    disagreements = 0
    for workspace in options.workspaces:
        for row in (workspace / "tasks.jsonl").read_bytes().splitlines()[: options.tasks]:
            task = json.loads(row)
            shell = [options.swemill, "--workspace", workspace, "shell", task["instance_id"]]
            output = run(shell, task["test_patch"], COMMANDS[task["language"]])
            passes = pytest_passes(output) if task["language"] == "python" else cargo_passes(output)
            listed = {*task["FAIL_TO_PASS"], *task["PASS_TO_PASS"]}
            if "(signal: " in output:
                passes |= cargo_passes(run(shell, task["test_patch"], each_alone(listed - passes)))
            differing = sorted((listed & passes) ^ set(task["PASS_TO_PASS"]))
            disagreements += bool(differing)
            print(task["instance_id"], f"differs in {differing[:3]}" if differing else "agrees")
    sys.exit(disagreements > 0)


main()
