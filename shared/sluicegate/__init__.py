"""May this new model ship? The public surface is these names, and the models that the client uses."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from sluicegate.client import AsyncClient as AsyncClient
    from sluicegate.client import Client as Client
    from sluicegate.core.case import Case as Case
    from sluicegate.core.episode.environment import Action as Action
    from sluicegate.core.episode.environment import ActionSpec as ActionSpec
    from sluicegate.core.episode.environment import Environment as Environment
    from sluicegate.core.episode.environment import Transition as Transition
    from sluicegate.core.episode.trajectory import Score as Score
    from sluicegate.core.episode.trajectory import Scorer as Scorer
    from sluicegate.core.episode.trajectory import Step as Step
    from sluicegate.core.episode.trajectory import StopReason as StopReason
    from sluicegate.core.episode.trajectory import Trajectory as Trajectory
    from sluicegate.core.errors import AccessDenied as AccessDenied
    from sluicegate.core.errors import Conflict as Conflict
    from sluicegate.core.errors import InvalidInput as InvalidInput
    from sluicegate.core.errors import NotFound as NotFound
    from sluicegate.core.errors import SluicegateError as SluicegateError
    from sluicegate.core.errors import Unavailable as Unavailable
    from sluicegate.core.values import Options as Options
    from sluicegate.stats import Decision as Decision
    from sluicegate.stats import compare as compare
    from sluicegate.stats.policy import Policy as Policy
    from sluicegate.stats.policy import Signal as Signal

# Imported on first use, so that the command starts quickly.
_EXPORTS = {
    "client": ["AsyncClient", "Client"],
    "core.case": ["Case"],
    "core.episode.environment": ["Action", "ActionSpec", "Environment", "Transition"],
    "core.errors": ["AccessDenied", "Conflict", "InvalidInput", "NotFound", "SluicegateError", "Unavailable"],
    "stats": ["Decision", "compare"],
    "stats.policy": ["Policy", "Signal"],
    "core.episode.trajectory": ["Score", "Scorer", "Step", "StopReason", "Trajectory"],
    "core.values": ["Options"],
}
_MODULE_OF = {name: module for module, names in _EXPORTS.items() for name in names}

if not TYPE_CHECKING:
    __all__ = sorted(_MODULE_OF)

    def __getattr__(name: str) -> Any:
        if name not in _MODULE_OF:
            raise AttributeError(f"module 'sluicegate' has no attribute {name!r}")
        return getattr(import_module(f"sluicegate.{_MODULE_OF[name]}"), name)
