"""Runs programs, swemill among them."""

import contextlib
import json
import os
import subprocess
import time
from pathlib import Path

PROJECT = Path(__file__).resolve().parents[2]


def run(*words, check=True, env=None, **options):
    env = {**os.environ, **{name: str(value) for name, value in (env or {}).items()}}
    words = [str(word) for word in words]
    done = subprocess.run(words, capture_output=True, text=True, check=False, env=env, **options)
    assert done.returncode == 0 or not check, f"{words}\n{done.stdout}\n{done.stderr}"
    return done


def wait_for(what, holds):
    deadline = time.monotonic() + 300
    while not holds():
        assert time.monotonic() < deadline, f"{what} never came"
        time.sleep(0.2)


def lines(text):
    return [json.loads(line) for line in text.splitlines()]


class Swemill:
    def __init__(self, workspace, *options, **env):
        self.workspace, self.env = workspace, env
        self.words = [os.environ["SWEMILL"], "--json", "--workspace", workspace, *options]

    def __call__(self, *words, **options):
        return lines(run(*self.words, *words, env=self.env, **options).stdout)

    def refusal(self, *words):
        done = run(*self.words, *words, env=self.env, check=False)
        assert done.returncode in (1, 2), done.stderr
        return done.stderr

    def started(self, *words, **options):
        env = {**os.environ, **{name: str(value) for name, value in self.env.items()}}
        return subprocess.Popen([str(it) for it in (*self.words, *words)], env=env, **options)

    @contextlib.contextmanager
    def serving(self, *flags, listen="127.0.0.1:0"):
        """The process of `serve`, with its `url`."""
        with self.started("serve", "--listen", listen, *flags, stdout=subprocess.PIPE) as server:
            try:
                server.url = json.loads(server.stdout.readline())["url"]
                yield server
            finally:
                server.terminate()

    def rows(self, *filters):
        return self("export", "--out", "-", *filters)

    def verdicts(self, *words):
        return [grade["verdict"] for grade in self("grade", *words)]

    def patch(self, row, script, folder):
        """The diff that a shell script makes in a task's checkout."""
        self("checkout", row["instance_id"], folder)
        run("bash", "-ec", script, cwd=folder, input=row["patch"])
        run("git", "add", "--all", cwd=folder)
        return run("git", "diff", "--cached", cwd=folder).stdout


def fixing(row):
    """A command that makes a task's fix."""
    return f"git apply <<'PATCH'\n{row['patch']}PATCH"


@contextlib.contextmanager
def own_cgroup():
    """A child of our own, so that containers stay within our limits."""
    own = dict(line.split(":", 2)[1:] for line in Path("/proc/self/cgroup").read_text().split())
    path = f"{own.get('memory', own['']).rstrip('/')}/swemill-{os.getpid()}"
    try:
        yield path
    finally:
        for root in [Path("/sys/fs/cgroup"), *Path("/sys/fs/cgroup").iterdir()]:
            for folder, _, _ in os.walk(f"{root}{path}", topdown=False):
                os.rmdir(folder)
