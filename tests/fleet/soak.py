"""Breaks a fleet at random while runs and gates play, and then checks every row. Too slow for the suite.

python -m tests.fleet.soak [SEED] [FAULTS]
"""

import os
import random
import signal
import sys
import time
from collections import Counter

from tests.fleet.held_model import HeldModel
from tests.fleet.rig import SHORT_LEASE, SLOTS, Fleet, frozen, questions
from tests.support.cluster import Cluster, classic_cases
from tests.support.forks import forking
from tests.support.processes import wait_until
from tests.support.services import Postgres, Redis


class SlowModel(HeldModel):
    """So that every fault meets calls in flight, and the fleet doesn't take the whole machine."""

    def answer(self, text):
        answer = super().answer(text)
        time.sleep(random.uniform(0, 0.6))
        return answer


class Soak:
    def __init__(self, fleet, seed):
        self.fleet, self.random = fleet, random.Random(seed)
        self.workers = fleet.workers(3, **SHORT_LEASE)
        self.runs, self.gates = [], []
        self.calm = fleet.api.ended(self.post_gate())

    def post_gate(self):
        return self.fleet.post_gate(questions(400), candidate="weak")

    def keep_busy(self):
        fleet, choice = self.fleet, self.random.choice
        if fleet.api.read("/backlog")["episodes"] < 200 or not self.runs:
            limits = {"concurrency": choice([None, 5]), "max_total_tokens": choice([None, 40_000])}
            self.runs.append(fleet.post_run(classic_cases(60), limits=limits))
        if len(fleet.sql("SELECT FROM gates WHERE status IN ('queued', 'running')")) < 3:
            self.gates.append(self.post_gate())
        time.sleep(self.random.uniform(0.1, 1))

    def kill_worker(self):
        worker = self.random.choice(self.workers)
        worker.kill()
        worker.start()

    def freeze_worker(self):
        with frozen(self.random.choice(self.workers)):
            time.sleep(self.random.uniform(0.5, 5))

    def stop_worker(self):
        worker = self.random.choice(self.workers)
        os.kill(worker.pid, signal.SIGTERM)
        wait_until(lambda: worker.exit_status is not None)
        assert worker.exit_status == 0, worker.log
        worker.start()

    def restart_redis(self):
        self.fleet.redis_server.restart()

    def freeze_redis(self):
        with frozen(self.fleet.redis_server):
            time.sleep(self.random.uniform(0.5, 7))

    def restart_postgresql(self):
        self.fleet.postgres.restart()

    def cancel_and_retry(self):
        for target in (self.gates[-1], self.runs[-1]):
            self.fleet.act(target, "cancel")
            time.sleep(self.random.choice([0, 0.05, 1]))
            self.retry(target)

    def retry(self, target):
        if (now := self.fleet.read(target))["status"] in ("failed", "cancelled"):
            assert any(cause in now["error"] for cause in ("on request", "budget")), now["error"]
            self.fleet.act(target, "retry", {"limits": {"max_total_tokens": None}})

    def check(self):
        fleet = self.fleet
        for target in (*self.gates, *self.runs):
            self.retry(fleet.api.ended(target, 600))
        gates = [fleet.api.ended(gate) for gate in self.gates]
        for run in self.runs:
            fleet.whole(run)
        fleet.wait_until_idle()
        for gate in gates:
            assert all(gate[field] == self.calm[field] for field in ("verdict", "cases_used", "signals")), (
                gate
            )
            sides = [fleet.audited({"id": gate[f"{side}_run_id"]}) for side in ("baseline", "candidate")]
            assert fleet.read(gate)["usage"]["calls"] == sum(run["usage"]["calls"] for run in sides)
        for process in (*self.workers, fleet.api_process):
            assert process.exit_status is None and "Traceback" not in process.log, process.log[-5000:]


def main(seed=0, count=28):
    with (
        forking(),
        Postgres() as postgres,
        Redis() as redis_server,
        SlowModel() as model,
        Cluster(postgres.create_database(), redis_server.url) as cluster,
    ):
        soak = Soak(Fleet(cluster, postgres, redis_server, model), seed)
        faults = [soak.kill_worker, soak.freeze_worker, soak.stop_worker, soak.cancel_and_retry]
        faults += [soak.restart_redis, soak.freeze_redis, soak.restart_postgresql]
        struck = Counter()
        while struck.total() < count:
            for fault in soak.random.sample(faults, len(faults)):
                soak.keep_busy()
                fault()
                struck[fault.__name__] += 1
            print(f"{struck.total()} faults", flush=True)
        soak.check()
        [(stored,)] = soak.fleet.sql("SELECT count(latency_ms) FROM turns")
        print(f"{len(soak.runs)} runs and {len(soak.gates)} gates are whole after {dict(struck)}")
        print(f"{len(model.calls) - stored} of {len(model.calls)} calls were lost, at {SLOTS} slots a worker")
        print("deadlocks:", postgres.log.count("deadlock detected"))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
