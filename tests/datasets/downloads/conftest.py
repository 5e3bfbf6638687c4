"""Stand-ins on loopback for Kaggle, Hugging Face, Dataverse and plain file servers."""

import hashlib
import io
import json
import re
import socket
import threading
import zipfile
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count, pairwise
from urllib.parse import parse_qs, urlsplit

import pytest
from huggingface_hub import constants

from core.datasets.downloads import services, transfer


@dataclass
class Seen:
    """A request that reached a server."""

    path: str
    headers: dict
    store: bool
    sent: int = 0


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def do_CONNECT(self):
        self.seen = Seen(self.path, {}, False)
        self.server.world.requests.append(self.seen)
        self.send(403)

    def do_GET(self):
        world, url = self.server.world, urlsplit(self.path)
        self.seen = Seen(
            self.path, {k.lower(): v for k, v in self.headers.items()}, self.server is world.store
        )
        world.requests.append(self.seen)
        query = {name: values[0] for name, values in parse_qs(url.query).items()}
        route = url.path + "?format=original" * (query.get("format") == "original")
        try:
            if self.seen.store:
                fresh = query.get("signature") in world.signatures
                if query["file"].startswith("/datasets/"):  # Hugging Face signs a link for one range
                    fresh &= query["range"] == str(self.headers["Range"])
                self.send_file(world.files[query["file"]]) if fresh else self.send(403)
            elif self.headers["User-Agent"].startswith("python-"):
                self.send(403)
            elif world.token and self.headers["Authorization"] != world.token:
                self.send(401)
            elif route in world.listings:
                self.send(200, json.dumps(world.listings[route]).encode())
            elif route in world.redirects:
                world.signatures.add(signature := f"signed{next(world.counter)}")
                link = f"{world.address(world.store)}/object?file={route}&signature={signature}"
                self.send(world.redirects[route], Location=f"{link}&range={self.headers['Range']}")
            else:
                self.send_file(world.files[route]) if route in world.files else self.send(404)
        except ConnectionError:
            self.close_connection = True

    def send_file(self, data):
        world, status, headers, start = self.server.world, 200, {}, 0
        headers["ETag"] = f'"{hash(data)}"'
        if (asked := self.headers["Range"]) and not world.ignore_ranges:
            first, last = re.fullmatch(r"bytes=(\d+)-(\d*)", asked).groups()  # one range a request
            start, end = int(first), min(len(data), int(last or len(data)) + 1)
            if start >= len(data):
                return self.send(416)
            status, headers["Content-Range"] = 206, f"bytes {start}-{end - 1}/{len(data)}"
            data = data[start:end]
        fault = world.fault(self.seen, data)
        if isinstance(fault, int):
            return self.send(fault, **world.fault_headers)
        return self.send(status, fault if isinstance(fault, bytes) else data, len(data), **headers)

    def send(self, status, body=b"", length=0, **headers):
        """A body shorter than `length` is a dropped connection."""
        self.send_response(status)
        for name, value in (headers | {"Content-Length": max(length, len(body))}).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.seen.sent = len(body)
        self.wfile.write(body)
        self.close_connection = len(body) < length


