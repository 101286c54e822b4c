"""Measures episodes beside Docker, and grading beside a bare test run or a patch that hangs."""

from __future__ import annotations

import argparse
import json
import os
import shlex
import statistics
import subprocess
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from swemill import Client, Episode

OPEN = 256
NOTES = "--- /dev/null\n+++ b/notes.txt\n@@ -0,0 +1 @@\n+Nothing is mended.\n"


def wall(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def show(name: str, seconds: list[float]) -> None:
    median, most = 1000 * statistics.median(seconds), 1000 * max(seconds)
    print(f"{name}: median {median:.1f} ms, most {most:.1f} ms, of {len(seconds)}")


def busy() -> float:
    """The CPU seconds of the whole machine, since a sandbox's processes are not counted above."""
    with open("/proc/stat") as stat:
        user, nice, system = map(int, stat.readline().split()[1:4])
    return (user + nice + system) / os.sysconf("SC_CLK_TCK")


def episodes(client: Client, ids: list[str]) -> None:
    client.episode(ids[0]).close()
    firsts: list[float] = []
    repeats: list[float] = []
    commands: list[float] = []
    lasting: list[float] = []
    forks: list[float] = []
    for name in ids[1:]:
        for times in (firsts, repeats):
            started = time.perf_counter()
            with client.episode(name) as episode:
                times.append(time.perf_counter() - started)
                commands += [wall(partial(episode.run, "true")) for _ in range(5)]
                episode.run("echo notes >notes", session="a")
                lasting += [wall(partial(episode.run, "true", session="a")) for _ in range(5)]
                started = time.perf_counter()
                with episode.fork():
                    forks.append(time.perf_counter() - started)
    show("start of a task's first episode", firsts)
    show("start of its next", repeats)
    show("command", commands)
    show("command in a session", lasting)
    show("fork", forks)


def held(server: int) -> str:
    """What the machine and the server hold now."""
    status = dict(
        it.split(":", 1) for it in Path(f"/proc/{server}/status").read_text().splitlines()
    )
    memory = dict(it.split(":", 1) for it in Path("/proc/meminfo").read_text().splitlines())
    counts = {
        "processes": sum(it.isdigit() for it in os.listdir("/proc")),
        "mounts": Path("/proc/self/mountinfo").read_text().count("\n"),
        "MB in memory files": int(memory["Shmem"].split()[0]) // 1024,
        "MB available": int(memory["MemAvailable"].split()[0]) // 1024,
        "MB of the server": int(status["VmRSS"].split()[0]) // 1024,
        "threads": int(status["Threads"]),
        "open files": len(os.listdir(f"/proc/{server}/fd")),
    }
    return ", ".join(f"{count} {name}" for name, count in counts.items())


def crowd(client: Client, ids: list[str], server: int, count: int) -> None:
    """`count` episodes pass through, while OPEN are open. Each leaves a process running."""

    def start(number: int) -> Episode:
        episode = client.episode(ids[number % len(ids)])
        assert episode.run("sleep 9999 & echo notes >notes", session="a")["exit_code"] == 0
        return episode

    start(0).close()
    print("before:", held(server))
    started, lanes = time.perf_counter(), 4

    def lane(first: int) -> deque[Episode]:
        opened: deque[Episode] = deque()
        for number in range(first, count, lanes):
            if len(opened) == OPEN // lanes:
                opened.popleft().close()
            opened.append(start(number))
        return opened

    with ThreadPoolExecutor(lanes) as pool:
        left = [episode for opened in pool.map(lane, range(lanes)) for episode in opened]
    print(f"{count} in {time.perf_counter() - started:.0f} s, {len(left)} open:", held(server))
    for episode in left:
        episode.close()
    time.sleep(15)
    print("after:", held(server))


def docker(image: str, count: int) -> None:
    starts, commands = [], []
    for _ in range(count):
        started = time.perf_counter()
        words = ["docker", "run", "--detach", "--network=none", image, "sleep", "600"]
        name = subprocess.check_output(words, text=True).strip()
        starts.append(time.perf_counter() - started)
        words = ["docker", "exec", name, "bash", "-c", "true"]
        commands += [wall(partial(subprocess.check_call, words)) for _ in range(5)]
        subprocess.check_output(["docker", "rm", "--force", name])
    show("docker run", starts)
    show("docker exec", commands)


def grading(client: Client, rows: list[dict[str, str]]) -> None:
    """The bare run is the suite on the same tree, in a sandbox that is already up. A repeat finds
    what the first run has compiled."""
    api, first, again = [0.0, 0.0], [0.0, 0.0], [0.0, 0.0]

    def add(totals: list[float], work: Callable[[], object]) -> None:
        before = busy()
        totals[0] += wall(work)
        totals[1] += busy() - before

    client.grade(rows[0]["instance_id"], rows[0]["patch"])
    for row in rows:
        with client.episode(row["instance_id"]) as episode:
            for patch in filter(None, (row["patch"], row["test_patch"])):
                assert episode.run(f"git apply <<'PATCH'\n{patch}PATCH")["exit_code"] == 0
            for totals in (first, again):
                add(totals, partial(episode.run, episode.test_command, 3600))
        add(api, partial(client.grade, row["instance_id"], row["patch"], no_cache=True))
    for name, (seconds, cpu) in (("first bare run", first), ("its repeat", again)):
        ratios = f"{api[0] / seconds:.2f} times its time, {api[1] / cpu:.2f} times its CPU"
        print(f"{name}: {seconds / len(rows):.2f} s, of {len(rows)}. Grading takes {ratios}")
    whole, early = [0.0, 0.0], [0.0, 0.0]
    for row in rows:
        wrong = partial(client.grade, row["instance_id"], NOTES, no_cache=True)
        add(whole, wrong)
        add(early, partial(wrong, stop_early=True))
    print(f"a wrong patch: the early stop takes {early[1] / whole[1]:.2f} times the CPU")


def looping(client: Client, row: dict[str, str]) -> str:
    """A patch that puts an endless loop into the Python file that a task's fix changes."""
    path = row["patch"].split("+++ b/", 1)[1].split("\n", 1)[0]
    with client.episode(row["instance_id"]) as episode:
        episode.run(f"echo 'while True: pass' >>{shlex.quote(path)}")
        return episode.diff()


def hanging(client: Client, rows: list[dict[str, str]]) -> None:
    """One client sends right fixes. For every nine of them, another sends a patch that hangs."""

    def fix(number: int) -> float:
        row = rows[number % len(rows)]
        return wall(partial(client.grade, row["instance_id"], row["patch"], no_cache=True))

    idle = [fix(number) for number in range(27)]
    beside = []
    with ThreadPoolExecutor(1) as other:
        for first in range(0, 27, 9):
            row = rows[first % len(rows)]
            hang = other.submit(client.grade, row["instance_id"], looping(client, row))
            beside += [fix(number) for number in range(first, first + 9)]
            assert hang.result()["verdict"] == "timeout"
    show("a right fix, idle", idle)
    show("beside a patch that hangs", beside)
    ratio = statistics.mean(beside) / statistics.mean(idle)
    print(
        f"That is {ratio:.2f} times the idle time, and at most {max(beside) / max(idle):.2f} times"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--swemill", default="target/release/swemill")
    parser.add_argument("--image", help="one that Docker has, to compare with")
    parser.add_argument("--tasks", type=int, default=15)
    parser.add_argument("--hanging", action="store_true", help="only patches that hang, in Python")
    parser.add_argument("--crowd", type=int, help=f"only pass so many episodes, {OPEN} at once")
    parser.add_argument("workspace")
    options = parser.parse_args()
    with open(f"{options.workspace}/tasks.jsonl") as lines:
        rows = [row for row in map(json.loads, lines) if row["family"] == "mutate"][: options.tasks]
    words = ["--json", "--workspace", options.workspace, "serve", "--listen", "127.0.0.1:0"]
    words += ["--episodes", str(OPEN + 8)]
    with subprocess.Popen([options.swemill, *words], stdout=subprocess.PIPE) as server:
        try:
            assert server.stdout is not None
            client = Client(json.loads(server.stdout.readline())["url"])
            if options.hanging:
                hanging(client, rows)
                return
            ids = [row["instance_id"] for row in rows]
            if options.crowd:
                crowd(client, ids, server.pid, options.crowd)
                return
            episodes(client, ids)
            if options.image:
                docker(options.image, len(rows))
            grading(client, rows)
        finally:
            server.terminate()


main()
