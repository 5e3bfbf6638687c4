import asyncio
import io
import re
import shutil
import struct
import threading
import zlib
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import httpx
import pytest
from fastapi.testclient import TestClient
from PIL import Image
from starlette.datastructures import UploadFile

from core.api import scorer
from core.api.service import create_app
from core.curation.splits.assign import split
from core.datasets.ingest import ingest
from core.detectors.added.detector import DetectorError
from core.errors import UsageError
from core.imaging import loader
from core.imaging.edits import encode
from core.models import registry
from core.models.promotion import promote
from core.models.scoring import score_paths
from core.models.training import train
from core.workspace import Workspace

TOKEN = "a token for this test"


@pytest.fixture(scope="module")
def template(tmp_path_factory, image_tree):
    folder = tmp_path_factory.mktemp("service")
    workspace = Workspace(folder / "workspace")
    ingest(workspace, [image_tree(folder / "images", {"real": 20, "fake": 20}, size=48)])
    split(workspace)
    train(workspace, "forensic")
    return workspace


@pytest.fixture
def trained(template, tmp_path):
    return Workspace(shutil.copytree(template.root, tmp_path / "workspace"))


@pytest.fixture
def client(trained):
    with TestClient(create_app(trained), base_url="http://localhost:8000") as client:
        yield client


@pytest.fixture
def jpeg(photo):
    return encode(photo(1, (900, 700)), "JPEG")


def test_it_gives_what_score_gives(client, trained, photo, jpeg, tmp_path):
    for name, data in (("large.jpg", jpeg), ("lossless.png", encode(photo(2, fake=True), "PNG"))):
        (tmp_path / name).write_bytes(data)
        (expected,) = score_paths(registry.load(trained, None), [tmp_path / name])
        answer = client.post("/predict", files={"file": (name, data, "application/octet-stream")}).json()
        assert answer == vars(expected) | {"path": name, "status": 200}


def test_bad_files_get_their_statuses_alone_and_in_a_batch(client, photo, jpeg):
    small = encode(photo(3), "PNG")
    header = b"IHDR" + struct.pack(">II", 20_000, 20_000) + small[24:29]
    uploads = [
        (200, ("../../x.zip", jpeg, "image/jpeg")),
        (400, ("empty.jpg", b"", "image/jpeg")),
        (400, ("cut.jpg", jpeg[:5000], "image/jpeg")),
        (400, ("noise.jpg", b"noise", "image/jpeg")),
        (
            413,
            (
                "vast.png",
                small[:12] + header + struct.pack(">I", zlib.crc32(header)) + small[33:],
                "image/png",
            ),
        ),
        (415, ("notes.txt", b"words", "text/plain")),
    ]
    statuses = [status for status, _ in uploads]
    assert [client.post("/predict", files={"file": file}).status_code for _, file in uploads] == statuses
    batch = client.post("/predict", files=[("file", file) for _, file in uploads]).json()
    assert [answer["status"] for answer in batch] == statuses
    assert len(client.post("/predict", files={"files": uploads[0][1]}).json()) == 1
    assert client.post("/predict", json={}).status_code == 415
    assert client.post("/predict", files={"other": uploads[0][1]}).status_code == 400
    assert client.post("/predict", data={"file": "text"}).status_code == 400
    assert (
        client.post(
            "/predict", content=b"x", headers={"content-type": "multipart/form-data; boundary=b"}
        ).status_code
        == 400
    )


@pytest.mark.parametrize(("declared", "most"), [({}, 51), ({"content-length": str(200 << 20)}, 0)])
def test_the_limit_stops_the_reading(trained, declared, most):
    sent = []

    async def body():
        yield b'--b\r\nContent-Disposition: form-data; name="file"; filename="x.jpg"\r\n\r\n'
        for _ in range(200):
            sent.append(1)
            yield bytes(1 << 20)

    async def post():
        async with httpx.AsyncClient(transport=httpx.ASGITransport(create_app(trained))) as client:
            headers = {"content-type": "multipart/form-data; boundary=b"} | declared
            return await client.post("http://localhost/predict", content=body(), headers=headers)

    assert asyncio.run(post()).status_code == 413 and len(sent) <= most


def test_a_new_champion_is_picked_up_and_a_damaged_one_gives_503(client, trained, jpeg):
    assert client.get("/model").json()["model"] == "forensic-1"
    promote(trained, registry.with_threshold(trained, None, "fixed:0.9"))
    assert client.get("/model").json()["threshold"] == 0.9
    promote(trained, "forensic-1")
    (trained.models_dir / "forensic-1" / "weights.safetensors").unlink()
    assert client.post("/predict", files={"file": jpeg}).status_code == 503
    assert client.get("/health").json() == {"status": "ok", "model_loaded": False}


def test_health_answers_while_an_image_is_being_scored(client, jpeg, monkeypatch):
    begun, finish = threading.Event(), threading.Event()

    def slow(model, paths):
        begun.set()
        assert finish.wait(60)
        return score_paths(model, paths)

    monkeypatch.setattr(scorer, "score_paths", slow)
    with ThreadPoolExecutor() as pool:
        pending = pool.submit(client.post, "/predict", files={"file": jpeg})
        assert begun.wait(60) and client.get("/health").status_code == 200
        finish.set()
        assert pending.result().status_code == 200


