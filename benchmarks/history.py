"""Measures finding and splitting the changes of a history, and reading a GH Archive file."""

from __future__ import annotations

import argparse
import os
import subprocess


def measure(name: str, command: list[str]) -> None:
    with subprocess.Popen(command, stdout=subprocess.PIPE) as child:
        assert child.stdout is not None
        rows = sum(1 for _ in child.stdout)
        _, status, usage = os.wait4(child.pid, 0)
    if status != 0:
        raise SystemExit(f"{name}: swemill failed")
    seconds = usage.ru_utime + usage.ru_stime
    print(f"{name}: {rows} rows, {seconds:.1f} CPU seconds, {usage.ru_maxrss // 1024} MB at most")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--swemill", default="target/release/swemill")
    parser.add_argument("--commits", default="10000")
    parser.add_argument("paths", nargs="+", help="repositories and archive files")
    options = parser.parse_args()
    for path in options.paths:
        changes = ["candidates", path, "--family", "history", "--commits", options.commits]
        words = changes if os.path.isdir(path) else ["discover", path]
        measure(path, [options.swemill, "--json", *words])


main()
