"""A private Docker, Podman and registry, a base image, and a workspace to export."""

import base64
import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import bcrypt
import pytest
from programs import PROJECT, Swemill, own_cgroup, run, wait_for


def pytest_addoption(parser):
    parser.addoption("--python", default=PROJECT / "examples/timesheet", help="a repository")
    parser.addoption("--rust", default=PROJECT / "tests/fixtures/shapes_crate", help="another")
    database = PROJECT / "tests/fixtures/postgresql_project"
    parser.addoption("--postgresql", default=database, help="one whose tests need that server")
    parser.addoption("--large", help="a workspace of 500 tasks that stand on an image")


@pytest.fixture(scope="session")
def cgroup():
    with own_cgroup() as path:
        yield path


@pytest.fixture(scope="session", autouse=True)
def engines(tmp_path_factory, cgroup):
    """Points `docker` and `podman` at stores of their own. The daemon has no network."""
    folder = tmp_path_factory.mktemp("engines")
    # A socket's path has to be short.
    runtime = Path(tempfile.mkdtemp())
    (folder / "config.json").write_text("{}")
    (folder / "cli-plugins").mkdir()
    compose = next(p for p in Path(sys.prefix).rglob("docker-compose") if p.is_file())
    (folder / "cli-plugins/docker-compose").symlink_to(compose)
    (folder / "containers.conf").write_text(
        '[containers]\ndefault_ulimits = ["nofile=4096:4096", "nproc=4096:4096"]\n'
        '[engine]\nruntime = "runc"\ncgroup_manager = "cgroupfs"\nevents_logger = "none"\n'
    )
    (folder / "bin").mkdir()
    (folder / "bin/podman").write_text(
        f'#!/bin/bash\n[ "$1" != run ] || set -- run --cgroup-parent {cgroup} "${{@:2}}"\n'
        f"exec {shutil.which('podman')} --root {folder}/podman --runroot {runtime}/podman"
        f' --tmpdir {runtime}/libpod --storage-driver overlay "$@"\n'
    )
    (folder / "bin/podman").chmod(0o755)
    os.environ.update(
        DOCKER_HOST=f"unix://{runtime}/docker.sock",
        DOCKER_CONFIG=str(folder),
        CONTAINERS_CONF=str(folder / "containers.conf"),
        PATH=f"{folder}/bin:{os.environ['PATH']}",
        HF_HOME=str(folder / "hugging-face"),
        HF_HUB_OFFLINE="1",
        HARBOR_TELEMETRY="0",
        LITELLM_LOCAL_MODEL_COST_MAP="True",
        MSWEA_GLOBAL_CONFIG_DIR=str(folder / "mini"),
    )
    script = (
        f"mount -t tmpfs none /run && exec dockerd --host $DOCKER_HOST --data-root {folder}/data"
        f" --exec-root {runtime}/exec --cgroup-parent {cgroup} --exec-opt"
        " native.cgroupdriver=cgroupfs --iptables=false --ip-forward=false --ip-masq=false"
        " --bridge=none"
    )
    with open(folder / "dockerd.log", "w") as log:
        daemon = subprocess.Popen(["unshare", "--net", "--mount", "sh", "-c", script], stderr=log)
    try:
        wait_for("Docker", lambda: run("docker", "version", check=False).returncode == 0)
        yield folder
    finally:
        daemon.terminate()
        daemon.wait()
        run("umount", "--lazy", folder / "podman/overlay", check=False)
        for path in [runtime, folder / "data", folder / "podman"]:
            shutil.rmtree(path, ignore_errors=True)


@pytest.fixture(scope="session")
def registry(engines):
    """The address of a registry that wants the login which Docker's settings then hold."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    address = f"127.0.0.1:{port}"
    (engines / "users").write_bytes(b"user:" + bcrypt.hashpw(b"word", bcrypt.gensalt(4)))
    settings = {
        "version": 0.1,
        "http": {"addr": address},
        "storage": {"filesystem": {"rootdirectory": str(engines / "registry")}},
        "auth": {"htpasswd": {"realm": "test", "path": str(engines / "users")}},
    }
    (engines / "registry.yml").write_text(json.dumps(settings))
    login = {"auth": base64.b64encode(b"user:word").decode()}
    (engines / "config.json").write_text(json.dumps({"auths": {address: login}}))
    with open(engines / "registry.log", "w") as log:
        command = ["docker-registry", "serve", engines / "registry.yml"]
        server = subprocess.Popen(command, stdout=log, stderr=log)

    def listens():
        with socket.socket() as client:
            return client.connect_ex(("127.0.0.1", port)) == 0

    try:
        wait_for("the registry", listens)
        yield address
    finally:
        server.terminate()
        server.wait()
        shutil.rmtree(engines / "registry", ignore_errors=True)


@pytest.fixture(scope="session")
def base(engines):
    """Debian at its smallest, as an image of Docker's. It has no git."""
    run("docker", "import", os.environ["ROOT_TAR"], "minimal:12")
    return "minimal:12"


@pytest.fixture(scope="session")
def swemill(request, tmp_path_factory, base):
    """10 Python and 5 Rust tasks, made on the host, moved to the base and loaded into Docker."""
    swemill = Swemill(tmp_path_factory.mktemp("main") / "workspace")
    swemill("run", request.config.getoption("--python"), "--family=mutate", "--tasks", 10)
    swemill("run", request.config.getoption("--rust"), "--family=mutate", "--tasks", 5)
    [export] = swemill("export", "--format", "images", "--base", base, "--load")
    assert export["tasks"] == 15
    return swemill
