"""An image classifier in an ONNX file. The file holds no code, and is copied into the model's folder."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from pydantic import BeforeValidator, Field, NonNegativeInt, PositiveFloat, ValidationError

from core.detectors.added.detector import AddedDetector, fake_probability
from core.detectors.exported import ExportedDetector, export_record
from core.detectors.protocol import Floats, Strict, Tensors
from core.detectors.recipes import first_problem
from core.errors import FauxlensError, UsageError
from core.features.runtime import session

MAX_SIDE = 4096
_INPUT_TYPES = {
    "tensor(float)": np.float32,
    "tensor(float16)": np.float16,
    "tensor(double)": np.float64,
    "tensor(uint8)": np.uint8,
}


def _three(value: Any) -> Any:
    """One number stands for all three channels."""
    parts = value.split(",") if isinstance(value, str) else np.ravel(value).tolist()
    return parts * 3 if len(parts) == 1 else parts


class OnnxOptions(Strict):
    """How a picture becomes the network's input, and what its output means."""

    size: int | None = Field(default=None, ge=1, le=MAX_SIDE)
    short_side: int | None = Field(default=None, ge=1, le=MAX_SIDE)
    resample: Literal["nearest", "bilinear", "bicubic", "lanczos"] = "bilinear"
    mean: Annotated[tuple[float, float, float], BeforeValidator(_three)] | None = None
    std: Annotated[tuple[PositiveFloat, PositiveFloat, PositiveFloat], BeforeValidator(_three)] | None = None
    logits: bool = False
    fake_classes: tuple[NonNegativeInt, ...] = ()


@dataclass(frozen=True)
class OnnxClassifier:
    """A session whose first input takes images, and whose first output has a row of scores for each."""

    session: Any
    options: OnnxOptions

    def __call__(self, images: list[Image.Image]) -> Floats:
        taken = self.session.get_inputs()[0]
        rows = taken.shape[0] if isinstance(taken.shape[0], int) else 1  # one image keeps every core busy
        outputs = []
        for image in images:
            batch = np.repeat(self._pixels(image)[None], rows, axis=0)
            outputs.append(np.reshape(self.session.run(None, {taken.name: batch})[0], (rows, -1))[0])
        return fake_probability(np.array(outputs, float), self.options.fake_classes, self.options.logits)

    @property
    def channels_first(self) -> bool:
        return bool(self.session.get_inputs()[0].shape[1] == 3)

    @property
    def size(self) -> tuple[Any, Any]:
        """The width and height. Where the file leaves one open, it is `options.size`."""
        shape = self.session.get_inputs()[0].shape
        height, width = shape[2:] if self.channels_first else shape[1:3]
        width, height = (side if isinstance(side, int) else self.options.size for side in (width, height))
        return width, height

    def _pixels(self, image: Image.Image) -> NDArray[Any]:
        (width, height), resample = self.size, Image.Resampling[self.options.resample.upper()]
        if short := self.options.short_side:  # torchvision's Resize, then its CenterCrop
            wide, high = (side * short // min(image.size) for side in image.size)
            left, top = round((wide - width) / 2), round((high - height) / 2)
            x, y = image.width / wide, image.height / high
            box = (
                left * x,
                top * y,
                min((left + width) * x, image.width),
                min((top + height) * y, image.height),
            )
            image = image.resize((width, height), resample, box)
        pixels: NDArray[Any] = np.asarray(image.resize((width, height), resample))
        if self.options.mean and self.options.std:
            pixels = (pixels / 255 - self.options.mean) / self.options.std
        pixels = pixels.transpose(2, 0, 1) if self.channels_first else pixels
        return pixels.astype(_INPUT_TYPES[self.session.get_inputs()[0].type])


def read_onnx(file: Path, options: Mapping[str, Any]) -> AddedDetector | ExportedDetector:
    """The detector in a file, with any weights that are kept in files beside it."""
    import onnx

    try:
        chosen = OnnxOptions.model_validate(options)
    except ValidationError as error:
        raise UsageError(f"Wrong option for {file}: {first_problem(error)}.") from None
    try:
        graph = onnx.load(file, format="protobuf").SerializeToString()
    except Exception as error:  # protobuf and onnx each have their own errors
        raise FauxlensError(f"{file} cannot be read as an ONNX file: {error}") from error
    config = {
        "kind": "onnx",
        "origin": file.name,
        "sha256": hashlib.sha256(graph).hexdigest(),
        "options": chosen.model_dump(mode="json"),
    }
    return restore(config, {"graph": np.frombuffer(graph, np.uint8)})


def restore(config: dict[str, Any], tensors: Tensors) -> AddedDetector | ExportedDetector:
    try:
        opened = session(tensors["graph"].tobytes())
        record = export_record(opened)
    except Exception as error:  # the runtime's errors share no base class
        raise FauxlensError(f"{config['origin']} cannot be run: {error}") from error
    options = OnnxOptions.model_validate(config["options"])
    if record and options != OnnxOptions():
        raise UsageError(f"{config['origin']} holds its own preprocessing. Add it without those options.")
    if record:
        return ExportedDetector(opened, record, config, tensors)
    classifier = OnnxClassifier(opened, options)
    if problem := _input_problem(classifier):
        raise UsageError(f"{config['origin']} {problem}.")
    return AddedDetector(classifier, config, tensors)


def _input_problem(classifier: OnnxClassifier) -> str | None:
    inputs, options = classifier.session.get_inputs(), classifier.options
    shape = inputs[0].shape if len(inputs) == 1 and inputs[0].type in _INPUT_TYPES else []
    if len(shape) != 4 or 3 not in (shape[1], shape[3]):
        found = " and ".join(f"{taken.type} {taken.shape}" for taken in inputs)
        return f"takes {found}, not one batch of RGB images. Call it from a function, and use --python"
    if None in (size := classifier.size):
        return "takes images of any size. Give the side that it was trained at with --size"
    if options.size and size != (options.size, options.size):
        return f"takes images of {size[0]} × {size[1]} px, not of {options.size} px"
    if options.short_side and options.short_side < max(size):
        return f"takes images of {max(size)} px, so --short-side must be at least that"
    if inputs[0].type == "tensor(uint8)":
        return "takes 8-bit pixels, so --mean and --std do not apply" if options.mean or options.std else None
    if not (options.mean and options.std):
        return (
            "does not say how its pixels are scaled. Give the values that it was trained with, such as "
            "`--mean 0.485,0.456,0.406 --std 0.229,0.224,0.225`, or `--mean 0 --std 1` for pixels from 0 to 1"
        )
    return None
