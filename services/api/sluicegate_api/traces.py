"""Links from stored trace ids to Jaeger."""

from typing import TypeVar

from sluicegate.resources import EpisodeSummary, Submitted
from sluicegate.settings import Settings

Traced = TypeVar("Traced", bound=Submitted | EpisodeSummary)


def with_trace_url(settings: Settings, resource: Traced) -> Traced:
    if settings.jaeger_url and resource.trace_id:
        resource.trace_url = f"{settings.jaeger_url.rstrip('/')}/trace/{resource.trace_id}"
    return resource
