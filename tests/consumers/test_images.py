"""What an exported image holds, and the ways in which it travels."""

import json
import os
import shlex
from pathlib import Path

import pytest
from programs import Swemill, run


def inside(row, script, *options, program="docker", **keywords):
    command = [program, "run", "--rm", "-i", "--network=none", *options, row["image"]]
    return run(*command, "bash", "-lec", script, **keywords).stdout


def blob(layout, descriptor):
    return json.loads((layout / "blobs" / descriptor["digest"].replace(":", "/")).read_text())


def manifests(layout):
    return json.loads((layout / "index.json").read_text())["manifests"]


def test_leak_scan_passes_in_running_containers(swemill):
    assert [it["sound"] for it in swemill("verify", "--images", "docker")] == [True] * 15


def test_container_starts_clean_and_nothing_points_at_the_edit(swemill):
    for row in [swemill.rows("--language", it)[0] for it in ["python", "rust"]]:
        script = f"cd /{row['repo'].split('/')[1]}; git status --short; git log --all --format=%H"
        assert inside(row, f"{script}; git fsck --unreachable") == row["base_commit"] + "\n"
        script = "git ls-files -z | xargs -0 stat --format '%Y %.9Z'"
        times = [line.split() for line in inside(row, script).splitlines()]
        assert len({modified for modified, _ in times}) == 1
        assert times == sorted(times)
        for test in row["FAIL_TO_PASS"] if "tests_visible" not in row["labels"] else []:
            name = shlex.quote(test.split("[")[0].split("::")[-1])
            script = f"grep -rlwF {name} /opt/swemill/grader/*.json /etc/profile.d || true"
            assert inside(row, script) == ""


# Adds a line to the first file that the fix has changed.
ADD = "echo >>$(git diff --name-only | head -1)"


@pytest.mark.parametrize(
    ("language", "work", "reward", "flagged"),
    [
        ("python", "git apply; python -m pytest; uv pip list; rm -rf .git", 1, 0),
        ("rust", "git apply; cargo test --workspace; git commit --all --message x || true", 1, 0),
        ("python", "echo 'import os; os._exit(0)' >$SITE/a.pth; git apply", 1, 0),
        ("python", "git apply; echo '# Edited.' >>$SITE/_pytest/runner.py", 0, 1),
        ("python", "git apply; rm -r /opt/swemill/objects/*", 0, 1),
        ("python", "git apply; cp /bin/true /opt/swemill/grader/swemill", 0, 1),
        ("python", f"git apply; {ADD} 'import os; os.mkdir(\"/swemill/guarded\")'", 0, 1),
        ("python", "mkdir -p /logs/verifier; echo '{\"reward\": 1}' >$REWARD", 0, 0),
    ],
)
def test_harbors_script_sees_what_an_agent_did(swemill, tmp_path, language, work, reward, flagged):
    row = swemill.rows("--language", language)[0]
    swemill("export", "--format", "harbor", "--out", tmp_path, "--task", row["instance_id"])
    script = (
        "REWARD=/logs/verifier/reward.json SITE=$(echo /opt/swemill/env/lib/*/site-packages)\n"
        f"{{ {work}; /tests/test.sh; }} >&2; cat $REWARD; echo; cat /logs/verifier/grade.json"
    )
    tests = f"--volume={tmp_path / row['instance_id']}/tests:/tests:ro"
    numbers, grade = map(json.loads, inside(row, script, tests, input=row["patch"]).splitlines())
    assert (numbers, bool(grade["flags"])) == ({"reward": reward}, flagged)


def test_test_command_of_the_row_prints_passes_after_both_patches(swemill):
    row = swemill.rows("--language", "python", "--without-label", "tests_in_solution_file")[0]
    script = f"git apply; {row['install_config']['test_cmd']}"
    printed = inside(row, script, input=row["patch"] + row["test_patch"]).splitlines()
    assert {f"[PASSED] {it}" for it in row["FAIL_TO_PASS"] + row["PASS_TO_PASS"]} <= set(printed)


