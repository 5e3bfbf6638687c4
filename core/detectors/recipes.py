"""The table of recipes. Importing it loads no method, and so no torch."""

from collections.abc import Mapping
from importlib import import_module
from typing import Any, cast

from pydantic import ValidationError

from core.detectors import reference
from core.detectors.protocol import Method, Recipe, Strict
from core.errors import FauxlensError, UsageError

# Up to this short side an image is a thumbnail, of which a small network can learn every pixel.
TINY_SIDE = 64

RECIPES: dict[str, Recipe] = {
    "auto": Recipe(
        "probe", "The default: built to hold on generators that it has not seen.", {"clip": "auto"}
    ),
    "dinov2": Recipe(
        "probe",
        "The published probe: logistic regression on DINOv2-Small's last CLS token.",
        {
            "backbone": "vit_small_patch14_dinov2.lvd142m",
            "layers": [],
            "size": 224,
            "crop": 224 / 256,
            "equalise": False,
            "head": "logistic",
            "penalties": [1.0],
        },
    ),
    **reference.RECIPES,
    # On part of CIFAKE's train folder, joining the two cut 1 - AUC by a third against `tiny` alone.
    "thumbnails": Recipe(
        "ensemble",
        "What `auto` trains on thumbnails: `tiny` and `tiny-probe`, which err on different images.",
        {"members": ["tiny", "tiny-probe"]},
        max_images=120_000,
        lead="tiny",
    ),
    "tiny-probe": Recipe(
        "probe",
        "For thumbnails: a ridge head on four blocks of DINOv2-Small, at 84 px.",
        {
            "backbone": "vit_small_patch14_dinov2.lvd142m",
            "layers": ["blocks.2", "blocks.4", "blocks.6", "blocks.8"],
            "size": 84,
            "steady": False,
            "penalties": [0.1],
        },
        max_images=50_000,
    ),
}


def recipe(name: str) -> Recipe:
    """The recipe of that name."""
    if name not in RECIPES:
        raise UsageError(f"There is no recipe {name!r}. Choose from: {', '.join(RECIPES)}.")
    return RECIPES[name]


def for_size(name: str, short_side: float) -> str:
    """The recipe that `name` stands for, given the training images' typical short side."""
    return "thumbnails" if name == "auto" and short_side <= TINY_SIDE else name


def method(name: str) -> Method:
    """A method's module. The name may come from a bundle, so only known ones are imported."""
    known = sorted({entry.method for entry in RECIPES.values()})
    if name not in known:
        raise FauxlensError(f"The architecture {name!r} is not one of: {', '.join(known)}.")
    return cast(Method, import_module(f"core.detectors.{name}"))


def configure(name: str, overrides: Mapping[str, Any] | None = None) -> tuple[Method, Strict]:
    """A recipe's method, and its settings with the user's laid over them."""
    entry = recipe(name)
    module = method(entry.method)
    if entry.lead and overrides:
        overrides = {"settings": {entry.lead: overrides}}
    try:
        return module, module.SETTINGS.model_validate({**entry.settings, **(overrides or {})})
    except ValidationError as error:
        raise UsageError(
            f"Wrong setting for the recipe {name}: {first_problem(error)}. "
            f"Its settings are: {', '.join(module.SETTINGS.model_fields)}."
        ) from error


def first_problem(error: ValidationError) -> str:
    """The field that pydantic refused, and why."""
    problem = error.errors()[0]
    return ": ".join(filter(None, [".".join(map(str, problem["loc"])), problem["msg"]]))
