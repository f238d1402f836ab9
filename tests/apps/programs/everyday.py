"""Apps with the habits of real ones: timeouts, fallbacks, background work and timestamps."""

import asyncio
import contextlib
import functools
import os
import queue
import socket
import threading
import time
import urllib.error
from concurrent.futures import Future, ThreadPoolExecutor

from plain import complete, post

pool = ThreadPoolExecutor(4)
kept = []


def impatient(how):
    try:
        if how == "hangs up":
            socket.setdefaulttimeout(0.5)
            return complete(how)["content"]
        return pool.submit(complete, how).result(timeout=0.5)["content"]
    except OSError:
        return "Sorry, try later."
    finally:
        socket.setdefaulttimeout(None)


def embeds(question):
    for _ in range(2):
        with contextlib.suppress(OSError):
            post("embeddings", input=question)
            break
    return complete(question)["content"]


def retrieves(question):
    context = {"role": "system", "content": "Context: the shop shuts at ten."}
    return complete([context, {"role": "user", "content": question}])["content"]


async def leaves_work(how):
    """What one episode leaves behind calls the model in the middle of the next."""
    go, done = threading.Event(), threading.Event()

    def summarise():
        go.wait()
        with contextlib.suppress(OSError):
            complete(f"summary of {how}")
        done.set()

    async def later():
        await asyncio.to_thread(go.wait)
        await asyncio.to_thread(summarise)

    if kept:
        earlier_go, earlier_done, _ = kept.pop()
        earlier_go.set()
        await asyncio.to_thread(earlier_done.wait)
    reply = await asyncio.wrap_future(pool.submit(complete, how))
    starts = {
        "thread": threading.Thread(target=summarise).start,
        "pool": lambda: pool.submit(summarise),
        "task": lambda: asyncio.create_task(later()),
    }
    if how in starts:
        kept.append((go, done, starts[how]()))
    return {"said": reply["content"], "process": os.getpid()}


@functools.cache
def requests():
    def serve():
        while True:
            question, future = waiting.get()
            try:
                future.set_result(complete(question)["content"])
            except OSError:
                future.set_result("Sorry.")

    waiting = queue.Queue()
    threading.Thread(target=serve, daemon=True).start()
    return waiting


def has_a_queue(question):
    requests().put((question, future := Future()))
    return future.result()


def leaks(how):
    key = os.environ["TEAM_SEARCH_TOKEN"]
    if how == "raises":
        print("using", key)
        raise ValueError(f"bad key {key}")
    if how == "is told":
        try:
            post("embeddings", input="echo")
        except urllib.error.HTTPError as error:
            return error.read().decode()[::-1]  # Only the proxy could have taken it out.
    return {"said": complete(f"search with {key}")["content"], "key": key}


def fills_memory(question):
    if kept:
        return "still full"
    if question == "fill":
        kept.append("all of it")
        raise RuntimeError("no answer") from MemoryError()
    return question


def stamped(messages):
    stamp = {"role": "system", "content": f"It is {time.time()}."}
    context = {"role": "user", "content": f"context {len(messages)}"}
    complete([stamp, context])
    complete([stamp, context, messages[-1]])
    return complete([stamp, *messages])["content"]
