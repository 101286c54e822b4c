"""Other programs' own command lines, with episodes as their environment."""

import contextlib
import json
import os
import shutil
import socket
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from programs import PROJECT, fixing, lines, run, wait_for

from swemill import Client

TOOLS = Path(os.environ["TOOLS"])
EXAMPLES = PROJECT / "examples/training"
DONE = "echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT"
OFFLINE = {
    "HARBOR_TELEMETRY": 0,
    "LITELLM_LOCAL_MODEL_COST_MAP": True,
    "MSWEA_CONFIGURED": 1,
    "MSWEA_COST_TRACKING": "ignore_errors",
    "OPENAI_API_KEY": "none",
}


def calling(command):
    function = {"name": "bash", "arguments": json.dumps({"command": command})}
    return {"content": None, "tool_calls": [{"id": "a", "type": "function", "function": function}]}


@contextlib.contextmanager
def model(rows, *steps):
    """Each step makes a message of the task's row. It yields the URL, and the keys that it saw."""
    keys = set()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            keys.add(self.headers["Authorization"])
            told = json.dumps(request["messages"])
            row = next(
                it for it in rows if json.dumps(it["problem_statement"].strip())[1:-1] in told
            )
            said = sum(it["role"] == "assistant" for it in request["messages"])
            message = {"role": "assistant", **steps[min(said, len(steps) - 1)](row)}
            reason = "tool_calls" if "tool_calls" in message else "stop"
            choice = {"index": 0, "message": message, "finish_reason": reason}
            usage = {"prompt_tokens": 2, "completion_tokens": 1, "total_tokens": 3}
            reply = {"id": "a", "created": 0, "model": "m", "object": "chat.completion"}
            reply.update(choices=[choice], usage=usage)
            if request.get("return_token_ids"):
                reply["prompt_token_ids"], choice["token_ids"] = [5, 6], [7]
                choice["logprobs"] = {
                    "content": [{"token": "a", "logprob": -1.5, "top_logprobs": []}]
                }
            body, kind = json.dumps(reply), "application/json"
            if request.get("stream"):
                for index, call in enumerate(message.get("tool_calls", [])):
                    call["index"] = index
                choice["delta"], reply["object"] = choice.pop("message"), "chat.completion.chunk"
                body, kind = f"data: {json.dumps(reply)}\n\ndata: [DONE]\n\n", "text/event-stream"
            self.send_response(200)
            self.send_header("Content-Type", kind)
            self.end_headers()
            self.wfile.write(body.encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/v1", keys
        server.shutdown()


def mending(row):
    return calling(fixing(row))


def lose_gold(swemill):
    """From then on, episodes work and no grade can be had."""
    for layer in (swemill.workspace / "layers").iterdir():
        for folder in layer.glob("opt/swemill/**/site-packages/_pytest"):
            folder.rename(folder.with_name("gone"))


def test_mini_swe_agent_runs_a_dataset_with_one_more_setting(swemill, tmp_path):
    swemill("export", "--format", "parquet", "--out", tmp_path / "tasks")
    setting = run(sys.executable, "-m", "swemill.integrations.mini_swe_agent").stdout.strip()
    steps = mending, lambda _: calling(DONE)

    def attempts(out, url):
        words = ["--subset", "tasks", "--split", "test", "--model", "openai/m", "--output", out]
        env = {**OFFLINE, "SWEMILL_URL": server.url, "OPENAI_BASE_URL": url, "HF_HOME": tmp_path}
        env["MSWEA_GLOBAL_CONFIG_DIR"] = tmp_path
        more = ["--slice", "0:2", "-c", "swebench.yaml", "-c", setting]
        run("mini-extra", "swebench", *words, *more, env=env, cwd=tmp_path)
        return [json.loads(it.read_text())["info"] for it in tmp_path.glob(f"{out}/*/*.traj.json")]

    with swemill.serving() as server, model(swemill.rows(), *steps) as (url, _):
        assert [it["swemill"]["reward"] for it in attempts("out", url)] == [1, 1]
        assert swemill.verdicts(tmp_path / "out/preds.json").count("resolved") == 2
    with swemill.serving() as server:
        lose_gold(swemill)
        with model(swemill.rows(), lambda _: calling("touch new.py"), steps[1]) as (url, _):
            assert [it["exit_status"] for it in attempts("lost", url)] == ["NoReward"] * 2


def test_harbor_pays_the_oracle_and_terminus_and_not_nop_with_no_docker(swemill, tmp_path):
    rows = swemill.rows()[:2]
    ids = ",".join(it["instance_id"] for it in rows)
    swemill("export", "--format=harbor", "--served", "--task", ids, "--out", tmp_path / "tasks")

    def trials(name, *agent):
        words = ["--env", "swemill.integrations.harbor:Environment", "--job-name", name]
        words += ["--verifier", "swemill.integrations.harbor:Verifier", "--agent", *agent]
        env = {**OFFLINE, "SWEMILL_URL": server.url}
        run("harbor", "run", "--path", "tasks", *words, env=env, cwd=tmp_path, check=False)
        results = [json.loads(it.read_text()) for it in tmp_path.glob(f"jobs/{name}/*/result.json")]
        return [it["exception_info"] or it["verifier_result"]["rewards"] for it in results]

    def typing(keys, is_done):
        def step(row):
            commands = [{"keystrokes": keys(row), "duration": 1}]
            answer = {"analysis": "", "plan": "", "commands": commands, "task_complete": is_done}
            return {"content": json.dumps(answer)}

        return step

    steps = typing(lambda it: fixing(it) + "\n", False), typing(lambda _: "", True)
    with swemill.serving() as server, model(rows, *steps) as (url, _):
        assert trials("oracle", "oracle") == [{"reward": 1}] * 2
        assert trials("nop", "nop") == [{"reward": 0}] * 2
        options = ["--ak", f"api_base={url}", "--ak", "record_terminal_session=false"]
        assert trials("terminus", "terminus-2", "-m", "openai/m", *options) == [{"reward": 1}] * 2
    with swemill.serving() as server:
        lose_gold(swemill)
        steps = typing(lambda _: "touch new.py\n", False), steps[1]
        with model(rows, *steps) as (url, _):
            options[1] = f"api_base={url}"
            faults = trials("lost", "terminus-2", "-m", "openai/m", *options)
        assert [it["exception_type"] for it in faults] == ["NoReward"] * 2


def test_trl_takes_two_steps_with_episodes_as_its_environment(swemill, tmp_path):
    import trl

    from swemill.integrations.trl import Environment

    row, template = swemill.rows()[0], Path(trl.__file__).parent / "chat_templates/qwen3.jinja"
    flags = ["--model", "HuggingFaceTB/SmolLM2-135M-Instruct", "--template", template]
    flags += ["--steps", 2, "--generations", 2, "--max-tokens", 8]
    with swemill.serving() as server:
        run(sys.executable, EXAMPLES / "grpo.py", "--url", server.url, *flags, cwd=tmp_path)
        environment = Environment(server.url)
        environment.reset(**row)
        assert environment.bash(f"cd /tmp; x=1; cd /testbed\n{fixing(row)}") == "Exit status 0"
        assert environment.bash("echo $x") == "1\nExit status 0" and environment.get_reward() == 1
        lose_gold(swemill)
        environment.reset(**row)
        environment.bash("touch new.py")
        assert environment.get_reward() is None
    steps = json.loads((tmp_path / "tuned/trainer_state.json").read_text())["log_history"]
    assert [it["reward"] for it in steps if "reward" in it] == [0, 0]
    assert [it["ending"] for it in swemill("attempts") if it["model_name_or_path"] is None].count(
        "submitted"
    ) == 6


def test_verifiers_evaluates_a_task_set(swemill, tmp_path):
    def traces(name, url):
        words = ["swemill-verifiers", "--model", "m", "--select.limit", 2, "--no-push", "--no-rich"]
        words += ["--client.base-url", url, "--client.api-key-var", "OPENAI_API_KEY"]
        words += ["--env.agent.runtime.type", "subprocess", "--output-dir", tmp_path / name]
        env = {**OFFLINE, "SWEMILL_URL": server.url}
        done = run(TOOLS / "verifiers/bin/vf-eval", *words, env=env, cwd=tmp_path, check=False)
        files = list((tmp_path / name).glob("**/traces.jsonl"))
        assert files, done.stdout + done.stderr
        return [trace for it in lines(files[0].read_text()) for trace in it["traces"]]

    def done(_):
        return {"content": "Done."}

    with swemill.serving() as server, model(swemill.rows(), mending, done) as (url, _):
        assert [it["rewards"]["resolved"]["score"] for it in traces("out", url)] == [1, 1]
    with swemill.serving() as server:
        lose_gold(swemill)
        with model(swemill.rows(), lambda _: calling("touch new.py"), done) as (url, _):
            lost = traces("lost", url)
    assert len(lost) == 2 and all(it["errors"] and not it["rewards"].get("resolved") for it in lost)


def test_openenv_resets_steps_and_gets_the_reward(swemill):
    row, python = swemill.rows()[0], TOOLS / "openenv/bin/python"
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]

    def is_up():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    def play(command, **options):
        words = ["--url", f"http://127.0.0.1:{port}", "--task", row["instance_id"], command]
        return run(python, EXAMPLES / "openenv_client.py", *words, **options)

    with swemill.serving() as server:
        words = [
            python,
            "-m",
            "swemill.integrations.openenv",
            "--url",
            server.url,
            "--port",
            str(port),
        ]
        with subprocess.Popen(words) as served:
            try:
                wait_for("the environment", is_up)
                output = play(fixing(row)).stdout
                assert row["problem_statement"].strip() in output and output.endswith("reward 1\n")
                assert play("touch notes").stdout.endswith("Exit status 0\nreward 0\n")
                lose_gold(swemill)
                lost = play("touch new.py", check=False)
                assert "reward" not in lost.stdout.splitlines()[-1] and "`error`" in lost.stderr
            finally:
                served.terminate()


