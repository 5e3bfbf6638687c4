"""The script behind faiss_index.py: it answers pickled requests until its input ends. Never import it."""

import pickle
import signal
import sys
from contextlib import suppress
from typing import Any

import faiss
import numpy as np


class Worker:
    index: Any = None

    def create(self, dimensions: int, layout: str, metric: str) -> None:
        self.index = faiss.index_factory(dimensions, layout, getattr(faiss, f"METRIC_{metric}"))

    def train(self, vectors: Any, probes: int) -> None:
        inverted = faiss.extract_index_ivf(self.index)
        inverted.nprobe, inverted.cp.niter, inverted.cp.min_points_per_centroid = probes, 5, 1
        self.index.train(vectors)

    def train_multi_index(self, vectors: Any, columns: list[int], bits: int, probes: int) -> None:
        """The index factory cannot describe a quantizer that sees only some of the columns."""
        dimensions, metric = self.index.d, self.index.metric_type
        quantizer = faiss.IndexPreTransform(faiss.MultiIndexQuantizer(len(columns), 2, bits))
        quantizer.prepend_transform(faiss.NormalizationTransform(len(columns)))
        chosen = np.array(columns, np.int32)
        quantizer.prepend_transform(
            faiss.RemapDimensionsTransform(dimensions, len(columns), faiss.swig_ptr(chosen))
        )
        quantizer.train(vectors)
        quantizer.ntotal = 4**bits
        self.index = faiss.IndexIVFPQFastScan(quantizer, dimensions, quantizer.ntotal, dimensions, 4, metric)
        self.index.nprobe, self.index.by_residual = probes, False
        self.index.train(vectors)

    def add(self, vectors: Any, labels: Any) -> None:
        self.index.add_with_ids(vectors, labels)

    def search(self, queries: Any, count: int) -> Any:
        return self.index.search(queries, count)

    def clear(self) -> None:
        self.index = None


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the caller to handle
    worker = Worker()
    with suppress(EOFError, BrokenPipeError):
        while True:
            method, *arguments = pickle.load(sys.stdin.buffer)
            pickle.dump(getattr(worker, method)(*arguments), sys.stdout.buffer)
            sys.stdout.buffer.flush()
