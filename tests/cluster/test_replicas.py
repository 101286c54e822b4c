"""deploy/serve as real pods, behind a real Service."""

import json
import os
import shutil
import tarfile

from node import write_image
from programs import PROJECT, Swemill, fixing, run, wait_for

from swemill import Client

TOKEN = "one-token"
# The node has two cores.
SMALL = [{"op": "remove", "path": "/spec/template/spec/containers/0/resources"}]


def load_image(node, folder):
    with tarfile.open(folder / "program.tar", "w", dereference=True) as layer:
        layer.add(os.environ["SWEMILL"], "usr/local/bin/swemill")
    layers = [os.environ["SERVER_TAR"], folder / "program.tar"]
    settings = {"Entrypoint": ["swemill"], "Env": ["PATH=/usr/local/bin:/usr/bin"]}
    write_image(folder / "image.tar", "localhost/swemill:1", layers, **settings)
    words = ["ctr", "--address", node.containerd, "--namespace=k8s.io", "images", "import"]
    run(*words, folder / "image.tar")


def volume(name, folder, mode):
    folder.mkdir(exist_ok=True)
    spec = {"accessModes": [mode], "capacity": {"storage": "100Gi"}}
    spec["hostPath"] = {"path": str(folder)}
    return {"kind": "PersistentVolume", "metadata": {"name": name}, "spec": spec}


def test_two_replicas_carry_episodes_and_deleting_one_loses_no_attempt(node, tmp_path):
    def kubectl(*words, **options):
        return node.kubectl("--namespace=serving", *words, **options)

    local, repo = Swemill(tmp_path / "local"), PROJECT / "tests/fixtures/pytest_project"
    local("run", repo, "--family=mutate", "--tasks=1", "--base", node.base)
    local("export", "--format=images", "--out", tmp_path / "tasks")
    [row] = local.rows()
    load_image(node, tmp_path)
    kubectl("create", "namespace", "serving")
    kubectl("create", "secret", "generic", "swemill-token", f"--from-literal=token={TOKEN}")
    claim = {"accessModes": ["ReadOnlyMany"], "resources": {"requests": {"storage": "1Gi"}}}
    for manifest in [
        volume("tasks", tmp_path / "tasks", "ReadOnlyMany"),
        volume("primary", tmp_path / "primary", "ReadWriteOnce"),
        {"kind": "PersistentVolumeClaim", "metadata": {"name": "swemill-tasks"}, "spec": claim},
    ]:
        kubectl("create", "--filename=-", input=json.dumps({"apiVersion": "v1", **manifest}))
    folder = shutil.copytree(PROJECT / "deploy/serve", tmp_path / "deploy")
    own = {
        "resources": ["primary.yaml", "replicas.yaml"],
        "images": [{"name": "swemill", "newName": "localhost/swemill", "newTag": "1"}],
        "patches": [{"target": {"kind": "StatefulSet"}, "patch": json.dumps(SMALL)}],
    }
    (folder / "kustomization.yaml").write_text(json.dumps(own))
    kubectl("apply", "--kustomize", folder)
    try:
        for name in ("swemill-primary", "swemill-replica"):
            kubectl("rollout", "status", f"statefulset/{name}", "--timeout=150s")
        address = kubectl("get", "service", "swemill", "--output=jsonpath={.spec.clusterIP}")
        client = Client(f"http://{address}:8040", token=TOKEN)

        def attempt():
            with client.episode(row["instance_id"], model="policy") as episode:
                assert episode.run(fixing(row))["exit_code"] == 0
                return episode.submit()["reward"]

        def served(pod):
            uid = kubectl("get", "pod", pod, "--output=jsonpath={.metadata.uid}")
            data = node.folder / f"kubelet/pods/{uid}/volumes/kubernetes.io~empty-dir/data"
            return Swemill(data / "workspace")("attempts")

        rewards = []

        def both_have_served():
            rewards.append(node.within(attempt))
            return all(served(f"swemill-replica-{number}") for number in (0, 1))

        wait_for("an episode on each replica", both_have_served)
        kubectl("delete", "pod", "swemill-replica-0")
        rewards.append(node.within(attempt))
        stored = Swemill(tmp_path / "primary/workspace")("attempts")
        assert [it["reward"] for it in stored] == rewards == [1] * len(rewards)
    finally:
        kubectl("delete", "--kustomize", folder, "--wait=false")
