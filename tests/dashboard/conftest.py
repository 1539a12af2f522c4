import pytest

from tests.support.dashboard import chromium, new_page


@pytest.fixture(scope="module")
def browser():
    with chromium() as started:
        yield started


@pytest.fixture
def page(browser, dashboard):
    with new_page(browser, base_url=dashboard.url) as opened:
        yield opened
