"""The servers are imported only once they are to start, so that `--help` stays quick."""

from contextlib import nullcontext
from typing import Annotated

from typer import Option

from sluicegate.core.errors import Conflict
from sluicegate_cli.output.terminal import err, out
from sluicegate_cli.parsing.options import DEFAULT_CONCURRENCY, DEFAULT_HOST, DEFAULT_PORT, Host, Port

Concurrency = Annotated[int, Option(min=1, metavar="N", help="Episodes that the worker plays at once.")]


def serve(
    host: Host = DEFAULT_HOST, port: Port = DEFAULT_PORT, concurrency: Concurrency = DEFAULT_CONCURRENCY
) -> None:
    """Serve the API and its web pages, with a worker, in one process. Unfinished runs and gates go on.

    It keeps its data in SLUICEGATE_DATA_DIR (.sluicegate), unless SLUICEGATE_DATABASE_URL and
    SLUICEGATE_REDIS_URL are set.
    """
    from sluicegate.settings import load_settings
    from sluicegate_cli.servers.folder import folder_of
    from sluicegate_cli.servers.hosting import run_server
    from sluicegate_cli.servers.processes import run_both

    settings = load_settings()
    folder = folder_of(settings)
    with folder.claimed(err.prose) if folder else nullcontext() as url:
        if folder and url:
            raise Conflict(f"{folder.path} is already served at {url}")
        run_server(
            run_both(settings, folder, host=host, port=port, concurrency=concurrency, on_listening=_welcome)
        )


def api(host: Host = DEFAULT_HOST, port: Port = DEFAULT_PORT) -> None:
    """Serve the API and its web pages, on SLUICEGATE_DATABASE_URL and SLUICEGATE_REDIS_URL."""
    from sluicegate.settings import load_settings
    from sluicegate_cli.servers.hosting import run_server
    from sluicegate_cli.servers.processes import run_api

    run_server(run_api(load_settings(), host, port))


def worker(
    concurrency: Concurrency = DEFAULT_CONCURRENCY,
    host: Host = DEFAULT_HOST,
    port: Annotated[
        int | None, Option(min=0, max=65535, metavar="PORT", help="Serve probes and metrics on this port.")
    ] = None,
) -> None:
    """Play and score episodes, on SLUICEGATE_DATABASE_URL and SLUICEGATE_REDIS_URL."""
    from sluicegate.settings import load_settings
    from sluicegate_cli.servers.hosting import run_server
    from sluicegate_cli.servers.processes import run_worker

    run_server(run_worker(load_settings(), concurrency, host, port))


def migrate() -> None:
    """Create or upgrade the tables at SLUICEGATE_DATABASE_URL. It is safe to start twice."""
    from sluicegate.settings import load_settings
    from sluicegate_cli.servers.hosting import run_server
    from sluicegate_cli.servers.processes import run_migrations

    changed = run_server(run_migrations(load_settings()))
    out.line("The database is migrated." if changed else "The database is up to date.")


def _welcome(url: str) -> None:
    if err.console.is_terminal:  # Elsewhere stderr is JSON logs alone.
        err.line("sluicegate is at ", (f"{url}/ui", "bold"), ". Ctrl-C stops it.")
