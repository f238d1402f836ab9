"""A new protocol is one module and one line in `WIRES`."""

from types import SimpleNamespace

import aiohttp

from sluicegate.store.plays.turns import Play, Turn
from sluicegate_worker.agents.apps.clock import AppClock
from sluicegate_worker.agents.apps.proxy.server import Proxy
from sluicegate_worker.agents.apps.proxy.swap import Swap
from sluicegate_worker.agents.apps.proxy.wire import Provider, Wire, json_response
from sluicegate_worker.agents.apps.proxy.wires import WIRES
from sluicegate_worker.models.types import ChatRequest, Reply


class Acme(Provider):
    root = "acme"
    url_variables = ("ACME_URL",)
    key_variable = "ACME_KEY"
    usual_url = "http://127.0.0.1:1"

    def error_body(self, status, message, code):
        return {"oops": message}


class Say(Wire):
    provider = Acme()
    path = "v2/say"

    def request_in(self, body):
        return ChatRequest([{"role": "user", "content": body["text"]}], settings={})

    def response_to(self, body, answered):
        return json_response({"said": answered.reply.text})


async def test_a_new_wire_gets_variables_errors_recording_and_passing_on(upstream, monkeypatch):
    async def call(agent, request, waiter):
        return Reply({"role": "assistant", "content": request.messages[0]["content"].upper()})

    async def save():
        pass

    monkeypatch.setenv("ACME_URL", f"{upstream.url}/real")
    monkeypatch.setenv("ACME_KEY", "the-key-for-acme")
    play = Play(Turn("opening", []))
    journal, run = (
        SimpleNamespace(play=play, add=play.add, save=save),
        SimpleNamespace(spec=SimpleNamespace(agent=None)),
    )
    proxy = Proxy([*WIRES, Say])
    address = await proxy.open_address(None)
    address.swap = Swap(SimpleNamespace(journal=journal, run=run, call=call), AppClock(), "00000000")
    address.swap.begin_turn()
    variables = address.variables()
    async with aiohttp.ClientSession(headers={"x-key": variables["ACME_KEY"]}) as session:

        async def post(path, **body):
            async with session.post(f"{variables['ACME_URL']}/{path}", json=body) as response:
                return await response.json()

        assert await post("v2/say", text="hi") == {"said": "HI"}
        assert "malformed" in (await post("v2/say"))["oops"]
        assert await post("v2/embeddings", input="a") == {"data": [{"embedding": [0.5]}]}
    await proxy.close()
    assert [turn.detail("sent") for turn in play.app_calls] == [[{"role": "user", "content": "hi"}]]
    [(path, headers, _)] = upstream.seen
    assert (path, headers["x-key"]) == ("/real/v2/embeddings", "the-key-for-acme")
