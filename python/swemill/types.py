"""What the server answers. Its /openapi.json describes each field."""

from __future__ import annotations

from typing import Any, Literal, TypedDict

Verdict = Literal["resolved", "unresolved", "patch_failed", "timeout", "no_prediction", "error"]


class Task(TypedDict):
    instance_id: str
    repo: str
    language: str
    family: str
    split: str | None
    problem_statement: str
    problem_statements: list[str]
    test_command: str
    labels: list[str]
    horizon: Literal["short", "medium", "long"]
    difficulty: Literal["easy", "medium", "hard"]
    attempts: int
    pass_rate: float | None
    test_strength: float | None


class Flag(TypedDict):
    kind: str
    path: str | None


class Reward(TypedDict):
    """`reward` and `partial` are None for `error`, which must not be trained on."""

    instance_id: str
    verdict: Verdict
    reward: int | None
    partial: float | None
    flags: list[Flag]


class Submitted(Reward):
    model_faults: int


class Trajectory(TypedDict):
    turns: list[dict[str, Any]]
    model_faults: int


class Grade(Reward):
    """It names hidden tests, so it is for the trainer and not for the agent."""

    failed: list[str]
    missing: list[str]
    failed_checks: list[str]
    discarded: list[str]
    detail: str | None
    cached: bool
    seconds: float | None
    checks_version: int


class Output(TypedDict):
    output: str
    exit_code: int | None
    stopped: str | None
    session_ended: bool
    stopped_before: str | None
    seconds: float
