"""The driver of each `Agent.kind`."""

from sluicegate_worker.agents.driver import Driver, ModelDriver

DRIVERS: dict[str, type[Driver]] = {"model": ModelDriver}
