"""A request's URL is stored and shown, so its query may hold no key."""

import pytest
from pydantic import ValidationError

from sluicegate.config import Config
from sluicegate.specs.agent import Agent
from sluicegate.specs.mcp import McpChoice

KEY = "Zk3vQ9xT7bLm2RwY8dHs=="
REQUESTS = [lambda url: Agent(app=url).app, lambda url: McpChoice(url=url)]


@pytest.mark.parametrize("requested", REQUESTS)
@pytest.mark.parametrize("query", ["api_key=1", f"code={KEY}", f"v=2&SIG={KEY}"])
def test_a_key_is_refused_without_being_repeated(requested, query):
    with pytest.raises(ValidationError) as refusal:
        requested(f"http://localhost/ask?{query}")
    [error] = refusal.value.errors()
    assert "query, as it is stored" in error["msg"] and query not in error["msg"]


@pytest.mark.parametrize("requested", REQUESTS)
@pytest.mark.parametrize("query", ["code=en", f"tenant={KEY}"])
def test_other_settings_pass(requested, query):
    assert requested(f"http://localhost/ask?{query}").url.endswith(query)


def test_the_operators_config_may_hold_a_signed_url():
    url = f"http://localhost/ask?sig={KEY}"
    assert Config(apps={"bot": {"url": url}}).apps["bot"].url == url
