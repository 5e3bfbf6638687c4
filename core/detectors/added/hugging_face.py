"""A Hugging Face image classifier, copied from one commit. Only JSON and safetensors are read."""

import json
import re
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from PIL import Image
from safetensors import SafetensorError
from safetensors.numpy import save_file

from core.detectors.added.detector import AddedDetector, NotRunnableError, fake_probability
from core.detectors.protocol import Floats, Tensors
from core.errors import FauxlensError, UsageError
from core.storage.files import file_sha256

CONFIG, PREPROCESSOR, WEIGHTS = "config.json", "preprocessor_config.json", "model.safetensors"
_FAKE = re.compile(r"(deep)?fake|ai|artificial|synthetic|(ai )?generated")
_REAL = re.compile(r"real|human|authentic|natural|photo")
# These settings make transformers fetch code, such as a compute kernel, or read other weights.
_UNSAFE = re.compile(r"auto_map|quantization_config|transformers_weights|.*(_implementation|use_kernels).*")


def read_hugging_face(repository: str, revision: str | None, fake_classes: Sequence[str]) -> AddedDetector:
    """The classifier in a repository on the Hub, or in a folder that `save_pretrained` wrote."""
    _transformers()
    fetch: Callable[[str], Path]
    if Path(repository).is_dir():
        origin, fetch = repository, Path(repository).joinpath
    else:
        revision = _download(repository, revision, CONFIG).parent.name  # kept in snapshots/COMMIT/
        origin, fetch = f"{repository}@{revision}", partial(_download, repository, revision)
    try:
        model, preprocessor = (json.loads(fetch(name).read_bytes()) for name in (CONFIG, PREPROCESSOR))
        labels = {int(number): str(label) for number, label in model.get("id2label", _unnamed(model)).items()}
        classes = _fake_classes(origin, labels, fake_classes)
        tensors, sha256 = _weights(fetch(WEIGHTS))
    except (OSError, ValueError, AttributeError, SafetensorError) as error:
        raise FauxlensError(
            f"{origin} is not an image classifier with safetensors weights: {error}"
        ) from error
    files = {CONFIG: model, PREPROCESSOR: preprocessor}
    return restore(
        {"kind": "hf", "origin": origin, "sha256": sha256, "fake_classes": classes, **files}, tensors
    )


def restore(config: dict[str, Any], tensors: Tensors) -> AddedDetector:
    import torch

    from core.features.backbones import device, using_device

    transformers = _transformers()
    safe = {"trust_remote_code": False, "local_files_only": True}
    with TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        for name in (CONFIG, PREPROCESSOR):
            Path(folder, name).write_text(json.dumps(_without_code(config[name])))
        save_file(tensors, Path(folder, WEIGHTS), {"format": "pt"})
        try:
            processor = transformers.AutoImageProcessor.from_pretrained(folder, **safe)
            network, loading = transformers.AutoModelForImageClassification.from_pretrained(
                folder, use_safetensors=True, dtype=torch.float32, output_loading_info=True, **safe
            )
        except Exception as error:  # each architecture has its own errors
            cause = str(error).partition("\n")[0].replace(folder, config["origin"])
            raise FauxlensError(f"transformers cannot load {config['origin']} by itself: {cause}") from error
    if missing := loading["missing_keys"]:  # transformers would fill them with random numbers
        raise FauxlensError(f"{config['origin']} is not a trained classifier: it lacks {min(missing)}.")
    with using_device():
        network.to(device())
    exclusive = network.config.problem_type != "multi_label_classification"
    if not exclusive and len(config["fake_classes"]) > 1:
        raise UsageError(
            f"The labels of {config['origin']} do not exclude each other; give one --fake-class."
        )

    def classify(images: list[Image.Image]) -> Floats:
        inputs = processor(images, return_tensors="pt")
        with torch.inference_mode(), using_device():
            logits = network(**inputs.to(device())).logits.cpu().double().numpy()
        if exclusive:
            return fake_probability(logits, config["fake_classes"], logits=True)
        return fake_probability(logits[:, config["fake_classes"]], (), logits=True)

    return AddedDetector(classify, config, tensors)


def _transformers() -> Any:
    try:
        import transformers
    except ImportError:
        raise NotRunnableError(
            "Hugging Face classifiers need Fauxlens installed with its `hf` extra."
        ) from None
    transformers.logging.disable_progress_bar()  # type: ignore[no-untyped-call]
    return transformers


def _download(repository: str, revision: str | None, file: str) -> Path:
    from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download(repository, file, revision=revision))
    except Exception as error:  # the library also passes on its HTTP client's own errors
        cause = str(error).partition("\n")[0]
        raise FauxlensError(
            f"{repository}/{file} could not be downloaded: {cause} "
            f"The repository must hold {CONFIG}, {PREPROCESSOR} and {WEIGHTS}."
        ) from error


def _weights(file: Path) -> tuple[Tensors, str]:
    from safetensors.torch import load_file

    sha256 = file_sha256(file)
    loaded = load_file(file).items()  # NumPy has no bfloat16
    return {name: (t.float() if t.is_floating_point() else t).numpy() for name, t in loaded}, sha256


def _unnamed(model: dict[str, Any]) -> dict[int, str]:
    return {number: f"LABEL_{number}" for number in range(model.get("num_labels", 2))}


def _fake_classes(origin: str, labels: dict[int, str], asked: Sequence[str]) -> list[int]:
    """The labels decide only if every one of them plainly says real or fake."""
    shown = ", ".join(f"{number} ({label})" for number, label in sorted(labels.items())[:10])
    choice = f"Its classes are: {shown}{', and more' * (len(labels) > 10)}."
    if not asked:
        words = {number: re.sub(r"[\s_-]+", " ", label.lower()) for number, label in labels.items()}
        fake = sorted(number for number, word in words.items() if _FAKE.fullmatch(word))
        if not fake or sum(bool(_REAL.fullmatch(word)) for word in words.values()) + len(fake) < len(labels):
            raise UsageError(f"Name the class of {origin} that means fake with --fake-class. {choice}")
        return fake
    numbers = {str(number): number for number in labels} | {label.lower(): n for n, label in labels.items()}
    for name in asked:
        if name.lower() not in numbers:
            raise UsageError(f"{origin} has no class {name!r}. {choice}")
    return sorted({numbers[name.lower()] for name in asked})


def _without_code(settings: Any) -> Any:
    if not isinstance(settings, dict):
        return settings
    return {key: _without_code(value) for key, value in settings.items() if not _UNSAFE.fullmatch(key)}
