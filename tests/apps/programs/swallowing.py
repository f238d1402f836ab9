"""Apps that answer without their retrieval when it fails."""

import contextlib
import os
import sys

import httpx
from plain import ask, post

SEARCH = {
    "url": f"{os.environ['SEARCH_URL']}/embeddings",
    "json": {"input": "locked"},
    "headers": {"authorization": f"Bearer {os.environ['VOYAGE_API_KEY']}"},
}


async def answer(question):
    with contextlib.suppress(Exception):
        if question == "async":
            async with httpx.AsyncClient(verify=False) as client:
                await client.post(**SEARCH)
        elif question == "any key":
            httpx.post(**SEARCH | {"json": {"input": "open"}}, verify=False)
        elif question == "passed on":
            post("embeddings", input="locked")
        elif question == "own address":
            post("embeddings", os.environ["OWN_BASE_URL"], input="locked")
        else:
            httpx.post(**SEARCH, verify=False)
    return ask(question)


if __name__ == "__main__":
    sys.stdin.read()
    print(ask("command"))
