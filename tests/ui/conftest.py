"""A browser for the modules that have their own `models` and `api`."""

import pytest

from tests.ui.browsing import chromium, watched_page


@pytest.fixture(scope="module")
def browser(models):
    """After `models`, whose event loop can't start or stop inside that of Playwright."""
    with chromium() as browser:
        yield browser


@pytest.fixture
def page(browser, api):
    with watched_page(browser, str(api.base_url)) as page:
        yield page
