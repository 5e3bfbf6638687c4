"""A server that is away, slow or refusing stops a step. It never makes a file missing or unreadable."""

import itertools
import os
import pickle
import sys
from contextlib import suppress
from pathlib import Path
from threading import Event

import pytest
from werkzeug import Response

from benchmarks.s3_server import KEY_ID, SECRET
from core import parallel
from core.curation.splits.assign import split
from core.datasets.ingest import ingest
from core.datasets.roots import RootOptions, add_root
from core.errors import UnreachableError, UsageError
from core.imaging.containers import read_bytes
from core.maintenance.relink import relink
from core.manifest.copies import keep_copies
from core.models import registry
from core.pipeline import run as pipeline
from core.storage import s3
from tests.review.made_up import images, say


def error(status, code):
    return Response(f"<Error><Code>{code}</Code><Message>{KEY_ID} {SECRET}</Message></Error>", status)


def after(count, kind, act):
    """An interceptor that lets `count` requests of a kind through, and then acts."""
    seen = itertools.count()
    return lambda asked, _: act() if asked == kind and next(seen) >= count else None


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (error(403, "AccessDenied"), "access is denied"),
        (error(400, "ExpiredToken"), "ExpiredToken"),
        (error(404, "NoSuchBucket"), "NoSuchBucket"),
        (error(503, "SlowDown"), "SlowDown"),
        (Response("Not found by the proxy", 404), "404"),
    ],
)
def test_a_refusal_changes_nothing_and_quotes_no_credential(server, uploads, workspace, dump, answer, cause):
    ingest(workspace, [uploads], RootOptions(rotating=True))  # which may be empty
    before, server.page_size = dump(workspace), 5
    server.intercept = after(1, "LIST", lambda: answer)
    with pytest.raises(UnreachableError, match=cause) as raised:
        ingest(workspace)
    assert dump(workspace) == before
    assert KEY_ID not in str(raised.value) and raised.value.__cause__ is None
    server.intercept = lambda *_: answer
    with pytest.raises(UnreachableError, match=cause):
        read_bytes(f"{uploads}/real/0.jpg")


def test_a_page_that_is_no_listing_is_not_an_empty_one(server, uploads, workspace):
    server.intercept = lambda *_: Response("<html><body>Please sign in</body></html>")
    with pytest.raises(UnreachableError):
        ingest(workspace, [uploads], RootOptions(rotating=True))


def test_a_timeout_is_unreachable(server, uploads, workspace, monkeypatch):
    monkeypatch.setattr("s3fs.S3FileSystem.read_timeout", 0.2)
    ended = Event()
    server.intercept = lambda *_: ended.wait() and Response()
    try:
        with pytest.raises(UnreachableError, match="too long"):
            ingest(workspace, [uploads])
    finally:
        ended.set()


def test_a_download_that_breaks_off_is_repeated_and_never_taken_for_the_file(server, uploads, jpeg):
    def cut():
        return Response(iter([jpeg(0)[:100]]), headers={"Content-Length": len(jpeg(0))})

    answers = iter([cut(), None])
    server.intercept = lambda *_: next(answers)
    assert read_bytes(f"{uploads}/real/0.jpg") == jpeg(0)
    server.intercept = lambda *_: cut()
    with pytest.raises(UnreachableError, match="broke off"):
        read_bytes(f"{uploads}/real/0.jpg")


@pytest.mark.parametrize("name", ["set.zip", "set.parquet"])
def test_an_archive_that_cannot_be_reached_is_not_damaged(server, workspace, name):
    server.put(f"uploads/{name}", bytes(1000))
    server.intercept = after(0, "GET", server.stop)
    with pytest.raises(UnreachableError):
        ingest(workspace, [f"{server.url}/uploads"])


