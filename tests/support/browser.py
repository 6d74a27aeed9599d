"""Real Chromium, found on the PATH. Import both fixtures into a conftest.py."""

import os
import shutil

import pytest

NAMES = ("chromium", "chromium-browser", "google-chrome")


def launch(playwright):
    program = next(filter(None, map(shutil.which, NAMES)), None)
    if not program:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not installed")
    return playwright.chromium.launch(executable_path=program)


# Playwright keeps an event loop running in the main thread, which must not outlive the tests that need it.
@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield launch(playwright)


@pytest.fixture
def page(browser):
    """A tab that fails its test on a script error, a breach of the page's policy or a dialog."""
    tab, problems = browser.new_page(), []
    tab.set_default_timeout(20_000)
    tab.on("pageerror", problems.append)
    tab.on("dialog", lambda dialog: (problems.append(dialog.message), dialog.dismiss()))
    tab.on("console", lambda message: "Content Security Policy" in message.text and problems.append(message.text))
    yield tab
    tab.close()
    assert not problems
