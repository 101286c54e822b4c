"""The tutorial's commands, as they are printed, on the repository that --repo names."""

import os
import re
import shutil

from programs import PROJECT, run


def test_tutorial_leads_to_a_graded_attempt_and_a_training_step(request, tmp_path):
    blocks = re.findall(
        r"^```sh\n(.*?)^```", (PROJECT / "docs/tutorial.md").read_text(), re.S | re.M
    )
    shutil.copytree(request.config.getoption("--repo"), tmp_path / "repo", symlinks=True)
    (tmp_path / "swemill").symlink_to(os.environ["SWEMILL"])
    env = {"PATH": f"{tmp_path}:{os.environ['PATH']}", "EXAMPLES": PROJECT / "examples/training"}
    script = "trap 'kill $! || true' EXIT\n" + "".join(blocks)
    output = run("bash", "-ec", script, cwd=tmp_path, env=env).stdout
    assert "has the new statement" in output and "  resolved" in output and "\n 0\n" in output
    assert "| too easy | 1 |" in (tmp_path / "dataset/README.md").read_text()
    assert (tmp_path / "tuned/trainer_state.json").exists()
