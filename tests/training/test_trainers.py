"""What trainers and Harbor make of attempts."""

import json
import sys

from programs import PROJECT, run

EXAMPLES = PROJECT / "examples/training"
MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


def history(folder, key):
    state = json.loads((folder / "trainer_state.json").read_text())
    return [step[key] for step in state["log_history"] if key in step]


def test_trl_fine_tunes_on_the_rollouts_with_falling_loss(swemill, tmp_path):
    swemill("export", "--format", "sft", "--out", tmp_path / "sft.jsonl")
    run(sys.executable, EXAMPLES / "sft.py", "sft.jsonl", "--steps", 8, cwd=tmp_path)
    losses = history(tmp_path / "tuned", "loss")
    print(losses)
    assert len(losses) == 8 and max(losses[-2:]) < min(losses[:2])


def test_trl_takes_a_step_on_the_pairs_and_datasets_keeps_the_tool_calls(swemill, tmp_path):
    from datasets import load_dataset
    from trl import DPOConfig, DPOTrainer

    def dataset(name, *flags):
        swemill("export", "--out", tmp_path / name, *flags)
        files, cache = str(tmp_path / name), str(tmp_path / "cache")
        return load_dataset("json", data_files=files, split="train", cache_dir=cache)

    row = dataset("tools.jsonl", "--format=sft", "--messages=tools")[0]
    assert row["messages"][1]["tool_calls"][0]["function"]["arguments"] == {"command": "ls"}
    settings = DPOConfig(
        str(tmp_path), max_steps=1, per_device_train_batch_size=1, bf16=False, report_to="none"
    )
    trainer = DPOTrainer(MODEL, args=settings, train_dataset=dataset("dpo.jsonl", "--format=dpo"))
    # Before any update, the model is its own reference.
    assert abs(trainer.train().training_loss - 0.693) < 0.01


def test_trl_takes_its_rewards_from_the_server(swemill, tmp_path):
    sys.path.append(str(EXAMPLES))
    from programs import fixing
    from reward import Resolved

    from swemill import Client

    row = swemill.rows()[0]
    answers = [[{"content": f"```bash\n{it}\n```"}] for it in (fixing(row), "touch notes")]
    with swemill.serving() as server:
        assert Resolved(Client(server.url))(answers, [row["instance_id"]] * 2) == [1, 0]
        flags = ["--url", server.url, "--steps", 1, "--generations", 2, "--max-tokens", 8]
        run(sys.executable, EXAMPLES / "reward.py", *flags, cwd=tmp_path)
    assert history(tmp_path / "tuned", "rewards/resolved/mean") == [0]


def test_harbor_reads_every_trajectory(swemill, tmp_path):
    from harbor.models.trajectories import Trajectory

    swemill("export", "--format", "atif", "--out", tmp_path / "atif")
    found = [
        Trajectory.model_validate_json(it.read_text()) for it in tmp_path.glob("atif/*/*.json")
    ]
    assert [len(it.steps) for it in found] == [4] * 24
