"""The id of the task set, since verifiers takes only a module at the top level."""

from swemill.integrations.verifiers import Harness, Taskset

__all__ = ["Harness", "Taskset"]
