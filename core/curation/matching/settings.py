"""A selection's settings, which live in `fauxlens.toml` so that it can be rebuilt."""

import re
from dataclasses import asdict, dataclass, replace
from typing import Any, Literal

from core.errors import UsageError
from core.workspace import Workspace

DEFAULT_NAME = "matched"
Sizes = Literal["same", "similar", "within limits"]
FormatChoice = Literal["auto", "same", "any"]


@dataclass(frozen=True)
class MatchSettings:
    """0 leaves a limit open, or a choice to the data."""

    min_side: int = 0
    max_side: int = 0
    jpeg_quality: int = 0
    per_generator: int = 0
    seed: int = 0
    format: FormatChoice = "auto"
    """Whether each fake needs a real of the same format. With `auto`, it does where enough images remain."""

    def __post_init__(self) -> None:
        for name, value in asdict(self).items():
            most = 100 if name == "jpeg_quality" else 10**9
            if isinstance(value, int) and not 0 <= value <= most:
                raise UsageError(f"The selection's {name} is {value}; it must be from 0 to {most:,}.")
        if self.min_side > self.max_side > 0:
            raise UsageError(f"The selection's min_side, {self.min_side}, is above its max_side.")


@dataclass(frozen=True)
class MatchRule:
    """What each fake that is kept shares with a real, besides its JPEG quality."""

    sizes: Sizes
    lossless_quality: int
    """The JPEG quality that lossless files count as; 0 where none does."""
    same_format: bool = False


def match_settings(workspace: Workspace, name: str, **changes: Any) -> MatchSettings:
    """The saved settings of a selection, with those changes that are not None."""
    saved = workspace.settings(_section(name), MatchSettings)
    return replace(saved, **{key: value for key, value in changes.items() if value is not None})


def save_match_settings(workspace: Workspace, name: str, settings: MatchSettings) -> None:
    workspace.save_settings(_section(name), asdict(settings))


def _section(name: str) -> str:
    if not re.fullmatch(r"\w[\w-]{0,63}", name):
        raise UsageError(f"{name!r} cannot name a selection; use up to 64 letters, digits, - and _.")
    return f"selection-{name}"
