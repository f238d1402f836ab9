"""The web pages."""

from fastapi import FastAPI


def add_pages(app: FastAPI) -> None:
    """Serve the pages under /ui, and the API reference at /docs."""
