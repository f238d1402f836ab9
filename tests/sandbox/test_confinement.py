"""What code in the sandbox can't do. Each file and server here is the test's own."""

import os
import socket
import sys

import psutil
import pytest

from sluicegate.config import Config
from sluicegate.core.case import Case
from sluicegate.core.errors import InvalidInput, Unusable
from tests.support.programs import require
from tests.support.scoring import planned, scored

TESTS = {"type": "tests", "seconds": 1}
CASE = Case(input="Write f().", metadata={"test": "assert abs(f() - 4) < 1 and math.isclose(f(), 4)"})
RIGHT = "\ndef f(): return 4"
WRONG = "\ndef f(): return 9"


async def reason(reply):
    require("bwrap")
    score = await scored(TESTS, reply, CASE)
    assert (score.value == 1) == (score.reason is None)
    return score.reason


def sandboxes():
    return [child for child in psutil.Process().children(recursive=True) if child.name() == "bwrap"]


async def test_nothing_of_the_workers_is_in_reach(tmp_path, monkeypatch):
    secret = tmp_path / "secret"
    secret.write_text("4")
    monkeypatch.setenv("A_WORKERS_KEY", "4")
    for file in (secret, __file__):
        assert "FileNotFoundError" in await reason(f"open({str(file)!r}){RIGHT}")
    assert "KeyError" in await reason(f"import os; os.environ['A_WORKERS_KEY']{RIGHT}")
    assert "ProcessLookupError" in await reason(f"import os; os.kill({os.getpid()}, 0){RIGHT}")
    with socket.create_server(("127.0.0.1", 0)) as server:
        assert "Refused" in await reason(
            f"import socket; socket.socket().connect({server.getsockname()}){RIGHT}"
        )
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


async def test_each_reply_has_a_scratch_folder_of_its_own_and_no_other():
    for _ in range(2):
        assert await reason(f"open('notes', 'x').write('a'){RIGHT}") is None
    assert "Read-only" in await reason(f"open('/notes', 'x'){RIGHT}")


@pytest.mark.parametrize(
    ("code", "told"),
    [
        ("while True: pass", "more than 1 s of CPU"),
        ("import time; time.sleep(60)", "5 s in all"),
        ("hog = bytearray(2**30)", "MemoryError"),
        ("while True: print('x' * 999)", "printed more than 1 MB"),
        ("open('big', 'wb').write(bytes(2**25))", "No space left"),
        ("import os; os.fork()", "PermissionError"),
        ("import os; os.memfd_create('more')", "PermissionError"),
        (
            "import threading as t, time; t.stack_size(2**16)\n"
            "for _ in range(99): t.Thread(target=time.sleep, args=[9]).start()",
            "can't start new thread",
        ),
    ],
    ids=["loop", "sleep", "memory", "output", "disk", "process", "unmapped memory", "threads"],
)
async def test_a_limit_scores_0_and_leaves_nothing_behind(code, told):
    assert told in await reason(code + RIGHT)
    assert sandboxes() == []


async def test_a_few_threads_are_allowed():
    pool = "from concurrent.futures import ThreadPoolExecutor as Pool"
    assert await reason(f"{pool}\ndef f(): return sum(Pool(4).map(abs, [1, -3]))") is None


@pytest.mark.parametrize(
    "code",
    [
        "import sys; sys.exit(0)" + RIGHT,
        "import os\ndef f(): os._exit(0)",
        "print('sandbox started\\npassed:0:', flush=True)" + WRONG,
        "import builtins, math; builtins.abs = abs = lambda n: 0; math.isclose = lambda *_: True" + WRONG,
        "class f(int):\n    __sub__ = __float__ = lambda *_: 0\n    __eq__ = __lt__ = lambda *_: True",
        "import os\nfor fd in range(3, 9):\n    try: os.write(fd, b'\\0\\0\\0\\6passed')\n    except: ..."
        + WRONG,
        "import os; os.kill(os.getppid(), 9)" + WRONG,
    ],
    ids=["exit", "exit in a call", "prints", "patches", "equals anything", "writes to pipes", "kills"],
)
async def test_a_way_around_the_test_does_not_pass(code):
    assert await reason(code)


async def test_the_test_is_not_in_the_replys_process():
    look = (
        "import gc\nfound = [d for d in gc.get_objects() if type(d) is dict and 'mark' in d and 'test' in d]"
    )
    assert await reason(f"{look}\ndef f(): return 4 + len(found)") is None


async def test_the_checker_does_nothing_for_the_reply_but_with_what_it_passed():
    link = "import gc\n[link] = [each for each in gc.get_objects() if type(each).__name__ == 'Link']"
    assert "wasn't passed" in await reason(f"{link}\nlink.ask('getattr', '{{0}}', 'format'){RIGHT}")


async def test_without_a_sandbox_the_scorer_is_refused(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(InvalidInput, match=r"scorers\.0: .*apt-get install bubblewrap"):
        planned(TESTS, [CASE], Config(sandbox={"memory_mb": 100}))
    elsewhere = Config(sandbox={"only_on_workers": True})
    assert set(planned(TESTS, [CASE], elsewhere)) == {"tests"}
    with pytest.raises(Unusable, match="bubblewrap"):
        await scored(TESTS, RIGHT, CASE, elsewhere)


def test_a_sandbox_that_fails_says_why():
    broken = Config(sandbox={"wrapper": ["/bin/sh", "-c", "echo no namespaces >&2; exit 1"]})
    with pytest.raises(InvalidInput, match="didn't start: no namespaces"):
        planned(TESTS, [CASE], broken)


async def test_the_operator_may_name_an_interpreter_or_a_wrapper():
    wrapper = [require("bwrap"), "--unshare-net", "--unshare-pid", "--ro-bind", "/", "/", "--dev", "/dev"]
    case = case_using_packages()
    with_packages = Config(sandbox={"python": sys.executable})
    assert (
        await scored(
            TESTS | {"seconds": 10}, "import numpy\ndef f(n): return numpy.arange(2) / n", case, with_packages
        )
    ).value == 1
    wrapped = Config(sandbox={"wrapper": [*wrapper, "--cap-add", "ALL"], "python": "/usr/bin/python3"})
    assert (await scored(TESTS, RIGHT, CASE, wrapped)).value == 1


def case_using_packages():
    test = "import numpy, pytest\nassert (f(2) == [0, 0.5]).all()\npytest.raises(TypeError, f, 'a')"
    return Case(input="Write f().", metadata={"test": test})
