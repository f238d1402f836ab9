"""A fleet to break, and the checks that it must pass afterwards."""

import asyncio
import os
import re
import signal
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import asyncpg
import redis

from tests.support.cluster import Api, classic_cases
from tests.support.processes import wait_until

SLOTS = 8
"""Each worker's concurrency."""
TURNS = 8
"""The replies in a classic release episode."""
SHORT_LEASE = {"SLUICEGATE_LEASE_SECONDS": "2"}
QUEUE = "{sluicegate}:lanes:"


def questions(count):
    """Cases of one call each."""
    return [
        {"id": f"q{n}", "input": f"Is {n} even?", "target": "no" if n % 2 else "yes"} for n in range(count)
    ]


@contextmanager
def frozen(server):
    pid = server.pid
    os.kill(pid, signal.SIGSTOP)
    try:
        yield
    finally:
        os.kill(pid, signal.SIGCONT)


class Fleet:
    def __init__(self, cluster, postgres, redis_server, model):
        self.cluster, self.postgres, self.redis_server, self.model = cluster, postgres, redis_server, model
        self.database_url = cluster.env["SLUICEGATE_DATABASE_URL"]
        self.redis = redis.Redis.from_url(redis_server.url, decode_responses=True)
        self.api_process = cluster.start("api")
        self.api = Api(self.api_process.url)
        self._workers = []

    def close(self):
        self.api.close()
        self.redis.close()

    def workers(self, count, **env):
        """Exactly this many workers with these settings. Those that run already are kept."""
        alive = [(worker, its_env) for worker, its_env in self._workers if worker.exit_status is None]
        kept = [worker for worker, its_env in alive if its_env == env][:count]
        with ThreadPoolExecutor() as pool:
            list(pool.map(lambda pair: pair[0] in kept or pair[0].stop(), alive))
            kept += pool.map(lambda _: self.cluster.start_worker(SLOTS, **env), range(count - len(kept)))
        self._workers = [(worker, env) for worker in kept]
        return kept

    def tidy(self):
        """Undo what a test did, also one that failed halfway."""
        for server in (self.postgres, self.redis_server, self.api_process):
            server.start()
        for kind in ("gates", "runs"):
            for row in self.sql(f"SELECT id FROM {kind} WHERE status IN ('queued', 'running')"):
                self.api.submit(f"/{kind}/{row['id']}/cancel")
        self.model.reset()
        if any(worker.exit_status is None for worker, _ in self._workers):
            self.wait_until_idle()
        self.model.reset()

    def wait_until_idle(self):
        wait_until(lambda: not self.redis.exists(QUEUE + "placed", QUEUE + "lanes", QUEUE + "short"), 60)

    def holders(self):
        """For each episode under a lease, its worker's name, or "" while it is only kept for one."""
        leases = self.redis.mget([f"arq:in-progress:{id_}" for id_ in self.redis.smembers(QUEUE + "placed")])
        return [holder for holder in leases if holder is not None]

    def sql(self, query, *arguments, url=None):
        async def fetch():
            connection = await asyncpg.connect(url or self.database_url)
            try:
                return await connection.fetch(query, *arguments)
            finally:
                await connection.close()

        return asyncio.run(fetch())

    @contextmanager
    def locked(self, table):
        """Whoever reads or writes it waits."""
        with asyncio.Runner() as runner:
            connection = runner.run(asyncpg.connect(self.database_url))
            try:
                runner.run(connection.execute(f"BEGIN; LOCK {table}"))
                yield
            finally:
                runner.run(connection.close())

    def post_run(self, cases, model="m", **spec):
        """A number of `cases` means classic release tasks."""
        cases = classic_cases(cases) if isinstance(cases, int) else cases
        return self.api.submit("/runs", {"agent": self.model.agent(model), "cases": cases, **spec})

    def post_gate(self, cases, baseline="m", candidate="other", **spec):
        sides = {"baseline": self.model.agent(baseline), "candidate": self.model.agent(candidate)}
        return self.api.submit("/gates", {**sides, "cases": cases, **spec})

    def act(self, resource, action, body=None):
        return self.api.submit(f"{_path(resource)}/{action}", body)

    def read(self, resource):
        return self.api.read(_path(resource))

    def audited(self, run):
        """The run once it has ended, after checking that its counts and usage are those of its rows."""
        run = self.api.ended(run)
        statuses = Counter(
            r["status"] for r in self.sql("SELECT status FROM episodes WHERE run_id = $1", run["id"])
        )
        assert Counter(run["counts"]) == statuses + Counter(total=statuses.total())
        paid = [
            turn for turns in self.turns(run).values() for turn in turns if turn["latency_ms"] is not None
        ]
        assert run["usage"]["calls"] == len(paid)
        assert run["usage"]["total_tokens"] == sum(t["input_tokens"] + t["output_tokens"] for t in paid)
        return run

    def whole(self, run, steps=TURNS):
        """`audited`, with every episode solved and scored once, and no gap or double in its steps."""
        run = self.audited(run)
        total, logs = run["counts"]["total"], self.turns(run)
        assert (run["status"], run["error"], len(logs)) == ("completed", None, total)
        assert (run["scores"]["task"]["count"], run["scores"]["task"]["mean"]) == (total, 1)
        for turns in logs.values():
            assert [turn["number"] for turn in turns] == list(range(len(turns)))
            kinds = " ".join(t["kind"] for t in turns if t["kind"] != "reply" or t["steps"] is not None)
            kinds = kinds.replace("steps", "reply")  # A slow step is stored after its reply.
            assert re.fullmatch(rf"(opening( reply)* )*opening( reply){{{steps}}} outcome( judge)*", kinds)
        return run

    def turns(self, run):
        query = (
            "SELECT t.* FROM turns t JOIN episodes e ON e.id = episode_id WHERE run_id = $1 ORDER BY number"
        )
        logs = defaultdict(list)
        for turn in self.sql(query, run["id"]):
            logs[turn["episode_id"]].append(turn)
        return logs


def _path(resource):
    return f"/{resource['id'].partition('_')[0]}s/{resource['id']}"
