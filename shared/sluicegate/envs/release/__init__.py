"""The `release` environment: read the evidence, fill in a release package, pick a channel."""

from sluicegate.envs.release.environment import ReleaseEnvironment, ReleaseProfile
from sluicegate.envs.release.options import ReleaseOptions

__all__ = ["ReleaseEnvironment", "ReleaseOptions", "ReleaseProfile"]
