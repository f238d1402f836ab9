"""The web pages. They only read, through the API's own route functions."""

from fastapi import FastAPI

from sluicegate_api.access import offer_sign_in
from sluicegate_api.ui import gates, lists, reference, runs, sign_in, site


def add_pages(app: FastAPI) -> None:
    """Serve the pages under /ui, and the API reference at /docs."""
    for pages in (lists, gates, runs, reference, sign_in, site):  # `site` takes whatever is left.
        app.include_router(pages.router)
    offer_sign_in(app, sign_in.sign_in_form)
