"""Fine-tunes a model with TRL on what `swemill export --format sft` wrote."""

from __future__ import annotations

import argparse

import torch
from datasets import load_dataset
from trl import SFTConfig, SFTTrainer


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("conversations")
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--out", default="tuned")
    parser.add_argument("--steps", type=int, default=100)
    parser.add_argument("--learning-rate", type=float, default=1e-4)
    parser.add_argument("--max-length", type=int, default=8192)
    options = parser.parse_args()
    settings = SFTConfig(
        output_dir=options.out,
        max_steps=options.steps,
        learning_rate=options.learning_rate,
        max_length=options.max_length,
        per_device_train_batch_size=1,
        bf16=torch.cuda.is_available(),
        logging_steps=1,
        report_to="none",
    )
    rows = load_dataset("json", data_files=options.conversations, split="train")
    if "train" in rows["split"]:
        rows = rows.filter(lambda row: row["split"] == "train")
    trainer = SFTTrainer(model=options.model, args=settings, train_dataset=rows)
    trainer.train()
    trainer.save_model()
    trainer.save_state()


if __name__ == "__main__":
    main()
