"""Bringing in detectors trained elsewhere: Synthetic Sight checkpoints and Community Forensics weights."""

from pathlib import Path
from pickle import UnpicklingError
from typing import Any

import torch
from pydantic import ValidationError
from safetensors import SafetensorError
from safetensors.torch import load_file

from core.detectors import recipes
from core.detectors.finetune import restore
from core.detectors.finetune.settings import IMAGENET_MEAN, IMAGENET_STD
from core.errors import FauxlensError
from core.models import registry
from core.models.model import Model, assemble
from core.storage.files import file_sha256
from core.workspace import Workspace

KINDS = "a Synthetic Sight checkpoint (.pt or .pth) or Community Forensics' model.safetensors"
# Community Forensics scales the short side to the value, then crops the key.
COMMUNITY_SHORT_SIDES = {384: 440, 224: 256}
COMMUNITY_PATCH = 16


def import_model(workspace: Workspace, source: Path) -> str:
    """Register the detector in `source`, and return its name."""
    return registry.register(workspace.require(), convert(source))


def convert(source: Path) -> Model:
    """The detector in a file, with its own preprocessing and threshold."""
    content = _read(source)
    try:
        if "model_state_dict" in content:
            return _synthetic_sight(source, content)
        if "vit.pos_embed" in content:
            return _community_forensics(source, content)
    except ValidationError as error:
        raise _refusal(
            source, f"its preprocessing or threshold is wrong ({recipes.first_problem(error)})"
        ) from error
    except KeyError as error:
        raise _refusal(source, f"it lacks {error}") from error
    except (TypeError, ValueError, AttributeError, IndexError) as error:
        raise _refusal(source, f"its architecture is not the published one ({error})") from error
    raise _refusal(source, "it holds neither model_state_dict nor a ViT under the name vit")


def _read(source: Path) -> dict[str, Any]:
    try:
        if source.suffix.lower() == ".safetensors":
            return load_file(source)
        content = torch.load(source, map_location="cpu", weights_only=True)
    except OSError as error:
        raise _refusal(source, f"it cannot be read ({error.strerror or error})") from error
    except (SafetensorError, UnpicklingError, RuntimeError, EOFError, LookupError, ValueError) as error:
        raise _refusal(source, "it is damaged, or holds more than tensors and plain values") from error
    return content if isinstance(content, dict) else {}


def _synthetic_sight(source: Path, content: dict[str, Any]) -> Model:
    convention = content["label_convention"]
    pairs = {frozenset(str(word).lower() for word in pair) for pair in dict(convention).items()}
    if pairs != {frozenset(("real", "0")), frozenset(("fake", "1"))}:
        raise _refusal(source, f"its label order is {convention}, not Real 0 and Fake 1")
    weights = content["model_state_dict"]
    architecture = {"backbone": "resnet50", "head_width": len(weights["fc.0.weight"])}
    preprocessing = {
        "size": _side(source, content["image_size"]),
        "mean": content.get("normalize_mean", IMAGENET_MEAN),
        "std": content.get("normalize_std", IMAGENET_STD),
    }
    config = {"architecture": architecture, "preprocessing": preprocessing}
    return _model(source, "synthetic-sight", config, weights, "fc.", content["decision_threshold"])


def _side(source: Path, size: Any) -> Any:
    """The project writes a height and a width."""
    if not isinstance(size, list | tuple):
        return size
    if len(set(size)) != 1:
        raise _refusal(source, f"its preprocessing is wrong: image_size is {size}, which is not a square")
    return size[0]


def _community_forensics(source: Path, content: dict[str, Any]) -> Model:
    size = COMMUNITY_PATCH * round((content["vit.pos_embed"].shape[1] - 1) ** 0.5)
    if size not in COMMUNITY_SHORT_SIDES:
        raise ValueError(f"it takes images of {size} px")
    config = {
        "architecture": {"backbone": f"vit_small_patch{COMMUNITY_PATCH}_{size}"},
        "preprocessing": {"size": size, "short_side": COMMUNITY_SHORT_SIDES[size]},
    }
    weights = {name.removeprefix("vit."): value for name, value in content.items()}
    return _model(source, "community-forensics", config, weights, "head.", 0.5)


def _model(
    source: Path,
    recipe: str,
    config: dict[str, Any],
    weights: dict[str, torch.Tensor],
    head: str,
    threshold: float,
) -> Model:
    tensors = {}
    for name, value in weights.items():
        if not value.isfinite().all():
            raise _refusal(source, f"{name} holds values that are not numbers")
        own_name = f"head.{name.removeprefix(head)}" if name.startswith(head) else f"backbone.{name}"
        tensors[own_name] = value.detach().float().numpy()
    digest = file_sha256(source)
    notes = (
        f"Imported from {source.name} (SHA-256 {digest}). Its scores and threshold are its publisher's, "
        "not calibrated here. Its training images are unknown, so evaluation cannot leave them out."
    )
    return assemble(
        restore(config, tensors), recipe=recipe, method="finetune", threshold=threshold, notes=notes
    )


def _refusal(source: Path, problem: str) -> FauxlensError:
    return FauxlensError(f"{source} is refused: {problem}. Give {KINDS}.")
