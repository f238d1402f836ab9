import asyncio
import tracemalloc

import pytest
from yarl import URL

from sluicegate.agents.providers import target_of
from sluicegate.config import Config
from sluicegate.core.errors import Unusable
from sluicegate.specs.agent import Agent
from sluicegate.store.plays.turns import Turn, without_copy
from sluicegate_worker.models import litellm_route
from sluicegate_worker.models.http import Http


async def test_replies_that_never_end_take_bounded_memory():
    async def endless(reader, writer):
        await reader.readuntil(b"\r\n\r\n")
        writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
        try:
            while not writer.is_closing():
                writer.write(chunk)
                await writer.drain()
                await asyncio.sleep(0)
        except OSError:
            pass
        finally:
            writer.close()

    chunk, http = b"x" * 2**17, Http(120)
    async with await asyncio.start_server(endless, "127.0.0.1", 0) as server:
        url = URL(f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}")
        tracemalloc.start()
        try:
            calls = (http.send("POST", url, {}, b"") for _ in range(32))
            failures = await asyncio.gather(*calls, return_exceptions=True)
            _, peak = tracemalloc.get_traced_memory()
        finally:
            tracemalloc.stop()
            await http.close()
    assert {failure.detail for failure in failures} == {"the reply is larger than 16 MiB"}
    assert peak < (64 + 32 * 2) * 2**20


def test_an_answer_is_stored_once_and_reads_as_it_did():
    message = {"role": "assistant", "content": "word " * 1000}
    step = {
        "name": "answer",
        "arguments": {"text": message["content"]},
        "reward": 1,
        "done": True,
        "observation": None,
    }
    old, new = (Turn("reply", [message], [each]) for each in (step, without_copy(step, message)))
    assert "word" not in str(new.steps)
    assert list(new.full_steps()) == list(old.full_steps())


def test_vertex_without_its_extra_names_it(monkeypatch):
    monkeypatch.setattr(litellm_route, "find_spec", lambda name: None)
    with pytest.raises(Unusable, match=r"pip install 'sluicegate\[vertex\]'"):
        litellm_route.LitellmRoute(target_of(Agent(model="vertex_ai/gemini-2.5-pro"), Config()), Http(1))
