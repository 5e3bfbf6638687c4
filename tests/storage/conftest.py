import io
import os

import pytest

from benchmarks.s3_server import s3_server


@pytest.fixture(autouse=True)
def server(monkeypatch):
    """Every test here has a server of its own, so that none can reach another address."""
    monkeypatch.setenv("FAUXLENS_WORKERS", "1")
    for name in ("connect_timeout", "read_timeout"):  # a busy machine is no server that is away
        monkeypatch.setattr(f"s3fs.S3FileSystem.{name}", 600)
    with s3_server() as running:  # which restores the environment
        os.environ["AWS_MAX_ATTEMPTS"] = "1"
        yield running


@pytest.fixture
def jpeg(photo):
    def encode(seed):
        photo(seed, 48).save(stream := io.BytesIO(), "JPEG")
        return stream.getvalue()

    return encode


@pytest.fixture
def uploads(server, jpeg):
    """The URL of a prefix with `real/0.jpg` to `real/5.jpg` and `fake/6.jpg` to `fake/11.jpg`."""
    for number in range(12):
        server.put(f"uploads/{'real' if number < 6 else 'fake'}/{number}.jpg", jpeg(number))
    return f"{server.url}/uploads"


@pytest.fixture
def dump():
    """`dump(workspace)`: everything that is stored about files, splits, decisions and models."""
    from core.manifest.database import reading

    def rows(workspace):
        tables = "roots", "images", "pictures", "decisions", "models", "promotions", "predictions"
        with reading(workspace) as connection:
            return {name: connection.exec_driver_sql(f"SELECT * FROM {name}").all() for name in tables}

    return rows