@pytest.fixture
def agent_folder():
    """mini-swe-agent from PyPI, with a Python that runs at any path."""
    folder = TOOLS / "agent"
    if not (folder / "python").exists():
        ignored = shutil.ignore_patterns("site-packages", "conda-meta")
        shutil.copytree(TOOLS / "training", folder / "python", symlinks=True, ignore=ignored)
    return folder


def test_agent_inside_an_episode_reaches_its_model_and_is_recorded(swemill, agent_folder, tmp_path):
    settings = " ".join(f"{name}={it}" for name, it in OFFLINE.items())
    # Its own variables must not reach the commands that it runs.
    start = "import sys; sys.path.insert(0, '/opt/agent/packages'); "
    start += "from minisweagent.run.mini import app; app()"
    command = f'{settings} /opt/agent/python/bin/python -I -c "{start}" '
    command += '--yolo --exit-immediately -m openai/any -t "$TASK"'
    swemill.env["OPENAI_API_KEY"] = "the-owners-secret"
    with model(swemill.rows(), mending, lambda _: calling(DONE)) as (url, keys):
        flags = ["--agent-folder", agent_folder, "--model", f"m@{url}", "--token-ids"]
        with swemill.serving(*flags) as server:
            words = ["--url", server.url, "--tasks", 2, command]
            output = run(sys.executable, EXAMPLES / "inside.py", *words).stdout
            with Client(server.url).episode(swemill.rows()[0]["instance_id"]) as episode:
                assert (
                    "secret" not in episode.run("env; cat /proc/*/environ /swemill/*.sh")["output"]
                )
    assert output.count("resolved after 4 turns") == 2 and "unresolved" not in output, output
    assert keys == {"Bearer the-owners-secret"}

    from harbor.models.trajectories import Trajectory

    swemill("export", "--format", "atif", "--out", tmp_path / "atif")
    found = [
        Trajectory.model_validate_json(it.read_text()) for it in tmp_path.glob("atif/*/*.json")
    ]
    steps = [it.steps[2] for it in found if it.steps[0].source == "system"]
    assert [(it.metrics.completion_token_ids, it.metrics.logprobs) for it in steps] == [
        ([7], [-1.5])
    ] * 2


