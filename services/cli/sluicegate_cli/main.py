"""The entry point. Whatever happens, it ends with a fixed exit code, and an error is one line."""

import gc
import os
import sys
import traceback

from sluicegate_cli.output.exits import Exit, exit_for
from sluicegate_cli.output.pipes import outlive_readers
from sluicegate_cli.own_files import note_redirections


def main() -> None:
    gc.set_threshold(1_000_000, 20, 20)  # Above what the imports allocate.
    try:
        outlive_readers()
        # In here, so that a broken install can't exit 1, "blocked".
        from sluicegate_cli.parsing.app import dispatch

        note_redirections()
        code = dispatch(sys.argv[1:])
    except BaseException as error:
        code = _report(error)
    gc.freeze()  # Python would scan every object once more on its way out.
    sys.exit(code)


def _report(error: BaseException) -> Exit:
    if os.environ.get("SLUICEGATE_LOG_LEVEL", "").upper() == "DEBUG":
        traceback.print_exception(error)
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    code, message = exit_for(error)
    try:
        from sluicegate_cli.output.terminal import err

        err.error(message)
    except ImportError:
        print(f"error: {message!a}", file=sys.stderr)
    except OSError:
        pass  # There is nowhere left to say it.
    return code
