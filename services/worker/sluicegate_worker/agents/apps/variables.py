"""The variables that an app's process gets, over the worker's own."""

import os
import re

from sluicegate.core.errors import Unusable
from sluicegate.specs.app import CodeApp
from sluicegate.specs.variables import VARIABLE
from sluicegate_worker.agents.apps.proxy.address import Address
from sluicegate_worker.agents.apps.proxy.stand_ins import stand_in_keys


def variables_for(app: CodeApp, address: Address | None) -> dict[str, str]:
    """It has an `address` if its model is swapped."""
    swapped = stand_in_keys(app) | address.variables() if address else {}
    own = {name: VARIABLE.sub(_value_of, text) for name, text in app.env.items()}
    return swapped | own | (app.checkout.variables if app.checkout else {})


def _value_of(named: re.Match[str]) -> str:
    if not (value := os.environ.get(named[1])):
        raise Unusable(f"the app's `env` names the variable {named[1]}, which is not set on the worker")
    return value