def test_native_tool_calls_of_rollouts_load_in_trl_with_a_real_chat_template(swemill, tmp_path):
    import trl
    from datasets import load_dataset
    from transformers import AutoTokenizer

    with model(swemill.rows(), mending, lambda _: {"content": "Mended."}) as (url, _):
        swemill("rollout", "--model", f"native@{url}")
    file = tmp_path / "sft.jsonl"
    swemill("export", "--format=sft", "--messages=tools", "--attempts-of=native", "--out", file)
    rows = load_dataset("json", data_files=str(file), split="train", cache_dir=str(tmp_path))
    name = "HuggingFaceTB/SmolLM2-135M-Instruct"
    tokenizer = AutoTokenizer.from_pretrained(name)
    tokenizer.chat_template = (Path(trl.__file__).parent / "chat_templates/qwen3.jinja").read_text()
    settings = trl.SFTConfig(str(tmp_path), bf16=False, report_to="none", max_length=None)
    trainer = trl.SFTTrainer(name, args=settings, train_dataset=rows, processing_class=tokenizer)
    text = tokenizer.decode(trainer.train_dataset[0]["input_ids"])
    assert (
        len(rows) == 8
        and '<tool_call>\n{"name": "bash", "arguments": {"command": "git apply' in text
    )
    assert "<tool_response>\nExit status 0" in text
