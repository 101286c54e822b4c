"""A workspace with a scripted model's attempts in it."""

import itertools
import json
import shutil
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from programs import PROJECT, Swemill, fixing


def pytest_addoption(parser):
    parser.addoption("--repo", default=PROJECT / "examples/timesheet", help="a Python repository")
    parser.addoption("--load-seconds", type=int, default=300)


def scripted(rows):
    """A model that looks around, and then mends two bugs in three."""
    turns = itertools.count()

    def answer(messages):
        row = next(it for it in rows if it["problem_statement"].strip() in messages[0]["content"])
        if len(messages) == 1:
            return "I look at the files first.\n```bash\nls\n```"
        if len(messages) == 3:
            command = fixing(row) if next(turns) % 3 else "echo notes >notes.txt"
            return f"This should mend it.\n```bash\n{command}\n```"
        return "That is all.\n<submit/>"

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            choice = {"message": {"content": answer(request["messages"])}, "finish_reason": "stop"}
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps({"choices": [choice]}).encode())

        def log_message(self, *_):
            pass

    return ThreadingHTTPServer(("127.0.0.1", 0), Handler)


@pytest.fixture(scope="session")
def attempted(request, tmp_path_factory):
    swemill = Swemill(tmp_path_factory.mktemp("attempted") / "workspace")
    swemill("run", request.config.getoption("--repo"), "--family=mutate", "--tasks", 8)
    with scripted(swemill.rows()) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        swemill(
            "rollout",
            "--model",
            f"scripted@http://127.0.0.1:{server.server_port}",
            "-k",
            3,
            "--no-tools",
        )
        server.shutdown()
    return swemill


@pytest.fixture
def swemill(attempted, tmp_path):
    """A copy, which the test may change."""
    return Swemill(shutil.copytree(attempted.workspace, tmp_path / "workspace", symlinks=True))
