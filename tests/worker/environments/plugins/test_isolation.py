import asyncio
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from sluicegate import Case, Score
from sluicegate.config import Config
from sluicegate.core.errors import EpisodeError, Unusable
from sluicegate_worker.environments.plugins import remote
from sluicegate_worker.environments.types import SessionLost
from tests.support.processes import wait_until
from tests.worker.environments.plugins.harness import UNRULY, Worker, gone, run, until_gone

FAULTS = [
    ("fail('no\\nway')", EpisodeError, r"raised ValueError: no way \(unruly.py, line \d+\)"),
    ("sys.exit(3)", EpisodeError, "raised SystemExit: 3"),
    ("time.sleep(600)", EpisodeError, "took more than 2 s"),
    ("spin_holding_the_gil()", EpisodeError, "took more than 2 s"),
    ("os._exit(7)", SessionLost, "exited with status 7 during"),
    ("segfault()", SessionLost, "killed by signal 11"),
]


@pytest.fixture
async def worker():
    async with Worker.running() as worker:
        yield worker


async def test_each_fault_is_named_and_spares_its_neighbours():
    async def environment_fails(source, kind, cause):
        async with worker.session() as session:
            pid = (await session.reset(Case())).observation
            with pytest.raises(kind, match=f"^environment 'unruly': .*{cause}") as raised:
                await session.step(run(source))
        assert type(raised.value) is kind
        assert "step" in str(raised.value)
        await until_gone(pid)

    async def scorer_fails(source, _, cause):
        with pytest.raises(EpisodeError, match=f"^scorer 'unruly': .*{cause}") as raised:
            await worker.score(source)
        assert type(raised.value) is EpisodeError

    async with Worker.running(timeout=2) as worker, worker.session() as innocent:
        pid = (await innocent.reset(Case())).observation
        await asyncio.gather(
            *(fails(*fault) for fault in FAULTS for fails in (environment_fails, scorer_fails))
        )
        assert (await innocent.step(run("Transition(os.getpid())"))).observation == pid != os.getpid()
        assert await worker.score("0.5") == Score(0.5)


async def test_hundreds_of_episodes_share_one_import_and_no_state(worker):
    count = 250
    all_open = asyncio.Barrier(count)

    async def play(number):
        async with worker.session() as session:
            await session.reset(Case(input=f"TOOLS.append({number})"))
            await all_open.wait()
            step = await session.step(run("Transition([IMPORTED_BY, [n for n in TOOLS if type(n) is int]])"))
            assert step.observation[1] == [number]
            return step.observation[0]

    assert len(set(await asyncio.gather(*map(play, range(count))))) == 1


async def test_beyond_the_bound_episodes_wait_and_scorers_still_run(monkeypatch):
    monkeypatch.setattr(remote, "MAX_ENVIRONMENTS", 2)
    playing, most = set(), 0

    async def play(number):
        nonlocal most
        async with worker.session() as session:
            await session.reset(Case())
            playing.add(number)
            most = max(most, len(playing))
            score = await worker.score("time.sleep(0.1) or 1")
            playing.remove(number)
            return score.value

    async with Worker.running() as worker:
        assert await asyncio.gather(*map(play, range(6))) == [1] * 6
    assert most == 2
    assert worker.waiter.waits


async def test_a_dead_scorer_is_tried_three_times_and_one_that_raises_once(worker, tmp_path):
    tally = tmp_path / "tally"
    count = f"os.write(os.open({str(tally)!r}, os.O_CREAT | os.O_APPEND | os.O_WRONLY), b'x')"
    assert await worker.score(
        f"{count} and os.path.getsize({str(tally)!r}) < 3 and os._exit(1) or 1"
    ) == Score(1)
    with pytest.raises(EpisodeError, match="tried 3 times"):
        await worker.score(f"{count} and os._exit(1)")
    with pytest.raises(EpisodeError, match="ValueError"):
        await worker.score(f"{count} and fail('no')")
    assert len(tally.read_text()) == 3 + 3 + 1


