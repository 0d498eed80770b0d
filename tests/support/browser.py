"""A real Chromium, which makes no connections of its own."""

import os
import shutil
from contextlib import contextmanager

_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
NO_CHROMIUM = "no Chromium: put `chromium` on PATH, or name it in ASYNCBENCH_CHROMIUM"


def find_chromium():
    names = ("chromium", "chromium-browser", "google-chrome")
    return os.environ.get("ASYNCBENCH_CHROMIUM") or next(
        filter(None, map(shutil.which, names)), None
    )


@contextmanager
def chromium(path):
    from playwright.sync_api import sync_playwright

    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=path, args=_FLAGS) as browser,
    ):
        yield browser


def settled(page):
    """Waits until the item browser shows what was last asked for, and returns its count."""
    page.wait_for_selector("#entries[aria-busy=false]", state="attached", timeout=120_000)
    return page.text_content("#found")
