"""Both ways to install give a program that runs the main job outside the checkout."""

import shutil

import pytest
from programs import PROJECT, lines, run


@pytest.mark.parametrize("way", ["wheel", "cargo"])
def test_installed_program_runs_the_main_job(tmp_path, way):
    prefix = tmp_path / "prefix"
    if way == "wheel":
        run("maturin", "build", "--release", "--locked", "--out", tmp_path, cwd=PROJECT)
        run("uv", "venv", prefix)
        run("uv", "pip", "install", "--python", prefix, next(tmp_path.glob("*.whl")))
        run(prefix / "bin/python", "-I", "-c", "from swemill import Client", cwd=tmp_path)
    else:
        # The dependencies that are built already are used again.
        options = ["--locked", "--root", prefix, "--target-dir", PROJECT / "target"]
        run("cargo", "install", "--git", PROJECT.as_uri(), *options, "swemill", cwd=tmp_path)
    shutil.copytree(PROJECT / "examples/timesheet", tmp_path / "repo")
    run(prefix / "bin/swemill", "run", "repo", "--tasks", 2, cwd=tmp_path)
    grades = lines(run(prefix / "bin/swemill", "--json", "grade", "--gold", cwd=tmp_path).stdout)
    assert [grade["verdict"] for grade in grades] == ["resolved"] * 2
