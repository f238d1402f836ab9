"""Whether a gate's sides are two names at one address, where a server may answer both with one model."""

from collections.abc import Sequence

from yarl import URL

from sluicegate.agents.providers import calls_model, scripted_name, target_of
from sluicegate.config import Config
from sluicegate.gates.sides.protocol import GateSide
from sluicegate.specs.agent import Agent

_LOOPBACK = ("localhost", "127.0.0.1", "::1", "0.0.0.0")


def share_address(sides: Sequence[GateSide], config: Config) -> bool:
    agents = [Agent.model_validate(side.agent) for side in sides if side.agent]
    if len({agent.model for agent in agents}) < 2:
        return False
    baseline, candidate = (_address(agent, config) for agent in agents)
    return baseline is not None and baseline == candidate


def _address(agent: Agent, config: Config) -> object:
    """`None` where sluicegate calls no server."""
    if scripted_name(agent) is not None or not calls_model(agent, config):
        return None
    if agent.endpoint is not None and agent.endpoint not in config.endpoints:
        return agent.endpoint  # A stored run's, which the operator has removed since.
    base_url = target_of(agent, config).base_url
    if base_url is None:
        provider, slash, _ = agent.model.partition("/")
        return ("provider", provider if slash else "openai")
    url = URL(base_url)
    return (
        "localhost" if url.host in _LOOPBACK else url.host,
        url.port,
        url.path.rstrip("/").removesuffix("/v1"),
    )
