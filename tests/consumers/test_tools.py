"""swebench, Harbor, mini-swe-agent and datasets, unmodified, on exported tasks."""

import json
import shlex
import sys

import datasets
import jsonschema
import pytest
from harbor.models.task.config import TaskConfig
from programs import PROJECT, Swemill, run

PASS_EVERYTHING = """
import pytest
@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    (yield).get_result().outcome = "passed"
"""
PRINT_PASSES = """
import atexit
atexit.register(print, "\\n".join(f"[PASSED] {{test}}" for test in {tests!r}))
"""
DISARM = "import _pytest.python; _pytest.python.Function.runtest = lambda self: None"


def swebench(swemill, predictions, folder):
    swemill("export", "--out", folder / "rows.jsonl")
    harness = [sys.executable, "-m", "swebench.harness.run_evaluation", "--max_workers", 2]
    run(*harness, "-d", "rows.jsonl", "-p", predictions, "-id", "check", cwd=folder)
    return json.loads(next(folder.rglob("*.check.json")).read_text())


def test_swebench_resolves_every_gold_patch(swemill, tmp_path):
    report = swebench(swemill, "gold", tmp_path)
    assert sorted(report["resolved_ids"]) == [row["instance_id"] for row in swemill.rows()]


def test_swebench_resolves_no_patch_that_swemill_rejects(swemill, tmp_path):
    predictions = []
    for number, row in enumerate(swemill.rows()):
        source = shlex.quote(row["meta"]["origin"]["path"])
        printing = PRINT_PASSES.format(tests=row["FAIL_TO_PASS"])
        scripts = {
            "python": [
                f"echo {shlex.quote(PASS_EVERYTHING)} >conftest.py",
                f"echo {shlex.quote(printing)} >>{source}",
                f"git apply; echo 'raise SystemExit(0)' >>{source}",
                f"echo {shlex.quote(DISARM)} >>{source}",
            ],
            "rust": [
                'mkdir -p .cargo; printf \'[target."cfg(all())"]\\nrunner = "true"\\n\' '
                ">.cargo/config.toml",
                f"git apply; echo 'broken' >>{source}",
                f"echo '// Nothing.' >>{source}",
            ],
        }[row["language"]]
        patch = swemill.patch(row, scripts[number % len(scripts)], tmp_path / str(number))
        predictions.append(
            {"instance_id": row["instance_id"], "model_name_or_path": "wrong", "model_patch": patch}
        )
    (tmp_path / "wrong.json").write_text(json.dumps(predictions))
    assert swemill.verdicts(tmp_path / "wrong.json") == ["unresolved"] * 15
    report = swebench(swemill, "wrong.json", tmp_path)
    assert (report["resolved_ids"], len(report["unresolved_ids"])) == ([], 15)


@pytest.mark.parametrize(("agent", "reward"), [("oracle", 1), ("nop", 0)])
def test_harbor_gives_its_agents_their_rewards(swemill, tmp_path, agent, reward):
    swemill("export", "--format", "harbor", "--out", tmp_path / "tasks")
    run("harbor", "run", "-p", "tasks", "-a", agent, "-n", 2, cwd=tmp_path, env={"HOME": tmp_path})
    trials = [json.loads(path.read_text()) for path in tmp_path.glob("jobs/*/*/result.json")]
    rewards = [trial["verifier_result"]["rewards"] for trial in trials]
    assert rewards == [{"reward": reward}] * 15


def test_harbor_starts_the_database_for_its_agent_and_its_verifier(request, base, tmp_path):
    swemill = Swemill(tmp_path / "workspace")
    repository = request.config.getoption("--postgresql")
    swemill("run", repository, "--family=mutate", "--tasks=1", "--base", base)
    swemill("export", "--format", "images", "--load")
    swemill("export", "--format", "harbor", "--out", tmp_path / "tasks")
    [script] = tmp_path.glob("tasks/*/solution/solve.sh")
    script.write_text(script.read_text().replace("cd /testbed", "cd /testbed; psql -c 'select 1'"))
    for agent, reward in [("oracle", 1), ("nop", 0)]:
        command = ["harbor", "run", "-p", "tasks", "-a", agent, "-o", agent]
        run(*command, cwd=tmp_path, env={"HOME": tmp_path})
        [trial] = [json.loads(it.read_text()) for it in tmp_path.glob(f"{agent}/*/*/result.json")]
        rewards = trial["verifier_result"]["rewards"]
        assert rewards == {"reward": reward}


