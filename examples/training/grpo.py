"""Trains a model with TRL's GRPOTrainer, in the episodes of `swemill serve`."""

from __future__ import annotations

import argparse
import functools
from pathlib import Path

import torch
import trl
from transformers import AutoTokenizer

from swemill.integrations.trl import Environment, dataset


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--url", default="http://127.0.0.1:8040")
    parser.add_argument("--model", default="Qwen/Qwen3-0.6B")
    parser.add_argument("--template", type=Path, help="for a model whose own takes no tools")
    parser.add_argument("--split", default="")
    parser.add_argument("--out", default="tuned")
    parser.add_argument("--steps", type=int, default=100)
    parser.add_argument("--generations", type=int, default=8)
    parser.add_argument("--max-tokens", type=int, default=4096)
    options = parser.parse_args()
    tokenizer = AutoTokenizer.from_pretrained(options.model, padding_side="left")
    if options.template:
        tokenizer.chat_template = options.template.read_text()
    settings = trl.GRPOConfig(
        output_dir=options.out,
        max_steps=options.steps,
        num_generations=options.generations,
        per_device_train_batch_size=options.generations,
        max_completion_length=options.max_tokens,
        bf16=torch.cuda.is_available(),
        logging_steps=1,
        report_to="none",
    )
    trainer = trl.GRPOTrainer(
        options.model,
        args=settings,
        processing_class=tokenizer,
        train_dataset=dataset(options.url, split=options.split),
        environment_factory=functools.partial(Environment, options.url),
    )
    trainer.train()
    trainer.save_state()


if __name__ == "__main__":
    main()
