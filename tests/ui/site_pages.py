"""Fixtures for a test module that has a `site` with a `url`."""

import pytest

from tests.ui.browsing import chromium, watched_page


@pytest.fixture(scope="module")
def browser(site):
    """After `site`, whose models can't start or stop while Playwright keeps an event loop running."""
    with chromium() as browser:
        yield browser


@pytest.fixture
def page(browser, site):
    with watched_page(browser, site.url) as page:
        yield page


def words(locator):
    return [" ".join(text.split()) for text in locator.all_inner_texts()]
