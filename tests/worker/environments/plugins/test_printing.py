import asyncio

from sluicegate_worker.environments.plugins.printing import relay

KEY = "sk-Zq81mVt0pLx7Rw3NcYb5"


async def test_a_key_that_arrives_in_pieces_is_redacted_and_other_bytes_are_kept(capfdbinary, monkeypatch):
    monkeypatch.setenv("SEARCH_API_KEY", KEY)
    printed = asyncio.StreamReader()
    relaying = asyncio.create_task(relay(printed))
    for byte in f"é {KEY}\n".encode() + b"\xff no end of line":
        printed.feed_data(bytes([byte]))
        await asyncio.sleep(0)
    printed.feed_eof()
    await relaying
    assert capfdbinary.readouterr().err == "é [redacted]\n".encode() + b"\xff no end of line"
