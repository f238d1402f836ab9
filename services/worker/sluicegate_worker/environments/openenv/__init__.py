"""Plays episodes on OpenEnv servers, speaking the protocol directly."""

from sluicegate_worker.environments.openenv.client import OpenEnvClient

__all__ = ["OpenEnvClient"]
