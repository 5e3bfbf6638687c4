"""A faiss index, held by a process of its own.

faiss and torch each bring an OpenMP runtime. On macOS, a process that loads both aborts or crashes.
"""

import pickle
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from core.errors import FauxlensError

Vectors = NDArray[np.float32]
_idle: list["FaissIndex"] = []  # starting a process takes longer than searching a small collection


class FaissIndex:
    """The calling side of faiss_worker.py. That process ends when this one does."""

    def __init__(self) -> None:
        # With -P, Python keeps the script's folder off its path, where our names would hide libraries.
        command = [sys.executable, "-P", str(Path(__file__).with_name("faiss_worker.py"))]
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)

    def train(self, vectors: Vectors, probes: int) -> None:
        """Cluster the lists of an IVF index. A search will read `probes` of them."""
        self.call("train", vectors, probes)

    def train_multi_index(self, vectors: Vectors, columns: list[int], bits: int, probes: int) -> None:
        """Become an inverted multi-index of 4**bits lists, which stores each value in four bits.

        A vector's list depends only on its direction in `columns`. A search will read `probes` lists.
        """
        self.call("train_multi_index", vectors, columns, bits, probes)

    def add(self, vectors: Vectors, labels: NDArray[np.int64]) -> None:
        self.call("add", vectors, labels)

    def search(self, queries: Vectors, count: int) -> tuple[Vectors, NDArray[np.int64]]:
        """The metric's values and the labels of each query's nearest vectors; -1 where there is none."""
        values, labels = self.call("search", queries, count)
        return values, labels

    def call(self, *request: object) -> Any:
        assert self.process.stdin and self.process.stdout
        try:
            pickle.dump(request, self.process.stdin)
            self.process.stdin.flush()
            return pickle.load(self.process.stdout)
        except (EOFError, OSError, pickle.UnpicklingError):
            raise FauxlensError(
                "The process that searches for copies ended, perhaps for lack of memory. Run this again."
            ) from None


@contextmanager
def faiss_index(dimensions: int, layout: str, metric: Literal["L2", "INNER_PRODUCT"]) -> Iterator[FaissIndex]:
    """An empty index for the block. `layout` is a description for `faiss.index_factory`."""
    index = _running()
    try:
        index.call("create", dimensions, layout, metric)
        yield index
        index.call("clear")
    except BaseException:
        index.process.kill()  # it may be in the middle of a request
        index.process.wait()
        raise
    _idle.append(index)


def _running() -> FaissIndex:
    with suppress(IndexError):
        if (index := _idle.pop()).process.poll() is None:
            return index
    return FaissIndex()
