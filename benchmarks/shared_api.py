"""What waiting clients and wrong bodies cost the API, on Linux: `python -m benchmarks.shared_api`."""

import contextlib
import re
import socket
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks.rig import Rig, cpu_seconds, rig
from sluicegate.files.limits import MAX_UPLOAD_BYTES, MIB
from tests.support.cluster import Api

CLIENTS = 300
SECONDS = 15
ROOM = MAX_UPLOAD_BYTES - 1000


def repeated(item: bytes) -> bytes:
    return (item + b",") * (ROOM // (len(item) + 1) - 1) + item


CASE = b'{"input":"%s","target":"yes"}' % (b"Is this a question? " * 34)
WRONG_BODIES: dict[str, Callable[[], bytes]] = {
    "numbers for cases": lambda: b'{"agent":"m","cases":[%s]}' % repeated(b"1"),
    "too many empty cases": lambda: b'{"agent":"m","cases":[%s]}' % repeated(b"{}"),
    "a misspelt field in every case": lambda: (
        b'{"agent":"m","cases":[%s]}' % repeated(CASE.replace(b"input", b"imput"))
    ),
    "one mistake, in the last case": lambda: b'{"agent":"m","cases":[%s,{"tags":1}]}' % repeated(CASE),
    "one text for a name": lambda: b'{"agent":"m","suite":"%s"}' % (b"x" * ROOM),
}


def share_of_a_core(fleet: Rig) -> float:
    time.sleep(3)
    before = cpu_seconds(fleet.api_process.pid)
    time.sleep(SECONDS)
    return (cpu_seconds(fleet.api_process.pid) - before) / SECONDS


def seconds_for(api: Api, path: str) -> float:
    began = time.monotonic()
    api.read(path)
    return time.monotonic() - began


@contextlib.contextmanager
def held(fleet: Rig, run_ids: list[str], seconds: int = 60) -> Iterator[list[socket.socket]]:
    with contextlib.ExitStack() as stack:
        address = ("127.0.0.1", fleet.api_process.port)
        callers = [stack.enter_context(socket.create_connection(address)) for _ in run_ids]
        for caller, run_id in zip(callers, run_ids, strict=True):
            caller.sendall(f"GET /runs/{run_id}?wait={seconds} HTTP/1.1\r\nHost: localhost\r\n\r\n".encode())
        yield callers


def waiting(fleet: Rig) -> None:
    run_ids = [fleet.submit(1)["id"] for _ in range(CLIENTS)]
    print(f"nobody waits: {share_of_a_core(fleet):.1%} of a core")
    with held(fleet, run_ids):
        print(f"{CLIENTS} wait: {share_of_a_core(fleet):.1%} of a core")
        print(f"/readyz: {max(seconds_for(fleet.api, '/readyz') for _ in range(10)):.2f} s")
    print(f"once they have hung up: {share_of_a_core(fleet):.1%} of a core")
    before = cpu_seconds(fleet.api_process.pid)
    with held(fleet, run_ids, seconds=30) as callers:
        for caller in callers:
            caller.recv(1)
    share = (cpu_seconds(fleet.api_process.pid) - before) / 30
    print(f"{CLIENTS} ask, wait 30 s and are answered: {share:.1%} of a core")


def peak_bytes(pid: int) -> int:
    return int(re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[0]) * 1024


def wrong_body(fleet: Rig, name: str, body: bytes) -> None:
    pid = fleet.api_process.pid
    Path(f"/proc/{pid}/clear_refs").write_text("5")  # The peak starts again from what it holds.
    memory, cpu, slowest = peak_bytes(pid), cpu_seconds(pid), 0.0
    with ThreadPoolExecutor() as pool, Api(fleet.api_process.url) as other:
        posted = pool.submit(other.post, "/runs", content=body)
        while not posted.done():
            slowest = max(slowest, seconds_for(fleet.api, "/healthz"))
            time.sleep(0.05)
    print(
        f"{name}, {len(body) / MIB:.0f} MiB: {posted.result().status_code} after "
        f"{cpu_seconds(pid) - cpu:.1f} s of CPU; memory {(peak_bytes(pid) - memory) / len(body):.1f}x; "
        f"/healthz {slowest:.2f} s"
    )


def main() -> None:
    with rig(workers=0) as fleet:
        waiting(fleet)
        for name, body in WRONG_BODIES.items():
            wrong_body(fleet, name, body())


if __name__ == "__main__":
    main()
