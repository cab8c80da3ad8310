import hashlib
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from nqkit.data.download import fetch
from nqkit.data.registry import FILES, Download

NAME, CONTENT = "demo/table.txt", b"1 2 3\n" * 1000


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests += 1
        self.send_response(404 if self.path == "/missing" else 200)
        self.send_header("Content-Length", str(len(CONTENT)))
        self.end_headers()
        self.wfile.write({"/cut": CONTENT[:100], "/other": CONTENT[::-1]}.get(self.path, CONTENT))

    def log_message(self, *args):
        pass


@pytest.fixture
def server():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests = 0
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def register(server, monkeypatch, tmp_path):
    monkeypatch.setenv("NQKIT_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.delenv("NQKIT_DATA", raising=False)

    def at(path, port=server.server_port):
        url = f"http://127.0.0.1:{port}/{path}"
        monkeypatch.setitem(FILES, NAME, Download(url, hashlib.sha256(CONTENT).hexdigest()))
        return url

    return at


def test_a_file_is_downloaded_once_and_again_only_if_damaged(cli, register, server, tmp_path):
    register("good")
    assert str(tmp_path / "cache" / NAME) in cli("fetch", "demo")
    assert (fetch(NAME).read_bytes(), server.requests) == (CONTENT, 1)
    fetch(NAME).write_bytes(b"damaged")
    assert (fetch(NAME).read_bytes(), server.requests) == (CONTENT, 2)


@pytest.mark.parametrize(
    ("path", "cause"),
    [
        ("other", "wrong hash"),
        ("cut", "cut off"),
        ("missing", "404"),
        ("down", "cannot be reached"),
    ],
)
def test_a_failed_download_says_why_and_leaves_no_file(
    refusal, register, free_port, tmp_path, path, cause
):
    url = register(path, free_port) if path == "down" else register(path)
    line = refusal("fetch", "table")
    assert all(words in line for words in (cause, url, str(tmp_path / "cache" / NAME)))
    assert not [file for file in tmp_path.rglob("*") if file.is_file()]


def test_the_users_folder_comes_first_and_is_never_changed(
    refusal, register, server, monkeypatch, tmp_path
):
    register("good")
    monkeypatch.setenv("NQKIT_DATA", str(tmp_path / "mirror"))
    assert "which is no folder" in refusal("fetch", NAME)
    own = tmp_path / "mirror" / NAME
    own.parent.mkdir(parents=True)
    own.write_bytes(CONTENT)
    assert fetch(NAME) == own
    resaved = CONTENT.replace(b"\n", b"\r\n")
    own.write_bytes(resaved)
    assert "hash differs" in refusal("fetch", NAME)
    assert (own.read_bytes(), server.requests) == (resaved, 0)


def test_an_unknown_name_lists_the_valid_ones(refusal):
    assert "uci, concrete, energy" in refusal("fetch", "boston")


def test_a_second_address_and_an_md5_digest(register, monkeypatch):
    digest = f"md5:{hashlib.md5(CONTENT).hexdigest()}"
    monkeypatch.setitem(FILES, NAME, Download(register("missing"), digest, register("good")))
    assert fetch(NAME).read_bytes() == CONTENT
