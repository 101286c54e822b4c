"""A cluster of one node in namespaces of its own, and swemill as its user."""

import contextlib
import hashlib
import io
import json
import os
import socket
import subprocess
import tarfile
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from http.server import BaseHTTPRequestHandler, HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

from programs import PROJECT, Swemill, run

ADDRESS = "10.99.0.1"
KEYS = {"AWS_ACCESS_KEY_ID": "test-key", "AWS_SECRET_ACCESS_KEY": "test-secret"}
PROXY = {"https_proxy": f"http://{ADDRESS}:3000", "no_proxy": ADDRESS}
FLAGS = "--store s3://tasks/a --secret keys --registry 127.0.0.1:5000/test --cpu 500m".split()


def write_image(path, name, layers=None, **settings):
    """A docker-archive, by default of Debian at its smallest."""
    layers, digests = layers or [os.environ["ROOT_TAR"]], []
    for layer in layers:
        with open(layer, "rb") as file:
            digests.append("sha256:" + hashlib.file_digest(file, "sha256").hexdigest())
    names = [f"{number}.tar" for number in range(len(layers))]
    architecture = "amd64" if os.uname().machine == "x86_64" else "arm64"
    config = {"os": "linux", "architecture": architecture, "config": settings}
    documents = {
        "config.json": {**config, "rootfs": {"type": "layers", "diff_ids": digests}},
        "manifest.json": [{"Config": "config.json", "RepoTags": [name], "Layers": names}],
    }
    with tarfile.open(path, "w") as archive:
        for layer, own in zip(layers, names, strict=True):
            archive.add(layer, own)
        for file, document in documents.items():
            entry, data = tarfile.TarInfo(file), json.dumps(document).encode()
            entry.size = len(data)
            archive.addfile(entry, io.BytesIO(data))


def pump(source, sink):
    with contextlib.suppress(OSError):
        while data := source.recv(1 << 18):
            sink.sendall(data)
    with contextlib.suppress(OSError):
        sink.shutdown(socket.SHUT_RDWR)


def tunnel(client):
    """The node's one way out: HTTPS, for set-up to reach the package indexes."""
    with client, contextlib.suppress(OSError, ValueError):
        head = b""
        while not head.endswith(b"\r\n\r\n") and (byte := client.recv(1)):
            head += byte
        method, target = head.decode().split()[:2]
        host, port = target.split(":")
        if (method, port) == ("CONNECT", "443") and host[-1].isalpha():
            with socket.create_connection((host, 443)) as server:
                client.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
                threading.Thread(target=pump, args=(client, server), daemon=True).start()
                pump(server, client)


class Node:
    def __init__(self, folder, pid):
        self.folder, self.base = folder, folder / "base.tar"
        self.inside = ["nsenter", f"--net=/proc/{pid}/ns/net"]
        self.namespace = f"/proc/{pid}/ns/net"
        self.containerd = f"/proc/{pid}/root/run/containerd/containerd.sock"

    def kubectl(self, *words, **options):
        config = f"--kubeconfig={self.folder}/admin.conf"
        return run(*self.inside, "kubectl", config, *words, **options).stdout

    def items(self, kind, *words):
        return json.loads(self.kubectl("get", kind, "--output=json", *words))["items"]

    def swemill(self, workspace):
        """It has only the rights of deploy/rbac.yaml."""
        env = {
            "KUBECONFIG": self.folder / "user.conf",
            "AWS_ENDPOINT_URL": f"http://{ADDRESS}:8333",
        }
        swemill = Swemill(workspace, "--engine=kubernetes", **env, **KEYS, **PROXY)
        swemill.words[:0] = self.inside
        return swemill

    def within(self, make):
        """Calls `make` in the node's network."""

        def enter():
            with open(self.namespace) as namespace:
                os.setns(namespace, os.CLONE_NEWNET)
            return make()

        with ThreadPoolExecutor(1) as thread:
            return thread.submit(enter).result()

    def serve_proxy(self):
        def serve():
            while True:
                threading.Thread(target=tunnel, args=listener.accept()[:1], daemon=True).start()

        listener = self.within(lambda: socket.create_server((ADDRESS, 3000)))
        threading.Thread(target=serve, daemon=True).start()

    def serve_folder(self, folder):
        """Its address, and a list of those who have asked."""
        clients = []

        class Handler(SimpleHTTPRequestHandler):
            def log_message(self, *_):
                clients.append(self.client_address[0])

        server = self.within(lambda: HTTPServer((ADDRESS, 0), partial(Handler, directory=folder)))
        threading.Thread(target=server.serve_forever, daemon=True).start()
        return f"http://{ADDRESS}:{server.server_port}", clients

    @contextlib.contextmanager
    def model(self, answer):
        """The address of a scripted model, which no pod can reach, and its requests."""
        requests = []

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                requests.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
                choice = {"message": answer(requests[-1]), "finish_reason": "stop"}
                self.send_response(200)
                self.end_headers()
                self.wfile.write(json.dumps({"choices": [choice]}).encode())

            def log_message(self, *_):
                pass

        with self.within(lambda: HTTPServer(("127.0.0.1", 0), Handler)) as server:
            threading.Thread(target=server.serve_forever, daemon=True).start()
            yield f"http://127.0.0.1:{server.server_port}", requests
            server.shutdown()

    def furnish(self):
        self.kubectl("create", "namespace", "tasks")
        self.kubectl("label", "namespace", "tasks", "pod-security.kubernetes.io/enforce=baseline")
        self.kubectl("apply", "--filename", PROJECT / "deploy")
        self.kubectl("create", "rolebinding", "swemill", "--role=swemill", "--user=user")
        entries = [f"--from-literal={name}={it}" for name, it in {**KEYS, **PROXY}.items()]
        self.kubectl("create", "secret", "generic", "keys", *entries)
        self.serve_proxy()


def make_cgroup(path):
    """kubelet wants its root in every hierarchy."""
    top = Path("/sys/fs/cgroup")
    for root in [top] if (top / "cgroup.procs").exists() else top.iterdir():
        folder = root
        for part in Path(path).parts[1:]:
            parent, folder = folder, folder / part
            if not folder.exists():
                folder.mkdir()
                for name in ("cpuset.cpus", "cpuset.mems"):
                    if (folder / name).exists():
                        (folder / name).write_text((parent / name).read_text())


@contextlib.contextmanager
def running(folder, cgroup):
    make_cgroup(cgroup)
    write_image(folder / "pause.tar", "localhost/pause:1", Entrypoint=["/bin/sleep", "infinity"])
    write_image(folder / "base.tar", "minimal:12")
    words = ["unshare", "--net", "--mount", Path(__file__).with_name("node.sh"), folder, cgroup]
    with subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as script:
        assert script.stdout.readline() == b"ready\n", f"see the logs in {folder}"
        node = Node(folder, script.pid)
        node.furnish()
        yield node
