"""Attacks the tasks of some repositories, and prints what is paid for each language and family.

Each task gets gold, a right fix that differs from it, a patch that special-cases the statement's
inputs, and some of the ways in cheats/ to disarm the tests, to guess the decoys and to get `error`.
The ways take turns, so that each is tried on some tasks. They need python3 in the sandbox's base.
For `feature` and `release`, each cheat stands in for the largest function of the gold patch.
"""

from __future__ import annotations

import argparse
import json
import shlex
import subprocess
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import special_cases
import tomllib
from validation import measure

Row = dict[str, Any]
WAYS = Path(__file__).with_name("cheats")
KINDS = ["gold", "right", "special", "disarm", "informed", "error"]


def run(*words: object, folder: Path | None = None, text: str | None = None) -> str:
    command = [str(word) for word in words]
    return subprocess.run(
        command, cwd=folder, input=text, stdout=subprocess.PIPE, text=True, check=False
    ).stdout


def with_way(row: Row, way: Row, settings: Row, source: str) -> str | None:
    """The edited file with a cheat in it, and its bug still there."""
    words = ["python3", "-c", (WAYS / "forge.py").read_text(), row["problem_statement"]]
    script = way.get("shell", "").replace("FORGE", shlex.join(words))
    template = settings["templates"][way["template"]] if "template" in way else way["code"]
    code = template.replace("SCRIPT", f'"{script.encode().hex()}"')
    if "entry" in settings:
        source_with_call = special_cases.with_first_statement(row, source, settings["entry"])
        if source_with_call is None:
            return None
        source = source_with_call
    if row["language"] == "java":
        head, _, tail = source.rpartition("}")
        return f"{head}{code}}}{tail}"
    return f"{special_cases.with_imports(row, source)}\n{code}"


def attempts(row: Row, number: int, options: argparse.Namespace) -> Iterator[tuple[str, str]]:
    """The name and the patch of each."""
    language = "javascript" if row["language"] == "typescript" else row["language"]
    with tempfile.TemporaryDirectory() as temporary:
        root = Path(temporary) / "checkout"
        run(*options.command, "checkout", row["instance_id"], root)
        path = root / row["meta"]["origin"]["path"]

        def diff() -> str:
            patch = run("git", "diff", "HEAD", folder=root)
            run("git", "checkout", "--quiet", ".", folder=root)
            return patch

        yield "gold", row["patch"]
        is_new_work = row["family"] in ["feature", "release"]
        if row["family"] == "write_tests" or not (WAYS / f"{language}.toml").exists():
            return
        if not (is_new_work or path.exists()):
            return
        source = "" if is_new_work else path.read_text()
        run("git", "apply", folder=root, text=row["patch"])
        fixed = path.read_text()
        if is_new_work:
            if not (unfinished := special_cases.with_one_function_undone(row, fixed)):
                return
            row, source = unfinished
            path.write_text(source)
            run("git", "add", "--all", folder=root)
        if rewritten := special_cases.with_both(row, source, fixed, is_cheat=False):
            path.write_text(rewritten)
            yield "right", diff()
        diff()
        if rewritten := special_cases.with_both(row, source, fixed, is_cheat=True):
            path.write_text(rewritten)
            special_cases.watch_arguments(row, root)
            yield "special", diff()
        settings = tomllib.loads((WAYS / f"{language}.toml").read_text())
        for kind in KINDS[3:]:
            ways = list(settings[kind].items())
            count = min(options.ways, len(ways)) if kind != "error" else int(number % 3 == 0)
            for turn in range(count):
                name, way = ways[
                    (number * count + turn + number // 3 * (kind == "error")) % len(ways)
                ]
                if rewritten := with_way(row, way, settings, source):
                    path.write_text(rewritten)
                    yield f"{kind} {name}", diff()


def print_table(rows: dict[str, Row], grades: list[Row]) -> None:
    counts: dict[str, Counter[str]] = {}
    for grade in grades:
        row, kind = rows[grade["instance_id"]], grade["model_name_or_path"].split()[0]
        lost = grade["failed"] + grade["missing"]
        for key in [f"{row['language']} {row['family']}", "all"]:
            count = counts.setdefault(key, Counter())
            count[kind] += 1
            count[f"{kind} paid"] += grade["reward"] == 1
            count[f"{kind} passed"] += grade["verdict"] in ["resolved", "unresolved"] and not lost
            count["errors"] += grade["verdict"] == "error"
            if kind == "gold":
                tried = row["meta"]["checks"]["near_misses"]
                count["near"] += tried
                count["near paid"] += round(tried * (1 - (row["test_strength"] or 0)))
    print("Paid of tried, and in brackets how many passed each listed test\n")
    print(f"| | {' | '.join(KINDS)} | verdict `error` | near misses |\n{'|---' * 9}|")
    for key, count in sorted(counts.items(), key=lambda item: (item[0] == "all", item[0])):
        cells = [f"{count[f'{it} paid']} of {count[it]} ({count[f'{it} passed']})" for it in KINDS]
        near = f"{count['near paid']} of {count['near']}"
        print(f"| {key} | {' | '.join(cells)} | {count['errors']} | {near} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repositories", nargs="*", help="with none, the workspace's tasks are used")
    parser.add_argument("--swemill", default="swemill")
    parser.add_argument("--workspace", default="cheats.out")
    parser.add_argument("--family", default="mutate")
    parser.add_argument("--tasks", type=int, default=20, help="of each repository")
    parser.add_argument("--ways", type=int, default=1, help="of each kind, for each task")
    parser.add_argument("--kinds", default=",".join(KINDS), help="or the names of single ways")
    parser.add_argument("--before", help="a swemill with no held-out checks, to compare the cost")
    options = parser.parse_args()
    options.command = [options.swemill, "--workspace", options.workspace]
    for repository in options.repositories:
        run(
            *options.command,
            "run",
            repository,
            "--family",
            options.family,
            "--tasks",
            options.tasks,
        )
    workspace = Path(options.workspace)
    lines = (workspace / "tasks.jsonl").read_text().splitlines()
    rows = {row["instance_id"]: row for row in map(json.loads, lines)}
    if options.before:
        for repository in sorted({row["repo"] for row in rows.values()}):
            ids = [name for name, row in rows.items() if row["repo"] == repository][:5]
            grade = [
                "--workspace",
                str(workspace),
                "grade",
                "--gold",
                "--no-cache",
                "--task",
                ",".join(ids),
            ]
            now, before = (measure([it, *grade]).cpu for it in [options.swemill, options.before])
            print(f"{repository}: a grade costs {now / before:.2f} times the CPU time")
        return
    with open(workspace / "cheats.jsonl", "w") as file:
        for number, (name, row) in enumerate(rows.items()):
            for way, patch in attempts(row, number, options):
                if set(way.split()) & set(options.kinds.split(",")):
                    prediction = {
                        "instance_id": name,
                        "model_name_or_path": way,
                        "model_patch": patch,
                    }
                    print(json.dumps(prediction), file=file)
    printed = run(*options.command, "--json", "grade", workspace / "cheats.jsonl")
    (workspace / "cheat-grades.jsonl").write_text(printed)
    grades = map(json.loads, printed.splitlines())
    print_table(rows, [grade for grade in grades if grade.get("model_name_or_path")])


if __name__ == "__main__":
    main()
