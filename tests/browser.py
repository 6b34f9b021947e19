import shutil
from contextlib import contextmanager
from pathlib import Path

import pytest


@contextmanager
def browser():
    """Opens a file in Chromium, and fails on any request, console error or script error."""
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if not program:
        pytest.skip("Chromium is not installed")
    from playwright.sync_api import sync_playwright

    flags = ["--disable-gpu", "--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND"]
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=program, args=flags)

        @contextmanager
        def opened(path, width=1280):
            tab, address = (
                chromium.new_page(viewport={"width": width, "height": 900}),
                Path(path).as_uri(),
            )
            requests, errors = [], []
            tab.on("request", lambda request: requests.append(request.url))
            tab.on("console", lambda line: line.type == "error" and errors.append(line.text))
            tab.on("pageerror", lambda error: errors.append(str(error)))
            tab.goto(address)
            tab.wait_for_selector("body[data-ready]", timeout=120_000)
            yield tab
            tab.close()
            assert (requests, errors) == ([address], [])

        yield opened
        chromium.close()
