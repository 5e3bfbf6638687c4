"""Lists of images that no condition describes, kept so that a URL can name them."""

from collections.abc import Iterable

from sqlalchemy import insert, select

from core.errors import UsageError
from core.manifest.database import reading, writing
from core.manifest.filters import ImageFilter
from core.manifest.inputs import digest
from core.manifest.tables.decisions import Subset, SubsetImage
from core.workspace import Workspace

MAX_SUBSET = 100_000


def save_subset(workspace: Workspace, ids: Iterable[int], title: str) -> ImageFilter:
    """Keep these images, in order, and return their filter."""
    images = list(dict.fromkeys(map(int, ids)))
    if len(images) > MAX_SUBSET:
        raise UsageError(f"A list holds at most {MAX_SUBSET:,} images, not {len(images):,}. Narrow it down.")
    key = digest(title, images)
    if subset_title(workspace, key) is None:
        rows = [{"subset": key, "image_id": image, "position": place} for place, image in enumerate(images)]
        with writing(workspace) as connection:
            connection.execute(insert(Subset).prefix_with("OR IGNORE").values(key=key, title=title))
            if rows:
                connection.execute(insert(SubsetImage).prefix_with("OR IGNORE"), rows)
    return ImageFilter(status="any", subset=key)


def subset_title(workspace: Workspace, key: str) -> str | None:
    with reading(workspace) as connection:
        return connection.scalar(select(Subset.title).filter_by(key=key))
