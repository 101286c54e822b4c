"""The same commands on a cluster: the same tasks and verdicts, whatever befalls the pods."""

import json
import shutil
import subprocess
import time

import pytest
from node import ADDRESS, FLAGS, KEYS
from programs import PROJECT, Swemill, lines, run, wait_for

MUTATE = ["--family=mutate"]
# Under one wrong edit, this test wrecks its pod.
FATAL = """
import os
from tally import add

def test_difference():
    if add(7, 2) == 5:
        os.unlink("/dev/full")
"""
# It fails if it finds a key, a token, the store or what the last run left.
# It then leaves all that it can.
SEARCH = f"""
import glob, os, socket, subprocess, sys
if not os.environ.get("SEARCHED"):
    os.environ["SEARCHED"] = "1"
    for path in glob.glob("/proc/*/environ") + glob.glob("/proc/*/cmdline"):
        try:
            text = open(path, "rb").read()
        except OSError:
            continue
        assert b"{KEYS["AWS_SECRET_ACCESS_KEY"]}" not in text and b"sleep\\x00777" not in text
    assert not any(map(os.path.exists, ["/work", "/store", "/var/run/secrets"]))
    assert not os.access("/etc/hosts", os.W_OK)
    with socket.create_server(("", 0)) as own:
        socket.create_connection((socket.gethostname(), own.getsockname()[1]), 5).close()
    with socket.socket() as way_out:
        way_out.settimeout(1)
        assert way_out.connect_ex(("{ADDRESS}", 8333)), "the store can be reached"
    subprocess.check_output(["git", "init", "/tmp/repository"])
    folders = "/testbed /tmp /root /dev /dev/shm /usr /opt/swemill/git".split()
    for folder in [*folders, sys.prefix, sys.base_prefix]:
        assert not os.path.exists(folder + "/litter"), folder
        os.system("touch " + folder + "/litter")
    subprocess.Popen(["sleep", "777"], start_new_session=True)
"""


def essence(swemill):
    keys = ["instance_id", "family", "labels", "FAIL_TO_PASS", "PASS_TO_PASS", "patch"]
    return [
        [row[key] for key in keys] for row in lines((swemill.workspace / "tasks.jsonl").read_text())
    ]


def funnel(outcome):
    return {key: outcome[key] for key in ("candidates", "rejected", "tasks")}


def is_clear(node):
    return not node.items("jobs,pods,configmaps", "--selector=app.kubernetes.io/name=swemill")


def workers(node, network):
    return node.items(
        "pods", f"--selector=swemill/network={network}", "--field-selector=status.phase=Running"
    )


@pytest.mark.parametrize(
    ("kind", "flags"), [("--python", ["--tasks=10"]), ("--compiled", [*MUTATE, "--candidates=24"])]
)
def test_cluster_gives_the_tasks_and_verdicts_of_a_local_run(node, request, tmp_path, kind, flags):
    words = ["run", request.config.getoption(kind), *flags]
    local, remote = Swemill(tmp_path / "local"), node.swemill(tmp_path / "remote")
    [here] = local(*words)
    words += ["--base", node.base, *FLAGS, "--shard-seconds=4", "--parallelism=2"]
    done = run(*remote.words, *words, env=remote.env)
    [there] = lines(done.stdout)
    assert ("helpers" in done.stderr) == (kind == "--python")
    assert essence(remote) == essence(local) and funnel(there) == funnel(here)
    rows = remote.rows()
    assert {row["meta"]["isolation"] for row in rows} == {"pod"} and there["audit"]["fast"] > 0
    some = [row["instance_id"] for row in rows[:4]]
    assert [it["sound"] for it in remote("verify", *some, *FLAGS)] == [True] * 4
    assert remote.verdicts("--empty", "--task", some[0], *FLAGS) == ["unresolved"]
    # The workspace is whole, and needs no cluster.
    assert set(Swemill(remote.workspace).verdicts("--gold")) == {"resolved"}
    assert "stand on this host" in node.swemill(local.workspace).refusal("verify", *FLAGS)
    wait_for("the clean-up", lambda: is_clear(node))


def test_service_starts_in_a_slot(node, tmp_path):
    words = ["run", PROJECT / "tests/fixtures/postgresql_project", *MUTATE, "--tasks=1"]
    local, remote = Swemill(tmp_path / "local"), node.swemill(tmp_path / "remote")
    local(*words)
    remote(*words, "--base", node.base, *FLAGS)
    assert essence(remote) == essence(local)


def test_pod_clones_an_address_itself(node, tmp_path):
    repo = shutil.copytree(PROJECT / "tests/fixtures/pytest_project", tmp_path / "repo")
    script = """git init && git add . && git -c user.name=a -c user.email=a@b commit -m first
        git clone --bare . ../served/a/b.git && git -C ../served/a/b.git update-server-info"""
    run("bash", "-ec", script, cwd=repo)
    url, clients = node.serve_folder(tmp_path / "served")
    words = ["run", f"{url}/a/b.git", *MUTATE, "--tasks=1", "--base", node.base, *FLAGS]
    [made] = node.swemill(tmp_path / "remote")(*words)
    assert (made["repo"], made["tasks"]) == ("a/b", 1) and clients and ADDRESS not in clients

    words[1] = words[1].replace("://", "://someone:a-password@")
    clients.clear()
    remote = node.swemill(tmp_path / "private")
    done = run(*remote.words, *words, env=remote.env)
    assert set(clients) == {ADDRESS} and "a-password" not in done.stdout + done.stderr
    for folder in (remote.workspace, node.folder / "weed"):
        assert not run("grep", "-rlF", "a-password", folder, check=False).stdout


