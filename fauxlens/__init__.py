"""Fauxlens from Python: the calls that the commands make, with DataFrames in and out.

workspace = fauxlens.open("project", create=True)
workspace.ingest("images", labels=frame)
workspace.add_model("mine", function)
workspace.evaluate("mine", by="country")
"""

from pathlib import Path

from core import workspace as _core
from core.errors import BusyError, FauxlensError, UsageError
from fauxlens.models import LoadedModel
from fauxlens.results import Result, ReviewLink
from fauxlens.workspace import Workspace

__all__ = [
    "BusyError",
    "FauxlensError",
    "LoadedModel",
    "Result",
    "ReviewLink",
    "UsageError",
    "Workspace",
    "demo_images",
    "load_model",
    "open",
]


def open(path: str | Path | None = None, *, create: bool = False) -> Workspace:
    """The workspace in a folder; by default the one that the commands would use. `create` makes a new one."""
    from core.manifest import database

    found = _core.Workspace.current() if path is None else _core.Workspace(Path(path).expanduser().resolve())
    if not (create or found.exists()):
        raise FauxlensError(f"There is no workspace at {found.root}. To make one, pass create=True.")
    return Workspace(database.create(found))


def load_model(model: str | Path | None = None) -> LoadedModel:
    """A model's folder, `starter`, or a name in the current workspace; by default as for `fauxlens score`."""
    return Workspace(_core.Workspace.current()).load_model(model)


def demo_images(folder: str | Path) -> Path:
    """Write the demo's images into a new folder, and return it. Nothing is downloaded."""
    from core.pipeline.demo.images import write_images

    if (folder := Path(folder).expanduser().resolve()).exists():
        raise UsageError(f"{folder} exists already. Name a new folder for the demo's images.")
    write_images(folder)
    return folder
