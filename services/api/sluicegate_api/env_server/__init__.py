"""Serves one of sluicegate's environments over the OpenEnv protocol."""

from sluicegate_api.env_server.app import create_env_app

__all__ = ["create_env_app"]
