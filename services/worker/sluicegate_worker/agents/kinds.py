"""The driver of each `Agent.kind`."""

from sluicegate_worker.agents.apps.driver import AppDriver
from sluicegate_worker.agents.driver import Driver, ModelDriver

DRIVERS: dict[str, type[Driver]] = {"model": ModelDriver, "app": AppDriver}
