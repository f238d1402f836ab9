"""Which of the workers' variables a request may name. It also names the server that is sent their values."""

from collections.abc import Iterable

from sluicegate.core.errors import InvalidInput
from sluicegate.resources.callers import RIGHTS
from sluicegate.settings import Settings


def check_variables(settings: Settings, names: Iterable[str], field: str) -> None:
    refused = [name for name in names if name not in settings.key_variables]
    if not refused or RIGHTS.get().is_owner:
        return
    advice = "the operator can add it to SLUICEGATE_KEY_VARIABLES, or name it in the config"
    if not (settings.database_url or settings.redis_url):
        advice += (
            ". If the server is your own, set SLUICEGATE_DATA_DIR to its data folder: "
            "the command and the client may then name any"
        )
    raise InvalidInput(f"a request can't name the variable {refused[0]}; {advice}", field=field)
