import sys
from collections.abc import Callable

from sluicegate.core.errors import InvalidInput
from sluicegate_cli.github.comment import comment
from sluicegate_cli.github.gating import run_gate
from sluicegate_cli.github.job import Job, annotate
from sluicegate_cli.github.prepare import prepare
from sluicegate_cli.output.exits import Exit

_STEPS: dict[str, Callable[[Job], int | None]] = {"prepare": prepare, "gate": run_gate, "comment": comment}


def main(step: str) -> int:
    job = None
    try:
        job = Job.current()
        return _STEPS[step](job) or Exit.OK
    except InvalidInput as error:
        annotate("error", str(error))
        if job is not None:
            job.report_failure(str(error))
            job.publish(passed=False)
        return Exit.BAD_INPUT


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
