"""The `[steps]` section of `fauxlens.toml`: work that is done without being asked for, unless it is off."""

from dataclasses import dataclass

from core.workspace import Workspace


@dataclass(frozen=True)
class StepSettings:
    faces: bool = True
    """Looking for faces, for the lightness audit."""
    map: bool = True


def optional_steps(workspace: Workspace) -> StepSettings:
    return workspace.settings("steps", StepSettings)
