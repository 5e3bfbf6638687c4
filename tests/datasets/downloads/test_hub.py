import random
import time
from types import SimpleNamespace

import pytest
from huggingface_hub.utils import _http

from core.datasets.downloads.hub import dataset_files
from core.datasets.downloads.transfer import DownloadSession
from core.errors import FauxlensError

DATA = random.Random(0).randbytes(20_000)


@pytest.fixture
def waits(monkeypatch):
    """The seconds that huggingface_hub asked to sleep."""
    seconds = []
    monkeypatch.setattr(_http, "time", SimpleNamespace(**vars(time) | {"sleep": seconds.append}))
    return seconds


@pytest.fixture
def hub_file(world, tmp_path, waits):
    """Lists the data set again at each call, as a new run does."""
    world.hub("maker/set", {"images.zip": DATA})
    session = DownloadSession(tmp_path)
    with session.client:
        yield lambda: dataset_files(session, "maker/set")["images.zip"]


def test_each_range_gets_its_own_signed_link_and_moves_only_its_bytes(world, hub_file):
    file = hub_file()
    world.requests.clear()
    assert [file.read(n, n + 5, or_whole=False) for n in (0, 10)] == [DATA[:5], DATA[10:15]]
    assert [request.sent for request in world.requests] == [0, 5, 0, 5]


def test_the_address_is_the_one_that_earlier_downloads_recorded(world, hub_file):
    assert hub_file().address == f"{world.url}/datasets/maker/set/resolve/main/images.zip"


def test_the_wait_comes_from_the_rate_limit_header(world, hub_file, waits):
    world.fault_headers = {"RateLimit": '"resolvers";r=0;t=240'}
    world.fail(lambda _: 429)
    assert hub_file().read(0, 5, or_whole=False) == DATA[:5]
    assert sum(waits) == pytest.approx(240, abs=2)


def test_a_failure_hides_the_signed_link_and_a_later_run_resumes(world, hub_file, caplog):
    file = hub_file()
    world.requests.clear()
    world.fault = lambda request, body: 503 if "range" in request.headers else body[:15_000]
    with pytest.raises(FauxlensError, match=r"status 503.*resumes") as error:
        file.whole()
    assert "signature" not in str(error.value) + caplog.text
    world.fault = lambda *_: None
    assert hub_file().whole().read_bytes() == DATA
    assert sum(request.sent for request in world.requests if request.store) == len(DATA)


def test_a_refused_file_says_how_to_sign_in(world, hub_file):
    file = hub_file()
    world.token = "Bearer other"
    with pytest.raises(FauxlensError, match=r"status 401.*hf auth login"):
        file.read(0, 5, or_whole=False)
