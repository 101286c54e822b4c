"""Compares `--confirm audit` with one plain cold run per candidate, on the same candidates.

Each column counts the set-up too. CPU time is that of a control group, since the processes of a
sandbox are not their parent's to wait for. Where none can be made, and for Docker, whose daemon
does the work, it is the whole machine's: keep the machine idle then.
"""

from __future__ import annotations

import argparse
import contextlib
import json
import os
import re
import sqlite3
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

# The failing tests of each candidate that a task can rest on, and otherwise its reason.
Labels = dict[str, frozenset[str] | str]
# These come after the runs, and so are not for one cold run to find.
LATER = {"flaky", "gold_fails", "no_statement", "leak", "no_held_out_check", "no_decoy"}

# A line of `--verbose` on a run, with the spans that it is in.
RUN = re.compile(
    r"^.*INFO (.*)(?:ran|forked|ran a script|started pytest) .*\bcpu_seconds=([\d.]+)",
    re.MULTILINE,
)
SELECTED = re.compile(r"selected seconds=([\d.]+)")
# The first whose pattern the spans match is a run's step.
STEPS = {
    "held-out checks": "held_out|near_misses",
    "statement": "example",
    "audit": "control|warm=false",
    "validation": "candidate",
    "coverage": "",
}


@dataclass
class Measured:
    cpu: float
    wall: float
    megabytes: float
    output: str
    log: str


def machine_seconds() -> float:
    ticks = [int(it) for it in Path("/proc/stat").read_text().split()[1:8]]
    return (sum(ticks) - ticks[3] - ticks[4]) / os.sysconf("SC_CLK_TCK")


@contextlib.contextmanager
def control_group() -> Iterator[Path | None]:
    mount = re.search(r"^\S+ (\S+) cgroup2 ", Path("/proc/mounts").read_text(), re.MULTILINE)
    own = re.search(r"^0::/(.*)", Path("/proc/self/cgroup").read_text(), re.MULTILINE)
    group = None
    with contextlib.suppress(OSError):
        if mount and own:
            group = Path(tempfile.mkdtemp(prefix="swemill-", dir=Path(mount[1], own[1])))
    try:
        yield group
    finally:
        with contextlib.suppress(OSError):
            if group:
                group.rmdir()


def measure(command: list[str], whole_machine: bool = False) -> Measured:
    errors = tempfile.TemporaryFile("w+", errors="replace")  # noqa: SIM115 - closed below
    with control_group() as group, tempfile.TemporaryFile("w+") as output, errors:
        join = ["sh", "-c", 'echo $$ >"$0/cgroup.procs" && exec "$@"', str(group)] if group else []
        before, started, peak = machine_seconds(), time.monotonic(), 0
        process = subprocess.Popen([*join, *command], stdout=output, stderr=errors)
        while process.poll() is None:
            status = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())
            peak = max(peak, int(status[1]) if status else 0)
            time.sleep(0.05)
        errors.seek(0)
        log = errors.read()
        if process.returncode:
            raise SystemExit(f"{log[-2000:]}\nfailed: {' '.join(command)}")
        cpu = machine_seconds() - before
        if group and not whole_machine:
            cpu = int((group / "cpu.stat").read_text().split()[1]) / 1e6
        output.seek(0)
        return Measured(cpu, time.monotonic() - started, peak / 1024, output.read(), log)


def decisions(workspace: Path) -> Labels:
    with contextlib.closing(sqlite3.connect(workspace / "swemill.sqlite")) as database:
        rows = database.execute(
            "SELECT candidate, rejection, record FROM decisions LEFT JOIN tasks ON task = id"
        )
        return {
            candidate: rejection or frozenset(json.loads(record)["fail_to_pass"])
            for candidate, rejection, record in rows
        }


def labels(output: str) -> Labels:
    rows = map(json.loads, output.splitlines())
    return {row["id"]: row["rejection"] or frozenset(row["failing"]) for row in rows}


