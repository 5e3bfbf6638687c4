"""A workspace from Python. Each method imports what it needs, so that `import fauxlens` stays quick."""

from __future__ import annotations

import atexit
import getpass
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypedDict, Unpack, overload
from urllib.parse import urlencode

from core import workspace as core
from core.errors import UsageError
from fauxlens.audits import Audits
from fauxlens.models import LoadedModel
from fauxlens.results import Result, ReviewLink

if TYPE_CHECKING:
    import numpy as np
    import pandas as pd
    from numpy.typing import NDArray
    from PIL.Image import Image

    from core.audits.evaluation.by_column import ColumnRates
    from core.audits.evaluation.measure import Evaluation
    from core.curation.splits.assign import Split
    from core.datasets.roots import RootOptions
    from core.datasets.summary import Ingested
    from core.manifest.filters import ImageFilter
    from core.pipeline.run import RunResult
    from fauxlens.images import Images

SQL_ROWS = 5_000_000


class IngestOptions(TypedDict, total=False):
    """The options of `fauxlens ingest`."""

    label: Literal["real", "fake"]
    labels: str | Path | pd.DataFrame
    fake_value: object
    generator: str
    source: str
    split: str
    rotating: bool
    pair_scope: str
    group_by: str
    time_column: str
    columns: dict[str, str]
    means: dict[str, str]