async def test_a_cancelled_step_is_killed_with_the_programs_it_started(worker):
    async with worker.session() as session:
        opening = await session.reset(Case(input="[os.getpid(), subprocess.Popen(['sleep', '600']).pid]"))
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(session.step(run("spin_holding_the_gil()")), 0.1)
        await until_gone(*opening.observation)
        with pytest.raises(SessionLost):
            await session.scores()


async def test_close_runs_after_a_raise_and_never_raises(worker, tmp_path):
    closed = tmp_path / "closed"
    async with worker.session(source=f"Path({str(closed)!r}).touch() or fail('again')") as session:
        with pytest.raises(EpisodeError, match="reset raised"):
            await session.reset(Case(input="fail('no')"))
    assert closed.exists()


async def test_printing_and_reading_leave_the_workers_streams_alone(worker, capfd):
    assert await worker.score("print('{noise') or len(sys.stdin.read())") == Score(0)
    printed = capfd.readouterr()
    assert (printed.out, printed.err) == ("", "{noise\n")


async def test_what_a_plugin_prints_is_redacted(worker, capfd, monkeypatch):
    monkeypatch.setenv("SEARCH_API_KEY", "sk-Zq81mVt0pLx7Rw3NcYb5")
    printed = "os.environ['SEARCH_API_KEY']"
    await worker.score(f"print('out', {printed}) or print('err', {printed}, file=sys.stderr) or 1")
    assert sorted(capfd.readouterr().err.splitlines()) == ["err [redacted]", "out [redacted]"]


async def test_a_dead_host_is_replaced(worker):
    async with worker.session() as session:
        host, child = (await session.reset(Case(input="[os.getppid(), os.getpid()]"))).observation
        os.kill(host, signal.SIGKILL)
        await until_gone(host, child)
        with pytest.raises(SessionLost):
            await session.scores()
    assert await worker.score("1") == Score(1)


@pytest.mark.parametrize(
    ("edit", "cause"), [("Unruly.version = '2'", "restart the worker"), ("1 / 0", "ZeroDivisionError")]
)
async def test_code_that_changed_under_the_worker_stops_the_run(tmp_path, edit, cause):
    file = tmp_path / "changing.py"
    file.write_text(UNRULY.read_text())
    async with Worker.running(Config(plugins=[str(file)])) as worker, worker.session() as session:
        file.write_text(UNRULY.read_text() + edit)
        with pytest.raises(Unusable, match=cause):
            await session.reset(Case())


WORKER = """
import asyncio, json, signal, sys
from tests.worker.environments.plugins.harness import Case, Worker, run

async def main():
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: None)
    async with Worker().session() as session:
        pids = "[os.getppid(), os.getpid(), subprocess.Popen(['sleep', '600']).pid]"
        print((await session.reset(Case(input=pids))).observation, flush=True)
        sys.stdin.readline()
        print(json.dumps(await session.scores()), flush=True)
        await session.step(run("print('spinning') or spin_holding_the_gil()"))

asyncio.run(main())
"""


def test_plugins_outlast_stop_signals_but_not_their_worker():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    root = Path(__file__).parents[4]
    with subprocess.Popen(
        [sys.executable, "-c", WORKER], cwd=root, start_new_session=True, **pipes
    ) as process:
        try:
            host, child, program = json.loads(process.stdout.readline())
            for number in (signal.SIGINT, signal.SIGTERM):
                os.killpg(process.pid, number)
                os.kill(host, number)
                os.kill(child, number)
            print(file=process.stdin, flush=True)
            assert json.loads(process.stdout.readline()) == {"task": 1}
            assert process.stdout.readline() == "spinning\n"
            assert not gone(program)
        finally:
            process.kill()
    wait_until(lambda: gone(host, child, program))
