"""The ways to give a side, by their model in the request."""

from collections.abc import Mapping

from sluicegate.core.values import Spec
from sluicegate.gates.sides import agent, deployment, earlier_baseline, results, stored_run
from sluicegate.gates.sides.protocol import LookUp
from sluicegate.specs.agent import Agent
from sluicegate.specs.requests import DeploymentSide, GateBaselineSide, ResultsSide, RunSide

SideKinds = Mapping[type[Spec], LookUp]

SIDE_KINDS: SideKinds = {
    Agent: agent.look_up,
    DeploymentSide: deployment.look_up,
    RunSide: stored_run.look_up,
    GateBaselineSide: earlier_baseline.look_up,
    ResultsSide: results.look_up,
}
