"""An app as the agent in service."""

import pytest

from tests.api.test_api_own_gates import QUICK, own_gate, put


@pytest.mark.parametrize(("reuse", "is_reused"), [({}, False), ({"reuse": "7d"}, True)])
def test_an_app_at_a_url_is_played_afresh_unless_its_gate_says_otherwise(
    apps_api, upstream, reuse, is_reused
):
    app, name = {"url": f"{upstream.url}/ask", "answer": "$.result.text"}, f"url-{is_reused}"
    put(apps_api, name, agent={"app": app}, gate=QUICK | reuse)
    for version in "12":
        gate = own_gate(apps_api, name, {"app": app | {"version": version}})
    assert bool(gate["reused"]) == is_reused
