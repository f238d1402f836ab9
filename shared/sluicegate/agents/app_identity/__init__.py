"""Tells whether an app is still the one that a run or a deployment named."""

from sluicegate.agents.app_identity.identity import identity_of, require_known_files

__all__ = ["identity_of", "require_known_files"]
