"""Runs the gate, or on the default branch only its baseline, and writes the job's summary."""

import os
import secrets
import shlex
import subprocess
import sys
from pathlib import Path

from sluicegate.core.errors import InvalidInput
from sluicegate_cli.github.job import Job, given, set_output
from sluicegate_cli.output.exits import Exit

_PROGRAM = str(Path(sys.executable).with_name("sluicegate"))
_KEPT_DAYS = 30
_LAST_LINES = 12
_ELSEWHERE = ("SLUICEGATE_URL", "SLUICEGATE_DATABASE_URL", "SLUICEGATE_REDIS_URL")


def run_gate(job: Job) -> int:
    os.environ["SLUICEGATE_DATA_DIR"] = str(job.data)
    for report in (job.markdown, job.html):
        report.unlink(missing_ok=True)
    code, last_words = _run("gate", *_arguments(job))
    set_output("exit-code", str(code))
    if given("baseline-only") and code == Exit.OK:
        job.markdown.write_text("This branch has been played. Pull requests will reuse its plays.\n")
        if not any(map(os.environ.get, _ELSEWHERE)):  # Only the cache is ours to prune.
            _run("runs", "prune", "--older-than-days", str(_KEPT_DAYS))
    elif not job.markdown.exists():  # Also after --dry-run, which exits 0.
        job.report_failure(last_words)
        code = code or Exit.BAD_INPUT
    job.publish(passed=code == Exit.OK)
    return code


def _arguments(job: Job) -> list[str]:
    try:
        arguments = shlex.split(given("arguments"))
    except ValueError as error:
        raise InvalidInput(str(error), field="arguments") from None
    for name in ("reuse", "baseline-interpreter"):
        arguments += [f"--{name}={given(name)}"] if given(name) else []
    if given("baseline-only"):
        arguments.append("--baseline-only")
    else:
        arguments += [f"--markdown={job.markdown}", f"--html={job.html}"]
    return [*arguments, f"--against={given('base')}", *(["--", given("spec")] if given("spec") else [])]


def _run(*arguments: str) -> tuple[int, str]:
    """With the end of what it printed. That quotes models and cases, which mustn't command the runner."""
    variables = {name: value for name, value in os.environ.items() if not name.startswith("INPUT_")}
    token, lines = secrets.token_hex(16), []
    print(f"::stop-commands::{token}", flush=True)
    with subprocess.Popen(
        [_PROGRAM, *arguments],
        env=variables,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        errors="replace",
    ) as process:
        for line in process.stdout or ():
            print(line, end="", flush=True)
            lines.append(line)
    print(f"\n::{token}::", flush=True)
    code = process.returncode if process.returncode >= 0 else Exit.FAILED
    return code, "".join(lines[-_LAST_LINES:]).strip()