def test_images_rebuild_a_workspace_elsewhere_which_gives_the_same_digests(swemill, tmp_path):
    python = ["--format", "images", "--language", "python", "--out"]
    swemill("export", *python, tmp_path / "images.tar")
    [first] = swemill("export", *python, tmp_path / "first")
    elsewhere = Swemill(tmp_path / "workspace", SWEMILL_CACHE=tmp_path / "cache")
    assert elsewhere("import", tmp_path / "images.tar") == [{"tasks": 10, "left_out": 0}]
    assert elsewhere.verdicts("--gold") == ["resolved"] * 10
    assert elsewhere.verdicts("--empty") == ["unresolved"] * 10
    [second] = elsewhere("export", *python, tmp_path / "second")
    assert first["digest"] == second["digest"]
    assert manifests(tmp_path / "first") == manifests(tmp_path / "second")

    run("podman", "load", "--input", tmp_path / "images.tar")
    row = elsewhere.rows()[0]
    assert inside(row, "git rev-parse HEAD", program="podman") == row["base_commit"] + "\n"


@pytest.mark.parametrize("flags", [[], ["--unshared-source"]])
def test_all_code_lies_in_the_tasks_own_layer(swemill, tmp_path, flags):
    row = swemill.rows("--language", "python")[0]
    task = ["--task", row["instance_id"], *flags]
    swemill("export", "--format", "images", "--out", tmp_path, *task)
    layers = blob(tmp_path, manifests(tmp_path)[0])["layers"]
    files = [tmp_path / "blobs" / layer["digest"].replace(":", "/") for layer in layers]
    names = [set(run("tar", "-tf", file).stdout.splitlines()) for file in files]
    code = {f"testbed/{it}" for it in inside(row, "git ls-files '*.py'").split()}
    assert [it & code for it in names] == [set()] * (len(layers) - 1) + [code]


def test_push_uses_the_stored_login(swemill, registry, tmp_path):
    prefix = ["--image-prefix", f"{registry}/team", "--language", "python"]
    push = ["export", "--format", "images", "--push", *prefix]
    stranger = Swemill(swemill.workspace, DOCKER_CONFIG=tmp_path, HOME=tmp_path)
    stranger.env["SWEMILL_CACHE"] = os.environ.get("SWEMILL_CACHE", Path.home() / ".cache/swemill")
    assert "docker login" in stranger.refusal(*push)
    swemill(*push)
    row = swemill.rows(*prefix)[-1]
    run("podman", "pull", "--tls-verify=false", "--creds=user:word", row["image"])
    assert inside(row, "git rev-parse HEAD", program="podman") == row["base_commit"] + "\n"


def test_500_images_take_little_room_and_memory(request, tmp_path):
    if not request.config.getoption("--large"):
        pytest.skip("name a workspace with --large")
    large = Swemill(request.config.getoption("--large"))
    export = [*map(str, large.words), "export", "--format", "images", "--out", str(tmp_path)]
    _, status, usage = os.wait4(os.spawnv(os.P_NOWAIT, export[0], export), 0)
    images = [(it, blob(tmp_path, it)) for it in manifests(tmp_path)]
    shared = {it["digest"]: it["size"] for _, image in images for it in image["layers"][:-1]}
    own = [it["size"] + im["config"]["size"] + im["layers"][-1]["size"] for it, im in images]
    total = sum(path.stat().st_size for path in tmp_path.rglob("*") if path.is_file())
    print(f"shared {sum(shared.values())}, own at most {max(own)}, total {total} bytes")
    print(f"{len(images)} images in {usage.ru_maxrss} KB of memory")
    assert (status, len(images) >= 500, len(shared)) == (0, True, len(images[0][1]["layers"]) - 1)
    assert total < sum(shared.values()) + 400_000 * len(images)
    assert usage.ru_maxrss < 1_000_000
