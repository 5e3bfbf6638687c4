"""A table that was uploaded to a page."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from streamlit.runtime.uploaded_file_manager import UploadedFile

from core.errors import FauxlensError


@contextmanager
def as_file(upload: UploadedFile) -> Iterator[Path]:
    """A temporary copy on disk. An error inside the block names the file as the user knows it."""
    with TemporaryDirectory() as folder:
        table = Path(folder, f"table{Path(upload.name).suffix[:10]}")
        table.write_bytes(upload.getvalue())
        try:
            yield table
        except FauxlensError as error:
            raise FauxlensError(str(error).replace(str(table), upload.name)) from error
