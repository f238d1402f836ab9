"""Where one of an app's processes finds the proxy."""

import os
import secrets
from collections.abc import Collection
from dataclasses import dataclass, field

from sluicegate.core.errors import Unusable
from sluicegate_worker.agents.apps.proxy.swap import Swap
from sluicegate_worker.agents.apps.proxy.wire import Provider
from sluicegate_worker.agents.apps.python_host import UNMARKED


@dataclass(slots=True, eq=False)
class Address:
    port: int
    providers: Collection[Provider]
    replaces: str | None
    token: str = field(default_factory=lambda: secrets.token_hex(16))
    swap: Swap | None = None
    """That of the episode that its process is playing."""
    refusal: Unusable | None = None
    """A provider refused the key of a call that was passed on, perhaps while the app was being imported."""

    @property
    def key(self) -> str:
        return f"sk-sluicegate-{self.token}"

    def variables(self) -> dict[str, str]:
        bypassed = os.environ.get("no_proxy") or os.environ.get("NO_PROXY")
        direct = "*" if bypassed == "*" else ",".join(filter(None, [bypassed, "127.0.0.1"]))
        variables = {"NO_PROXY": direct, "no_proxy": direct}
        for provider in self.providers:
            url = f"http://127.0.0.1:{self.port}/{self.token}/{UNMARKED}/{provider.root}"
            variables |= dict.fromkeys(provider.url_variables, url) | {provider.key_variable: self.key}
        return variables
