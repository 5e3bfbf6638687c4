"""Whether a new model starts from the starter, and what it then takes over from it."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from core.detectors import recipes
from core.detectors.probe import ProbeSettings
from core.detectors.protocol import Example, labels
from core.models import bundles, loading, registry
from core.models.bundles import FittedImage
from core.models.model import Card, Model
from core.models.records import recorded_pictures
from core.workspace import Workspace

INHERITED = "starter"
"""The role, on a model's record, of an image that only the starter was trained on."""
TERMS = (
    "The starter was trained on public images. Several sources allow only non-commercial use or state no "
    "licence, so treat it as for research and evaluation. For anything else, train with "
    "`--set start=scratch`. It holds no image."
)
TOO_MANY_KNOWN = (
    "The starter was trained on most of these validation images, so they could not measure a model that "
    "starts from it. This model is trained from scratch."
)


def usable_starter(recipe: str, settings: Mapping[str, Any] | None) -> Model | None:
    """The starter, if the recipe with these settings trains a head like its own and may start from it."""
    configured = recipes.configure(recipe, settings)[1]
    if (
        isinstance(configured, ProbeSettings)
        and configured.like_the_starter
        and configured.start != "scratch"
    ):
        return bundles.read(loading.STARTER_FOLDER)
    return None


def unseen_by_starter(workspace: Workspace, examples: Sequence[Example]) -> list[Example]:
    """The examples without the groups that hold one of the starter's training images."""
    seen = {key for key, _, _ in recorded_pictures(workspace, loading.STARTER_FOLDER)}
    seen_groups = {example.group for example in examples if example.sample.key in seen}
    return [example for example in examples if example.group not in seen_groups]


def mostly_known(val: Sequence[Example], unseen: Sequence[Example]) -> bool:
    """Whether the starter was trained on more than half of the real, or of the fake, validation images."""
    return any(2 * (labels(unseen) == fake).sum() < (labels(val) == fake).sum() for fake in (False, True))


def inherit(card: Card, starter: Card) -> Card:
    """A card that also counts the starter's generators and sources as seen, and carries its terms."""
    sides = [*(card.short_sides or ()), *(starter.short_sides or ())]
    changes = {
        "started_from": registry.STARTER,
        "generators": sorted({*card.generators, *starter.generators}),
        "sources": sorted({*card.sources, *starter.sources}),
        "short_sides": (min(sides), max(sides)),
        "licences": starter.licences,
        "notes": f"It started from the starter, whose terms apply to it too. {TERMS}",
    }
    return card.model_copy(update=changes)


def inherited_images() -> Iterator[FittedImage]:
    """The starter's training images, for the record of a model that starts from it."""
    for image in bundles.read_images(loading.STARTER_FOLDER):
        yield image._replace(role=INHERITED, out_of_fold=None)