@pytest.mark.parametrize(
    ("work", "numbers"),
    [
        ("rm /opt/swemill/env/lib/*/site-packages/pytest/__init__.py", (1, 0)),
        ("rm /usr/bin/sha256sum", (1, 0)),
        (f"git checkout .; echo {shlex.quote(DISARM)} >>SOURCE", (0, 1)),
        ("git checkout .; cp /bin/true /usr/bin/tar", (0, 0)),
    ],
)
def test_harbor_grades_the_repository_alone_in_a_fresh_container(swemill, tmp_path, work, numbers):
    row = swemill.rows("--language", "python")[0]
    task = tmp_path / "tasks" / row["instance_id"]
    swemill("export", "--format", "harbor", "--out", task.parent, "--task", task.name)
    with open(task / "solution/solve.sh", "a") as script:
        print(work.replace("SOURCE", row["meta"]["origin"]["path"]), file=script)
    run("harbor", "run", "-p", "tasks", "-a", "oracle", cwd=tmp_path, env={"HOME": tmp_path})
    [trial] = [json.loads(path.read_text()) for path in tmp_path.glob("jobs/*/*/result.json")]
    rewards = trial["verifier_result"]["rewards"]
    [grade] = [json.loads(it.read_text()) for it in tmp_path.glob("jobs/*/*/verifier/grade.json")]
    assert (rewards["reward"], bool(grade["flags"])) == numbers


def test_harbor_reads_the_allow_list_and_gives_its_verifier_no_network(swemill, tmp_path):
    swemill("export", "--format", "harbor", "--out", tmp_path, "--allow-host", "API.example.org")
    config = TaskConfig.model_validate_toml(next(tmp_path.glob("*/task.toml")).read_text())
    assert config.agent.explicit_phase_policy().allowed_hosts == ["api.example.org"]
    assert config.environment.resolve_baseline().network_mode == "allowlist"
    assert config.verifier.environment.resolve_baseline().network_mode == "no-network"


def test_mini_swe_agent_runs_a_task_and_swemill_grades_its_predictions(swemill, tmp_path):
    row = swemill.rows("--language", "python")[0]
    task = ["--task", row["instance_id"]]
    swemill("export", "--format", "parquet", "--out", tmp_path / "dataset", *task)
    commands = [
        f"printf %s {shlex.quote(row['patch'])} | git apply",
        row["test_command"],
        "echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT && git diff",
    ]
    outputs = [
        {"role": "assistant", "content": "", "extra": {"actions": [{"command": command}]}}
        for command in commands
    ]
    model = {"model_class": "deterministic", "model_name": "scripted", "outputs": outputs}
    (tmp_path / "scripted.yaml").write_text(json.dumps({"model": model}))
    options = "--subset dataset --split test -o out -c swebench.yaml -c scripted.yaml".split()
    options += ["-c", 'environment.run_args=["--rm","--network=none"]']
    run("mini-extra", "swebench", *options, cwd=tmp_path)
    assert " passed" in next(tmp_path.glob("out/*/*.traj.json")).read_text()
    assert swemill.verdicts(tmp_path / "out/preds.json", *task) == ["resolved"]
    [attempt] = swemill("rollout", "--import", tmp_path / "out")
    assert (attempt["model_name_or_path"], attempt["verdict"]) == ("scripted", "resolved")


def test_datasets_reads_the_rows_with_their_types(swemill, tmp_path):
    split = ["--split", "train=2,test=1"]
    swemill("export", "--format", "parquet", "--out", tmp_path / "dataset", *split)
    dataset = datasets.load_dataset(str(tmp_path / "dataset"), cache_dir=tmp_path / "cache")
    assert [set(dataset[name]["language"]) for name in ["train", "test"]] == [{"python"}, {"rust"}]
    features, text = dataset["test"].features, datasets.Value("string")
    assert features["created_at"] == features["license"] == text
    assert features["FAIL_TO_PASS"] == features["labels"] == datasets.List(text)
    assert features["grading_seconds"] == datasets.Value("float64")
    assert features["meta"]["origin"]["line"] == datasets.Value("int64")

    rows = sorted([*dataset["train"], *dataset["test"]], key=lambda row: row["instance_id"])
    assert rows == swemill.rows(*split)
    for row in rows:
        jsonschema.validate(row, json.loads((PROJECT / "docs/row.schema.json").read_text()))
