import sys

import pytest

from sluicegate.processes import Launch, OutOfTime, TooMuchOutput, run_to_end
from tests.apps.test_local_code import has_ended


def run(script, given=b"", seconds=30, **launch):
    return run_to_end(Launch(["sh", "-c", script], **launch), given, seconds=seconds, most_output_bytes=2**20)


def test_more_than_a_pipe_holds_goes_in_and_out():
    assert run("cat; exit 3", b"x" * 2**20) == (3, b"x" * 2**20)
    assert run("echo unread", b"x" * 2**20) == (0, b"unread\n")


def test_what_it_started_ends_with_it():
    code, output = run("sleep 60 & echo $!")
    assert code == 0 and has_ended(int(output))


def test_the_limit_on_time_ends_the_whole_group(tmp_path):
    with pytest.raises(OutOfTime):
        run("sleep 60 & echo $! > pid; wait", seconds=0.5, directory=str(tmp_path))
    assert has_ended(int((tmp_path / "pid").read_text()))


def test_the_limit_on_output():
    with pytest.raises(TooMuchOutput):
        run("yes")


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux limits a process's memory")
@pytest.mark.parametrize(("mebibytes", "code"), [(1, 0), (512, 1)])
def test_the_limit_on_memory(mebibytes, code):
    launch = Launch([sys.executable, "-Sc", f"bytes({mebibytes} << 20)"], memory_bytes=256 << 20)
    assert run_to_end(launch, b"", seconds=30, most_output_bytes=1) == (code, b"")
