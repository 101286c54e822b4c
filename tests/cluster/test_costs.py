"""What the cluster and its coordinator cost."""

import os
import time
from pathlib import Path

from node import FLAGS
from programs import PROJECT, Swemill, run

FUNCTION = """
def step_{0}(values, limit):
    total = {0}
    for value in values:
        if value > limit:
            total += value * 2
        else:
            total -= 1
    return total
"""
TEST = """
@pytest.mark.parametrize("value", range(10))
def test_step_{0}(value):
    assert steps.step_{0}([value, 9], 4) == {0} + 18 + (value * 2 if value > 4 else -1)
"""


def made_up(folder):
    (folder / "tests").mkdir(parents=True)
    (folder / "pyproject.toml").write_text('[project]\nname = "steps"\nversion = "1"\n')
    (folder / "steps.py").write_text("\n".join(map(FUNCTION.format, range(120))))
    for part in range(12):
        tests = "\n".join(map(TEST.format, range(10 * part, 10 * part + 10)))
        (folder / f"tests/test_{part}.py").write_text(f"import pytest\nimport steps\n{tests}")
    return folder


def busy():
    """The CPU seconds of the whole machine, which nothing else may be using."""
    user, nice, system, _, _, *interrupts = map(int, Path("/proc/stat").read_text().split()[1:8])
    return (user + nice + system + sum(interrupts)) / os.sysconf("SC_CLK_TCK")


def test_cluster_adds_at_most_15_percent_to_the_cpu_time(node, request, tmp_path):
    def cost(work):
        before, started = busy(), time.monotonic()
        outcome = work()
        return busy() - before, time.monotonic() - started, outcome

    repo = request.config.getoption("--large") or made_up(tmp_path / "steps")
    words = [repo, "--family=mutate", "--base", node.base]
    # Both sides find their toolchains and images in place, as all but a lab's first run do.
    Swemill(tmp_path / "warm")("run", *words, "--tasks=1")
    node.swemill(tmp_path / "warmer")("run", *words, "--tasks=1", *FLAGS)
    words = ["run", *words, "--candidates=1000"]
    time.sleep(10)
    idle = cost(lambda: time.sleep(20))[0] / 20
    *local, [here] = cost(lambda: Swemill(tmp_path / "local")(*words, "--jobs=2"))
    *remote, [there] = cost(
        lambda: node.swemill(tmp_path / "remote")(*words, *FLAGS, "--parallelism=2")
    )
    # The cluster is up for both, and what it takes when it has nothing to do is neither's.
    own, all_in = (cpu - idle * seconds for cpu, seconds in (local, remote))
    print(
        f"local {own:.0f} CPU s, cluster {all_in:.0f} CPU s, idle {idle:.2f} cores", local, remote
    )
    assert here["candidates"] == there["candidates"] == 1000
    assert [it["instance_id"] for it in Swemill(tmp_path / "remote")("list")] == [
        it["instance_id"] for it in Swemill(tmp_path / "local")("list")
    ]
    assert all_in <= 1.15 * own


def test_coordinator_takes_in_a_million_results(request, tmp_path):
    swemill = Swemill(tmp_path / "workspace")
    swemill("run", request.config.getoption("--python"), "--family=mutate", "--tasks=1")
    words = "cargo test --release --locked --bin swemill a_million -- --ignored --nocapture".split()
    printed = run(*words, cwd=PROJECT, env={"WORKSPACE": swemill.workspace}).stdout
    print(printed)
    assert "1 passed" in printed
