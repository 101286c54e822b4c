"""A model's work with its sandboxes in pods. The model and its key stay with the command."""

import json

from node import FLAGS
from programs import PROJECT, Swemill, fixing, run

KEY = "sk-never-in-the-cluster"
RIGHT = """def up_to(values, limit):
    kept = []
    for value in values:
        if value <= limit:
            kept.append(value)
    return kept
"""
TESTS = """import picks


def test_edge():
    assert picks.up_to([1, 2, 3], 2) == [1, 2]


def test_empty():
    assert picks.up_to([], 2) == []
"""
ISSUE = """<path>repro.py</path>
<command>python repro.py</command>
<script>
import picks
assert picks.up_to([5], 5)
</script>
<issue>
# A value at the limit is lost

I expected to get five back, since it is not above the limit.

[SCRIPT]

```
[OUTPUT]
```
</issue>"""


def with_key(node, workspace):
    remote = node.swemill(workspace)
    remote.env["OPENAI_API_KEY"] = KEY
    return remote


def test_model_makes_a_bug_and_its_issue(node, tmp_path):
    repo = tmp_path / "repo"
    (repo / "tests").mkdir(parents=True)
    (repo / "pyproject.toml").write_text("[project]\nname = 'picks'\nversion = '1'\n")
    (repo / "picks.py").write_text(RIGHT)
    (repo / "tests/test_picks.py").write_text(TESTS)
    answers = {"breaker": RIGHT.replace("<=", "<"), "writer": ISSUE}
    remote = with_key(node, tmp_path / "remote")
    with node.model(lambda it: {"content": answers[it["model"]]}) as (url, requests):
        words = ["run", repo, "--family=modify", "--candidates=1", "--base", node.base, *FLAGS]
        [made] = remote(*words, "--model=breaker", "--stage-model=issue=writer", "--model-url", url)
    assert (made["tasks"], made["statements"]["written"]) == (1, 1)
    assert made["model_usage"]["requests"] == len(requests) == 2
    assert "at the limit is lost" in remote.rows()[0]["problem_statement"]
    assert not run("grep", "-rlF", KEY, node.folder / "weed", check=False).stdout


def test_rollout_plays_its_episodes_in_pods(node, tmp_path):
    remote, repo = with_key(node, tmp_path / "remote"), PROJECT / "tests/fixtures/pytest_project"
    Swemill(remote.workspace)("run", repo, "--family=mutate", "--tasks=1", "--base", node.base)
    [row] = remote.rows()
    # An agent can end every process of its slot, and keeps its files.
    commands = [fixing(row), "kill -9 -1", "git status --short; cat /proc/*/environ"]

    def answer(request):
        step = sum(it["role"] == "assistant" for it in request["messages"])
        if step == len(commands):
            return {"content": "It is mended."}
        function = {"name": "bash", "arguments": json.dumps({"command": commands[step]})}
        return {"tool_calls": [{"id": f"call{step}", "type": "function", "function": function}]}

    with node.model(answer) as (url, requests):
        words = ["rollout", "--model", f"scripted@{url}", "-k2", *FLAGS]
        remote(*words)
        told = requests[-1]["messages"][-1]["content"]
        assert "M src/" in told and KEY not in told and "test-secret" not in told
        assert [it["reward"] for it in remote("attempts")] == [1, 1]
        # A repeat needs neither the model nor a pod.
        remote(*words, "--node-selector=disk=none", "--pending-seconds=1")
        assert len(requests) == 8
