"""A browser for the tests of pages."""

import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import sync_playwright

from support import require_dependency

TIMEOUT_MILLISECONDS = 10_000


@pytest.fixture(scope="module")
def browser():
    executable = shutil.which("chromium")
    require_dependency(executable, "chromium on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=executable)


@pytest.fixture
def open_page(browser):
    """Opens a page offline. It must request nothing else, log nothing, show its images and fit the viewport."""

    @contextmanager
    def open_checked_page(path, width=1280):
        tab = browser.new_page(viewport={"width": width, "height": 800}, offline=True)
        events = []
        request_urls = []
        for event_name in ("console", "pageerror", "dialog"):
            tab.on(event_name, lambda event: events.append(event))
        tab.on("request", lambda request: request_urls.append(request.url))
        tab.set_default_timeout(TIMEOUT_MILLISECONDS)
        tab.goto(path.as_uri())
        yield tab
        assert tab.evaluate("[...document.images].every((image) => image.naturalWidth > 0)")
        assert tab.evaluate("document.documentElement.scrollWidth") <= width
        assert events == []
        assert [url for url in request_urls if not url.endswith(".html")] == []
        tab.close()

    return open_checked_page
