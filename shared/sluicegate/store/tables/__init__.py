"""The tables. docs/reference/data.md describes them for people who query with SQL."""

from sluicegate.store.tables.columns import ACTIVE, UNFINISHED, now, table_of
from sluicegate.store.tables.deployments import (
    CanaryRow,
    DeploymentChangeRow,
    DeploymentGateRow,
    GateSpecRow,
    WatchRow,
)
from sluicegate.store.tables.gates import GateCaseRow, GateRow, ReviewedPlaysRow, ReviewRow, TryRow
from sluicegate.store.tables.requests import DeliveryRow, EventRow, HiddenUrlRow, IdempotencyKeyRow
from sluicegate.store.tables.runs import EpisodeRow, EpisodeTagRow, RunRow, TagScoreRow, TallyRow, TurnRow
from sluicegate.store.tables.suites import CaseRow, ImageRow, SuiteImageRow, SuiteRow

__all__ = [
    "ACTIVE",
    "UNFINISHED",
    "CanaryRow",
    "CaseRow",
    "DeliveryRow",
    "DeploymentChangeRow",
    "DeploymentGateRow",
    "EpisodeRow",
    "EpisodeTagRow",
    "EventRow",
    "GateCaseRow",
    "GateRow",
    "GateSpecRow",
    "HiddenUrlRow",
    "IdempotencyKeyRow",
    "ImageRow",
    "ReviewRow",
    "ReviewedPlaysRow",
    "RunRow",
    "SuiteImageRow",
    "SuiteRow",
    "TagScoreRow",
    "TallyRow",
    "TryRow",
    "TurnRow",
    "WatchRow",
    "now",
    "table_of",
]
