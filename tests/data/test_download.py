"""`--download` against a server on this machine that breaks, stalls or sends the wrong thing."""

import contextlib
import http.server
import io
import signal
import subprocess
import sys
import threading
import time
import zipfile

import numpy as np
import pytest

from aai_jax.errors import InputError
from tfds_builders import usc_timit


def some_zip():
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        archive.writestr("a", np.random.default_rng(0).bytes(3_000_000))
    return content.getvalue()


@pytest.fixture
def server(monkeypatch, tmp_path):
    """It sends `content` up to the byte `stop`, and then hangs up or, if it `stalls`, waits."""
    ended = threading.Event()

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            start, size = int(self.headers.get("Range", "bytes=0-")[6:-1]), len(server.content)
            server.starts.append(start)
            self.send_response(206 if start else 200)
            self.send_header("Content-Range", f"bytes {start}-{size - 1}/{size}")
            self.send_header("Content-Length", str(size - start))
            self.end_headers()
            with contextlib.suppress(ConnectionError):
                self.wfile.write(server.content[start : server.stop])
            ended.wait(30 if server.stalls else 0)

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.content, server.stop, server.stalls, server.starts = some_zip(), None, False, []
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setenv("TFDS_DATA_DIR", str(tmp_path))
        monkeypatch.setattr(usc_timit, "URL", f"http://127.0.0.1:{server.server_port}/a.zip")
        monkeypatch.setattr(usc_timit, "RETRIES", 0)
        yield server
        ended.set()
        server.shutdown()


@pytest.mark.parametrize("stalls", [False, True])
def test_a_broken_download_goes_on_from_where_it_stopped(server, stalls, monkeypatch):
    monkeypatch.setattr(usc_timit, "TIMEOUT", 0.5)
    server.stop, server.stalls = 2**21, stalls
    with pytest.raises(InputError, match="run the command again"):
        usc_timit.download()
    assert usc_timit.find_in(usc_timit.manual_dir(), "f1") is None
    monkeypatch.setattr(usc_timit, "TIMEOUT", 20)
    server.stop, server.stalls = None, False
    assert usc_timit.download().read_bytes() == server.content
    assert server.starts[-1] == 2**21
    assert [it.name for it in usc_timit.manual_dir().glob("[!.]*")] == [usc_timit.ZIP_NAME]


def test_ctrl_c_ends_a_stalled_download_and_keeps_what_came(server):
    server.stop, server.stalls = 2**21, True
    program = (
        "import signal; from tfds_builders import usc_timit; "
        "signal.signal(signal.SIGINT, signal.default_int_handler); "  # A background job ignores it.
        f"usc_timit.URL = {usc_timit.URL!r}; usc_timit.download()"
    )
    with subprocess.Popen([sys.executable, "-c", program]) as process:
        # The last bytes may wait in a buffer.
        while sum(it.stat().st_size for it in usc_timit.manual_dir().glob("*")) < 2**20:
            assert process.poll() is None
            time.sleep(0.05)
        process.send_signal(signal.SIGINT)
        assert process.wait(usc_timit.TIMEOUT / 2) == -signal.SIGINT
    server.stop, server.stalls = None, False
    assert usc_timit.download().read_bytes() == server.content
    assert server.starts[-1] >= 2**20


def test_an_error_page_is_not_kept_as_the_corpus(server):
    server.content = b"<html>Come back later.</html>"
    with pytest.raises(InputError, match="gave no zip"):
        usc_timit.download()
    assert not list(usc_timit.manual_dir().glob("[!.]*"))