def test_missing_credentials_or_a_missing_extra_are_named(uploads, workspace, monkeypatch):
    credentials = {name: os.environ.pop(name) for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY")}
    with pytest.raises(UnreachableError, match="no credentials were found"):
        ingest(workspace, [uploads])
    os.environ.update(credentials)
    assert ingest(workspace, [uploads]).added == 12
    stored = b"".join(path.read_bytes() for path in workspace.root.rglob("*") if path.is_file())
    assert uploads.encode() in stored and KEY_ID.encode() not in stored and SECRET.encode() not in stored

    s3._connect.cache_clear()
    monkeypatch.setitem(sys.modules, "s3fs", None)
    with pytest.raises(UnreachableError, match="`s3` extra"):
        read_bytes(f"{uploads}/real/0.jpg")


@pytest.mark.parametrize(
    "url",
    [
        "s3://name:hush@bucket/a",
        "S3://name:hush/hush@bucket/a",
        "s3://bucket/a?X-Amz-Date=1&X-Amz-Signature=hush",
        "s3://bucket?secret=hush",
        "https://name:hush@127.0.0.1/bucket",
        Path("s3://name:hush@bucket/a"),
    ],
)
def test_a_url_with_credentials_is_refused_without_being_shown(server, workspace, dump, url):
    for step in (
        lambda: ingest(workspace, [url]),
        lambda: ingest(workspace, [server.url], RootOptions(labels=str(url))),
        lambda: relink(workspace, url, server.url),
    ):
        with pytest.raises(UsageError, match="no credentials in it") as raised:
            step()
        assert "hush" not in str(raised.value)
    assert not server.requests and not dump(workspace)["roots"]


def test_a_worker_without_credentials_hands_its_work_back(uploads):
    del os.environ["AWS_ACCESS_KEY_ID"], os.environ["AWS_SECRET_ACCESS_KEY"]
    urls = [f"{uploads}/real/0.jpg"]
    assert parallel._apply_remotely(read_bytes, pickle.dumps(parallel._Chunk(urls, urls))) is None


def test_a_root_can_be_retired_and_split_while_its_server_is_away(server, uploads, workspace):
    ingest(workspace, [f"{uploads}/real"], RootOptions(split="train"))
    server.stop()
    assert ingest(workspace, [f"{uploads}/real"], RootOptions(retired=True)).missing == 6
    split(workspace)


def test_a_reviewed_image_is_copied_once_the_server_is_back(server, uploads, workspace, jpeg):
    ingest(workspace, [uploads], RootOptions(rotating=True))
    server.stop()
    say(workspace, images(workspace)[0], "real")
    keep_copies(workspace)
    server.start()
    ingest(workspace)
    assert [copy.read_bytes() for copy in workspace.copies_dir.glob("*/*")] == [jpeg(10)]


def test_stopping_the_server_during_a_retrain_loses_nothing_and_promotes_nothing(
    server, trained, image_tree, tmp_path, dump, query, monkeypatch
):
    counts = {"train/real": 5, "train/fake": 5, "val/real": 1, "test/real": 1}
    add_root(
        trained,
        server.put_folder(image_tree(tmp_path / "new", counts, size=48, seed=1), "new"),
        RootOptions(),
    )
    before, server.page_size = dump(trained), 5

    def stopped_retrain():
        with suppress(UnreachableError):  # a failure in training is an outcome instead
            pipeline.retrain(trained)
        [(outcome, reason)] = query(trained, "SELECT outcome, reason FROM runs ORDER BY id DESC LIMIT 1")
        assert outcome == "failed" and "is unreachable" in reason
        now = dump(trained)
        assert all(now[table] == before[table] for table in ("models", "promotions", "decisions"))
        assert all(set(before[table]) <= set(now[table]) for table in before)
        assert query(trained, "SELECT DISTINCT status FROM images") == [("ok",)]
        server.intercept = lambda *_: None
        server.start()

    for count, kind in ((1, "LIST"), (5, "GET"), (12 + 5, "GET")):  # listing, ingest, and scoring
        server.intercept = after(count, kind, server.stop)
        stopped_retrain()
    assert len(dump(trained)["images"]) == len(before["images"]) + 12

    challenger = pipeline.run_challenger

    def stop_in_training(*arguments):
        server.intercept = after(2, "GET", server.stop)
        return challenger(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(pipeline, "run_challenger", stop_in_training)
        stopped_retrain()

    result = pipeline.retrain(trained)
    assert result.outcome in ("kept", "promoted")
    sizes = [registry.card(trained, name).images for name in ("forensic-1", result.challenger)]
    assert sizes[1]["train"] == sizes[0]["train"] + 10
