"""Pages are opened in real Chromium, which must load nothing else and complain of nothing."""

import json
import os
import shutil

import pytest

from faultbox import diagnose
from faultbox.report.html import write_diagnosis


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright  # Slow to import, and the quick tests have no need of it.

    path = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if path is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("no Chromium on PATH; on Debian: apt install chromium")
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=path) as browser:
        yield browser


@pytest.fixture
def visit(browser):
    """Open a file. Keywords such as `color_scheme` go to the browser's context."""
    pages, trouble = [], []

    def visit(path, width=1280, **options):
        page = browser.new_page(viewport={"width": width, "height": 900}, offline=True, **options)
        pages.append(page)
        page.on("request", lambda request: request.url == path.as_uri() or trouble.append(request.url))
        page.on("console", lambda message: trouble.append(message.text))
        page.goto(path.as_uri())
        return page

    yield visit
    for page in pages:
        page.close()
    assert trouble == []


@pytest.fixture
def diagnosed(tmp_path):
    """Diagnose a path, and give the page's file."""

    def diagnosed(path):
        write_diagnosis(tmp_path / "page.html", diagnose(path), [path])
        return tmp_path / "page.html"

    return diagnosed


@pytest.fixture
def dumps(tmp_path):
    """Write a flight-recorder dump for each rank, given its calls as (op, group). Each one's last is unfinished."""

    def dumps(calls, groups=None):
        folder = tmp_path / "dumps"
        folder.mkdir()
        config = {name: {"ranks": str(ranks)} for name, ranks in (groups or {"0": list(range(len(calls)))}).items()}
        for rank, own in enumerate(calls):
            entries = [
                {
                    "profiling_name": f"nccl:{op}",
                    "process_group": [group, ""],
                    "collective_seq_id": sum(earlier == group for _, earlier in own[:number]),
                    "time_created_ns": number * 10**8,
                    "state": "scheduled" if number == len(own) else "completed",
                }
                for number, (op, group) in enumerate(own, 1)
            ]
            (folder / f"trace_{rank}.json").write_text(json.dumps({"pg_config": config, "entries": entries}))
        return folder

    return dumps
