"""A client for `swemill serve`."""

from swemill.async_client import AsyncClient, AsyncEpisode
from swemill.client import Client, Episode, NoReward, Refused, reward_of
from swemill.types import Flag, Grade, Output, Reward, Submitted, Task, Trajectory

__all__ = [
    "AsyncClient",
    "AsyncEpisode",
    "Client",
    "Episode",
    "Flag",
    "Grade",
    "NoReward",
    "Output",
    "Refused",
    "Reward",
    "Submitted",
    "Task",
    "Trajectory",
    "reward_of",
]
