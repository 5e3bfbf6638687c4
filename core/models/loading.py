"""Finding and loading a model. The manifest's libraries, which take half a second, load only if needed."""

from pathlib import Path

from core.errors import UsageError
from core.models import bundles
from core.models.model import Card, Model
from core.workspace import Workspace

STARTER = "starter"
STARTER_FOLDER = Path(__file__).with_name(STARTER)


def folder(workspace: Workspace | None, name: str | None) -> Path:
    """Where a model's bundle is. `name` may be its path. None is the champion, or else the starter.

    The starter and a path need no workspace.
    """
    if name == STARTER or (name is None and workspace is None):
        return STARTER_FOLDER
    workspace = workspace or Workspace.current()
    if name is None and not workspace.exists():
        return _without_manifest(workspace)
    if name and Path(name, bundles.CARD).is_file() and (Path(name).name != name or not workspace.exists()):
        return Path(name).resolve()

    from core.models.registry import registered_folder

    return registered_folder(workspace, name)


def card(workspace: Workspace | None, name: str | None) -> Card:
    """A model's record. It loads no weights."""
    return bundles.read_card(folder(workspace, name))


def load(workspace: Workspace | None, name: str | None) -> Model:
    """A model, checked and ready to score."""
    return bundles.read(folder(workspace, name))


def _without_manifest(workspace: Workspace) -> Path:
    """Where someone has copied a model, the starter must not answer in its place."""
    if _is_bundle(workspace.root):
        return workspace.root
    near = [*workspace.root.glob(f"*/{bundles.CARD}"), *workspace.models_dir.glob(f"*/{bundles.CARD}")]
    if copied := sorted(str(path.parent) for path in near if _is_bundle(path.parent)):
        raise UsageError(
            f"{workspace.root} holds models, but no workspace that says which one is champion. "
            f"Choose one with --model: {', '.join([*copied, STARTER])}."
        )
    return STARTER_FOLDER


def _is_bundle(path: Path) -> bool:
    """Other libraries also write a `model.json`."""
    return all((path / name).is_file() for name in (bundles.CARD, bundles.WEIGHTS))