class Workspace:
    """What `fauxlens.open` returns. Where a model is not named, it is the champion."""

    def __init__(self, workspace: core.Workspace) -> None:
        self._workspace = workspace
        self._address: str | None = None
        self.path = workspace.root
        self.audits = Audits(workspace)

    def __repr__(self) -> str:
        return f"<fauxlens workspace at {self.path}>"

    def ingest(
        self,
        *paths: str | Path,
        assign_splits: bool = True,
        reset: bool = False,
        **options: Unpack[IngestOptions],
    ) -> Ingested:
        """Add images, or with no path rescan. Then find duplicates and assign splits, unless told not to."""
        from core.datasets.ingest import ingest
        from core.progress import say

        found = ingest(self._workspace, paths, self._root_options(options), reset=reset)
        say("\n".join(found.sentences))
        if assign_splits:
            say("\n".join(self.split().sentences))
        return found

    def split(self, hold_out: Sequence[str] | str = ()) -> Split:
        """Group duplicates and look-alikes, and give new images a split. `hold_out` names origins."""
        from core.curation.duplicates.dedupe import dedupe
        from core.curation.splits.look_alikes import split_with_look_alikes

        dedupe(self._workspace)
        return split_with_look_alikes(self._workspace, _listed(hold_out))

    def run(
        self,
        *paths: str | Path,
        recipe: str | None = None,
        hold_out: Sequence[str] | str = (),
        **options: Unpack[IngestOptions],
    ) -> RunResult:
        """Take every step from folders to a measured detector."""
        from core.pipeline.run import run

        return run(
            self._workspace, paths, self._root_options(options), recipe=recipe, hold_out=_listed(hold_out)
        )

    def images(self, *, limit: int | None = None, **filters: object) -> Images:
        """The images that pass the workbench's filters. A list means any of its values.

        Your own columns are filters too. With `model`, the result has that model's `probability`.
        """
        from core.reporting.frames import images_frame
        from fauxlens.images import Images

        return Images(images_frame(self._workspace, self._filter(filters), limit))

    def sql(self, query: str, *, seconds: float = 30) -> Images:
        """The result of one query that only reads."""
        from core.manifest import sql
        from fauxlens.images import Images

        with sql.query(self._workspace, query, SQL_ROWS, seconds) as result:
            if result.truncated:
                raise UsageError(f"The result has over {SQL_ROWS:,} rows. Narrow the query.")
            return Images(list(result.rows), columns=result.columns)

    def search(
        self,
        text: str | None = None,
        *,
        like: str | Path | Image | int | None = None,
        limit: int = 20,
        **filters: object,
    ) -> Images:
        """The images nearest to a text, or to an image given as a path, a PIL image or an id."""
        from core.curation.search.query import search
        from core.reporting.frames import records_frame
        from fauxlens.images import Images

        found = search(self._workspace, text, like=like, wanted=self._filter(filters), limit=limit)
        return Images(records_frame(found.matches))

    def embeddings(self, images: pd.DataFrame | Iterable[int] | None = None) -> NDArray[np.float32]:
        """A CLIP embedding of unit length for each row; by default for each row of `images()`."""
        from core.curation.search.indexing import image_embeddings
        from core.reporting.frames import image_ids

        rows = image_ids(self._workspace, self.images() if images is None else images)
        return image_embeddings(self._workspace, [image for image, _ in rows])

    def decide(
        self,
        images: pd.DataFrame | Iterable[int],
        decision: Literal["real", "fake", "cannot_tell", "exclude"],
        *,
        reviewer: str | None = None,
        note: str | None = None,
        picked: Literal["score", "random", "no_score"] = "score",
    ) -> str:
        """Record one decision on these images, and return the action that `undo` takes.

        A new image that was `picked` by a score can only train, since it would flatter a model in a test.
        """
        from core.manifest.decisions import decide
        from core.reporting.frames import image_ids

        if picked not in ("score", "random", "no_score"):
            raise UsageError(f"picked is {picked!r}; use score, random or no_score.")
        rows = image_ids(self._workspace, images)
        if empty := [image for image, picture in rows if picture is None]:
            raise UsageError(f"Image {empty[0]} cannot be read, so there is no picture to decide on.")
        shown = {image: picture for image, picture in rows if picture}
        how = None if picked == "no_score" else picked
        return decide(
            self._workspace, shown, decision, reviewer or getpass.getuser(), "python", picked=how, note=note
        )

    def undo(self, action: str, *, reviewer: str | None = None) -> int:
        """Withdraw an action's decisions, and say how many there were."""
        from core.manifest.decisions import undo

        return undo(self._workspace, action, reviewer or getpass.getuser())

    def review(self, images: pd.DataFrame | Iterable[int], *, address: str | None = None) -> ReviewLink:
        """A link that opens these images as a review queue, in their order.

        Without the `address` of a running workbench, one is started. It stops when this program ends.
        """
        from core.manifest.subsets import save_subset
        from core.reporting.frames import image_ids

        ids = list(dict(image_ids(self._workspace, images)))
        params = {"queue": "filter"} | save_subset(self._workspace, ids, "Images from Python").to_params()
        return ReviewLink(
            f"{(address or self._workbench()).rstrip('/')}/review?{urlencode(params)}", len(ids)
        )

    def train(
        self,
        recipe: str = "auto",
        *,
        settings: Mapping[str, Any] | None = None,
        selection: str | None = None,
        threshold: str | None = None,
        seed: int = 0,
    ) -> str:
        """Train and calibrate a detector, and return its name. `threshold` is a policy such as `fpr:0.05`."""
        from core.curation.splits.look_alikes import split_with_look_alikes
        from core.models.training import train

        split_with_look_alikes(self._workspace)
        return train(
            self._workspace, recipe, settings=settings, selection=selection, policy=threshold, seed=seed
        ).model

    def add_model(
        self, name: str, function: Callable[[list[Image]], Any] | str, *, threshold: float | None = None
    ) -> str:
        """Add your own detector: a function from a list of RGB images to one probability of fake for each."""
        from core.models.adding import add_function
        from core.progress import say
        from core.reporting.models import added_sentences

        added = add_function(self._workspace, name, function, threshold=threshold)
        say("\n".join(added_sentences(added)))
        return added.model

    def promote(self, model: str) -> None:
        """Make a model champion, whatever the gate says."""
        from core.models.promotion import promote

        promote(self._workspace, model)

    def load_model(self, model: str | Path | None = None) -> LoadedModel:
        """A model by its name or its folder; by default the champion, or else the starter."""
        from core.models import registry

        return LoadedModel(registry.load(self._workspace, None if model is None else str(model)))

    @overload
    def evaluate(self, model: str | None = None, *, split: str | None = None) -> Result[Evaluation]: ...

    @overload
    def evaluate(
        self, model: str | None = None, *, by: str, split: str | None = None
    ) -> Result[ColumnRates]: ...

    def evaluate(
        self, model: str | None = None, *, by: str | None = None, split: str | None = None
    ) -> Result[Any]:
        """Measure a model on each validation and test split, or on test images `by` a column's values."""
        from core.audits.evaluation.by_column import evaluate_by
        from core.audits.evaluation.measure import evaluate
        from core.reporting import columns, evaluation

        if by is not None:
            rates = evaluate_by(self._workspace, model, by, split)
            result = Result(rates, rates.slices, columns.by_column(rates))
            result.table = result.table.drop(columns="facet", errors="ignore").rename(columns={"name": by})
            return result
        found = evaluate(self._workspace, model)
        found = found.only(split) if split else found
        return Result(found, found.splits, evaluation.overview(found))

    def _filter(self, filters: dict[str, object]) -> ImageFilter:
        from core.manifest.facets import parse_filter
        from core.models.prediction import predict
        from core.models.registry import resolve

        if model := filters.get("model"):
            filters = filters | {"model": (name := resolve(self._workspace, str(model)))}
            parse_filter(self._workspace, filters)  # a misspelt name raises before any image is scored
            predict(self._workspace, name)
        return parse_filter(self._workspace, filters)

    def _root_options(self, options: IngestOptions) -> RootOptions:
        from core.datasets.frames import save_frame
        from core.datasets.roots import RootOptions

        given: dict[str, Any] = {name: value for name, value in options.items() if value is not None}
        if unknown := sorted(given.keys() - IngestOptions.__optional_keys__):
            raise UsageError(
                f"There is no option {unknown[0]!r}. Choose from: {', '.join(IngestOptions.__annotations__)}."
            )
        if (labels := given.get("labels")) is not None:
            given["labels"] = (
                str(labels) if isinstance(labels, str | Path) else save_frame(self._workspace, labels)
            )
        if "fake_value" in given:
            given["fake_value"] = str(given["fake_value"])
        return RootOptions(**given)

    def _workbench(self) -> str:
        from core.api.launch import workbench

        if self._address is None:
            atexit.register((running := ExitStack()).close)
            self._address, _ = running.enter_context(workbench(self.path))
        return self._address


def _listed(names: Sequence[str] | str) -> Sequence[str]:
    return [names] if isinstance(names, str) else names
