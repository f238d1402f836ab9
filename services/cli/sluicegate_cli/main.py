"""The command line's entry point."""

import typer

app = typer.Typer()


@app.command()
def api(host: str = "127.0.0.1", port: int = 8000) -> None:
    from sluicegate.settings import load_settings
    from sluicegate_cli.servers.hosting import run_loop
    from sluicegate_cli.servers.processes import run_api

    run_loop(run_api(load_settings(), host, port))


@app.command()
def worker(concurrency: int = 64, host: str = "127.0.0.1", port: int | None = None) -> None:
    from sluicegate.settings import load_settings
    from sluicegate_cli.servers.hosting import run_loop
    from sluicegate_cli.servers.processes import run_worker

    run_loop(run_worker(load_settings(), concurrency, host, port))


@app.command()
def migrate() -> None:
    from sluicegate.settings import load_settings
    from sluicegate_cli.servers.hosting import run_loop
    from sluicegate_cli.servers.processes import run_migrations

    run_loop(run_migrations(load_settings()))


@app.command()
def serve(host: str = "127.0.0.1", port: int = 8000, concurrency: int = 64) -> None:
    from functools import partial

    from sluicegate.core.errors import Conflict
    from sluicegate.settings import load_settings
    from sluicegate_cli.folder import DataFolder
    from sluicegate_cli.servers.hosting import run_loop
    from sluicegate_cli.servers.processes import run_both

    settings = load_settings()
    both = partial(run_both, settings, host=host, port=port, concurrency=concurrency, on_listening=print)
    if settings.database_url or settings.redis_url:
        run_loop(both(None))
        return
    folder = DataFolder(settings.data_dir)
    with folder.claimed(print) as url:
        if url:
            raise Conflict(f"{folder.path} is already served at {url}")
        run_loop(both(folder))


def main() -> None:
    app()
