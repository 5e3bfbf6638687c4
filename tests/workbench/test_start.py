"""`fauxlens start`, which is what `make run` ends with."""

from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Event, Thread

import pytest
from playwright.sync_api import expect

from benchmarks.server import started
from core.pipeline import jobs
from core.workspace import Workspace


@pytest.fixture
def hub():
    """A stand-in for Hugging Face. It keeps requests waiting until its event is set, and then has no file."""
    answer = Event()

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            answer.wait()
            self.send_error(404)

        do_GET = do_HEAD

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", answer
        answer.set()
        server.shutdown()


@pytest.fixture(autouse=True)
def _machine_without_weights(tmp_path, hub, monkeypatch):
    environment = {
        "XDG_CACHE_HOME": tmp_path / "cache",
        "HF_HOME": tmp_path / "weights",
        "HF_ENDPOINT": hub[0],
        "HF_HUB_OFFLINE": 0,
        "HF_HUB_ETAG_TIMEOUT": 3600,
        "NO_PROXY": "127.0.0.1",
        "FAUXLENS_WORKSPACE": tmp_path / "workspace",
        "FAUXLENS_WORKERS": 1,
    }
    for name, value in environment.items():
        monkeypatch.setenv(name, str(value))
    yield
    for job in filter(None, map(jobs.latest, (Workspace.current(), Workspace.demo()))):
        jobs.cancel(job)


def test_images_show_before_the_weights_arrive_and_no_failure_is_hidden(hub, page, tmp_path):
    with started() as url:
        page.goto(url)
        expect(page.locator(".gallery img").first).to_have_js_property("naturalWidth", 80, timeout=300_000)
        expect(page.get_by_text("File properties: The label can be predicted")).to_be_visible(timeout=300_000)
        expect(page.get_by_role("button", name="Cancel")).to_be_visible()
        hub[1].set()
        failure = page.get_by_test_id("stAlert").filter(has_text="The last run trained no model")
        expect(failure).to_contain_text("could not be downloaded", timeout=300_000)
    assert not (tmp_path / "workspace").exists()

    with started(tmp_path / "mistyped") as url:
        page.goto(url)
        expect(page.get_by_test_id("stAlert").filter(has_text="failed")).to_contain_text("mistyped")
        expect(page.get_by_role("button", name="Open the demo")).to_be_visible()