def show_steps(setup: Measured, run: Measured, cold_seconds: float) -> None:
    steps = {"set-up": setup.cpu, **dict.fromkeys(reversed(STEPS), 0.0)}
    for spans, seconds in RUN.findall(run.log):
        steps[next(it for it in STEPS if re.search(STEPS[it], spans))] += float(seconds)
    total = setup.cpu + run.cpu
    steps["swemill and its sandboxes"] = total - sum(steps.values())
    print("shares:", ", ".join(f"{name} {seconds / total:.0%}" for name, seconds in steps.items()))
    print(f"speed-up of validation alone: {(cold_seconds - setup.cpu) / steps['validation']:.1f}")
    covering = sum(map(float, SELECTED.findall(run.log)))
    print(f"limit, with set-up and the covering tests: {cold_seconds / (setup.cpu + covering):.1f}")


def compare(repository: str, options: argparse.Namespace, folder: Path) -> float:
    def swemill(command: str, *more: str, docker: bool = False) -> Measured:
        workspace = ["--workspace", str(folder / ("docker" if docker else "plain"))]
        engine = ["--engine", "docker", "--base", options.docker_base] if docker else []
        chosen = ["--candidates", str(options.candidates), "--jobs", str(options.jobs)]
        chosen.append("--family=mutate")
        words = [options.swemill, "--verbose", "--json", command, repository, *workspace]
        words += [*engine, *more]
        return measure(words + (chosen if command != "setup" else []), docker)

    setup, run = swemill("setup"), swemill("run")
    (folder / "run.log").write_text(run.log)
    outcome, fast = json.loads(run.output), decisions(folder / "plain")
    # Each way: its CPU seconds, how many candidates it ran, and swemill's memory.
    ways = {"audit": (setup.cpu + run.cpu, len(fast), max(setup.megabytes, run.megabytes))}
    sample = swemill("label", "--every", str(options.every))
    cold = labels(sample.output)
    ways["cold"] = (setup.cpu + sample.cpu * len(fast) / len(cold), len(cold), sample.megabytes)
    if options.docker_base:
        built = swemill("setup", docker=True)
        sample = swemill("label", "--every", str(options.docker_every), docker=True)
        count = len(labels(sample.output))
        ways["docker"] = (built.cpu + sample.cpu * len(fast) / count, count, sample.megabytes)

    print(f"\n{repository}: {outcome['tasks']} tasks from {len(fast)} candidates")
    print(f"{'':24}" + "".join(f"{name:>10}" for name in ways))
    for title, values in {
        "CPU seconds": [it[0] for it in ways.values()],
        "tasks per CPU hour": [3600 * outcome["tasks"] / it[0] for it in ways.values()],
        "candidates timed": [it[1] for it in ways.values()],
        "swemill's peak MB": [it[2] for it in ways.values()],
    }.items():
        print(f"{title:24}" + "".join(f"{value:10.0f}" for value in values))
    tasks = [it for it in cold if isinstance(fast[it], frozenset)]
    wrong = [it for it in tasks if fast[it] != cold[it]]
    rejected = [it for it in cold if it not in tasks and fast[it] not in LATER]
    lost = [it for it in rejected if isinstance(cold[it], frozenset)]
    speed_up = ways["cold"][0] / ways["audit"][0]
    print(f"speed-up {speed_up:.1f}; set-up {setup.cpu:.0f} CPU s; `run` took {run.wall:.0f} s")
    show_steps(setup, run, ways["cold"][0])
    print(f"tasks with the cold run's failing tests: {len(tasks) - len(wrong)} of {len(tasks)}")
    print(f"rejections that the cold run shares: {len(rejected) - len(lost)} of {len(rejected)}")
    print(f"audit: {json.dumps(outcome['audit'])}")
    for candidate in wrong + lost:
        print(f"  {candidate}: {str(fast[candidate])[:200]} against {str(cold[candidate])[:200]}")
    return speed_up


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repositories", nargs="+", help="folders")
    parser.add_argument("--swemill", default="swemill")
    parser.add_argument("--candidates", type=int, default=500)
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--every", type=int, default=1, help="run only every Nth candidate cold")
    parser.add_argument("--docker-base", help="adds a container of this image for each candidate")
    parser.add_argument("--docker-every", type=int, default=25)
    parser.add_argument("--keep", type=Path, help="a new folder for the workspaces")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        speed_ups = [
            compare(repository, options, (options.keep or Path(scratch)) / str(index))
            for index, repository in enumerate(options.repositories)
        ]
    print(f"\ngeometric mean of the speed-ups: {statistics.geometric_mean(speed_ups):.1f}")


if __name__ == "__main__":
    main()