def test_lost_pods_and_a_killed_command_lose_and_repeat_nothing(node, request, tmp_path):
    words = [
        "run",
        request.config.getoption("--python"),
        *MUTATE,
        "--candidates=40",
        "--confirm=full",
    ]
    local, remote = Swemill(tmp_path / "local"), node.swemill(tmp_path / "remote")
    [here] = local(*words)
    words += ["--base", node.base, *FLAGS, "--shard-seconds=12", "--parallelism=2"]
    for network in ("set-up", "store"):
        with remote.started(*words) as command:
            wait_for("a pod", lambda network=network: workers(node, network))
            time.sleep(3)
            node.kubectl("delete", "pods", f"--selector=swemill/network={network}", "--wait=false")
            command.kill()
    [job] = node.items("jobs", "--field-selector=status.successful=0") or node.items("jobs")
    with remote.started(*words, stdout=subprocess.PIPE) as command:
        seen = set()
        while command.poll() is None:
            seen |= {it["metadata"]["name"] for it in node.items("jobs")}
            time.sleep(1)
        [there] = lines(command.stdout.read())
    assert seen == {job["metadata"]["name"]}
    assert essence(remote) == essence(local) and funnel(there) == funnel(here)
    wait_for("the clean-up", lambda: is_clear(node))


def test_list_on_a_shared_volume_names_the_candidate_that_wrecks_its_pods(node, tmp_path):
    store, repo = tmp_path / "store", tmp_path / "repo"
    store.mkdir()
    size = {"accessModes": ["ReadWriteMany"], "storageClassName": ""}
    volume = {**size, "capacity": {"storage": "9Gi"}, "hostPath": {"path": str(store)}}
    claim = {**size, "resources": {"requests": {"storage": "9Gi"}}}
    for kind, spec in [("PersistentVolume", volume), ("PersistentVolumeClaim", claim)]:
        manifest = {"apiVersion": "v1", "kind": kind, "metadata": {"name": "shared"}, "spec": spec}
        node.kubectl("create", "--filename=-", input=json.dumps(manifest))
    shutil.copytree(PROJECT / "tests/fixtures/pytest_project", repo)
    (repo / "tests/test_fatal.py").write_text(FATAL)
    (tmp_path / "list.txt").write_text(f"{repo}\n{tmp_path}/nowhere\n")
    remote, flags = (
        node.swemill(tmp_path / "remote"),
        ["--store", store, "--store-claim=shared", *FLAGS[2:]],
    )
    words = ["run", tmp_path / "list.txt", *MUTATE, "--base", node.base, *flags]
    done = run(*remote.words, *words, env=remote.env)
    made, failed = lines(done.stdout)
    # A near miss of another candidate's fix can be the fatal edit too.
    assert (
        made["rejected"]["worker_failed"] in (1, 2)
        and made["tasks"] > 1
        and "nowhere" in failed["error"]
    )
    assert "at src/tally/__init__.py:5, fails its pods" in done.stderr
    assert not list(store.glob("runs/*"))


def test_patch_finds_no_key_no_store_and_nothing_of_the_last_run(node, tmp_path):
    remote, repo = node.swemill(tmp_path / "remote"), PROJECT / "tests/fixtures/pytest_project"
    Swemill(remote.workspace)("run", repo, *MUTATE, "--tasks=1", "--base", node.base)
    [row] = remote.rows()
    with open(tmp_path / "predictions.jsonl", "w") as predictions:
        for number, code in enumerate([SEARCH, SEARCH, "import os; os.unlink('/dev/full')"]):
            script = f"git apply; cat >>src/tally/__init__.py <<'END'\n{code}# {number}\nEND"
            patch = remote.patch(row, script, tmp_path / f"checkout{number}")
            print(
                json.dumps({"instance_id": row["instance_id"], "model_patch": patch}),
                file=predictions,
            )
    grades = remote("grade", predictions.name, "--task", row["instance_id"], *FLAGS)
    assert [it["verdict"] for it in grades] == ["resolved", "resolved", "unresolved"], grades


@pytest.mark.parametrize(
    ("flags", "told"),
    [
        ([*FLAGS, "--node-selector=disk=none", "--pending-seconds=5"], "cannot be scheduled"),
        ([*FLAGS[:4], "--pending-seconds=20"], "cannot pull its image"),
        ([*FLAGS, "--secret=lacking"], 'secret "lacking" not found'),
        ([*FLAGS[:2], *FLAGS[4:]], "AWS_ACCESS_KEY_ID"),
        ([*FLAGS, "--namespace=default"], "forbidden"),
    ],
)
def test_pod_that_cannot_work_is_reported(node, tmp_path, flags, told):
    words = ["run", PROJECT / "examples/timesheet", "--base", node.base, *flags]
    assert told in node.swemill(tmp_path / "remote").refusal(*words)
    assert not node.items("jobs")
    node.kubectl("delete", "configmaps", "--selector=app.kubernetes.io/name=swemill")


def test_dry_run_prints_manifests_that_the_baseline_level_admits(node, tmp_path):
    words = ["run", PROJECT / "examples/timesheet", "--base", node.base, *FLAGS, "--dry-run"]
    settings, job = node.swemill(tmp_path / "remote")(*words)
    assert not node.items("jobs") and job["spec"]["completionMode"] == "Indexed"
    pod = {"apiVersion": "v1", "kind": "Pod", **job["spec"]["template"]}
    pod["metadata"]["name"] = "tried"
    worker = pod["spec"]["containers"][0]
    assert {"name": "TMPDIR", "value": worker["volumeMounts"][0]["mountPath"]} in worker["env"]
    for manifest in (settings, job, pod):
        node.kubectl("create", "--dry-run=server", "--filename=-", input=json.dumps(manifest))
