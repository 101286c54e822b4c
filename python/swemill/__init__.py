"""A client for `swemill serve`."""

from swemill.client import Client, Episode, Refused
from swemill.types import Flag, Grade, Output, Reward, Task

__all__ = ["Client", "Episode", "Flag", "Grade", "Output", "Refused", "Reward", "Task"]
