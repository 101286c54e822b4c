"""The server under a fuzzer, and under many clients."""

import collections
import json
import os
import random
import socket
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import urlsplit

from programs import fixing, run, wait_for
from prometheus_client.parser import text_string_to_metric_families

from swemill import Client

CLIENTS = 32


def metrics(url):
    with urllib.request.urlopen(f"{url}/metrics") as answer:
        families = text_string_to_metric_families(answer.read().decode())
    return {(it.name, *it.labels.values()): it.value for one in families for it in one.samples}


def sandboxes(workspace):
    def line(path):
        try:
            return path.read_bytes()
        except OSError:
            return b""

    found = map(line, Path("/proc").glob("[0-9]*/cmdline"))
    return [it for it in found if b"bwrap" in it and bytes(workspace) in it]


def test_schemathesis_finds_no_fault(swemill, tmp_path):
    checks = "not_a_server_error,response_schema_conformance,content_type_conformance"
    with swemill.serving("--idle-seconds=3600") as server:
        client = Client(server.url)
        task = client.sample()[0]["instance_id"]
        (tmp_path / "known.toml").write_text(
            f'[parameters]\n"path.id" = "{client.episode(task).id}"\n'
        )
        words = ["run", f"{server.url}/openapi.json", "--checks", checks, "--seed", 1]
        print(run("schemathesis", *words, cwd=tmp_path).stdout[-900:])
        # It cannot guess an episode's id. Its commands are random text, and run in the sandbox.
        inside = ["--include-path-regex", "commands|diff"]
        run("schemathesis", "--config-file", "known.toml", *words, *inside, cwd=tmp_path)
        assert metrics(server.url)["swemill_commands_total",] > 20


def drop(url, path, body, chance):
    """Sends a request, or a part of one, and goes away."""
    data = json.dumps(body).encode()
    head = f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
    request = f"{head}Content-Length: {len(data)}\r\n\r\n".encode() + data
    with socket.create_connection(("127.0.0.1", urlsplit(url).port)) as connection:
        connection.sendall(request if chance.random() < 0.7 else request[:-3])
        time.sleep(chance.random() * 0.3)


def test_many_clients_get_no_wrong_or_lost_verdict_and_leave_nothing(swemill, request):
    rows, submitted, seen = swemill.rows(), {}, []
    end = time.monotonic() + request.config.getoption("--load-seconds")

    def attempt(client, chance, hangs):
        row = chance.choice(rows)
        name, path = row["instance_id"], row["meta"]["origin"]["path"]
        verdict = "timeout" if hangs else chance.choice(["resolved", "unresolved"])
        command = {"resolved": fixing(row), "timeout": f"printf '\\nwhile True: pass\\n' >>{path}"}
        with client.episode(name) as episode:
            # No two patches are the same, so none is answered from the cache.
            script = f"echo '# {chance.random()}' >>{path}"
            assert episode.run(f"{command.get(verdict, '')}\n{script}")["exit_code"] == 0
            is_dropped = chance.random() < 0.3
            if chance.random() < 0.5:
                body = {"instance_id": name, "model_patch": episode.diff()}
                if is_dropped:
                    drop(client.url, "/v1/grade", body, chance)
                    drop(client.url, "/v1/episodes", {"instance_id": name}, chance)
                result = client.grade(name, body["model_patch"])
            else:
                if is_dropped:
                    drop(client.url, f"/v1/episodes/{episode.id}/submit", {}, chance)
                result = submitted[episode.id] = episode.submit()
        assert result["verdict"] == verdict, result
        seen.extend([verdict] + ["dropped"] * is_dropped)

    def work(number):
        chance, client = random.Random(number), Client(server.url)
        for turn in range(10**6):
            if time.monotonic() > end:
                return
            attempt(client, chance, hangs=number < 2 and turn % 3 == 0)

    with swemill.serving("--queue=16", "--episodes=40", "--idle-seconds=150") as server:
        with ThreadPoolExecutor(CLIENTS) as pool:
            list(pool.map(work, range(CLIENTS)))
        time.sleep(40)
        wait_for(
            "the end of the episodes", lambda: not metrics(server.url)["swemill_episodes_open",]
        )
        refused = sum(count for key, count in metrics(server.url).items() if key[-1] == "429")
        print(collections.Counter(seen), refused, "refusals")
        assert refused and {"timeout", "dropped"} <= set(seen)
        assert not sandboxes(swemill.workspace)
        assert len(os.listdir(f"/proc/{server.pid}/task")) <= 4
        assert len(os.listdir(f"/proc/{server.pid}/fd")) < 40
        Client(server.url).episode(rows[0]["instance_id"])
        server.kill()
    wait_for("the end of the sandboxes", lambda: not sandboxes(swemill.workspace))
    with swemill.serving() as server:
        client = Client(server.url)
        for name, result in submitted.items():
            assert client.request("POST", f"/v1/episodes/{name}/submit") == result
    assert not list((swemill.workspace / "tmp").iterdir())
