"""A user's Python function as a detector, and the user's consent to run it.

A model's folder holds a key and a hash, but no code and no path that is followed. The key leads to code only
through this process's memory or the user's home folder, and only adding the model writes to those.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal
from uuid import uuid4

import numpy as np
from pydantic import Field

from core.detectors.added.code_digest import code_digest
from core.detectors.added.detector import (
    AddedDetector,
    Function,
    NotRunnableError,
    log_odds,
    trial_images,
)
from core.detectors.added.source import Source, locate, source_of
from core.detectors.protocol import Floats, Strict, Tensors
from core.errors import FauxlensError, UsageError
from core.workspace import replacing

# In log-odds: more than another processor or half precision changes a score, less than other weights do.
TOLERANCE = 0.05
# Beyond these log-odds, a probability in single precision has too few digits to compare.
_COMPARABLE = 10
OTHER_SCORES = (
    "gives other scores than before, so its weights or settings have changed. "
    "Undo the change, or add the model again, which replaces its scores."
)
_ADD_AGAIN = "`fauxlens models add NAME --python FILE:FUNCTION`"
_functions: dict[str, Function] = {}


class FunctionConfig(Strict):
    kind: Literal["python"] = "python"
    origin: str
    key: str = Field(pattern="^[0-9a-f]{32}$")
    sha256: str
    in_file: bool
    trial: list[float] | None
    """Its scores on the trial images, which show a change of its weights. None if they vary by chance."""


class Consent(Strict):
    """The code that the user added. Whoever can edit the model's folder cannot change this hash."""

    source: Source
    sha256: str


@dataclass(frozen=True)
class TriedFunction:
    """A function that has scored the trial images, and that nothing may run again until `allow`."""

    detector: AddedDetector
    source: Source | None

    def allow(self, key: str) -> None:
        """Let models with this key run the function: in this process, and later if it has a file."""
        if self.source:
            consent = Consent(source=self.source, sha256=self.detector.config["sha256"])
            try:
                with replacing(_consent_path(key)) as draft:
                    draft.write_text(consent.model_dump_json(), encoding="utf-8")
            except OSError as error:
                raise FauxlensError(f"The consent to run the function cannot be saved: {error}.") from None
        _functions[key] = self.detector.function


def try_function(given: Function | str) -> TriedFunction:
    """Run a function, or the one that `FILE_OR_MODULE:FUNCTION` names, on the trial images."""
    if not (isinstance(given, str) or callable(given)):
        raise UsageError(f"A detector must be a function or FILE:FUNCTION, not {type(given).__name__}.")
    source = locate(given) if isinstance(given, str) else source_of(given)
    sha256 = source.digest() if source else code_digest(given)
    function = locate(given).load() if isinstance(given, str) else given
    origin = source.origin if source else getattr(given, "__name__", type(given).__name__)
    first, second = (
        AddedDetector(function, {"origin": origin}).probabilities(trial_images()) for _ in range(2)
    )
    trial = first.tolist() if _agree(first, second) else None
    config = FunctionConfig(origin=origin, key=uuid4().hex, sha256=sha256, in_file=bool(source), trial=trial)
    return TriedFunction(AddedDetector(function, config.model_dump()), source)


def same_function(first: dict[str, Any], second: dict[str, Any]) -> bool:
    """Whether two configurations have the same code and the same scores on the trial images."""
    if first.get("kind") != second.get("kind"):
        return False
    one, other = map(FunctionConfig.model_validate, (first, second))
    if not (one.trial and other.trial) or one.sha256 != other.sha256:
        return False
    return _agree(np.array(one.trial), np.array(other.trial))


def restore(config: dict[str, Any], tensors: Tensors) -> AddedDetector:
    saved = FunctionConfig.model_validate(config)
    function = _functions[saved.key] if saved.key in _functions else _allowed_source(saved).load()
    detector = AddedDetector(function, config)
    if saved.trial and not _agree(detector.probabilities(trial_images()), np.array(saved.trial)):
        raise NotRunnableError(f"{saved.origin} {OTHER_SCORES}")
    _functions[saved.key] = function
    return detector


def _allowed_source(saved: FunctionConfig) -> Source:
    if not saved.in_file:
        raise NotRunnableError(
            f"its function {saved.origin} has no file, so it runs only in the Python process that added it. "
            f"Call `add_model` again, or put the function in a file and run {_ADD_AGAIN}."
        )
    try:
        consent = Consent.model_validate_json(_consent_path(saved.key).read_bytes())
    except (OSError, ValueError):
        raise NotRunnableError(
            f"it is Python code ({saved.origin}) that you have not added on this machine. "
            f"If you trust the code, run {_ADD_AGAIN}."
        ) from None
    try:
        unchanged = consent.source.digest() == consent.sha256 == saved.sha256
    except OSError as error:
        raise NotRunnableError(
            f"{error.filename} cannot be read ({error.strerror}). If it has moved, run {_ADD_AGAIN}."
        ) from None
    if not unchanged:
        raise NotRunnableError(
            f"{consent.source.file}, or a file that it imports, has changed since the model was added. "
            f"Undo the change, or run {_ADD_AGAIN}, which replaces the model's scores."
        )
    return consent.source


def _consent_path(key: str) -> Path:
    """No XDG variable moves it, because cron would not have that variable."""
    return Path.home() / ".config" / "fauxlens" / "allowed" / f"{key}.json"


def differ(first: Floats, second: Floats, tolerance: float = TOLERANCE) -> bool:
    """Whether two lists of log-odds come from different detectors. A missing score says nothing."""
    one, other = (np.clip(scores, -_COMPARABLE, _COMPARABLE) for scores in (first, second))
    return bool((np.abs(one - other) > tolerance).any())


def _agree(first: Floats, second: Floats) -> bool:
    return first.shape == second.shape and not differ(log_odds(first), log_odds(second))
