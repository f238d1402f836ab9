"""The driver of each `Agent.kind`."""

from sluicegate_worker.agents.apps.driver import AppDriver
from sluicegate_worker.agents.driver import Driver, ModelDriver
from sluicegate_worker.agents.logged import LoggedDriver

DRIVERS: dict[str, type[Driver]] = {"model": ModelDriver, "app": AppDriver, "logged": LoggedDriver}
