"""`fauxlens models add`: a detector from elsewhere."""

from pathlib import Path
from typing import Annotated, Any

import typer

from core.cli.terminal import AsJson, report, workspace
from core.errors import UsageError

# Every other option applies to --onnx alone.
_APPLIES_TO = {"threshold": ("python", "onnx", "hf"), "fake_class": ("onnx", "hf"), "revision": ("hf",)}


def add(
    name: Annotated[str, typer.Argument(help="The name that the model gets here.")],
    python: Annotated[
        str | None,
        typer.Option(
            metavar="FILE_OR_MODULE:FUNCTION",
            help="Takes a list of RGB PIL images, and returns one probability of fake for each.",
        ),
    ] = None,
    onnx: Annotated[Path | None, typer.Option(metavar="FILE", help="An ONNX image classifier.")] = None,
    hf: Annotated[
        str | None, typer.Option(metavar="REPO", help="A Hugging Face image classifier, or its folder.")
    ] = None,
    folder: Annotated[Path | None, typer.Option(metavar="DIR", help="A Fauxlens model's folder.")] = None,
    threshold: Annotated[
        float | None, typer.Option(help="The probability from which it says fake. [default: 0.5]")
    ] = None,
    fake_class: Annotated[
        list[str] | None,
        typer.Option(metavar="CLASS", help="--hf, --onnx: a class that means fake, by label or number."),
    ] = None,
    revision: Annotated[
        str | None, typer.Option(help="--hf: a commit, tag or branch. [default: main]")
    ] = None,
    size: Annotated[int | None, typer.Option(help="--onnx: the input's side, if the file has none.")] = None,
    short_side: Annotated[
        int | None, typer.Option(help="--onnx: scale to this and crop the centre, instead of squashing.")
    ] = None,
    resample: Annotated[
        str | None, typer.Option(help="--onnx: nearest, bilinear, bicubic or lanczos. [default: bilinear]")
    ] = None,
    mean: Annotated[
        str | None, typer.Option(metavar="R,G,B", help="--onnx: subtracted from pixels from 0 to 1.")
    ] = None,
    std: Annotated[str | None, typer.Option(metavar="R,G,B", help="--onnx: then divides them.")] = None,
    logits: Annotated[bool, typer.Option("--logits", help="--onnx: the output holds logits.")] = False,
    as_json: AsJson = False,
) -> None:
    """Add your own detector, to measure and use like any model. With --python, its code is run.

    \b
    fauxlens models add production --python detector.py:score
    fauxlens models add vendor --onnx net.onnx --mean 0.5 --std 0.5 --logits
    """
    from core.models import adding
    from core.reporting.models import added_sentences

    sources = _given(python=python, onnx=onnx, hf=hf, folder=folder)
    if len(sources) != 1:
        raise UsageError("Give exactly one of --python, --onnx, --hf and --folder.")
    pixels = _given(size=size, short_side=short_side, resample=resample, mean=mean, std=std, logits=logits)
    for option in _given(**pixels, threshold=threshold, fake_class=fake_class, revision=revision):
        if (source := next(iter(sources))) not in _APPLIES_TO.get(option, ("onnx",)):
            raise UsageError(f"--{option.replace('_', '-')} does not apply to --{source}.")
    if python is not None:
        added = adding.add_function(workspace(), name, python, threshold=threshold)
    elif folder is not None:
        added = adding.add_folder(workspace(), name, folder)
    elif hf is not None:
        added = adding.add_hugging_face(
            workspace(), name, hf, revision=revision, fake_classes=fake_class or (), threshold=threshold
        )
    else:
        options = pixels | _given(fake_classes=fake_class)
        added = adding.add_onnx(workspace(), name, sources["onnx"], options, threshold=threshold)
    report(added, as_json, lambda added: " ".join(added_sentences(added)))


def _given(**options: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None and value is not False}
