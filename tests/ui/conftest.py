import pytest

from tests.ui.browsing import chromium, watched_page


# Playwright keeps an event loop running in this thread, so it must end before any async test starts.
@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    with chromium(tmp_path_factory.mktemp("chromium")) as browser:
        yield browser


@pytest.fixture
def page(browser):
    with watched_page(browser) as page:
        yield page
