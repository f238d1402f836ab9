import json
import re
from pathlib import Path

from tests.support.programs import require

CODERS = Path(__file__).parents[2] / "examples/code/coders.py"


def test_the_worse_coder_is_blocked_and_the_equal_one_approved(shell):
    require("bwrap")
    command = "SLUICEGATE_URL= " + re.search(r"sluicegate gate .*\n.*", CODERS.read_text())[0]
    blocked = shell(command)
    assert blocked.returncode == 1, blocked.stderr
    assert "10 got worse" in " ".join(blocked.stdout.split())
    approved = shell(command.replace("hasty", "chatty") + " --json")
    assert approved.returncode == 0, approved.stdout + approved.stderr
    [signal] = json.loads(approved.stdout)["signals"]
    assert (signal["score"], signal["candidate"]) == ("tests", 1)
