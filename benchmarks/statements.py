"""Runs the examples of exported statements as a reader would, and says what they cost to make.

An example is taken from `problem_statement` alone. It is run in the agent's sandbox, first as the
agent finds it, and then in another one with the gold patch applied. Costs come from the log of the
run that made the tasks, and the cold run that they are compared with is one of that run's own.
"""

from __future__ import annotations

import argparse
import collections
import json
import re
import shlex
import statistics
import subprocess
from pathlib import Path
from typing import Any

BLOCK = re.compile(r"^(`{3,})(\w*)\n(.*?)^\1$", re.MULTILINE | re.DOTALL)


def examples(statement: str) -> list[tuple[str, str]]:
    """For each example, a bash script that runs it, and the output that is shown."""
    # What comes before this heading are people's own words on a real change.
    blocks = [it[1:] for it in BLOCK.findall(statement.split("\n## What happens now\n")[-1])]
    found = []
    for (kind, code), (next_kind, output) in zip(blocks, blocks[1:], strict=False):
        if next_kind == "console" and output.startswith("$ "):
            path = shlex.quote(code.split("\n")[0].split(" ", 1)[1])
            command, _, output = output[2:].partition("\n")
            save = f'mkdir -p "$(dirname {path})"; printf %s {shlex.quote(code)} >{path}'
            found.append((f"{save}\n{command}", output))
        elif kind == "bash" and next_kind == "text":
            found.append((code, output))
    return found


def is_shown_by(shown: str, printed: str) -> bool:
    """Whether each word of the shown output was printed, in that order."""
    rest = re.sub(r"\x1b\[[0-9;]*\w", "", printed)
    for word in re.findall(r"\w+", shown):
        _, found, rest = rest.partition(word)
        if not found:
            return False
    return True


def faults(row: dict[str, Any], shell: list[str]) -> list[str]:
    def run(script: str) -> subprocess.CompletedProcess[str]:
        command = [*shell, row["instance_id"], "--", "bash", "-c", f"exec 2>&1\n{script}"]
        return subprocess.run(command, capture_output=True, text=True, input="", check=False)

    own = examples(row["problem_statement"])
    found = [] if own else ["it has no example"]
    for script, shown in own:
        before = run(script)
        after = run(f"printf %s {shlex.quote(row['patch'])} | git apply || exit\n{script}")
        found += ["it passes on the start tree"] * (before.returncode == 0)
        found += ["it fails on the solved tree"] * (after.returncode != 0)
        found += ["it prints something else"] * (not is_shown_by(shown, before.stdout))
    return found


def cost(log: str) -> tuple[float, float]:
    """The CPU seconds of one search for examples, and of one cold run of the suite.

    All the time that a search spends outside its scripts counts as CPU time.
    """

    def values(event: str, name: str) -> list[float]:
        lines = [it for it in log.splitlines() if re.search(event, it)]
        return [float(found[1]) for it in lines if (found := re.search(rf"\b{name}=([\d.]+)", it))]

    searches = values("searched for examples", "seconds")
    own = sum(searches) - sum(values("ran a script", "seconds"))
    scripts = sum(values("ran a script", "cpu_seconds"))
    cold = values(r"^(?!.*held_out).*warm=false\}: ran ", "cpu_seconds")
    return (own + scripts) / max(len(searches), 1), statistics.median(cold)


def measure(repository: Path, options: argparse.Namespace) -> None:
    workspace = options.folder / repository.name
    swemill = [options.swemill, "--workspace", str(workspace)]
    log, outcome = Path(f"{workspace}.log"), Path(f"{workspace}.json")
    if not outcome.exists():
        chosen = ["--family", options.family, "--candidates", str(options.candidates)]
        with log.open("a") as errors:
            command = [*swemill, "--json", "--verbose", "run", str(repository), *chosen]
            made = subprocess.run(command, stdout=subprocess.PIPE, stderr=errors, check=False)
        if made.returncode:
            print(f"| {repository.name} | no task; see {log} |")
            return
        outcome.write_bytes(made.stdout)
    rows = [json.loads(it) for it in (workspace / "tasks.jsonl").read_text().splitlines()]
    untold = json.loads(outcome.read_text())["rejected"].get("no_statement", 0)
    wrong = 0
    for row in rows:
        found = faults(row, [*swemill, "shell"])
        wrong += bool(found)
        for fault in found:
            print(f"{row['instance_id']}: {fault}")
    kinds = collections.Counter(it["kind"] for row in rows for it in row["meta"]["examples"])
    seconds, cold = cost(log.read_text())
    cells = [
        repository.name,
        f"{len(rows) - wrong} of {len(rows)}",
        f"{len(rows)} of {len(rows) + untold}",
        ", ".join(f"{count} {kind}" for kind, count in kinds.most_common()),
        f"{seconds:.2f} s",
        f"{seconds / cold:.2f}",
    ]
    print(f"| {' | '.join(cells)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repositories", nargs="+", type=Path)
    parser.add_argument("--folder", type=Path, required=True, help="for workspaces and logs")
    parser.add_argument("--swemill", default="swemill")
    parser.add_argument("--family", default="mutate")
    parser.add_argument("--candidates", type=int, default=20)
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    print("| Repository | Examples that hold | Got a statement | Kinds | CPU each | Cold runs |")
    print("|---|---|---|---|---|---|")
    for repository in options.repositories:
        measure(repository, options)


if __name__ == "__main__":
    main()
