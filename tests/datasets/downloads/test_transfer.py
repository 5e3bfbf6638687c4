import hashlib
import random
import time

import pytest

from core.datasets.downloads.transfer import TRIES, DamagedError, DownloadSession, Remote
from core.errors import FauxlensError

DATA = random.Random(0).randbytes(20_000)
CHECKSUM = "md5:" + hashlib.md5(DATA).hexdigest()


@pytest.fixture
def remote(world, tmp_path):
    """Makes a `Remote` for a file behind a signed redirect."""
    world.files["/file"], world.redirects["/file"] = DATA, 303
    session = DownloadSession(tmp_path)
    with session.client:
        yield lambda **known: Remote(session, f"{world.url}/file", **known)


def test_a_signed_link_is_used_until_it_expires(world, remote):
    file = remote()
    assert [file.read(n, n + 5, or_whole=False) for n in (0, 10)] == [DATA[:5], DATA[10:15]]
    world.signatures.clear()
    assert file.read(20, 25, or_whole=False) == DATA[20:25]
    assert [request.store for request in world.requests] == [False, True, True, True, False, True]


def test_a_rate_limit_is_waited_out(world, remote):
    world.fault_headers = {"Retry-After": 1}
    world.fail(lambda _: 429)
    started = time.monotonic()
    assert remote().whole().read_bytes() == DATA
    assert time.monotonic() - started >= 1


def test_a_very_long_wait_is_left_to_the_user(world, remote):
    world.fault_headers = {"Retry-After": 86_400}
    world.fail(lambda _: 429)
    with pytest.raises(FauxlensError, match="86,400 s"):
        remote().whole()


def test_a_server_that_stays_down_is_given_up_on_without_showing_its_link(world, remote):
    world.fail(lambda _: 503, times=99)
    with pytest.raises(FauxlensError, match=r"/file failed 8 times \(status 503\)") as error:
        remote().whole()
    assert "signature" not in str(error.value)
    assert sum(request.store for request in world.requests) == TRIES


def test_drops_cost_no_byte_twice_however_many_there_are(world, remote):
    world.fail(lambda body: body[:1000], times=99)
    assert remote(checksum=CHECKSUM).whole().read_bytes() == DATA
    assert world.sent == len(DATA)


def test_a_later_run_resumes_a_file(world, remote):
    world.fault = lambda request, body: 503 if "range" in request.headers else body[:15_000]
    with pytest.raises(FauxlensError, match="resumes"):
        remote(checksum=CHECKSUM).whole()
    world.fault = lambda *_: None
    assert remote(checksum=CHECKSUM).whole().read_bytes() == DATA
    assert world.sent == len(DATA)


def test_a_drop_where_ranges_are_ignored_starts_the_file_again(world, remote):
    world.ignore_ranges = True
    world.fail(lambda body: body[:1000])
    assert remote().whole().read_bytes() == DATA


def test_a_file_that_never_matches_its_checksum_is_not_kept(world, remote, tmp_path):
    world.fail(lambda body: body[::-1], times=99)
    with pytest.raises(DamagedError, match="published checksum"):
        remote(checksum=CHECKSUM).whole()
    assert not [path for path in tmp_path.iterdir() if path.is_file()]


def test_a_file_that_changes_size_midway_is_noticed(world, remote):
    file = remote()
    file.read(0, 5, or_whole=False)
    world.files["/file"] = b"new" + DATA
    with pytest.raises(FauxlensError, match="has changed"):
        file.read(5, 10, or_whole=False)
