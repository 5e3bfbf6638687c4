"""A small version of benchmarks/object_storage.py."""

import os

from benchmarks.object_storage import manifest, two_dask_workers
from core.imaging import loader
from core.pipeline.run import run
from core.workspace import Workspace


def test_run_gives_the_same_manifest_from_disk_from_a_bucket_and_on_two_dask_workers(
    server, image_tree, photo, tmp_path, monkeypatch
):
    folder = image_tree(tmp_path / "images", {"real/camera": 22, "fake/alpha": 22}, size=48)
    photo(3, 48).save(folder / "real/camera/copy.png")
    (folder / "fake/alpha/broken.jpg").write_bytes(b"no picture")
    url, server.page_size = server.put_folder(folder, "some/prefix"), 20
    monkeypatch.setattr("core.datasets.ingest.BYTES_A_TASK", 1)

    def after_run(name, root):
        run(workspace := Workspace(tmp_path / name), [root], recipe="forensic")
        return manifest(workspace, root)

    expected = after_run("disk", folder.as_posix())
    assert expected["edges"] and len(expected["v_predictions"]) == 45
    assert after_run("bucket", url) == expected

    decode, decoded_here = loader._decode, []
    monkeypatch.setattr(loader, "_decode", lambda *a: decoded_here.append(a) or decode(*a))
    os.environ["AWS_MAX_ATTEMPTS"] = "10"  # the workers have the usual timeouts
    with two_dask_workers():
        assert after_run("dask", url) == expected
    assert len(decoded_here) < 45  # the workers read the bucket themselves
