"""Joining a model's geometry, networks, heads and calibration into one ONNX graph."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from core.detectors.calibration import Calibration
from core.detectors.ensemble import Ensemble
from core.detectors.exported import METADATA_KEY, ExportRecord, ImageInput
from core.detectors.probe import Probe
from core.detectors.protocol import Detector
from core.errors import FauxlensError, UsageError
from core.features import runtime
from core.features.extractor import Backbone
from core.features.graph import Graph
from core.models import registry
from core.models.exporting.geometry import GraphImage
from core.models.model import Card, Model, unsure_band
from core.workspace import Workspace, replacing

_EXPORTABLE = "probe", "finetune"


@dataclass(frozen=True)
class ExportedFile:
    model: str
    path: str
    bytes: int
    threshold: float


def export_model(workspace: Workspace | None, name: str | None, path: Path) -> ExportedFile:
    """Write a model, or the champion, as one ONNX file. docs/export.md says how to run it."""
    if path.suffix.lower() != ".onnx":
        raise UsageError(f"Give the exported file a name that ends in .onnx, not {path.name!r}.")
    folder = registry.folder(workspace, name)
    _require_exportable(folder.name, registry.card(workspace, name))
    model = registry.load(workspace, name)
    graph = to_onnx(model)
    if sum(len(tensor.raw_data) for tensor in graph.graph.initializer) > onnx.checker.MAXIMUM_PROTOBUF:
        raise FauxlensError(f"{model.name} cannot be exported: one ONNX file holds 2 GB at most.")
    with replacing(path) as draft:
        draft.write_bytes(graph.SerializeToString())
    return ExportedFile(model.name, str(path), path.stat().st_size, model.card.threshold)


def to_onnx(model: Model) -> onnx.ModelProto:
    """From one decoded image to its calibrated `probability` and `log_odds` of fake, each shaped [1]."""
    writer, card = _Writer(), model.card
    log_odds = writer.graph.op("Reshape", writer.log_odds(model.detector, card.calibration), [1])
    outputs = {"probability": writer.graph.op("Sigmoid", log_odds), "log_odds": log_odds}
    record = ExportRecord(
        model=model.name,
        recipe=card.recipe,
        threshold=card.threshold,
        unsure_between=unsure_band(card.threshold),
        inputs={name: taken for taken, (name, _) in writer.inputs.items()},
        notes=card.notes,
    )
    graph = writer.graph.model(outputs, [1])
    graph.metadata_props.add(key=METADATA_KEY, value=record.model_dump_json())
    return graph


def _require_exportable(name: str, card: Card) -> None:
    for method in _methods(card.method, card.detector):
        if method not in _EXPORTABLE:
            raise UsageError(
                f"{name} cannot be exported, because it uses the method `{method}`. Only probes, fine-tuned "
                "networks and ensembles of those can. Copy its folder instead, and use `fauxlens serve`."
            )


def _methods(method: str, config: dict[str, Any]) -> Iterator[str]:
    if method != "ensemble":
        yield method
        return
    for member in config["members"]:
        yield from _methods(member["method"], member["config"])


class _Writer:
    """Adds detectors to a graph. Those that decode a file in the same way share an input."""

    def __init__(self) -> None:
        self.graph = Graph()
        self.inputs: dict[ImageInput, tuple[str, GraphImage]] = {}

    def log_odds(self, detector: Detector, calibration: Calibration) -> str:
        op = self.graph.op
        return op("Add", op("Mul", self._logit(detector), calibration.slope), calibration.intercept)

    def _logit(self, detector: Detector) -> str:
        op = self.graph.op
        if isinstance(detector, Ensemble):
            parts = [op("Mul", self.log_odds(part, m.calibration), m.weight) for m, part in detector.members]
            return op("Sum", *parts)
        if isinstance(detector, Probe):
            config = detector.config
            image = self._image(config.jpeg_quality, config.extractor.decode_side)
            features = op("Concat", *(self._features(b, image) for b in config.extractor.backbones), axis=1)
            return op("Add", op("MatMul", features, detector.weights[:, None]), config.bias)
        return self._fine_tuned(detector)

    def _features(self, backbone: Backbone, image: GraphImage) -> str:
        window = image.inside_frame() if backbone.whole else image.central_square(backbone.crop)
        view = image.view(window, backbone.size, "bicubic")
        if backbone.precision == "float":
            from core.models.exporting import networks

            [features] = self.graph.include(networks.frozen(backbone), view)
        else:
            [features] = self.graph.include(runtime.converted(backbone), view)
        return features

    def _fine_tuned(self, detector: Detector) -> str:
        from core.detectors.finetune.detector import NetworkDetector
        from core.models.exporting import networks

        assert isinstance(detector, NetworkDetector)
        how = detector.network.preprocessing
        image = self._image(how.jpeg_quality, None)
        window = image.scaled_and_cropped(how.short_side, how.size) if how.short_side else image.whole()
        [logit] = self.graph.include(
            networks.fine_tuned(detector.network), image.view(window, how.size, "bilinear")
        )
        return logit

    def _image(self, jpeg_quality: int | None, decode_side: int | None) -> GraphImage:
        taken = ImageInput(jpeg_quality=jpeg_quality, decode_side=decode_side)
        if taken not in self.inputs:
            name = f"image_{len(self.inputs) + 1}" if self.inputs else "image"
            self.graph.input(name, np.uint8, [f"{name}_height", f"{name}_width", 3])
            self.inputs[taken] = name, GraphImage(self.graph, name)
        return self.inputs[taken][1]
