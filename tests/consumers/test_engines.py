"""Base images from each place, system packages, and Docker and Podman as sandboxes."""

import json
import shutil
import subprocess

import pytest
from programs import PROJECT, Swemill, fixing, run, wait_for

from swemill import Client

EXAMPLE = PROJECT / "examples/timesheet"
RECIPE = """
language = "python"
system = ["bc", "libutempter0"]
toolchain = ["python=3.12", "uv=0.12"]
install = ["uv pip install -e . pytest"]
test = { runner = "pytest", command = "python -m pytest" }
paths = { source = ["src"], tests = ["tests"] }
limits = { memory_mb = 300 }
"""


def test_base_is_the_same_from_an_engine_an_archive_a_layout_and_a_registry(
    base, registry, tmp_path
):
    pushed = f"{registry}/minimal:12"
    run("docker", "save", "--output", tmp_path / "base.tar", base)
    run("podman", "load", "--input", tmp_path / "base.tar")
    run("podman", "push", base, f"oci:{tmp_path}/layout")
    run("podman", "push", "--compression-format=zstd", base, f"oci-archive:{tmp_path}/oci.tar")
    run("podman", "push", "--tls-verify=false", "--creds=user:word", base, pushed)
    swemill = Swemill(tmp_path / "workspace")
    places = [base, tmp_path / "base.tar", tmp_path / "layout", tmp_path / "oci.tar", pushed]
    found = {swemill("setup", EXAMPLE, "--base", place)[0]["environment"] for place in places}
    assert len(found) == 1
    assert "404" in swemill.refusal("setup", EXAMPLE, "--base", f"{registry}/minimal:13")


@pytest.mark.parametrize("engine", ["bubblewrap", "docker", "podman"])
def test_main_job_with_system_packages(base, tmp_path, engine):
    shutil.copytree(EXAMPLE, tmp_path / "repo")
    (tmp_path / "repo/tests/test_system.py").write_text(
        "import os, socket\n"
        "def test_bc(): assert os.system('echo 1 | bc') == 0\n"
        "def test_offline(): assert [name for _, name in socket.if_nameindex()] == ['lo']\n"
    )
    (tmp_path / "recipe.toml").write_text(RECIPE)
    swemill = Swemill(tmp_path / "workspace", "--engine", engine)
    source = [tmp_path / "repo", "--recipe", tmp_path / "recipe.toml"]
    swemill("run", *source, "--base", base, "--tasks", 1)
    row = swemill.rows()[0]
    assert sum("test_system" in it for it in row["PASS_TO_PASS"]) == 2
    assert swemill.verdicts("--gold", "--no-cache") == ["resolved"]
    assert swemill.verdicts("--empty") == ["unresolved"]
    run(*swemill.words, "shell", row["instance_id"], "--", "git", "diff", "--exit-code")

    def grade(code, name):
        script = f"echo '{code}' >>{row['meta']['origin']['path']}"
        patch = swemill.patch(row, script, tmp_path / name)
        (tmp_path / "patch.json").write_text(
            json.dumps({row["instance_id"]: {"model_patch": patch}})
        )
        return [tmp_path / "patch.json", "--task", row["instance_id"]]

    if engine != "bubblewrap":
        assert swemill.verdicts(*grade('hog = b"x" * 10**9', "hog")) == ["timeout"]
        loop = grade("while True: pass", "loop")
        grading = subprocess.Popen([str(it) for it in [*swemill.words, "grade", *loop]])
        wait_for("a container", lambda: run(engine, "ps", "--quiet").stdout)
        grading.kill()
        grading.wait()
        wait_for("its removal", lambda: not run(engine, "ps", "--all", "--quiet").stdout)


@pytest.mark.parametrize("engine", ["docker", "podman"])
def test_episode_outlasts_a_hanging_command_and_is_graded(swemill, engine):
    row = swemill.rows("--language", "python")[0]
    with Swemill(swemill.workspace, "--engine", engine).serving() as server:
        episode = Client(server.url).episode(row["instance_id"])
        assert episode.run(fixing(row))["exit_code"] == 0
        assert episode.run("trap '' TERM; sleep 600", 1)["stopped"] == "time"
        assert episode.run("kill -KILL -1")["exit_code"] is not None
        assert {episode.diff() for _ in range(20)} == {row["patch"]}
        assert episode.submit()["verdict"] == "resolved"
