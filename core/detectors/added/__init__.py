"""Detectors that were made elsewhere: a Python function, an ONNX file or a Hugging Face classifier."""

from importlib import import_module
from typing import Any

from core.detectors.protocol import Detector, Tensors

ADDED = "added"
"""The `method` on the card of each of them."""
_MODULES = {"python": "function", "onnx": "onnx_file", "hf": "hugging_face"}


def restore(config: dict[str, Any], tensors: Tensors) -> Detector:
    """The detector whose `state` this was."""
    detector: Detector = import_module(f"{__name__}.{_MODULES[config['kind']]}").restore(config, tensors)
    return detector
