"""A real JupyterLab, started by ``nqkit lab`` and shown in a real Chromium."""

import os
import secrets
import shutil
import subprocess
import sys
import time
from urllib.error import URLError
from urllib.request import ProxyHandler, build_opener

import pytest

PATIENCE_SECONDS = 180
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]


@pytest.fixture
def chromium(unavailable):
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    return path or unavailable(
        "there is no Chromium on the PATH (Debian: apt-get install chromium)"
    )


@pytest.fixture
def lab_address(chromium, tmp_path, free_port):
    token, address = secrets.token_hex(16), f"http://127.0.0.1:{free_port}"
    options = [
        "--no-browser",
        "--allow-root",
        f"--port={free_port}",
        "--ServerApp.port_retries=0",
        "--LabApp.expose_app_in_browser=True",
        "--LabApp.news_url=None",
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
        "--LabApp.extension_manager=readonly",
    ]
    private = {
        f"JUPYTER_{kind}_DIR": str(tmp_path / kind) for kind in ("CONFIG", "DATA", "RUNTIME")
    }
    log = tmp_path / "lab.log"
    with log.open("w") as output:
        server = subprocess.Popen(
            [sys.executable, "-m", "nqkit", "lab", str(tmp_path / "mon cours é"), *options],
            env=os.environ | private | {"JUPYTER_TOKEN": token},
            stdout=output,
            stderr=output,
        )
    try:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not answers(f"{address}/api/status?token={token}"):
            assert server.poll() is None and time.monotonic() < deadline, log.read_text()
            time.sleep(0.3)
        assert not answers(f"{address}/api/contents"), "the server must ask for its token"
        yield f"{address}/?token={token}"
    finally:
        server.terminate()
        server.wait(60)


def answers(url):
    try:
        build_opener(ProxyHandler({})).open(url, timeout=30).close()
    except (URLError, TimeoutError):
        return False
    return True


@pytest.fixture
def page(chromium, lab_address):
    sync_playwright = pytest.importorskip("playwright.sync_api").sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=QUIET)
        page = browser.new_page(viewport={"width": 1400, "height": 1100})
        page.set_default_timeout(1000 * PATIENCE_SECONDS)
        page.goto(lab_address)
        yield page
        browser.close()
