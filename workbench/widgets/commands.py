"""Core's messages name commands. On a page, each command becomes the button or link that does the same."""

import re
from dataclasses import dataclass, field

from workbench.widgets.text import literal


@dataclass(frozen=True)
class Control:
    """A button that runs `fauxlens ARGS`, or else a link to a page."""

    label: str
    args: tuple[str, ...] = ()
    page: str = ""
    params: dict[str, str] = field(default_factory=dict)


# A message may quote a file's name, so a button never takes its arguments from the message.
BUTTONS = {
    "ingest": "Rescan for changes",
    "dedupe": "Find duplicates",
    "split": "Assign splits",
    "run": "Check and train",
    "retrain": "Retrain",
    "evaluate": "Evaluate",
    "audit update": "Update the results",
}
# Each page, with how the commands and options that it stands for begin. The first that fits is used.
PAGES = {
    ("add_images", "Add images"): (
        *("ingest", "run", "relink", "download", "--workspace", "--retire", "--rotating", "--reset"),
        *("--label", "--fake-value", "--generator", "--source", "--means", "--column", "--group-by"),
        "--time-column",
    ),
    ("generators", "Generators"): ("audit generators", "--design"),
    ("robustness", "Robustness"): ("audit robustness",),
    ("themes", "Error themes"): ("audit themes",),
    ("lightness", "Lightness"): ("audit lightness",),
    ("shortcuts", "Shortcuts"): ("audit shortcuts", "audit formats", "match"),
    ("calibration", "Calibration"): ("train --threshold",),
    ("models", "Models"): ("train", "models promote", "models rollback", "models release"),
    ("evaluation", "Evaluation"): ("evaluate --model",),
    ("triage_summary", "Triage summary"): ("review export",),
    ("map", "Map"): ("review map",),
}
_CODE = re.compile(r"(?:\b([Rr]un) )?`([^`\n]+)`")
_OPEN_WORKBENCH = re.compile(r"[A-Z][^.`\n]*`fauxlens ui`[^.\n]*\.")
_MODEL = re.compile(r"(?:models promote|evaluate --model) ([\w.-]+)")


def without_commands(message: str) -> tuple[str, list[Control]]:
    """A message as Markdown that names controls in place of commands, and those controls."""
    message, parts, controls, end = _OPEN_WORKBENCH.sub("", message), [], {}, 0
    for found in _CODE.finditer(message):
        verb, code = found.groups()
        parts.append(literal(message[end : found.start()]))
        end = found.end()
        if control := _control(code):
            controls[control.label] = control
            use = {"Run": "Use ", "run": "use "}.get(verb, "")
            parts.append(use + (f"**{control.label}**" if control.args else f"the **{control.label}** page"))
        else:
            parts.append(f"{verb} `{code}`" if verb else f"`{code}`")
    return "".join(parts) + literal(message[end:]), list(controls.values())


def _control(code: str) -> Control | None:
    if not code.startswith(("fauxlens ", "--")):
        return None
    command = code.removeprefix("fauxlens ")
    if command in BUTTONS:
        return Control(BUTTONS[command], tuple(command.split()))
    model = _MODEL.fullmatch(command)
    params = {"model": model[1]} if model and not model[1].isupper() else {}
    pages = (place for place, starts in PAGES.items() if command.startswith(starts))
    return next((Control(title, page=page, params=params) for page, title in pages), None)
