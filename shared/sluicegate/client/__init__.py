"""The Python client of the HTTP API. See docs/reference/client.md."""

from sluicegate.client.asynchronous import AsyncClient
from sluicegate.client.blocking import Client

__all__ = ["AsyncClient", "Client"]
