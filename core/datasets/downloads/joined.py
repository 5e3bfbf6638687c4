"""The parts of a remote file as one seekable file, so that zipfile and pyarrow can read it."""

import io
from bisect import bisect_right
from collections.abc import Sequence
from itertools import accumulate
from pathlib import Path

from core.datasets.downloads.transfer import MEGABYTE, Remote, require_space
from core.progress import progress
from core.workspace import replacing

BLOCK_BYTES = 16 * MEGABYTE  # a few seconds on a slow line: the most that an interruption loses
WHOLE_BYTES = 25 * 10**9  # fetched whole where ranges are ignored; NTIRE's shards fit, GenImage does not


class Joined(io.RawIOBase):
    def __init__(self, parts: Sequence[Remote]) -> None:
        self.parts = parts
        self.starts = [0, *accumulate(part.measure() for part in parts)]
        self.size = self.starts[-1]
        self.cache: Path | None = None
        """While set, what is read is kept in this folder for later runs."""
        self.window = (0, b"")
        """An offset and the bytes there, fetched ahead in one request."""
        self._position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        position = (0, self._position, self.size)[whence] + offset
        if position < 0:
            raise OSError("Cannot seek before the start of the file.")
        self._position = position
        return position

    def read(self, size: int = -1) -> bytes:
        start = self._position
        end = self._position = max(start, self.size if size < 0 else min(self.size, start + size))
        offset, held = self.window
        if offset <= start and end <= offset + len(held):
            return held[start - offset : end - offset]
        return self._through(self.cache, start, end) if self.cache else self.fetch(start, end)

    def fetch(self, start: int, end: int) -> bytes:
        """These bytes from the server, with one request for each part that they touch. Thread-safe."""
        pieces, end = [], min(end, self.size)
        while start < end:
            index = bisect_right(self.starts, start) - 1
            base, stop = self.starts[index], min(end, self.starts[index + 1])
            pieces.append(
                self.parts[index].read(start - base, stop - base, or_whole=self.size <= WHOLE_BYTES)
            )
            start = stop
        return b"".join(pieces)

    def _through(self, cache: Path, start: int, end: int) -> bytes:
        data = io.BytesIO()
        with progress("Reading the archive's directory, MB", (end - start) // MEGABYTE) as advance:
            for offset in range(start, end, BLOCK_BYTES):
                stop = min(end, offset + BLOCK_BYTES)
                if not (block := cache / f"{offset}-{stop}").exists():
                    with replacing(block) as draft:
                        require_space(cache, end - offset)
                        draft.write_bytes(self.fetch(offset, stop))
                advance(data.write(block.read_bytes()) // MEGABYTE)
        return data.getvalue()
