"""Compares the tasks of real pull requests with the lists that a benchmark has published for them.

A pull request passes rule 5 of the gate if the runs with and without its fix give a `FAIL_TO_PASS`.
That list has to contain the published one, whose ids can be cut short at a space. A later check can
still reject the change, and that is reported apart.
"""

from __future__ import annotations

import argparse
import json
import re
import subprocess
from pathlib import Path
from typing import Any

PROVED = re.compile(r"proved fail_to_pass=(\[.*\])")


def words(test: str) -> str:
    """Runners and publishers put different marks between the names of a test."""
    return " ".join(re.findall(r"[^\W_]+", test))


def measure(row: dict[str, Any], args: argparse.Namespace) -> dict[str, Any]:
    name, number = row["repo"].replace("/", "__"), row["pull_request"]
    swemill = [args.swemill, "--verbose", "--json", "--workspace", str(args.out / name)]
    command = [*swemill, "run", str(args.clones / name), "--family=history", f"--pr={number}"]
    # Those runs only find labels.
    command.append("--hunk-runs=0")
    log = args.out / f"{name}-{number}.log"
    with log.open("w") as errors:
        output = subprocess.run(command, stdout=subprocess.PIPE, stderr=errors, check=False).stdout
    proved = PROVED.findall(log.read_text())
    found = [words(it) for it in json.loads(proved[-1])] if proved else []
    rejected = json.loads(output.splitlines()[-1]).get("rejected", {}) if output else {"error": 1}
    return {
        "repo": row["repo"],
        "pull_request": number,
        "passes_rule_5": bool(found),
        "missing": [it for it in row["FAIL_TO_PASS"] if all(words(it) not in own for own in found)],
        "rejection": next(iter(rejected), None),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", type=Path, help="JSON Lines with repo, pull_request, FAIL_TO_PASS")
    parser.add_argument("clones", type=Path, help="a folder with a clone OWNER__NAME of each")
    parser.add_argument("out", type=Path, help="gets results.jsonl, which a repeat goes on from")
    parser.add_argument("--swemill", default="swemill")
    args = parser.parse_args()

    args.out.mkdir(parents=True, exist_ok=True)
    file = args.out / "results.jsonl"
    file.touch()
    results = [json.loads(it) for it in file.read_text().splitlines()]
    known = {(it["repo"], it["pull_request"]) for it in results}
    for row in map(json.loads, args.rows.read_text().splitlines()):
        if (row["repo"], row["pull_request"]) not in known:
            results.append(measure(row, args))
            with file.open("a") as out:
                print(json.dumps(results[-1]), file=out)
    matching = [it for it in results if it["passes_rule_5"] and not it["missing"]]
    print(f"{len(matching)} of {len(results)} pass rule 5 and contain the published list")
    print("Of those, rejected later:", [it["rejection"] for it in matching if it["rejection"]])


if __name__ == "__main__":
    main()