def test_on_loopback_foreign_hosts_and_origins_are_refused(client):
    for host in ("localhost", "127.0.0.1:8000", "[::1]:8000"):
        assert client.get("/docs", headers={"host": host}).status_code == 200
    for host in ("other.example", "localhost.other.example", "127.0.0.1.other.example:8000", ""):
        assert client.get("/model", headers={"host": host}).status_code == 403
    assert client.get("/model", headers={"origin": "http://other.example"}).status_code == 403
    assert client.get("/model", headers={"origin": "http://localhost:8000"}).status_code == 200


def test_off_loopback_it_needs_a_token(trained, jpeg):
    for token in (None, "", "short"):
        with pytest.raises(UsageError, match="FAUXLENS_TOKEN"):
            create_app(trained, "0.0.0.0", token)
    client = TestClient(create_app(trained, "0.0.0.0", TOKEN), base_url="http://team.example")
    for header in ({}, {"authorization": "Bearer wrong"}, {"authorization": "Bearer é".encode()}):
        assert client.post("/predict", files={"file": jpeg}, headers=header).status_code == 401
        assert client.get("/model", headers=header).status_code == 401
    assert client.get("/model", headers={"authorization": f"Bearer {TOKEN}"}).status_code == 200
    assert client.get("/health").status_code == client.get("/openapi.json").status_code == 200


def scored_together(service, uploads, monkeypatch):
    """Send requests while the service is busy. Gives their answers, and the files of each later batch."""
    begun, finish, batches = threading.Event(), threading.Event(), []

    def watched(model, paths):
        begun.set()
        assert finish.wait(60)
        batches.append(len(paths))
        if any(path.read_bytes().endswith(b"crash") for path in paths):
            raise DetectorError("It crashed.")
        return score_paths(model, paths)

    monkeypatch.setattr(scorer, "score_paths", watched)
    with closing(service):
        service.score([UploadFile(io.BytesIO(uploads[0]))])
        assert begun.wait(60)
        answers = [service.score([UploadFile(io.BytesIO(data))]) for data in uploads]
        finish.set()
    return answers, batches[1:]


def test_waiting_requests_share_batches_within_the_pixel_limit(trained, photo, tmp_path, monkeypatch):
    uploads = [encode(photo(n, (600, 500)), "JPEG") for n in range(5)]
    answers, batches = scored_together(scorer.Scorer(trained, None, 1), uploads, monkeypatch)
    assert batches == [3, 2]
    for data, answer in zip(uploads, answers, strict=True):
        (tmp_path / "a.jpg").write_bytes(data)
        [alone] = score_paths(registry.load(trained, None), [tmp_path / "a.jpg"])
        assert answer.result()[0].probability == pytest.approx(alone.probability, abs=1e-9)


def test_a_request_that_fails_does_not_fail_its_batch(trained, jpeg, monkeypatch):
    answers, _ = scored_together(scorer.Scorer(trained, None, 9), [jpeg, jpeg + b"crash", jpeg], monkeypatch)
    assert isinstance(answers[1].exception(), DetectorError)
    assert [answers[n].result()[0].status for n in (0, 2)] == [200, 200]


def test_an_image_over_the_limit_is_refused_before_it_is_decoded(trained, monkeypatch):
    vast = encode(Image.new("1", (1100, 1000)), "PNG")
    damaged = vast[:33] + struct.pack(">I", 3) + b"tEXta\0b" + bytes(4) + vast[33:]  # a wrong checksum
    monkeypatch.delattr(loader, "decode")
    with TestClient(create_app(trained, max_megapixels=1), base_url="http://localhost") as client:
        for data in (vast, damaged):
            answer = client.post("/predict", files={"file": data})
            assert answer.status_code == 413 and "1 megapixel" in answer.json()["detail"]


def test_a_named_model_or_a_copied_folder_scores_instead_of_the_champion(trained, tmp_path):
    copied = shutil.copytree(trained.models_dir / "forensic-1", tmp_path / "copies" / "mine")
    promote(trained, registry.with_threshold(trained, None, "fixed:0.9"))

    def served(workspace, **options):
        with TestClient(create_app(workspace, **options), base_url="http://localhost") as client:
            return client.get("/model").json()

    assert served(trained, model="forensic-1")["model"] == "forensic-1"
    assert served(trained, model=str(copied))["model"] == served(Workspace(copied))["model"] == "mine"
    assert "--model" in served(Workspace(copied.parent))["detail"]


def test_the_docs_page_loads_only_from_the_service_even_with_a_token(trained):
    client = TestClient(create_app(trained, "0.0.0.0", TOKEN))
    addresses = re.findall(r'(?:src|href)="(.*?)"', client.get("/docs").text)
    assert len(addresses) == 3
    assert all(address.startswith("/docs/") and client.get(address).is_success for address in addresses)
