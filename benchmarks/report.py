"""Measures the report on many copies of a workspace's tasks. It needs playwright and Chromium."""

from __future__ import annotations

import argparse
import os
import shutil
import sqlite3
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from playwright.sync_api import sync_playwright

COPY = """
INSERT INTO tasks (id, environment, test_list, set_aside, record)
WITH RECURSIVE copies (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM copies WHERE n < ?1)
SELECT id || '-' || n, environment, test_list, set_aside, json_set(record, '$.id', id || '-' || n)
FROM copies CROSS JOIN tasks LIMIT ?1 - (SELECT count(*) FROM tasks)
"""
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]


def browse(index: Path) -> None:
    with sync_playwright() as driver:
        page = driver.chromium.launch(
            executable_path=shutil.which("chromium"), args=QUIET
        ).new_page()

        def step(name: str, action: Callable[[], object], shown: str = "tbody tr") -> None:
            started = time.perf_counter()
            action()
            page.wait_for_selector(shown)
            page.evaluate("new Promise(done => requestAnimationFrame(() => setTimeout(done)))")
            print(f"{name}: {time.perf_counter() - started:.2f} s")

        step("opening", lambda: page.goto(index.as_uri()))
        step("a filter", lambda: page.get_by_label("Family").select_option("mutate"))
        step("a task", page.locator("tbody tr a").first.click, "#task .diff")


def measure(name: str, words: list[str]) -> None:
    """The time is swemill's own, without that of its sandboxes."""
    command = subprocess.Popen(words, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(command.pid, 0)
    assert status == 0
    print(f"{name}: {usage.ru_utime + usage.ru_stime:.2f} CPU s, {usage.ru_maxrss // 1000} MB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--swemill", default="target/release/swemill")
    parser.add_argument("--tasks", type=int, default=50_000)
    parser.add_argument("--only-lists", action="store_true", help="only `list` and `status`")
    parser.add_argument("--add", metavar="REPO", help="whose `mutate` tasks they are, to add one")
    parser.add_argument("workspace")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        copy = shutil.copytree(options.workspace, Path(folder, "workspace"), symlinks=True)
        program = [options.swemill, "--workspace", str(copy)]
        count = len((copy / "tasks.jsonl").read_text().splitlines())
        if options.add:
            add = ["run", options.add, "--family=mutate", "--tasks"]
            small = shutil.copytree(copy, Path(folder, "small"), symlinks=True)
            for words in [[options.swemill, "--workspace", str(small)], program]:
                subprocess.run([*words, *add, str(count)], check=True, capture_output=True)
            measure(
                f"adding to {count}",
                [options.swemill, "--workspace", str(small), *add, str(count + 1)],
            )
        with sqlite3.connect(copy / "swemill.sqlite") as database:
            database.execute(COPY, [options.tasks])
            # The copies count as rows that `tasks.jsonl` has.
            database.execute("DELETE FROM unwritten")
        if options.add:
            measure(f"adding to {options.tasks}", [*program, *add, str(count + 1)])
        writing = [["report"], ["export", "--out", f"{folder}/rows.jsonl"]]
        for words in [["list"], ["status"], *([] if options.only_lists else writing)]:
            measure(words[0], [*program, *words])
        if not options.only_lists:
            browse(copy / "report/index.html")


main()
