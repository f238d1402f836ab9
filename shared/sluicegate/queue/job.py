"""What is queued. It is apart from the queue so that planning a gate needn't import Redis's client."""

from typing import NamedTuple


class Job(NamedTuple):
    """The arguments of an arq job, whose id is the episode's."""

    lane_id: str
    run_id: str
    episode_id: str
