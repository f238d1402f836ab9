"""Version 1 of the task generator. Any change to what a seed gives, or to what passes, is a new version."""

from sluicegate.envs.release.generated.assembly import family_of, generate

__all__ = ["family_of", "generate"]
