"""Measures how many candidates swemill lists per CPU second, start-up and git included."""

from __future__ import annotations

import argparse
import resource
import subprocess

REPEATS = 5


def cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--swemill", default="target/release/swemill")
    parser.add_argument("folders", nargs="+")
    options = parser.parse_args()
    for folder in options.folders:
        command = [options.swemill, "--json", "candidates", folder]
        before = cpu_seconds()
        runs = [subprocess.run(command, capture_output=True, check=True) for _ in range(REPEATS)]
        seconds = (cpu_seconds() - before) / REPEATS
        count = runs[0].stdout.count(b"\n")
        print(f"{folder}: {count} candidates, {count / seconds:.0f} per CPU second")


main()
