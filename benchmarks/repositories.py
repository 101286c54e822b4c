"""Says which repositories of a list give tasks with no recipe and no model, and how soon.

A repository counts if it gives five tasks that verify, the first within the limit. Each result is
appended to a file as it is known, and a repeat of the command goes on where the last one stopped.
"""

from __future__ import annotations

import argparse
import csv
import json
import shutil
import signal
import statistics
import subprocess
import time
from pathlib import Path
from typing import Any

TASKS = 5


def start(command: list[str], log: Path) -> subprocess.Popen[bytes]:
    with log.open("a") as errors:
        return subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=errors)


def wait(process: subprocess.Popen[bytes], seconds: float) -> int | None:
    """The exit status, or None if time ran out and the process was interrupted."""
    try:
        return process.wait(seconds)
    except subprocess.TimeoutExpired:
        process.send_signal(signal.SIGINT)
        process.wait()
        return None


def count_tasks(workspace: Path) -> int:
    file = workspace / "tasks.jsonl"
    return file.read_bytes().count(b"\n") if file.exists() else 0


def measure(folder: Path, workspace: Path, args: argparse.Namespace) -> dict[str, Any]:
    log = workspace.with_name(workspace.name + ".log")
    log.write_text("")
    shutil.rmtree(workspace, ignore_errors=True)
    swemill = [args.swemill, "--verbose", "--workspace", str(workspace)]
    family = ["--family", args.family] if args.family else []
    limit = 60 * args.minutes
    started = time.monotonic()
    making = start([*swemill, "run", str(folder), *family, "--tasks", str(TASKS)], log)
    while making.poll() is None and time.monotonic() - started < limit:
        if count_tasks(workspace):
            break
        time.sleep(1)
    if not count_tasks(workspace):
        status = wait(making, 0)
        errors = [it for it in log.read_text().splitlines() if it.startswith("error")]
        cause = "no task in the time" if status is None or not errors else errors[-1][:200]
        return {"first_seconds": None, "cause": cause}
    result = {"first_seconds": round(time.monotonic() - started), "cause": None}
    if wait(making, 2 * limit) != 0 or count_tasks(workspace) < TASKS:
        return {**result, "cause": f"fewer than {TASKS} tasks"}
    status = wait(start([*swemill, "verify"], log), 2 * limit)
    causes = {0: None, None: "not verified in the time"}
    return {**result, "cause": causes.get(status, "a task does not verify")}


def show(results: list[dict[str, Any]]) -> None:
    print("| Language | Repositories | Count | Median seconds to the first task |")
    print("|---|---|---|---|")
    for language in [*sorted({it["language"] for it in results}), "all"]:
        own = [it for it in results if language in ("all", it["language"])]
        times = [it["first_seconds"] for it in own if it["cause"] is None]
        median = f"{statistics.median(times):.0f}" if times else ""
        print(f"| {language} | {len(own)} | {len(times)} | {median} |")
    for result in results:
        if result["cause"]:
            print(f"{result['repo']}: {result['cause']}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("list", type=Path, help="a CSV file with the columns repo and language")
    parser.add_argument("clones", type=Path, help="a folder with a clone OWNER__NAME of each")
    parser.add_argument("out", type=Path, help="gets results.jsonl, and a log for each")
    parser.add_argument("--rows", default="1-60", help="as in 21-40")
    parser.add_argument("--minutes", type=float, default=15, help="for the first task")
    parser.add_argument("--family", help="by default the mix")
    parser.add_argument("--swemill", default="swemill")
    args = parser.parse_args()

    first, last = map(int, args.rows.split("-"))
    with args.list.open(encoding="utf-8-sig", newline="") as table:
        rows = list(csv.DictReader(table))[first - 1 : last]
    args.out.mkdir(parents=True, exist_ok=True)
    file = args.out / "results.jsonl"
    file.touch()
    known = {it["repo"]: it for it in map(json.loads, file.read_text().splitlines())}
    for row in rows:
        name = row["repo"].replace("/", "__")
        if row["repo"] in known or not (args.clones / name).exists():
            continue
        known[row["repo"]] = {**row, **measure(args.clones / name, args.out / name, args)}
        with file.open("a") as out:
            print(json.dumps(known[row["repo"]]), file=out)
        shutil.rmtree(args.out / name / "layers", ignore_errors=True)
    show([known[it["repo"]] for it in rows if it["repo"] in known])
    print("No clone of:", ", ".join(it["repo"] for it in rows if it["repo"] not in known) or "none")


if __name__ == "__main__":
    main()
