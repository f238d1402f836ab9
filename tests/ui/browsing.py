"""Chromium, and a page that remembers whatever went wrong in it."""

from contextlib import contextmanager

from playwright.sync_api import sync_playwright

from tests.support.programs import require

_QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-lcd-text",
]


@contextmanager
def chromium():
    program = require("chromium")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=_QUIET)
        yield browser
        browser.close()


@contextmanager
def watched_page(browser, url, **options):
    """Fails on a console error, a dialog or a request to another host. Tests check statuses themselves."""
    faults = []

    def note_message(message):
        is_own_status = (
            "responded with a status of 4" in message.text and "/static/" not in message.location["url"]
        )
        if message.type in ("error", "warning") and not is_own_status:
            faults.append(message.text)

    with browser.new_context(base_url=url, **options) as context:
        page = context.new_page()
        page.on("console", note_message)
        page.on("pageerror", faults.append)
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        page.on("request", lambda request: request.url.startswith(url) or faults.append(request.url))
        yield page
    assert not faults, faults
