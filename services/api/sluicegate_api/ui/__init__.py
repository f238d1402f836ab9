"""The web pages. They read through the API's own route functions."""

from fastapi import FastAPI

from sluicegate_api.access.guard import offer_sign_in
from sluicegate_api.ui import deployments, gates, lists, reference, reviews, runs, sign_in, site, suites


def add_pages(app: FastAPI) -> None:
    """Serve the pages under /ui, and the API reference at /docs."""
    # `site` takes whatever is left.
    for pages in (deployments, suites, lists, gates, reviews, runs, reference, sign_in, site):
        app.include_router(pages.router)
    offer_sign_in(app, sign_in.sign_in_form)
