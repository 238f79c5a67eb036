"""A real TensorBoard in a real Chromium."""

import contextlib
import os
import re
import shutil
import subprocess
import sys

import pytest
from playwright.sync_api import sync_playwright

BROWSERS = ("chromium", "chromium-browser", "google-chrome")
OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
]


@pytest.fixture
def open_tensorboard():
    """A function that serves a `log_dir` and returns a page that shows it."""
    executable = os.environ.get("CHROMIUM") or next(filter(None, map(shutil.which, BROWSERS)), None)
    if executable is None:
        stop = pytest.fail if os.environ.get("CI") else pytest.skip
        stop("needs Chromium: put it on PATH, or its path in CHROMIUM")

    def open_page(log_dir, width=1400, height=800):
        command = [
            sys.executable,
            "-m",
            "tensorboard.main",
            "--logdir",
            log_dir,
            "--host=127.0.0.1",
            "--port=0",
        ]
        server = stack.enter_context(subprocess.Popen(command, stderr=subprocess.PIPE, text=True))
        stack.callback(server.terminate)
        url = next(match[0] for line in server.stderr if (match := re.search(r"http://127\S+/", line)))
        page = browser.new_page(viewport={"width": width, "height": height})
        page.set_default_timeout(60_000)
        page.route(re.compile(r"^https?://(?!127\.0\.0\.1)"), lambda route: route.abort())
        for _ in range(120):  # until its first pass over the files is done
            if page.request.get(f"{url}data/plugins_listing").json()["images"]["enabled"]:
                break
            page.wait_for_timeout(500)
        page.goto(url)
        return page

    with contextlib.ExitStack() as stack:
        browser = stack.enter_context(sync_playwright()).chromium.launch(
            executable_path=executable, args=OFFLINE
        )
        stack.callback(browser.close)
        yield open_page