class World:
    """A front server, and a store on another port that it redirects to with signed links.

    `fault(request, body)` may return a status or other bytes to send in place of a file's.
    """

    def __init__(self):
        self.files, self.listings, self.redirects, self.requests = {}, {}, {}, []
        self.signatures, self.counter = set(), count()
        self.token, self.ignore_ranges = None, False
        self.fault, self.fault_headers = lambda *_: None, {}
        self.front, self.store = (ThreadingHTTPServer(("127.0.0.1", 0), Handler) for _ in range(2))
        for server in (self.front, self.store):
            server.world = self
            server.socket.listen(64)
            threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        self.url = self.address(self.front)

    @staticmethod
    def address(server):
        return f"http://127.0.0.1:{server.server_port}"

    @property
    def sent(self):
        return sum(request.sent for request in self.requests)

    def fail(self, fault, times=1, when=lambda body: True):
        """Answer the next `times` bodies that satisfy `when` with `fault(body)`."""
        hits = count()
        self.fault = lambda _, body: fault(body) if when(body) and next(hits) < times else None

    def kaggle(self, dataset, data):
        route = f"/api/v1/datasets/download/{dataset}"
        self.files[route], self.redirects[route] = data, 302

    def hub(self, repository, files):
        listing = self.listings[f"/api/datasets/{repository}/tree/main"] = []
        listing.append({"type": "directory", "path": "data", "oid": "0" * 40})
        for name, data in files.items():
            route = f"/datasets/{repository}/resolve/main/{name}"
            self.files[route] = data
            blob = hashlib.sha1(b"blob %d\0%s" % (len(data), data)).hexdigest()
            listing.append({"type": "file", "path": name, "size": len(data), "oid": blob})
            if name.endswith((".zip", ".parquet")):
                self.redirects[route] = 302
                sha256 = hashlib.sha256(data).hexdigest()
                listing[-1]["lfs"] = {"oid": sha256, "size": len(data), "pointerSize": 134}

    def dataverse(self, files):
        entries = []
        for number, (name, data) in enumerate(files.items(), 7000):
            route = f"/api/access/datafile/{number}"
            checksum = {"type": "MD5", "value": hashlib.md5(data).hexdigest()}
            file = {"id": number, "filename": name, "filesize": len(data), "checksum": checksum}
            if name.endswith(".csv"):
                self.files[route] = data.replace(b",", b"\t") + b"\n"
                file |= {"filename": name[:-3] + "tab", "filesize": len(data) + 1}
                file |= {"originalFileName": name, "originalFileFormat": "text/csv"}
                route += "?format=original"
            self.files[route], self.redirects[route] = data, 303
            entries.insert(0, {"label": file["filename"], "dataFile": file})
        self.listings["/api/datasets/:persistentId/versions/:latest"] = {"data": {"files": entries}}

    def genimage(self, members, cuts=(0.13, 0.4, 0.55)):
        """Publish a Zip64 archive cut into unequal parts. Returns the archive and where it was cut."""
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(zipfile, "ZIP64_LIMIT", 0)  # so that every size and offset takes the 64-bit form
            data = self.zip(members)
        edges = [0, *(int(len(data) * cut) for cut in cuts), len(data)]
        self.dataverse({f"GenImage.z{n:03}": data[a:b] for n, (a, b) in enumerate(pairwise(edges))})
        return data, edges[1:-1]

    @staticmethod
    def zip(members):
        """Stored and deflated members in turn."""
        with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
            for number, (name, data) in enumerate(members.items()):
                archive.writestr(name, data, (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)[number % 2])
        return buffer.getvalue()


@pytest.fixture(autouse=True)
def world(monkeypatch, tmp_path):
    """Every service's address leads here, in this process and in its children, with no real credentials."""
    world = World()
    for variable in services.ADDRESSES:
        monkeypatch.setenv(variable, world.url)
        monkeypatch.setitem(services.ADDRESSES, variable, world.url)
    monkeypatch.setenv("HF_ENDPOINT", world.url)
    template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, world.url)
    monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
    monkeypatch.setattr(constants, "ENDPOINT", world.url)
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setattr(constants, "HF_TOKEN_PATH", str(tmp_path / "no-token"))
    for variable in ("HF_TOKEN", "HUGGING_FACE_HUB_TOKEN", "HF_HUB_OFFLINE"):
        monkeypatch.delenv(variable, raising=False)
    for variable in ("KAGGLE_API_TOKEN", "KAGGLE_USERNAME", "KAGGLE_KEY"):
        monkeypatch.delenv(variable, raising=False)
    for variable in ("HOME", "USERPROFILE", "HF_HOME", "KAGGLE_CONFIG_DIR"):
        monkeypatch.setenv(variable, str(tmp_path / "home"))

    # Should an address slip through, a child process sends it to the stand-in, and this process fails.
    for variable in ("http_proxy", "https_proxy"):
        monkeypatch.setenv(variable, world.url)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    resolve = socket.getaddrinfo

    def loopback_only(host, *arguments, **options):
        assert host == "127.0.0.1", f"a test tried to reach {host}"
        return resolve(host, *arguments, **options)

    monkeypatch.setattr(socket, "getaddrinfo", loopback_only)
    monkeypatch.setattr(transfer, "FIRST_WAIT", 0.001)
    yield world
    for server in (world.front, world.store):
        server.shutdown()
        server.server_close()
    assert all(request.path.startswith("/") for request in world.requests)


@pytest.fixture(scope="session")
def picture(photo):
    """The bytes of a new picture at each call."""
    seeds = count()

    def make(kind="JPEG"):
        photo(next(seeds), 48).save(buffer := io.BytesIO(), kind)
        return buffer.getvalue()

    return make


@pytest.fixture(scope="session")
def saved():
    """`saved(folder)`: the downloaded files' bytes, by path within the folder."""
    return lambda folder: {
        path.relative_to(folder).as_posix(): path.read_bytes()
        for path in folder.rglob("*")
        if path.is_file() and path.name not in ("provenance.json", ".lock") and ".partial" not in path.parts
    }


@pytest.fixture
def plan(tmp_path):
    """`plan(names)` writes a selection of GenImage."""

    def write(names):
        (tmp_path / "plan.csv").write_text("\n".join(["path", *names]))
        return tmp_path / "plan.csv"

    return write
