"""The watches' metrics. They are read from SQL at each scrape, so that every replica gives the same."""

from typing import get_args

from prometheus_client import CollectorRegistry, Gauge, generate_latest

from sluicegate.deployments.watches import drift_by_name
from sluicegate.resources.watches import Health
from sluicegate.store.database import Database
from sluicegate_api.deploying.findings import settle_checks


async def watch_metrics(database: Database) -> bytes:
    await settle_checks(database)
    async with database.read() as session:
        watched = await drift_by_name(session)
    if not watched:
        return b""
    registry = CollectorRegistry()
    drifted = Gauge(
        "sluicegate_deployment_drifted",
        "1 from an alarm until the next healthy check.",
        ["deployment"],
        registry=registry,
    )
    health = Gauge(
        "sluicegate_deployment_health",
        "1 for the status that a watched deployment has.",
        ["deployment", "status"],
        registry=registry,
    )
    for name, drift in watched.items():
        drifted.labels(name).set(bool(drift.causes))
        for status in get_args(Health):
            health.labels(name, status).set(status == drift.status)
    return generate_latest(registry)
