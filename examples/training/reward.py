"""A reward function for TRL's GRPOTrainer, and a run with it against `swemill serve`.

The model answers with one script, which is run in an episode of the task and then graded.
"""

from __future__ import annotations

import argparse
import re
import warnings
from concurrent.futures import ThreadPoolExecutor

from swemill import Client, Refused

SCRIPT = re.compile(r"^```(?:bash|sh)\n(.*?)^```", re.DOTALL | re.MULTILINE)
REQUEST = "\n\nAnswer with one `bash` block that mends this in the repository."


class Resolved:
    """1 or 0 for each completion. A fault of the server's is None, and no zero."""

    __name__ = "resolved"

    def __init__(self, client: Client) -> None:
        self.client = client

    def __call__(
        self, completions: list[list[dict[str, str]]], instance_id: list[str], **_: object
    ) -> list[float | None]:
        with ThreadPoolExecutor(16) as pool:
            return list(pool.map(self.one, instance_id, [it[-1]["content"] for it in completions]))

    def one(self, instance_id: str, answer: str) -> float | None:
        try:
            with self.client.episode(instance_id) as episode:
                for script in SCRIPT.findall(answer)[-1:]:
                    episode.run(script)
                return episode.submit()["reward"]
        except (Refused, OSError) as fault:
            warnings.warn(f"{instance_id} gets no reward: {fault}", stacklevel=1)
            return None


def main() -> None:
    import torch
    from datasets import Dataset
    from trl import GRPOConfig, GRPOTrainer

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--url", default="http://127.0.0.1:8040")
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--split", default="")
    parser.add_argument("--out", default="tuned")
    parser.add_argument("--steps", type=int, default=100)
    parser.add_argument("--generations", type=int, default=8)
    parser.add_argument("--max-tokens", type=int, default=1024)
    options = parser.parse_args()
    client = Client(options.url)
    rows = [
        {
            "prompt": [{"role": "user", "content": task["problem_statement"] + REQUEST}],
            "instance_id": task["instance_id"],
        }
        for task in client.tasks(horizon="short", split=options.split)
    ]
    settings = GRPOConfig(
        output_dir=options.out,
        max_steps=options.steps,
        num_generations=options.generations,
        per_device_train_batch_size=options.generations,
        max_completion_length=options.max_tokens,
        bf16=torch.cuda.is_available(),
        logging_steps=1,
        report_to="none",
    )
    trainer = GRPOTrainer(
        options.model, Resolved(client), args=settings, train_dataset=Dataset.from_list(rows)
    )
    trainer.train()
    trainer.save_state()


if __name__ == "__main__":
    main()
