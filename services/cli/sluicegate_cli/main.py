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
    from sluicegate_cli.servers.processes import required, run_migrations

    run_loop(run_migrations(required(load_settings().database_url, "SLUICEGATE_DATABASE_URL")))


def main() -> None:
    app()
