"""The scoring service under load: 16 clients, one request in five bad, and `/health` asked meanwhile.

python -m benchmarks.service IMAGES [--workspace DIR] [--requests 1000] [--checkout DIR]
"""

import argparse
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.measure import header, row
from benchmarks.server import service

CLIENTS = 16


def load(client, server, paths, count):
    def post(number):
        data = paths[number % len(paths)].read_bytes()
        bad = [(b"", "image/jpeg"), (data[: len(data) // 2], "image/jpeg"), (b"words", "text/plain")]
        upload = bad[number % 3] if number % 5 == 4 else (data, "image/jpeg")
        status = client.post("/predict", files={"file": ("upload", *upload)}).status_code
        return status, server.memory_info().rss / 1e6

    post(0)  # the backbone loads at the first image
    began, used, waits = time.perf_counter(), sum(server.cpu_times()[:2]), []
    with ThreadPoolExecutor(CLIENTS) as clients:
        requests = [clients.submit(post, number) for number in range(count)]
        while not requests[-1].done():
            waits.append(client.get("/health").raise_for_status().elapsed.total_seconds())
            time.sleep(0.2)
    statuses, memory = zip(*(request.result() for request in requests), strict=True)
    header(
        "Requests",
        "Statuses",
        "A second",
        "A processor second",
        "Peak MB in each fifth of the run",
        "Slowest /health",
    )
    row(
        count,
        ", ".join(f"{n} × {status}" for status, n in sorted(Counter(statuses).items())),
        f"{count / (time.perf_counter() - began):.1f}",
        f"{count / (sum(server.cpu_times()[:2]) - used):.1f}",
        ", ".join(f"{max(memory[n * count // 5 : (n + 1) * count // 5]):.0f}" for n in range(5)),
        f"{1000 * max(waits):.0f} ms of {len(waits)}",
    )
    assert max(statuses) < 500


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("images", type=Path, help="a folder with JPEG files")
    parser.add_argument("--workspace", help="default: none, so the starter scores")
    parser.add_argument("--requests", type=int, default=1000)
    parser.add_argument(
        "--checkout", help="run the service from another checkout, such as an earlier release"
    )
    options = parser.parse_args()
    with TemporaryDirectory() as empty, service(options.workspace or empty, options.checkout) as running:
        load(*running, sorted(options.images.rglob("*.jpg")), options.requests)
