"""A run's pages at 100,000 episodes against 10,000, with 1,000 tags: `python -m benchmarks.pages`.

It opens the two runs in turns, on PostgreSQL and SQLite, and compares the medians of 51 looks.
"""

import asyncio
import statistics
import tempfile
import time
from contextlib import ExitStack

from sqlalchemy import update
from sqlmodel import col

from sluicegate.store.database import Database
from sluicegate.store.events import record_event
from sluicegate.store.tables import EpisodeRow, RunRow
from tests.support.cluster import Api, Cluster
from tests.support.services import Postgres, Redis

SIZES = (10_000, 100_000)
TAGS = 1000
LOOKS = 51
SECONDS_AFTER_THE_END = 15


def ended_run(api: Api, database_url: str, episodes: int) -> str:
    """Each case has one of the small tags, and those in the second half share one more."""
    cases = [
        {"input": "?", "target": "!", "tags": [f"tag-{n % (TAGS - 1)}", *["late"] * (2 * n >= episodes)]}
        for n in range(episodes)
    ]
    agent = {"model": "never-called", "base_url": str(api.base_url)}
    run_id: str = api.submit("/runs", {"agent": agent, "cases": cases})["id"]
    asyncio.run(_score(Database(database_url), run_id))
    return run_id


async def _score(database: Database, run_id: str) -> None:
    """In place of a worker, whose speed isn't what is measured."""
    async with database.write() as session:
        for score, passed in enumerate((col(EpisodeRow.position) % 7 == 0, col(EpisodeRow.position) % 7 > 0)):
            await session.exec(
                update(EpisodeRow).where(passed).values(status="scored", scores={"task": score})
            )
        await session.exec(update(RunRow).values(status="completed"))
        await record_event(session, "run.ended", {"id": run_id})
    await database.close()


def addresses(api: Api, run_id: str, episodes: int) -> dict[str, str]:
    page, first = f"/ui/runs/{run_id}", api.read(f"/runs/{run_id}/episodes", limit=1)["items"][0]
    return {
        "the run": page,
        "a late page of episodes": f"{page}?cursor={episodes - 200}",
        "a late page of tags": f"{page}?tags_after=900",
        "a small tag": f"{page}?tag=TAG-998",
        "a tag of half the cases": f"{page}?tag=late",
        "an episode": f"/ui/episodes/{first['id']}",
    }


def open_ms(api: Api, address: str) -> float:
    began = time.perf_counter()
    api.get(address).raise_for_status()
    return 1000 * (time.perf_counter() - began)


def show(name: str, small: float, large: float) -> None:
    print(f"  {name:28}{small:9.1f}{large:9.1f}  ×{large / small:.2f}", flush=True)


def measure(database_urls: list[str]) -> None:
    with ExitStack() as stack:
        sites, first_looks = [], []
        for database_url, episodes in zip(database_urls, SIZES, strict=True):
            api = stack.enter_context(Cluster(database_url, stack.enter_context(Redis()).url)).start_api()
            run_id = ended_run(api, database_url, episodes)
            api.get("/ui").raise_for_status()  # Templates are compiled on first use.
            time.sleep(SECONDS_AFTER_THE_END)
            first_looks.append(open_ms(api, f"/ui/runs/{run_id}"))
            sites.append((api, addresses(api, run_id, episodes)))
        show("the run, the first time", *first_looks)
        for name in sites[0][1]:
            # In turns, so that other load on the machine falls on both alike.
            looks = [[open_ms(api, pages[name]) for api, pages in sites] for _ in range(LOOKS)]
            show(name, *map(statistics.median, zip(*looks, strict=True)))


def main() -> None:
    with Postgres() as postgres, tempfile.TemporaryDirectory() as folder:
        print("PostgreSQL, median ms")
        measure([postgres.create_database() for _ in SIZES])
        print("SQLite, median ms")
        measure([f"sqlite:///{folder}/{size}.db" for size in SIZES])


if __name__ == "__main__":
    main()
