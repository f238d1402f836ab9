"""The entry point. Whatever happens, it ends with a fixed exit code, and an error is one line."""

import gc
import os
import sys
import traceback

from sluicegate_cli.exits import Exit, exit_for
from sluicegate_cli.pipes import outlive_readers


def main() -> None:
    gc.set_threshold(100_000, 20, 20)  # Above what an import, or a wave of episodes, allocates by itself.
    try:
        outlive_readers()
        from sluicegate_cli.app import dispatch  # In here, so that a broken install can't exit 1, "blocked".

        code = dispatch(sys.argv[1:])
    except BaseException as error:
        code = _report(error)
    sys.exit(code)


def _report(error: BaseException) -> Exit:
    if os.environ.get("SLUICEGATE_LOG_LEVEL", "").upper() == "DEBUG":
        traceback.print_exception(error)
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    code, message = exit_for(error)
    try:
        from sluicegate_cli.terminal import err

        err.error(message)
    except ImportError:
        print(f"error: {message!a}", file=sys.stderr)
    except OSError:
        pass  # There is nowhere left to say it.
    return code
